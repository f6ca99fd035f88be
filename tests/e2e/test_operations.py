"""Day two: doctor, dead letters, backup and restore, and completions."""

import base64
import io
import json
import re
import subprocess
import tarfile
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import fastavro
import pytest
import requests
from confluent_kafka.admin import NewTopic

from harness import ROOT, Kafka, Receiver, System, ago, free_port, wait_for
from harness.direct import Direct
from harness.proxy import forward


def topics_of(system):
    return [name for name in Direct(system).admin.list_topics(timeout=30).topics if name.startswith(system.prefix)]


def faults(system):
    done = system.cli("doctor", check=False)
    found = re.findall(r"^FAIL +(\S+) +(.*)\n +To fix: \S", done.stdout, re.MULTILINE)
    assert (done.returncode, len(found)) == (int(bool(found)), done.stdout.count("FAIL")), done.stdout
    return dict(found)


def test_doctor_creates_nothing_and_passes_a_running_system(system, receiver):
    system.configure(f'[[refresh]]\nname = "cube"\nafter = ["a"]\nwebhook = {{ url = "{receiver.url}/go" }}')
    assert faults(system) == {}
    assert not system.data_dir.exists() and receiver.calls == []
    if system.kafka:
        assert topics_of(system) == []
        assert not any(subject.startswith(system.prefix) for subject in Direct(system).registry.get_subjects())
    report = system.start().cli("doctor").stdout
    assert [line for line in report.splitlines() if not line.startswith("ok")] == []


def test_doctor_names_everything_that_is_wrong(tmp_path):
    closed = f"127.0.0.1:{free_port()}"
    with System(tmp_path, Kafka(closed, f"http://{closed}")) as system:
        assert "line 2" in faults(system.configure("\ntimezone = 1"))["config"]
        system.data_dir.write_text("a file")
        system.configure(f"""
            export.url = "http://{closed}"
            security.tls = {{ cert = "absent.pem", key = "absent.key" }}
            security.token = [{{ name = "a", access = "publish", squad = "A", secret = {{ env = "UNSET" }} }}]
            refresh = [{{ name = "cube", after = ["a"], webhook = {{ url = "http://{closed}/?key=hunter2" }} }}]
        """).env["ASPIRE_EXPORT_LISTEN"] = closed
        found = faults(system)
    assert set(found) == {"data_dir", "broker", "registry", "tls", "sidecar", "export", "target"}
    assert closed in found["broker"] and "hunter2" not in str(found)


def test_doctor_finds_a_wrong_topic_and_a_foreign_schema(on_kafka):
    direct, state = Direct(on_kafka), f"{on_kafka.prefix}.private.stats-state"
    direct.admin.create_topics([NewTopic(state, 1)])[state].result(60)
    wait_for(lambda: topics_of(on_kafka), "the topic")
    subject, registry = f"{on_kafka.prefix}.runs-value", on_kafka.kafka.registry
    requests.put(f"{registry}/config/{subject}", json={"compatibility": "FULL"}, timeout=60).raise_for_status()
    requests.post(f"{registry}/subjects/{subject}/versions", json={"schema": '"string"'}, timeout=60).raise_for_status()
    found = faults(on_kafka)
    assert "set it to compact" in found["topics"] and found["registry"].endswith("for runs")
    on_kafka.env["ASPIRE_KAFKA_SCHEMA_REGISTRY"] = f"{registry}/wrong"
    assert "404" in faults(on_kafka)["registry"]


def test_dead_letters_are_listed_once_and_replayed_when_they_can_be_read(on_kafka, receiver):
    on_kafka.configure(f'[[refresh]]\nname = "cube"\nafter = ["old"]\nwebhook = {{ url = "{receiver.url}" }}').start()
    direct = Direct(on_kafka)
    untimed = {"name": "json", "status": "Completed", "metrics": {"rows": 5}}
    for value in (json.dumps(untimed), json.dumps({"name": "old", "status": "Completed", "time": ago(days=2)})):
        direct.write(value.encode(), partition=0)
    direct.write(b"\x1b[2Jnoise", partition=0)
    on_kafka.expect("dead-letters", 6)

    lines = on_kafka.cli("dead-letters", "list", "--json").stdout.splitlines()
    letters = sorted(map(json.loads, lines), key=lambda letter: letter["offset"])
    assert [letter["replayable"] for letter in letters] == [True, True, False]
    assert on_kafka.cli("dead-letters", "list").stdout.count("cannot be replayed") == 1
    ids = [letter["event_id"] for letter in letters]
    for refused in (ids, ["no-such-id"]):
        assert on_kafka.cli("dead-letters", "replay", *refused, check=False).returncode == 1
    assert on_kafka.tail("status") == []

    on_kafka.cli("dead-letters", "replay", ids[0])
    assert "Replayed 2 of 3" in on_kafka.cli("dead-letters", "replay", "--all").stdout
    assert len({event["event_id"] for event in on_kafka.expect("status", 2, name="json")}) == 1
    on_kafka.expect("runs", name="old", historical=True)
    on_kafka.expect("runs", name="json", historical=False)
    assert len(on_kafka.runs()) == 2 and receiver.calls == []


def test_a_record_is_replayed_once_the_registry_has_its_schema(kafka, tmp_path):
    schema, late_id, known = (ROOT / "schemas/status.avsc").read_text(), 2_000_000_000, []

    def pass_on(call):
        if known and call.path.startswith(f"/schemas/ids/{late_id}"):
            return 200, {"Content-Type": "application/json"}, json.dumps({"schema": schema}).encode()
        return forward(call, kafka.registry)

    with Receiver(pass_on) as registry, System(tmp_path, replace(kafka, registry=registry.url)) as system:
        datum, event = io.BytesIO(), {"event_id": "e1", "name": "late", "status": "Failed", "time": datetime.now(UTC)}
        fastavro.schemaless_writer(datum, json.loads(schema), event)
        Direct(system.start("stats")).write(b"\0" + late_id.to_bytes(4) + datum.getvalue())
        system.expect("dead-letters")
        assert "Replayed 0 of 1" in system.cli("dead-letters", "replay", "--all").stdout
        known.append(late_id)
        assert "Replayed 1 of 1" in system.cli("dead-letters", "replay", "--all").stdout
        system.expect("runs", name="late", status="Failed")


def test_a_password_from_the_environment_keeps_its_spelling(tmp_path, kafka, receiver):
    with System(tmp_path, replace(kafka, registry=receiver.url)) as system:
        system.env |= {"ASPIRE_KAFKA_REGISTRY_USERNAME": "me", "ASPIRE_KAFKA_REGISTRY_PASSWORD": "0x1_f"}
        system.cli("doctor", check=False)
    assert receiver.calls[0].headers["Authorization"] == f"Basic {base64.b64encode(b'me:0x1_f').decode()}"


def load(system, name, rows, **when):
    system.post({"name": name, "status": "Completed", "time": ago(**when), "metrics": {"rows": rows}})


def pages(system):
    return [series for series in system.metrics("stats") if series.startswith("aspire_job_page{")]


@pytest.mark.parametrize("moves_to", ["local", "kafka"])
def test_a_restore_brings_back_what_was_learned_and_acts_on_nothing_past(request, moves_to, kafka, receiver, tmp_path):
    old = request.getfixturevalue("on_kafka" if moves_to == "local" else "local")
    config = f"""
        job = [{{ match = "*", method = "three_sigma" }}, {{ match = "open", sla.duration_s.alert = 3600 }}]
        refresh = [
            {{ name = "cube", after = ["load0"], webhook = {{ url = "{receiver.url}" }} }},
            {{ name = "ticket", after = ["load0"], on = ["outlier"], webhook = {{ url = "{receiver.url}" }} }},
        ]
    """
    names = [f"load{number}" for number in range(6)]
    old.configure(config).start()
    old.cli("job", "retire", "load1")
    for day in range(20, 10, -1):
        for name in names:
            load(old, name, 990 if day % 2 else 1010, days=day)
    load(old, "load0", 0, seconds=0)
    old.post({"name": "broken", "status": "Failed"}, {"name": "open", "status": "Started", "time": ago(hours=2)})
    note = {"about": "Job", "subject": "load0", "text": "Ask the Leeds depot"}
    old.http.post(old.url("dashboard", "/api/v1/notes"), json=note, timeout=60).raise_for_status()
    old.expect("refreshes", 2, status="Succeeded")
    old.cli("refreshes", "pause", "ticket")
    old.expect("refreshes", paused=True)
    old.expect("runs", name="load5", count=10)
    wait_for(lambda: len(pages(old)) == 3, "a page each for the empty load, the failure and the overrun")

    began = datetime.now(UTC)
    archive = tmp_path / old.cli("backup", tmp_path / "backups", env=old.env | {"TZ": "Asia/Tokyo"}).stdout.strip()
    named_at = datetime.strptime(archive.name, "%Y%m%d_%H%M%S.tar.gz").replace(tzinfo=UTC)
    assert began - timedelta(seconds=1) <= named_at <= datetime.now(UTC)
    assert list(archive.parent.iterdir()) == [archive] and archive.stat().st_mode & 0o077 == 0
    old.stop()
    assert "overwrites nothing" in old.cli("restore", archive, check=False).stderr
    receiver.calls.clear()

    with System(tmp_path / "new", kafka if moves_to == "kafka" else None, partitions=5) as new:
        new.configure(config).start("sidecar").post({"name": "waited", "status": "Completed"})
        new.expect("status")
        assert '"ticket" is paused' in new.cli("restore", archive).stdout
        new.stop("sidecar")
        again = new.replica() if new.kafka else new
        assert "overwrites nothing" in again.cli("restore", archive, check=False).stderr
        before = {topic: new.tail(topic) for topic in ("runs", "outliers", "sla", "notes", "commands")}
        assert before["commands"].pop()["by"] == "aspire restore"
        for topic, records in before.items():
            assert records and sorted(map(str, records)) == sorted(map(str, old.tail(topic))), topic
        new.start().expect("runs", name="waited")
        assert "Ask the Leeds depot" in new.http.get(new.url("dashboard", "/job?name=load0"), timeout=60).text

        for name in names[1:]:
            load(new, name, 500, seconds=0)
        judged = new.expect("outliers", 5, value=500)
        assert [(outlier["expected"], outlier["samples"]) for outlier in judged] == [(1000, 10)] * 5
        for service in ("stats", "trigger"):
            wait_for(
                lambda s=service: [v for k, v in new.metrics(s).items() if "timers_held" in k] == [0], "timers to run"
            )
        assert (pages(new), receiver.calls, len(new.tail("sla"))) == ([], [], len(before["sla"]))
        assert new.metrics("trigger")['aspire_refresh_paused{owner="unknown",refresh="ticket"}'] == 1
        load(new, "load0", 1000, seconds=0)
        wait_for(lambda: receiver.calls, "the rule to fire for a new load")


def test_the_dashboards_history_outlives_the_topics(local, tmp_path):
    local.start().post({"name": "long-ago", "status": "Completed"})
    wait_for(lambda: local.http.get(local.url("dashboard", "/job?name=long-ago"), timeout=60).ok, "the job's page")
    local.stop()
    for file in local.data_dir.glob("log.sqlite*"):
        file.unlink()
    archive = local.start("sidecar").cli("backup", tmp_path).stdout.strip()
    new = local.replica()
    new.cli("restore", archive)
    assert new.start().tail("runs") == []
    assert new.http.get(new.url("dashboard", "/job?name=long-ago"), timeout=60).ok


def test_a_damaged_or_newer_archive_is_refused_before_anything_is_written(local, tmp_path):
    local.start("sidecar", "stats").post({"name": "a", "status": "Completed"})
    local.expect("runs")
    good = (tmp_path / local.cli("backup", tmp_path).stdout.strip()).read_bytes()
    newer, manifest = io.BytesIO(), b'{"format": 2}'
    with tarfile.open(fileobj=newer, mode="w:gz") as tar:
        for name in ("manifest.json", "../../escaped"):
            member = tarfile.TarInfo(name)
            member.size = len(manifest)
            tar.addfile(member, io.BytesIO(manifest))
    new, bad = local.replica(), tmp_path / "bad.tar.gz"
    wrong_checksum = good[:-8] + bytes([good[-8] ^ 1]) + good[-7:]
    for contents, cause in [(good[:-40], "damaged"), (wrong_checksum, "damaged"), (newer.getvalue(), "a newer aspire")]:
        bad.write_bytes(contents)
        assert cause in new.cli("restore", bad, check=False).stderr
    assert [file.name for file in new.data_dir.iterdir()] == ["dashboard.lock"]
    assert list(tmp_path.rglob("escaped")) == []


def test_bash_completes_commands(local):
    script = local.configure("broken").cli("completions", "bash").stdout
    ask = 'COMP_WORDS=(aspire dead-letters re); COMP_CWORD=2; _aspire aspire re dead-letters; echo "${COMPREPLY[@]}"'
    assert subprocess.run(["bash"], input=f"{script}\n{ask}", capture_output=True, text=True).stdout == "replay\n"
