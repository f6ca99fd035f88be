"""Files that other tools wrote give the runs that a reader of them would expect, in any order.

Expected values were read from the files, and are model-labelled.
"""

import json
import os
import random
import re
from collections import Counter
from pathlib import Path

import pytest
import requests

from harness import ROOT, wait_for

SHARED = Path(os.environ.get("TEST_SHARED", ROOT.parent / "shared"))
SAMPLES = SHARED / "samples"
AIRFLOW = "recorded/airflow-3.4.1.openlineage.jsonl"
DONE = ("Completed", None, None)

# For each stream: its jobs as (name, status, outcome, rows), and the statuses of its stages and tasks.
STREAMS = {
    AIRFLOW: (
        [("bload1", *DONE), *[("cube_refresh", *DONE)] * 3, *[("qtest1", "Failed", "Fail", None)] * 2],
        {"Completed": 9, "Failed": 2, "Aborted": 1},
    ),
    "recorded/dbt-ol-artifacts.openlineage.jsonl": (
        [("dbt-run-adw", "Failed", "Fail", None)],
        {"Completed": 3, "Failed": 2},
    ),
    "recorded/dbt-ol-structured-logs.openlineage.jsonl": (
        [("dbt-run-adw", "Failed", "Fail", None)],
        {"Completed": 6, "Failed": 2, "Aborted": 1},
    ),
    "openlineage-compat/airflow.jsonl": ([("BQ", *DONE), ("dag", *DONE), ("gcs_hook", *DONE)], {"Completed": 13}),
    "openlineage-compat/CLL.jsonl": (
        [("open_lineage_integration_create_table", "Completed", None, 0)],
        {"Completed": 3},
    ),
    "openlineage-compat/spark_dataproc_bigquery_shakespare.jsonl": (
        [("shakespeare_on_spark", "Completed", None, 1)],
        {"Completed": 2},
    ),
    "openlineage-compat/spark_dataproc_simple_producer_test_complete.jsonl": (
        [("cl_i_test_application", "Completed", None, 4)],
        {"Completed": 6},
    ),
    "openlineage-compat/simple_run_event.jsonl": ([("job_name", *DONE)], {}),
}
ALL_STREAMS = [*STREAMS, "marquez/metadata.json"]


def load(name):
    text = (SAMPLES / name).read_text()
    return json.loads(text) if name.endswith(".json") else [json.loads(line) for line in text.splitlines()]


def check(local, path):
    records = map(json.loads, local.cli("check", "--json", path).stdout.splitlines())
    return list({record["run_key"]: record for record in records if record["topic"] == "runs"}.values())


def rows(run):
    return run["metrics"].get("rows", {}).get("value")


def essence(runs):
    fields = ("name", "run_id", "stage", "task", "step_id", "status", "outcome", "attempt", "started_at", "ended_at")
    return sorted(json.dumps([*(run[field] for field in fields), rows(run), run["source_to_target"]]) for run in runs)


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_gives_its_jobs_and_parts(local, name):
    runs = check(local, SAMPLES / name)
    jobs = sorted((run["name"], run["status"], run["outcome"], rows(run)) for run in runs if not run["stage"])
    assert (jobs, Counter(run["status"] for run in runs if run["stage"])) == STREAMS[name]
    assert not {run["owner"] for run in runs} & {"airflow", "***"}
    assert not any(re.search(r"\d{10}$", run["stage"] or "") for run in runs)


def test_airflows_retry_copies_skip_and_checks(local):
    runs = check(local, SAMPLES / AIRFLOW)
    parts = {(run["stage"], run["step_id"], run["attempt"]): (run["status"], run["outcome"]) for run in runs}
    assert parts["flaky", None, 2] == parts["part", "0", 1] == parts["part", "1", 1] == ("Completed", None)
    assert parts["skipme", None, 1] == ("Aborted", None)
    assert parts["rows_ok", None, 1] == ("Completed", "Pass")
    assert parts["cols_bad", None, 1] == parts["cols_bad", None, 2] == ("Failed", "Fail")
    assert {run["business_date"] for run in runs if run["name"] == "qtest1"} == {"2026-11-03"}


def test_an_assertion_made_at_a_start_fails_its_job(local):
    jobs = [run for run in check(local, SAMPLES / "marquez/metadata.json") if not run["stage"]]
    assert [job["status"] for job in jobs] == ["Completed"] * 13
    assert {job["name"]: job["outcome"] for job in jobs if job["outcome"]} == {"etl_delivery_7_days": "Fail"}


@pytest.mark.parametrize("name", ALL_STREAMS)
def test_order_and_repeats_change_nothing_in_a_file(local, tmp_path, name):
    expected = essence(check(local, SAMPLES / name))
    for seed in range(3):
        events = load(name) * 2
        random.Random(seed).shuffle(events)
        (tmp_path / "shuffled").write_text(json.dumps(events, indent=1))
        assert essence(check(local, tmp_path / "shuffled")) == expected


@pytest.mark.parametrize("seed", range(3))
def test_order_changes_nothing_on_the_bus(local, seed):
    """`check` sorts by time, which a sidecar cannot."""
    expected = essence(run for name in ALL_STREAMS for run in check(local, SAMPLES / name))
    events = [event for name in ALL_STREAMS for event in load(name)]
    random.Random(seed).shuffle(events)
    local.start("sidecar", "stats")
    for event in events:
        local.http.post(local.url("sidecar", "/api/v1/lineage"), json=event, timeout=60).raise_for_status()
    try:
        wait_for(lambda: essence(local.runs()) == expected, "the runs to settle", timeout=30)
    finally:
        assert essence(local.runs()) == expected


def test_every_edge_case_is_acknowledged(local):
    local.start("sidecar")
    accepted = {}
    for path in (SAMPLES / "marquez/edge").glob("*.json"):
        reply = requests.post(local.url("sidecar", "/api/v1/lineage"), data=path.read_bytes(), timeout=60)
        accepted[path.stem] = reply.json()["accepted"]
    runs = {"event_full": 2, "event_unicode": 1, "event_without_schema_url": 1, "null_nominal_end_time": 1}
    assert ({name: count for name, count in accepted.items() if count}, len(accepted)) == (runs, 9)


def test_dbt_results_give_a_stage_for_each_node(local):
    meaning = {
        "success": ("Completed", None),
        "error": ("Failed", None),
        "skipped": ("Aborted", None),
        "pass": ("Completed", "Pass"),
        "warn": ("Completed", "Warning"),
        "fail": ("Failed", "Fail"),
    }
    paths = list(SAMPLES.glob("*/*.run_results.json"))
    assert len(paths) == 11
    for path in paths:
        results, runs = json.loads(path.read_text())["results"], check(local, path)
        counts = {result["unique_id"]: result["adapter_response"].get("rows_affected", -1) for result in results}
        counts = {node: count for node, count in counts.items() if count >= 0 and not node.startswith("test.")}
        expected = {
            result["unique_id"] or "unnamed": (*meaning[result["status"]], counts.get(result["unique_id"]))
            for result in results
        }
        assert {run["stage"]: (run["status"], run["outcome"], rows(run)) for run in runs if run["stage"]} == expected
        [job] = (run for run in runs if not run["stage"])
        assert (job["status"] == "Failed") == any(result["status"] in ("fail", "error") for result in results)
        assert rows(job) == (sum(counts.values()) if counts else None)


def test_the_proposals_examples_are_refused_as_pasted_and_accepted_once_mended(local):
    text = (SHARED / "background/aspire-event-proposal.txt").read_text()
    examples = [line for line in text.splitlines() if line.startswith("{")]
    local.start("sidecar")
    for example in examples:
        reply = requests.post(local.url("sidecar", "/v1/events"), data=example.encode(), timeout=60)
        assert (reply.status_code, "curly quote “ at line 1, column 3" in reply.json()["error"]) == (400, True)
        mended = example.replace("“", '"').replace("”", '"').replace('Event"DateTime:', 'Event DateTime":')
        mended = re.sub(r'(\w), "', r'\1", "', mended).replace('"Status:', '"Status":').replace('g" "', 'g", "')
        mended = re.sub(r": \{(.*?)\}", r": [\1]", mended).replace(", }", "}")
        local.post(json.loads(mended))
    load_event, check_event = sorted(local.expect("status", 2), key=lambda event: event["name"])
    assert (load_event["type"], load_event["time"]) == ("ETL", "2021-11-03T05:15:00Z")
    assert load_event["source_to_target"][1] == {"source": "ADW_CCC_CCC", "target": "ADW_DDD_DDD"}
    assert (check_event["type"], check_event["outcome"], check_event["owner"]) == ("DQ", "Warning", "Banana Squad")
