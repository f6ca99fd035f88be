"""POST /v1/events, and the spool behind it."""

import json
import sqlite3
from contextlib import closing

import requests

from harness import Kafka, System, ago, free_port, wait_for

PASTED = "{ “Event Name”: “Bload1, “Sainsburys Tech Owner”: “Banana Squad”, “Status: “Started” }"


def post(system, body):
    return requests.post(system.url("sidecar", "/v1/events"), data=body.encode())


def without_broker(folder):
    return System(folder, Kafka(f"127.0.0.1:{free_port()}"))


def test_an_object_an_array_and_lines_reach_the_bus(system):
    system.configure('time_zone = "Europe/Paris"\n[sidecar]\nowner = "Banana Squad"').start("sidecar")
    one = json.dumps(
        {
            "Event Name": "Qtest1",
            "Status": "completed",
            "Event Outcome": "Warning",
            "Event DateTime": "03/11/2021:05:15",
        }
    )
    wait_for(
        lambda: post(system, '{"name": "first", "status": "Started"}').status_code == 200,
        "an event to be in the log at once",
    )
    replies = [post(system, body).json() for body in (one, f"[{one}, {one}]", f"{one}\n{one}\n{one}\n")]
    assert [(reply["accepted"], reply["historical"]) for reply in replies] == [(1, 1), (2, 2), (3, 3)]
    events = system.expect("status", 6, name="Qtest1")
    assert {(e["type"], e["time"], e["owner"]) for e in events} == {("DQ", "2021-11-03T04:15:00Z", "Banana Squad")}
    assert len({event["event_id"] for event in events}) == 1


def test_a_bad_event_is_named_and_nothing_is_stored(local):
    local.configure('[sidecar]\nenvironment = "prod"').start("sidecar")
    events = [{"name": "good", "status": "Started"}, {"name": "Bload1", "status": "Finnished"}]
    reply = post(local, json.dumps([*events, {"name": "Bload2", "status": "Started", "environment": "dev"}]))
    assert reply.status_code == 400
    problems = reply.json()["problems"]
    assert [(p["event"], p["name"], p["field"]) for p in problems] == [
        (2, "Bload1", "status"),
        (3, "Bload2", "environment"),
    ]
    assert "Started, Running, Completed, Failed, Aborted" in problems[0]["cause"]

    pasted = post(local, PASTED)
    assert pasted.status_code == 400
    assert "curly quote" in pasted.json()["error"] and "column 3" in pasted.json()["error"]
    assert post(local, json.dumps({"name": "big", "status": "Failed", "message": "x" * 2_000_000})).status_code == 413
    assert local.tail("status") == []


def test_a_time_in_the_future_gets_a_warning_that_names_time_zone(local):
    reply = local.start("sidecar").post({"name": "early", "status": "Started", "time": ago(hours=-1)})
    assert "time_zone" in reply["warnings"][0]


def test_events_acknowledged_with_no_broker_arrive_after_a_kill(tmp_path, kafka):
    with without_broker(tmp_path) as cut_off:
        cut_off.start("sidecar")
        statuses = {post(cut_off, json.dumps({"name": f"job {n}", "status": "Started"})).status_code for n in range(5)}
        assert statuses == {202}
        assert cut_off.metrics("sidecar")["aspire_spool_bytes"] > 0
    with System(tmp_path, kafka) as reconnected:
        reconnected.start("sidecar")
        wait_for(lambda: reconnected.metrics("sidecar")["aspire_spool_bytes"] == 0, "the spool to drain")
        assert sorted(event["name"] for event in reconnected.tail("status")) == [f"job {n}" for n in range(5)]


def test_a_full_spool_answers_503_and_keeps_what_it_has(tmp_path):
    body = json.dumps([{"name": "job", "status": "Failed", "message": "x" * 10_000}] * 60)
    with without_broker(tmp_path) as cut_off:
        cut_off.configure("[sidecar]\nspool_max_mb = 1").start("sidecar")
        replies = [post(cut_off, body) for _ in range(3)]
        assert [reply.status_code for reply in replies] == [202, 202, 503]
        assert replies[2].headers["Retry-After"] == "5"
        assert cut_off.stop("sidecar") == 0
    with System(tmp_path) as local:
        assert len(local.start("sidecar").expect("status", 120)) == 120


def test_a_damaged_batch_is_set_aside_and_the_rest_arrive(tmp_path):
    with without_broker(tmp_path) as cut_off:
        cut_off.start("sidecar")
        for name in ("before", "damaged", "after"):
            cut_off.post({"name": name, "status": "Started"})
    with closing(sqlite3.connect(cut_off.data_dir / "spool.sqlite")) as spool, spool:
        spool.execute("UPDATE records SET value = substr(value, 1, 20) WHERE id = 2")
    with System(tmp_path) as local:
        assert [event["name"] for event in local.start("sidecar").expect("status", 2)] == ["before", "after"]
        assert "checksum" in local.expect("dead-letters", service="sidecar")[0]["reason"]
