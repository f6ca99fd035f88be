"""The dashboard does not show as current what no longer is."""

from harness import wait_for


def page(system, path):
    return system.http.get(system.url("dashboard", path), timeout=60)


def test_pages_say_when_stats_has_stopped_with_events_waiting(system):
    system.start("sidecar", "stats", "dashboard").post({"name": "first", "status": "Completed"})
    system.expect("runs")
    system.kill("stats")
    system.post({"name": "second", "status": "Failed"})
    wait_for(lambda: "Stats is stopped or behind" in page(system, "/").text, "the warning")
    assert page(system, "/readyz").ok
    system.start("stats")
    wait_for(lambda: page(system, "/api/v1/now").json()["behind"] is None, "the warning to go")
    assert "second" in page(system, "/").text


def test_a_rule_that_is_removed_leaves_and_comes_back_as_it_stood(local, receiver):
    receiver.answer = lambda call: 400
    rule = f'[[refresh]]\nname = "old-cube"\nreport_as = "r"\nafter = ["a"]\nwebhook = {{ url = "{receiver.url}" }}'
    local.configure(rule).start("sidecar", "trigger", "dashboard").post({"name": "a", "status": "Completed"})

    def listed():
        return ["old-cube" in page(local, path).text for path in ("/", "/refreshes", "/lineage")]

    wait_for(lambda: all(listed()), "the failed rule")
    local.stop("trigger")
    local.configure("").start("trigger")
    wait_for(lambda: not any(listed()), "the rule to leave")
    local.stop("trigger")
    local.configure(rule).start("trigger")
    wait_for(lambda: all(listed()), "the rule to be back")
    assert [step["status"] for step in local.tail("refreshes")][-3:] == ["Failed", "Removed", "Failed"]
    assert page(local, "/refresh?name=old-cube").ok and len(receiver.calls) == 1
