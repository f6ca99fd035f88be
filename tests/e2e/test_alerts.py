"""The shipped alert rules, routes and Grafana dashboard, on real Prometheus and Alertmanager."""

import json
import re
import subprocess

import pytest
import requests
import yaml
from monitoring import DEPLOY, alertmanager, prometheus, query

from harness import ROOT, Receiver, System, ago, free_port, wait_for

RULES = DEPLOY / "prometheus/rules.yml"


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def documented_metrics():
    """Each metric's type and labels, from the tables."""
    rows = re.findall(r"^\| `(aspire_\w+)` \| (\w+) \|([^|]*)\|", (ROOT / "docs/metrics.md").read_text(), re.MULTILINE)
    return {name: (kind, set(re.findall(r"`(\w+)`", labels))) for name, kind, labels in rows}


def test_the_rules_pass_their_unit_tests():
    run("promtool", "test", "rules", DEPLOY / "prometheus/rules_test.yml")


def test_every_alert_has_a_runbook_entry_a_link_and_a_unit_test():
    groups = yaml.safe_load(RULES.read_text())["groups"]
    alerts = {rule["alert"]: rule for group in groups for rule in group["rules"] if "alert" in rule}
    runbook = re.findall(r"^### (\w+)\n\n(Page|Ticket)\.", (ROOT / "docs/alerts.md").read_text(), re.MULTILINE)
    assert {name: severity.lower() for name, severity in runbook} == {
        name: rule["labels"]["severity"] for name, rule in alerts.items()
    }
    assert set(re.findall(r"Aspire\w+", (DEPLOY / "prometheus/rules_test.yml").read_text())) == set(alerts)
    for name, rule in alerts.items():
        assert rule["annotations"]["runbook"] == f"docs/alerts.md#{name.lower()}"
        assert "aspire_dashboard" in rule["annotations"]["dashboard"]
    used = {name for group in groups for rule in group["rules"] for name in re.findall(r"aspire_\w+", rule["expr"])}
    assert used <= set(documented_metrics())


@pytest.mark.parametrize(
    ("severity", "owner", "expected"),
    [
        ("page", "Banana Squad", "banana-pagerduty"),
        ("ticket", "Banana Squad", "banana-slack"),
        ("page", "unknown", "ops-pagerduty"),
        ("ticket", "unknown", "ops-slack"),
    ],
)
def test_an_alert_is_routed_by_owner_and_severity(severity, owner, expected):
    config = f"--config.file={DEPLOY / 'alertmanager/alertmanager.yml'}"
    assert (
        run("amtool", "config", "routes", "test", config, f"severity={severity}", f"owner={owner}").strip() == expected
    )


def test_a_sick_bus_or_sidecar_inhibits_only_the_lateness_that_it_can_cause(tmp_path, receiver):
    causes = {
        "bus": {"alertname": "AspireBusSick", "hides_events": "true"},
        "sidecar": {"alertname": "AspireSidecarDown", "hides_events": "true", "owner": "a"},
        "trigger": {"alertname": "AspireBusSick", "hides_events": "false"},
    }
    effects = [
        {"alertname": "AspireDeadlineMissed", "lateness": "true", "owner": "a"},
        {"alertname": "AspireDeadlineMissed", "lateness": "true", "owner": "b"},
        {"alertname": "AspireJobFailed", "owner": "a"},
    ]
    alerts = [{"labels": it | {"environment": name}} for name, cause in causes.items() for it in [cause, *effects]]
    with alertmanager(tmp_path / "alertmanager", receiver.url) as url:

        def inhibited():
            listed = requests.get(f"{url}/api/v2/alerts", timeout=30).json()
            found = [alert["labels"] for alert in listed if alert["status"]["inhibitedBy"]]
            return sorted((it["environment"], it["alertname"], it["owner"]) for it in found)

        requests.post(f"{url}/api/v2/alerts", json=alerts, timeout=30).raise_for_status()
        late = "AspireDeadlineMissed"
        wait_for(lambda: inhibited() == [("bus", late, "a"), ("bus", late, "b"), ("sidecar", late, "a")], "inhibition")


def test_a_ticket_reaches_slack_with_the_jobs_name_as_text(tmp_path):
    ticket = {
        "labels": {"alertname": "AspireOutlier", "severity": "ticket", "owner": "Banana Squad"},
        "annotations": {"summary": "<!channel> & co", "dashboard": "http://localhost/job?name=x", "runbook": "book"},
        # An alert older than group_wait is sent at once.
        "startsAt": ago(hours=1),
    }
    with Receiver(lambda _: (200, {}, b"ok")) as slack, alertmanager(tmp_path / "alertmanager", slack.url) as url:
        requests.post(f"{url}/api/v2/alerts", json=[ticket], timeout=30).raise_for_status()
        call = wait_for(lambda: slack.calls, "a message")[0]
    assert call.path == "/banana-slack"
    assert (
        call.json()["attachments"][0]["text"]
        == "<http://localhost/job?name=x|&lt;!channel&gt; &amp; co>\nRunbook: book"
    )
    assert b"u003c!channel" not in call.body and b"<!channel" not in call.body


def test_a_hung_job_pages_its_owner_once_across_a_restart_and_then_resolves(local, tmp_path, receiver):
    local.configure('[[job]]\nmatch = "Bload*"\nsla.duration_s = { alert = 1 }')
    local.start("sidecar", "stats", "trigger", "dashboard")
    job = {"name": "Bload 1&2", "owner": "Banana Squad"}
    local.post(job | {"status": "Started", "run_id": "hung"})

    def pages():
        # On a slow machine the restart can last long enough to page ops too.
        return [call.json() for call in receiver.calls if b"banana-pagerduty" in call.body]

    with (
        alertmanager(tmp_path / "alertmanager", receiver.url) as alertmanager_url,
        prometheus(tmp_path / "prometheus", local, alertmanager_url) as url,
    ):
        [page] = wait_for(pages, "a page")
        assert page["payload"]["summary"] == "Bload 1&2 is past its SLA alert limit"
        link = requests.get(page["links"][0]["href"], timeout=30)
        assert link.ok and "Bload 1&amp;2" in link.text
        [since] = query(url, 'ALERTS_FOR_STATE{alertname="AspireSlaAlert"}')

        local.kill("stats")
        wait_for(lambda: query(url, "aspire:blind unless on () aspire:job_finding"), "Prometheus to lose the job")
        local.start("stats")
        wait_for(lambda: query(url, "aspire:job_finding"), "Prometheus to find the job again")
        assert query(url, 'ALERTS_FOR_STATE{alertname="AspireSlaAlert"}')[0]["value"][1] == since["value"][1]

        local.post(job | {"status": "Completed", "run_id": "hung"})
        now = ago()
        local.post(job | {"status": "Completed", "run_id": "quick", "started_at": now, "time": now})
        wait_for(lambda: len(pages()) > 1, "the page to resolve", timeout=150)
    assert [(it["event_action"], it["dedup_key"]) for it in pages()] == [
        ("trigger", page["dedup_key"]),
        ("resolve", page["dedup_key"]),
    ]


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """Every service, with something to say in every metric."""
    with (
        System(tmp_path_factory.mktemp("busy")) as system,
        Receiver(lambda call: 200 if call.path == "/good" else 400) as target,
    ):
        system.ports["export"] = free_port()
        system.configure(f"""
            [[sidecar.follow]]
            path = "{system.folder}/jobs.jsonl"

            [export]
            url = "{target.url}"
            listen = "127.0.0.1:{system.ports["export"]}"

            [[job]]
            match = "load"
            due = "0 0 1 1 *"

            [[refresh]]
            name = "good"
            after = ["load"]
            webhook = {{ url = "{target.url}/good" }}

            [[refresh]]
            name = "bad"
            after = ["load"]
            webhook = {{ url = "{target.url}/bad" }}
        """).start()
        system.post({"name": "load", "status": "Completed"}, {"name": "broken", "status": "Failed"})
        system.expect("refreshes", status="Succeeded")
        system.expect("refreshes", status="Failed")
        system.expect("runs", 2)
        yield system


def test_the_docs_list_exactly_the_metrics_that_are_exported(busy):
    exported = {}
    for service in busy.ports:
        text = requests.get(busy.url(service, "/metrics"), timeout=30).text
        for name, kind in re.findall(r"^# TYPE (\w+) (\w+)", text, re.MULTILINE):
            labels = " ".join(re.findall(rf"^{name}(?:_count)?\{{(.*)\}}", text, re.MULTILINE))
            exported[name] = (kind, set(re.findall(r'(\w+)="', labels)))
    assert documented_metrics() == exported


def test_every_query_of_the_grafana_dashboard_finds_data(busy, tmp_path):
    dashboard = json.loads((DEPLOY / "grafana/aspire.json").read_text())
    expressions = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    variables = [variable["query"] for variable in dashboard["templating"]["list"] if variable["type"] == "query"]
    expressions += [re.match(r"label_values\((\w+),", variable)[1] for variable in variables]
    # A count that falls back on 0 would hide a misspelt name.
    assert set(re.findall(r"(aspire_\w+?)(?:_bucket)?\b", " ".join(expressions))) <= set(documented_metrics())
    with prometheus(tmp_path / "prometheus", busy) as url:
        for expression in expressions:
            expression = re.sub(r"\$(environment|owner)", ".*", expression).replace("$__rate_interval", "1m")
            wait_for(lambda expression=expression: query(url, expression), expression)
        # Each refresh is a job too.
        counts = {panel["title"]: panel["targets"][0]["expr"] for panel in dashboard["panels"]}
        for title, count in [("Jobs", "4"), ("Jobs paging", "2"), ("Refreshes in trouble", "1")]:
            expression = re.sub(r"\$\w+", ".*", counts[title])
            wait_for(lambda it=expression, count=count: query(url, it)[0]["value"][1] == count, title)
