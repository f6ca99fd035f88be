"""The stats service: timers on the real clock, pages as metrics, and operators' commands."""

from datetime import UTC, datetime, timedelta

import requests

from harness import ago, wait_for

THREE_SIGMA = '[[job]]\nmatch = "*"\nmethod = "three_sigma"\n'


def event(status, name="load", **more):
    return {"name": name, "owner": "sales", "status": status, **more}


def load(run_id, rows, **more):
    return event("Completed", run_id=run_id, metrics={"rows": rows}, **more)


def history(rows):
    return [load(f"day{day}", value, time=ago(days=30 - day)) for day, value in enumerate(rows)]


def pages(system):
    return {series for series in system.metrics("stats") if series.startswith("aspire_job_page")}


def page(reason, name="load", owner="sales"):
    return f'aspire_job_page{{name="{name}",owner="{owner}",reason="{reason}"}}'


def expect_pages(system, *wanted):
    wait_for(lambda: pages(system) == set(wanted), f"the pages {wanted}")


def rows_of(system, run_id, rows):
    system.post(load(run_id, rows))
    return system.expect("runs", run_id=run_id)[0]["metrics"]["rows"]


def test_a_hung_run_pages_once_through_a_crash_and_a_good_run_resolves_it(system):
    system.configure('[[job]]\nmatch = "load"\nsla.duration_s = { alert = 1 }').start("sidecar", "stats")
    system.post(event("Started", run_id="hung"))
    expect_pages(system, page("sla_alert"))
    system.kill("stats")
    system.start("stats")
    assert pages(system) == {page("sla_alert")}

    system.post(event("Completed", run_id="hung"))
    system.expect("sla", running=False)
    now = ago()
    system.post(event("Completed", run_id="quick", started_at=now, time=now))
    expect_pages(system)
    said = [(sla["run_id"], sla["status"], sla["running"]) for sla in system.tail("sla")]
    assert said == [("hung", "Alert", True), ("hung", "Alert", False), ("quick", "OK", False)]


def test_a_job_that_was_never_seen_misses_its_deadline(local):
    local.configure('[[job]]\nmatch = "load"\ndue = "*/2 * * * * *"').start("stats")
    assert local.expect("sla", metric="deadline", status="Alert")[0]["pages"]
    expect_pages(local, page("deadline_missed", owner="unknown"))


def test_each_reason_pages_and_history_retries_and_mutes_do_not(local):
    local.start("sidecar", "stats").cli("job", "mute", "muted", "--for", "1h")
    local.post(
        event("Failed", "old", time=ago(days=2)),
        event("Failed", "retrying", labels={"will_retry": "true"}),
        event("Failed", "muted"),
        *history([990, 1010] * 6),
        load("empty", 0),
        event("Completed", "check", outcome="Fail"),
        event("Failed", "broken"),
    )
    others = page("empty_load"), page("check_failed", "check"), page("failed", "broken")
    expect_pages(local, *others)
    local.cli("job", "unmute", "muted")
    expect_pages(local, *others, page("failed", "muted"))
    local.cli("job", "retire", "muted")
    expect_pages(local, *others)


def test_series_do_not_grow_with_runs_and_are_capped_with_names(local):
    def series():
        return [name for name in local.metrics("stats") if name.startswith("aspire_job_")]

    local.configure("[stats]\nmax_job_metrics = 5").start("sidecar", "stats")
    rows_of(local, "first", 1)
    few = series()
    local.post(*(load(str(run), 1) for run in range(500)))
    rows_of(local, "last", 1)
    assert series() == few

    local.post(*(event("Failed", f"export-{day}") for day in range(50)))
    wait_for(lambda: local.metrics("stats").get(page("failed", "_other")) == 45, "the jobs past the cap")
    metrics = local.metrics("stats")
    assert (metrics["aspire_jobs_over_cap"], metrics["aspire_jobs_dropped_total"]) == (46, 46)
    assert set(few) < set(series()) and len(series()) < 40


def test_accept_lets_a_blocked_refresh_go_and_is_recorded_with_who_gave_it(local, receiver):
    local.configure(f"""
        [[refresh]]
        name = "cube"
        after = ["load"]
        within_limits = ["rows"]
        webhook = {{ url = "{receiver.url}" }}
    """).start("sidecar", "stats", "trigger")
    local.post(*history([990, 1010] * 6), load("empty", 0))
    local.expect("refreshes", status="Blocked")
    assert receiver.calls == []
    done = local.cli("job", "accept", "load", "--reason", "the shop is shut")
    local.expect("refreshes", status="Succeeded")
    [command] = local.tail("commands")
    assert (command["action"], command["reason"]) == ("Accept", "the shop is shut")
    assert command["by"] and done.stdout == f"Sent: accept load, by {command['by']}.\n"
    assert rows_of(local, "empty again", 0)["outlier"] is None


def test_exclude_and_rebuild_take_their_values_from_the_runs_topic(system):
    system.configure(THREE_SIGMA + "min_runs = 5").start("sidecar", "stats")
    system.post(*history([8000, *[1000] * 6, *[1002] * 6]))
    system.expect("runs", 13)
    system.cli("job", "exclude", "load", "day0")
    assert rows_of(system, "a", 1001)["expected"] == 1001
    assert "from 13 values" in system.cli("job", "rebuild", "load").stdout
    assert rows_of(system, "b", 1001)["expected"] == 1001
    system.cli("job", "rebuild", "load", "--since", ago(days=23, hours=12))
    assert rows_of(system, "c", 1001)["expected"] == 1001.75


def test_a_command_that_cannot_work_says_why(local):
    local.start("stats")
    assert "holds no run of" in local.cli("job", "rebuild", "laod", check=False).stderr
    assert "check its spelling" in local.cli("job", "accept", "laod").stderr
    yesterday = (datetime.now(UTC) - timedelta(days=1)).isoformat()
    body = {"action": "mute", "name": "load", "until": yesterday}
    reply = requests.post(local.url("stats", "/v1/commands"), json=body, timeout=30)
    assert reply.status_code == 400 and "in the future" in reply.json()["error"]
    assert [command["action"] for command in local.tail("commands")] == ["Accept"]
