"""Compares the topics with the ledger. It compares sets of ids, since in a total a double can hide a loss."""

import json
import statistics
import subprocess
from collections import Counter
from collections.abc import Iterable, Iterator

from chaos.cluster import Cluster
from chaos.load import Ledger
from harness import BINARY
from harness.system import Record

PROBE = "probe"


def read(cluster: Cluster, topic: str) -> Iterator[Record]:
    command = [BINARY, "tail", topic, "--from-start", "--until-end", "--json"]
    with subprocess.Popen(command, env=cluster.hosts[0].env, stdout=subprocess.PIPE) as tail:
        yield from map(json.loads, tail.stdout or [])
    if tail.returncode:
        raise OSError(f"cannot read {topic}")


def doubles(items: Iterable[object]) -> list[object]:
    return [item for item, count in Counter(items).items() if count > 1]


def wrong_events(cluster: Cluster, ledger: Ledger) -> dict[str, Iterable[object]]:
    arrived = {event["event_id"] for event in read(cluster, "status") if not event["name"].startswith("cube-")}
    return {
        "events lost": ledger.acknowledged - arrived,
        "events invented": arrived - ledger.offered,
        "records set aside": [letter["message"] for letter in read(cluster, "dead-letters")],
    }


def wrong_runs(cluster: Cluster, ledger: Ledger) -> dict[str, Iterable[object]]:
    revisions, newest = [], {}
    for run in read(cluster, "runs"):
        revisions.append((run["run_key"], run["revision"]))
        if run["name"] in ledger.rows and run["run_id"] != PROBE:
            rows = run["metrics"].get("rows", {}).get("value")
            newest[run["run_key"]] = (run["name"], run["run_id"], run["status"], rows)
    expected = {
        (name, run_id, "Completed", rows) for name, runs in ledger.rows.items() for run_id, rows in runs.items()
    }
    return {
        "runs lost": expected - set(newest.values()),
        "runs invented": set(newest.values()) - expected,
        "runs split": doubles(newest.values()),
        "revisions written twice": doubles(revisions),
    }


def probed(ledger: Ledger) -> list[str]:
    """The jobs whose baselines can be read back. A feed's business dates can arrive out of order, as backfills."""
    return [name for name, runs in ledger.rows.items() if len(runs) >= 2 and not name.startswith("feed-")]


def wrong_baselines(cluster: Cluster, ledger: Ledger) -> dict[str, Iterable[object]]:
    """An empty load at the end makes each job say how many values it has learned, and their mean."""
    outliers = [outlier for outlier in read(cluster, "outliers") if outlier["metric"] == "rows"]
    said = {o["name"]: (o["samples"], o["expected"]) for o in outliers if o["run_id"] == PROBE}
    wrong = []
    for name in probed(ledger):
        rows, (samples, mean) = ledger.rows[name].values(), said.get(name, (0, 0))
        if samples != len(rows) or abs(mean - statistics.fmean(rows)) > 0.01:
            wrong.append(f"{name} learned {samples} of {len(rows)}")
    return {"baselines wrong": wrong, "false outliers": [o["message"] for o in outliers if o["run_id"] != PROBE]}


def wrong_lateness(cluster: Cluster, ledger: Ledger) -> dict[str, Iterable[object]]:
    late = [sla for sla in read(cluster, "sla") if sla["metric"] == "duration_s"]
    alerts = [sla["name"] for sla in late if sla["status"] == "Alert"]
    return {
        "false lateness": [f"{sla['time']} {sla['message']}" for sla in late if sla["name"] not in ledger.hung],
        "hung runs missed": ledger.hung - set(alerts),
        "alerts doubled": doubles(alerts),
    }


def wrong_refreshes(cluster: Cluster, ledger: Ledger) -> dict[str, Iterable[object]]:
    steps = list(read(cluster, "refreshes"))
    done = [(step["refresh"], step["business_date"]) for step in steps if step["status"] == "Succeeded"]
    decided = [step for step in steps if step["status"] == "Requested" and step["attempt"] == 1]
    called = {call.headers["Idempotency-Key"] for call in cluster.webhook.calls}
    return {
        "refreshes missed or invented": ledger.refreshes ^ set(done),
        "refreshes done twice": doubles(done),
        "refreshes decided twice": doubles((step["refresh"], step["business_date"]) for step in decided),
        "calls that match no decision": called ^ {step["refresh_id"] for step in decided},
    }


def problems(cluster: Cluster, ledger: Ledger) -> list[str]:
    checks = (wrong_events, wrong_runs, wrong_baselines, wrong_lateness, wrong_refreshes)
    found = {what: list(items) for check in checks for what, items in check(cluster, ledger).items()}
    return [f"{what}: {len(items)}, such as {items[:3]}" for what, items in found.items() if items]
