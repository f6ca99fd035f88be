"""The examples for downstream teams run on Kafka, and the AsyncAPI document describes the real topics."""

import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import fastavro
import yaml
from confluent_kafka import Consumer, Producer, TopicPartition

from harness import ROOT, System, ago, wait_for
from harness.direct import Direct

JAVA = ROOT / "examples/java"


def java_libraries():
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "aspire-servers"
    folder = cache / f"java-example-{hashlib.sha256((JAVA / 'pom.xml').read_bytes()).hexdigest()[:8]}"
    if not folder.exists():
        cache.mkdir(parents=True, exist_ok=True)
        part = Path(tempfile.mkdtemp(dir=cache))
        shutil.copy(JAVA / "pom.xml", part)
        subprocess.run(["mvn", "-q", "-B", "dependency:copy-dependencies", "-DoutputDirectory=."], cwd=part, check=True)
        part.rename(folder)
    return folder


def load(system, rows, **when):
    system.post({"name": "Bload1", "status": "Completed", "time": ago(**when), "metrics": {"rows": rows}})


def first_message(system, topic):
    consumer = Consumer({"bootstrap.servers": system.kafka.plain, "group.id": "reader", "enable.auto.commit": False})
    consumer.assign([TopicPartition(f"{system.prefix}.{topic}", number, 0) for number in range(system.partitions)])
    message = wait_for(lambda: consumer.poll(1), f"a record on {topic}")
    consumer.close()
    return message


def test_both_examples_print_live_committed_outliers(on_kafka, tmp_path):
    on_kafka.configure('[[job]]\nmatch = "*"\nmethod = "three_sigma"').start("sidecar", "stats")
    for day in range(20, 10, -1):
        load(on_kafka, 990 if day % 2 else 1010, days=day)
    load(on_kafka, 5000, days=5)
    on_kafka.expect("outliers", historical=True)
    # Either example would fail on this record. It shares a partition with the one that they must print.
    aborter = Producer({"bootstrap.servers": on_kafka.kafka.plain, "transactional.id": f"{on_kafka.prefix}-aborter"})
    aborter.init_transactions(60)
    aborter.begin_transaction()
    aborter.produce(
        f"{on_kafka.prefix}.outliers", b"aborted", partition=first_message(on_kafka, "outliers").partition()
    )
    assert aborter.flush(60) == 0
    aborter.abort_transaction(60)
    load(on_kafka, 12, seconds=0)
    [live] = on_kafka.expect("outliers", historical=False)

    for command in (
        [sys.executable, ROOT / "examples/python/consume.py"],
        ["java", "-cp", f"{java_libraries()}/*", JAVA / "Consume.java"],
    ):
        arguments = [on_kafka.kafka.plain, on_kafka.kafka.registry, on_kafka.prefix]
        with subprocess.Popen([*command, *arguments], stdout=subprocess.PIPE, text=True) as example:
            try:
                assert example.stdout.readline() == f"{live['event_id']} Low {live['message']}\n"
            finally:
                example.kill()


def test_with_no_registry_a_value_is_a_single_avro_object(kafka, tmp_path):
    with System(tmp_path, replace(kafka, registry=None)) as system:
        load(system.start("sidecar", "stats"), 12, seconds=0)
        value = first_message(system, "runs").value()
    schema = json.loads((ROOT / "schemas/runs.avsc").read_text())
    fingerprint = fastavro.schema.fingerprint(fastavro.schema.to_parsing_canonical_form(schema), "CRC-64-AVRO")
    assert value[:10].hex() == "c301" + fingerprint
    assert fastavro.schemaless_reader(io.BytesIO(value[10:]), schema)["metrics"]["rows"]["value"] == 12


def test_the_asyncapi_document_has_every_public_topic_with_its_registered_schema(on_kafka):
    load(on_kafka.start("sidecar", "stats"), 12, seconds=0)
    on_kafka.expect("runs")
    direct, channels = Direct(on_kafka), yaml.safe_load((ROOT / "schemas/asyncapi.yaml").read_text())["channels"]
    topics = {name for name in direct.admin.list_topics(timeout=30).topics if name.startswith(on_kafka.prefix)}
    addresses = {channel["address"].format(prefix=on_kafka.prefix): channel for channel in channels.values()}
    assert set(addresses) == {topic for topic in topics if ".private." not in topic}
    assert set(channels) == {file.stem for file in (ROOT / "schemas").glob("*.avsc")}

    for topic, channel in addresses.items():
        [(name, message)] = channel["messages"].items()
        schema = json.loads((ROOT / "schemas" / message["payload"]["schema"]["$ref"]).read_text())
        registered = json.loads(direct.registry.get_latest_version(f"{topic}-value").schema.schema_str)
        assert (name, schema) == (registered["name"], registered)
        [key] = re.findall("`(.*)`", message["bindings"]["kafka"]["key"]["description"])
        assert key in [field["name"] for field in schema["fields"]]
