"""Real Airflow publishes through the Python client's callbacks."""

import subprocess

import tools

from harness import ROOT, wait_for

DAGS = """
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import aspire.airflow
from airflow.sdk import DAG, task

RETRY = {"retries": 1, "retry_delay": timedelta(0), "owner": "finance"}

with DAG("Bload1", start_date=datetime(2024, 1, 1, tzinfo=ZoneInfo("Europe/London")),
         **aspire.airflow.callbacks(RETRY, target="ADW_DDD")):

    @task
    def flaky(**context):
        if context["ti"].try_number == 1:
            raise ConnectionError("postgres://etl:hunter2@db is down")

    @task
    def load(rows, **context):
        aspire.airflow.report(context, rows=rows)

    flaky() >> load.expand(rows=[10, 20])

with DAG("Bload2", start_date=datetime(2024, 1, 1), **aspire.airflow.callbacks()):

    @task
    def broken():
        raise ValueError("bad row")

    @task.bash
    def idle():
        return "exit 99"

    broken(), idle()
"""


def test_retries_mapped_tasks_skips_and_failures_come_out_right(local, tmp_path):
    local.start()
    (tmp_path / "airflow/dags").mkdir(parents=True)
    (tmp_path / "airflow/dags/loads.py").write_text(DAGS)
    commands = tools.bin_dir("airflow")
    env = local.env | {"AIRFLOW_HOME": str(tmp_path / "airflow"), "AIRFLOW__CORE__LOAD_EXAMPLES": "false"}
    env |= {"PYTHONPATH": str(ROOT / "clients/python"), "PATH": f"{commands}:{local.env['PATH']}"}
    for arguments, code in [("db migrate", 0), ("dags test Bload1 2024-07-04T23:00:00Z", 0), ("dags test Bload2", 1)]:
        done = subprocess.run([commands / "airflow", *arguments.split()], env=env, capture_output=True, text=True)
        assert done.returncode == code, done.stdout + done.stderr

    local.expect("runs", name="Bload2", stage=None, status="Failed")
    wait_for(lambda: all(run["ended_at"] for run in local.runs()), "every run to end")
    runs = {(run["name"], run["stage"], run["step_id"]): run for run in local.runs()}
    assert {key: (run["status"], run["attempt"]) for key, run in runs.items() if key[1]} == {
        ("Bload1", "flaky", None): ("Completed", 2),
        ("Bload1", "load", "0"): ("Completed", 1),
        ("Bload1", "load", "1"): ("Completed", 1),
        ("Bload2", "broken", None): ("Failed", 1),
        ("Bload2", "idle", None): ("Aborted", 1),
    }
    job = runs["Bload1", None, None]
    assert (job["status"], job["owner"], job["business_date"]) == ("Completed", "finance", "2024-07-05")
    assert (job["metrics"]["rows"]["value"], job["source_to_target"]) == (30, [{"source": None, "target": "ADW_DDD"}])
    assert runs["Bload2", None, None]["owner"] is None
    failures = local.expect("status", 2, where=lambda event: event["stage"], status="Failed")
    assert {event["message"]: event["labels"]["will_retry"] for event in failures} == {
        "ConnectionError: postgres://etl:***@db is down": "true",
        "ValueError: bad row": "false",
    }
