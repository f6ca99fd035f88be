"""Every recorded data folder opens, whole: its topics, its state, its spool and its history."""

import tarfile

import pytest
import requests

from harness import ROOT, wait_for

GOLDEN = ROOT / "tests/golden"


@pytest.mark.parametrize("recording", ["format-1"])
def test_a_recorded_installation_carries_on(local, recording):
    with tarfile.open(GOLDEN / f"{recording}.tar.xz") as archive:
        local.data_dir.mkdir()
        for member in archive:
            (local.data_dir / member.name).write_bytes(archive.extractfile(member).read())
    local.configure((GOLDEN / "aspire.toml").read_text())
    assert (len(local.tail("status")), len(local.runs())) == (63, 63)
    assert [outlier["value"] for outlier in local.tail("outliers") if outlier["metric"] == "rows"] == [5]
    assert "Alert" in {sla["status"] for sla in local.tail("sla")}
    assert [step["status"] for step in local.tail("refreshes")] == ["Waiting"]
    assert [command["action"] for command in local.tail("commands")] == ["Mute"]
    assert [note["text"] for note in local.tail("notes")] == ["Loads the ledger"]

    # The spool's events go first, ahead of the timers that would forget jobs this old.
    local.start("sidecar").expect("status", 68)
    local.start("stats", "trigger", "dashboard")
    empty = local.expect("outliers", 2, metric="rows", value=0)
    assert {(outlier["name"], outlier["samples"]) for outlier in empty} == {("textbook", 30), ("adaptive", 30)}
    [finished] = local.expect("runs", name="open", status="Completed")
    assert finished["labels"] == {"server": "etl-1"} and finished["started_at"]
    assert len(local.expect("runs", name="textbook", run_id="0")) == 1, "a repeat is still known by its fingerprint"
    local.expect("refreshes", status="Requested", business_date="2027-01-01")
    page = local.url("dashboard", "/api/v1/job?name=textbook")
    wait_for(lambda: "Loads the ledger" in requests.get(page).text, "the job's page")
