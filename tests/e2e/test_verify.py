"""`aspire verify`."""

import gzip
import hashlib
import json
import zlib

import pytest

HEADER = "id,day,country,product\n"
ROWS = '1,2027-01-02,GB,Crème\n2,2027-01-03,IE,"Tea, loose"\n3,2027-01-04,GB,Milk\n'
CLEAN = HEADER + ROWS
SCHEMA = {
    "fields": [
        {"name": "id", "type": "integer"},
        {"name": "day", "type": "date", "constraints": {"required": True}},
        {"name": "country", "constraints": {"enum": ["GB", "IE"]}},
        {"name": "product", "constraints": {"maxLength": 10}},
    ],
    "primaryKey": "id",
}


@pytest.fixture
def verify(local):
    (local.folder / "schema.json").write_text(json.dumps(SCHEMA))

    def run(data, *options, control=None):
        (local.folder / "sales_20270102.csv").write_bytes(data.encode() if isinstance(data, str) else data)
        if control is not None:
            (local.folder / "sales.ctl").write_text(control)
            options = (*options, "--control", "sales.ctl")
        done = local.cli("verify", "sales_20270102.csv", "--dry-run", *options, check=False)
        event = json.loads(done.stdout)
        assert done.returncode == (event["outcome"] == "Fail")
        return event

    return run


def test_a_bad_file_becomes_a_failed_check_that_holds_none_of_its_data(local, verify):
    local.start("sidecar")
    data = CLEAN + "4,2027-01-05,Atlantis,Eggs\n"
    verify(data, control="Records: 4\nData Source Identifier: TILLS\nRegion: north")
    options = ["--control", "sales.ctl", "--schema", "schema.json", "--target", "STG_SALES"]
    done = local.cli("verify", "sales_20270102.csv", *options, check=False)
    assert done.returncode == 1 and 'line 5: country is not one of GB, IE: "Atlantis"' in done.stdout
    assert "not used from the control file: Region" in done.stdout
    [event] = local.expect("status")
    assert (event["name"], event["type"], event["status"], event["outcome"]) == ("sales", "DQ", "Completed", "Fail")
    assert event["metrics"] == {"bytes": len(data.encode()), "rows_read": 4, "rows_rejected": 1}
    assert event["labels"] == {"file": "sales_20270102.csv", "source_id": "TILLS"}
    assert event["source_to_target"] == [{"source": None, "target": "STG_SALES"}]
    assert "line 5: country" in event["message"] and "Atlantis" not in json.dumps(event)


@pytest.mark.parametrize("algorithm", ["crc32", "md5", "sha1", "sha224", "sha256", "sha384", "sha512"])
def test_a_checksum_finds_one_changed_byte(verify, algorithm):
    data = CLEAN.encode()
    digest = f"{zlib.crc32(data):08X}" if algorithm == "crc32" else hashlib.new(algorithm, data).hexdigest()
    control = f"size={len(data)}\n{algorithm}={digest}"
    assert verify(data, control=control)["outcome"] == "Pass"
    assert verify(data.replace(b"Milk", b"Silk"), control=control)["outcome"] == "Fail"


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n") + "\x1a",
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n") + ",,,\n",
        CLEAN.replace("\n", ",,\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", "|").encode("utf-8-sig"),
        "Daily sales,,,\nExported,2027-01-05,,\n,,,\n ID ,Day,COUNTRY,Product\n" + ROWS,
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
    ids=["no-end", "crlf", "cr", "blank", "spare", "semicolon", "utf-16", "bom", "title", "gzip"],
)
def test_a_file_passes_however_it_was_saved(verify, data):
    for options in ([], ["--schema", "schema.json"]):
        event = verify(data, *options, control="rows=3")
        assert (event["outcome"], event["metrics"]["rows_read"]) == ("Pass", 3)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_rejected_row_is_named_by_its_first_line(verify, end):
    data = f'{HEADER}1,2027-01-02,GB,"a\nb"\n\n\n2,,GB,"c\nd"\n3,2027-01-02,GB,e\n'.replace("\n", end)
    assert "line 6: day is missing" in verify(data, "--schema", "schema.json")["message"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (CLEAN[:-8], "line 4: the row has too few fields"),
        (CLEAN + "4,2027-01-05,GB,Tea, loose\n", "line 5: the row has too many fields"),
        (CLEAN + "03,2027-01-05,GB,Eggs\n", "line 5: id repeats the key"),
        (CLEAN.replace("2027-01-03", "03/01/2027"), "line 3: day is not a date like %Y-%m-%d"),
        (CLEAN.encode("cp1252"), "line 2: the row is not UTF-8"),
        (CLEAN.replace("country", "land"), "the header lacks country"),
        (ROWS, "--no-header"),
        ("", "the file is empty"),
        (gzip.compress(CLEAN.encode())[:-12], "incomplete"),
        (CLEAN + '4,2027-01-05,GB,"' + "x\n" * 9_000_000, "line 5 is over 16 MB"),
    ],
    ids=["cut", "wide", "key", "date", "bytes", "column", "headless", "empty", "gzip", "quote"],
)
def test_a_damaged_file_fails_with_its_cause(verify, data, cause):
    event = verify(data, "--schema", "schema.json")
    assert event["outcome"] == "Fail" and cause in event["message"]


def test_options_describe_other_layouts(verify):
    for data, options, control in [
        (ROWS, ["--no-header", "--schema", "schema.json"], "rows=3"),
        (CLEAN.replace(",", "~"), ["--delimiter", "~", "--schema", "schema.json"], "rows=3"),
        (CLEAN.encode("cp1252"), ["--encoding", "windows-1252", "--schema", "schema.json"], "rows=3"),
        (CLEAN.encode("cp1252"), ["--schema", "schema.json"], "rows=3\ncharset=ISO-8859-1"),
        (CLEAN, ["--count-all"], "rows=4"),
        ('"001 A\n002 B\n003 C\n', ["--lines"], "rows=3"),
    ]:
        assert verify(data, *options, control=control)["outcome"] == "Pass", options
    assert "3 records, but the control file says 4 (use --count-all" in verify(CLEAN, control="rows=4")["message"]


def test_a_trailer_is_compared_and_must_be_there(verify):
    body = CLEAN.encode()
    sums = f"TRL,records=3,size={len(body)},md5={hashlib.md5(body).hexdigest()}\r\n"
    for data, options, outcome in [
        (CLEAN + "TRL,3,,\n\n", ["--trailer", "--schema", "schema.json"], "Pass"),
        ("HDR,20270102,sales,v1\n" + CLEAN + "Trailer|20270102|3", ["--trailer", "--count-field", "3"], "Pass"),
        (CLEAN + "99,3\n", ["--trailer=99"], "Pass"),
        ("H20270102\n001 A\n002 B\nT000000002\n", ["--trailer", "--lines"], "Pass"),
        (CLEAN + sums, ["--trailer"], "Pass"),
        (CLEAN.replace("Milk", "Silk") + sums, ["--trailer"], "Fail"),
        (CLEAN + "TRL,4\n", ["--trailer"], "Fail"),
        ("id\n0\n1\n2\n", ["--trailer"], "Fail"),
    ]:
        assert verify(data, *options)["outcome"] == outcome, data


def test_a_few_rejected_rows_can_be_a_warning(verify):
    data = CLEAN + "4,,GB,Eggs\n"
    for limit, outcome in [("1", "Warning"), ("25%", "Warning"), ("24%", "Fail")]:
        assert verify(data, "--schema", "schema.json", "--max-rejected", limit)["outcome"] == outcome


def test_a_missing_delivery_fails_but_a_bad_call_publishes_nothing(local, verify):
    assert "the control file none.ctl cannot be used" in verify(CLEAN, "--control", "none.ctl")["message"]
    done = local.cli("verify", "none.csv", "--trailer", "--dry-run", check=False)
    assert (done.returncode, json.loads(done.stdout)["outcome"]) == (1, "Fail")
    for options in ([], ["--schema", "none.json"]):
        assert local.cli("verify", "sales_20270102.csv", *options, check=False).returncode == 2
    assert not (local.folder / "outbox").exists()
