"""Other teams read and write the topics with their own Kafka client."""

import io
import json
import sqlite3
import statistics
from contextlib import closing
from datetime import UTC, datetime, timedelta

import fastavro
import pytest
import requests
from confluent_kafka.admin import NewPartitions, NewTopic

from harness import ROOT, wait_for
from harness.direct import Direct

TOPICS = [path.stem for path in sorted((ROOT / "schemas").glob("*.avsc"))]
THREE_SIGMA = '[[job]]\nmatch = "*"\nmethod = "three_sigma"\n'
ROWS = [1000, 1040, 980, 1010, 950, 1025, 990, 1060, 970, 1005, 1015, 985]


def run(name, number, rows, minutes=1):
    end = datetime.now(UTC) - timedelta(minutes=60 - number)
    started_at = end - timedelta(minutes=minutes)
    return {
        "name": name,
        "status": "Completed",
        "run_id": str(number),
        "time": end,
        "started_at": started_at,
        "metrics": {"rows": rows},
    }


def assert_limits_of_all_rows(outlier):
    mean, deviation = statistics.mean(ROWS), statistics.stdev(ROWS)
    assert outlier["samples"] == len(ROWS)
    limits = [outlier["lower"], outlier["expected"], outlier["upper"]]
    assert limits == pytest.approx([mean - 3 * deviation, mean, mean + 3 * deviation])


def test_python_decodes_every_topic_and_stats_reads_what_it_writes(on_kafka, receiver):
    rule = f'[[refresh]]\nname = "cube"\nafter = ["direct"]\nwebhook = {{ url = "{receiver.url}" }}'
    system = on_kafka.configure(THREE_SIGMA + rule).start()
    python = Direct(system)
    for number, rows in enumerate(ROWS):
        python.write(run("direct", number, rows), key="direct")
    python.write(run("direct", 59, 3, minutes=5), key="direct")
    assert_limits_of_all_rows(*system.expect("outliers", metric="rows"))
    system.expect("refreshes", status="Succeeded")
    system.cli("job", "mute", "direct", "--for", "1h")
    note = {"about": "Job", "subject": "direct", "text": "Loads the ledger"}
    requests.post(system.url("dashboard", "/api/v1/notes"), json=note).raise_for_status()

    def agrees(topic):
        ours, theirs = system.tail(topic), python.read(topic)
        return ours and sorted(r["event_id"] for r in ours) == sorted(r["event_id"] for r in theirs)

    wait_for(lambda: agrees("status"), "status to read the same in both clients")
    python.write(b"not avro")
    for topic in TOPICS:
        if topic != "status":
            wait_for(lambda topic=topic: agrees(topic), f"{topic} to read the same in both clients")
        level = requests.get(f"{system.kafka.registry}/config/{system.prefix}.{topic}-value").json()
        assert level["compatibilityLevel"] == "FULL_TRANSITIVE"
    outlier = next(record for record in python.read("outliers") if record["metric"] == "rows")
    assert (outlier["_key"], outlier["kind"], outlier["value"]) == (b"direct", "Low", 3)
    assert {letter["value"] for letter in python.read("dead-letters")} == {b"not avro"}


def test_a_job_is_whole_across_stray_partitions_added_partitions_and_a_newer_schema(on_kafka):
    system = on_kafka.configure(THREE_SIGMA).start("stats")
    newer = json.loads((ROOT / "schemas/status.avsc").read_text())
    newer["fields"].insert(1, {"name": "tags", "type": {"type": "array", "items": "string"}, "default": []})
    before = Direct(system)
    for number, rows in enumerate(ROWS[:6]):
        before.write(run("spread", number, rows), partition=number % 3)
    before.admin.create_partitions([NewPartitions(f"{system.prefix}.status", 7)])[f"{system.prefix}.status"].result()
    wait_for(
        lambda: (
            len(before.admin.list_topics(f"{system.prefix}.status").topics[f"{system.prefix}.status"].partitions) == 7
        )
    )
    after = Direct(system, json.dumps(newer))
    for number, rows in enumerate(ROWS[6:], start=6):
        after.write(run("spread", number, rows) | {"tags": ["new"]}, partition=number % 7)
    system.expect("runs", len(ROWS))
    after.write(run("spread", 59, 3), partition=6)
    assert_limits_of_all_rows(*system.expect("outliers", metric="rows"))
    assert system.tail("dead-letters") == []


def test_a_topic_with_a_wrong_setting_stops_the_service_and_says_what_to_set(on_kafka):
    admin, topic = Direct(on_kafka).admin, f"{on_kafka.prefix}.status"
    admin.create_topics([NewTopic(topic, 1)])[topic].result()
    refused = on_kafka.cli("stats", check=False)
    assert refused.returncode == 1
    assert f"topic {topic} has message.timestamp.type=CreateTime: set it to LogAppendTime" in refused.stderr


def test_without_a_registry_values_are_in_avros_single_object_encoding(local):
    local.start("sidecar").post({"name": "Bload1", "status": "Started"})
    local.expect("status")
    with closing(sqlite3.connect(local.data_dir / "log.sqlite")) as log:
        [(value,)] = log.execute("SELECT value FROM records WHERE topic = 'status'")
    schema = json.loads((ROOT / "schemas/status.avsc").read_text())
    fingerprint = fastavro.schema.fingerprint(fastavro.schema.to_parsing_canonical_form(schema), "CRC-64-AVRO")
    assert value[:10] == b"\xc3\x01" + bytes.fromhex(fingerprint)
    assert fastavro.schemaless_reader(io.BytesIO(value[10:]), schema)["name"] == "Bload1"
