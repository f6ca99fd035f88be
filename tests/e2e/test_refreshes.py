"""Refresh rules through the real binary: deciding, crashing, changing rules, and operators' commands."""

import json
import threading
from typing import Any

import requests

from harness import Call, Receiver, System, ago, wait_for

MON, TUE = "2026-01-05", "2026-01-06"
SERVICES = ("sidecar", "trigger")


def event(name: str, status: str = "Completed", **fields: object) -> dict[str, object]:
    return {"name": name, "status": status, **fields}


def rule(name: str, keys: str, receiver: Receiver) -> str:
    return f'[[refresh]]\nname = "{name}"\n{keys}\nwebhook = {{ url = "{receiver.url}/{name}" }}\n'


def calls(receiver: Receiver, name: str) -> list[Call]:
    return [call for call in receiver.calls if call.path == f"/{name}"]


def keys(receiver: Receiver, name: str) -> list[str]:
    return [call.headers["Idempotency-Key"] for call in calls(receiver, name)]


def state(system: System, name: str, status: str, words: str = "") -> Any:
    """Waits until the rule's current date stands so, and gives the rule."""

    def found() -> Any:
        view = requests.get(system.url("trigger", f"/v1/refreshes/{name}"), timeout=30).json()
        current = view.get("dates", [{}])[0]
        return view if current.get("status") == status and words in current["message"] else None

    return wait_for(found, f"{name} to be {status} {words}")


def gauge(system: System, what: str, name: str, owner: str = "unknown") -> float:
    return system.metrics("trigger")[f'aspire_refresh_{what}{{owner="{owner}",refresh="{name}"}}']


def test_inputs_are_matched_by_date_and_withdrawn_by_a_new_start(system: System, receiver: Receiver) -> None:
    system.configure(
        rule("dated", 'after = ["A", "B"]', receiver)
        + rule("rerun", 'after = ["C", "D"]', receiver)
        + rule("whole", 'after = ["E"]', receiver)
        + rule("checked", 'after = ["F"]\nchecks = ["Q"]', receiver)
        + '[[refresh]]\nname = "chained"\nafter = ["dated"]\n'
    ).start(*SERVICES)
    system.post(event("A", business_date=MON), event("B", business_date=TUE, owner="Banana Squad"))
    system.post(event("C", run_id="1"), event("C", "Started", run_id="2"))
    state(system, "rerun", "Waiting", "C is running")
    system.post(event("D"))
    system.post(event("E", "Started", run_id="1"), event("E", run_id="1", task="part"))
    system.post(event("Q", outcome="Pass", time=ago(hours=20)), event("F"), event("Q", outcome="Fail"))
    state(system, "dated", "Waiting", "A has not run")
    system.expect("refreshes", refresh="rerun", message="rerun is waiting: C is running")
    state(system, "whole", "Waiting", "E is running")
    state(system, "checked", "Blocked", "Q reported Fail")
    assert (receiver.calls, gauge(system, "blocked", "checked")) == ([], 1)

    system.post(event("A", business_date=TUE), event("C", run_id="2"), event("F"))
    state(system, "checked", "Waiting", "Q has not run since F did")
    system.post(event("Q", outcome="Pass"))
    for name in ("dated", "rerun", "checked", "chained"):
        state(system, name, "Succeeded")
    assert sorted(call.path for call in receiver.calls) == ["/checked", "/dated", "/rerun"]
    assert calls(receiver, "dated")[0].json()["business_date"] == TUE
    assert f"B (Banana Squad) has not run for {MON}" in system.cli("refreshes").stdout
    [own] = system.expect("status", name="dated")
    assert (own["status"], own["run_id"], own["started_at"]) == ("Completed", keys(receiver, "dated")[0], None)


def test_a_second_attempt_that_writes_nothing_is_blocked_until_accepted(local: System, receiver: Receiver) -> None:
    local.configure(rule("cube", 'after = ["A"]\nwithin_limits = ["rows"]', receiver)).start(*SERVICES, "stats")
    local.post(*(event("A", time=ago(days=day), metrics={"rows": 990 + day % 2 * 20}) for day in range(30, 2, -1)))
    local.post(event("A", run_id="r", attempt=1, metrics={"rows": 1000}))
    state(local, "cube", "Succeeded")
    local.post(event("A", run_id="r", attempt=2, metrics={"rows": 0}))
    state(local, "cube", "Blocked", "A has rows of 0")
    assert len(receiver.calls) == 1
    local.cli("job", "accept", "A")
    state(local, "cube", "Succeeded")
    assert len(set(keys(receiver, "cube"))) == 2


def test_a_backlog_is_read_to_its_end_before_anything_fires(system: System, receiver: Receiver) -> None:
    rules = rule("cube", 'after = ["A"]\nchecks = ["Q"]', receiver) + rule("once", 'after = ["B"]', receiver)
    system.configure(rules).start(*SERVICES).post(event("B", run_id="1"))
    state(system, "once", "Succeeded")
    assert system.stop("trigger") == 0
    for queued in event("B", run_id="1"), event("A"), event("Q", outcome="Pass"), event("Q", outcome="Fail"):
        system.post(queued)
    system.expect("status", outcome="Fail")
    state(system.start("trigger"), "cube", "Blocked")
    assert [call.path for call in receiver.calls] == ["/once"]


def test_runs_that_complete_during_a_refresh_are_merged_into_one_more(local: System, receiver: Receiver) -> None:
    gate = threading.Event()
    receiver.answer = lambda call: 200 if call.path == "/marker" or gate.wait(120) else 500
    local.configure(rule("cube", 'after = ["A"]', receiver) + rule("marker", 'after = ["M"]', receiver))
    local.start(*SERVICES).post(event("A", run_id="0"))
    wait_for(lambda: receiver.calls)
    for run in "123":
        local.post(event("A", run_id=run))
    local.post(event("M"))
    state(local, "marker", "Succeeded")
    gate.set()
    local.expect("refreshes", 2, refresh="cube", status="Succeeded")
    state(local, "cube", "Succeeded")
    assert [call.json()["inputs"][0]["run_id"] for call in calls(receiver, "cube")] == ["0", "3"]


def test_a_replica_killed_after_its_call_is_followed_under_the_same_id(on_kafka: System, receiver: Receiver) -> None:
    on_kafka.configure(rule("cube", 'after = ["A"]', receiver)).start(*SERVICES)
    replicas = [on_kafka, on_kafka.replica().start("trigger")]
    killed = threading.Event()
    receiver.answer = lambda _: 200 if killed.wait(120) else 500

    def active() -> System | None:
        replies = [requests.get(one.url("trigger", "/v1/refreshes"), timeout=30) for one in replicas]
        pairs = zip(replicas, replies, reversed(replies), strict=True)
        return next((one for one, own, other in pairs if own.ok and "standing by" in other.text), None)

    wait_for(active, "one active replica and one standing by")
    on_kafka.post(event("A"))
    wait_for(lambda: receiver.calls)
    replicas.pop(replicas.index(wait_for(active))).kill("trigger")
    killed.set()
    state(replicas[0], "cube", "Succeeded")
    steps = on_kafka.tail("refreshes")
    assert [step["status"] for step in steps] == ["Requested", "Succeeded"]
    assert len(receiver.calls) >= 2 and set(keys(receiver, "cube")) == {steps[0]["refresh_id"]}


def test_a_rolling_change_of_rules_loses_no_input_and_fires_nothing_for_the_past(
    on_kafka: System, receiver: Receiver
) -> None:
    on_kafka.configure(rule("cube", 'after = ["A", "B", "C"]', receiver)).start("sidecar")
    on_kafka.post(*(event(name, business_date="2026-01-02") for name in "ABC"))
    on_kafka.expect("status", 3)
    on_kafka.start("trigger").post(*(event(name, business_date=MON) for name in "AB"), event("A", business_date=TUE))
    state(on_kafka, "cube", "Waiting", f"B has not run for {TUE}")
    on_kafka.expect("refreshes", message=f"cube for {MON} is waiting: C has not run for {MON}")

    new = on_kafka.replica()
    new.configure(rule("cube", 'after = ["B", "A"]', receiver) + rule("added", 'after = ["A"]', receiver))
    new.start("trigger")
    assert on_kafka.stop("trigger") == 0
    on_kafka.post(event("B", business_date=TUE))
    state(new, "cube", "Succeeded")
    assert [(call.path, call.json()["business_date"]) for call in receiver.calls] == [("/cube", TUE)]


def test_a_failing_target_delays_no_other_and_can_be_retried(local: System, receiver: Receiver) -> None:
    answers = {"/flaky": iter([503, 503, 200]), "/broken": iter([500, 500, 500, 200])}
    receiver.answer = lambda call: next(answers[call.path])
    local.configure(
        rule("flaky", 'after = ["A"]', receiver) + rule("broken", 'after = ["A"]\ntries = 3\nowner = "BI"', receiver)
    )
    local.start(*SERVICES).post(event("A"))
    state(local, "flaky", "Succeeded")
    state(local, "broken", "Failed", "failed on try 3: the webhook answered 500")
    assert [call.json()["attempt"] for call in calls(receiver, "flaky")] == [1, 2, 3]
    assert gauge(local, "failed", "broken", "BI") == 1
    assert "it is not Failed" in local.cli("refreshes", "retry", "flaky", check=False).stderr

    local.cli("refreshes", "retry", "broken")
    state(local, "broken", "Succeeded")
    assert [len(set(keys(receiver, name))) for name in ("flaky", "broken")] == [1, 1]
    assert gauge(local, "failed", "broken", "BI") == 0 < gauge(local, "last_success_timestamp_seconds", "broken", "BI")


def test_operators_release_pause_resume_and_fire(local: System, receiver: Receiver) -> None:
    local.configure(rule("cube", 'after = ["A"]\nchecks = ["Q"]', receiver)).start(*SERVICES)
    local.post(event("A", business_date=MON), event("Q", outcome="Fail", owner="Pear Squad"))
    state(local, "cube", "Blocked")
    assert any(
        {"Q", "Blocking", "Pear"} <= set(line.split()) for line in local.cli("refreshes", "cube").stdout.split("\n")
    )

    local.cli("refreshes", "pause", "cube", "--reason", "maintenance")
    local.cli("refreshes", "release", "cube")
    assert state(local, "cube", "Waiting", "paused")["paused"] and not receiver.calls
    local.cli("refreshes", "resume", "cube")
    state(local, "cube", "Succeeded")
    local.cli("refreshes", "fire", "cube", "--date", TUE)
    state(local, "cube", "Succeeded", TUE)
    assert [call.json()["business_date"] for call in receiver.calls] == [MON, TUE]
    assert json.loads(local.cli("refreshes", "--json").stdout)["refresh"] == "cube"
    assert "there is cube" in local.cli("refreshes", "fire", "Cube", check=False).stderr


def test_rules_fire_on_an_outlier_and_go_overdue(local: System, receiver: Receiver) -> None:
    ticket = rule("ticket", 'after = ["A*"]\non = ["outlier"]', receiver)
    local.configure(ticket + rule("late", 'after = ["B"]\ndue = "*/2 * * * * *"', receiver)).start(*SERVICES, "stats")
    local.expect("refreshes", refresh="late", status="Waiting", overdue=True)
    local.post(*(event("A", time=ago(days=day), metrics={"rows": 990 + day % 2 * 20}) for day in range(30, 2, -1)))
    local.post(event("A", metrics={"rows": 12}))
    state(local, "ticket", "Succeeded")
    assert ["A has an outlier" in call.json()["message"] for call in receiver.calls] == [True]
    assert gauge(local, "overdue", "late") == 1


def test_a_cycle_of_rules_is_refused_at_start(local: System) -> None:
    local.configure('[[refresh]]\nname = "a"\nafter = ["b"]\n[[refresh]]\nname = "b"\nafter = ["a"]\n')
    assert "a -> b -> a" in local.cli("trigger", check=False).stderr
