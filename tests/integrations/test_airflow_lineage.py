"""Real Airflow joins with one setting. DAG events come from the scheduler, so `airflow dags test` would not do."""

import contextlib
import os
import signal
import sqlite3
import subprocess

import requests
import tools

from harness import free_port, wait_for

DAG = """
from datetime import timedelta

from airflow.providers.common.sql.operators.sql import SQLColumnCheckOperator
from airflow.sdk import DAG, task

with DAG("bload1", default_args={"owner": "Banana Squad"}, is_paused_upon_creation=False):

    @task(retries=1, retry_delay=timedelta(seconds=1))
    def flaky(ti):
        if ti.try_number == 1:
            raise ConnectionError("the source is down")

    @task
    def part(number):
        pass

    @task.bash
    def idle():
        return "exit 99"

    check = SQLColumnCheckOperator(
        task_id="no_nulls", conn_id="warehouse", table="sales", column_mapping={"id": {"null_check": {"equal_to": 0}}}
    )
    flaky() >> part.expand(number=[1, 2]) >> check
    idle()
"""


@contextlib.contextmanager
def running(command, env, log):
    with log.open("w") as output:
        process = subprocess.Popen(command, env=env, stdout=output, stderr=output, start_new_session=True)
    try:
        yield
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        print(log.read_text()[-3000:])


def test_a_retry_a_mapped_task_a_skip_and_a_failed_check_come_out_right(local, tmp_path):
    local.start("sidecar", "stats")
    home, port, commands = tmp_path / "airflow", free_port(), tools.bin_dir("airflow")
    (home / "dags").mkdir(parents=True)
    (home / "dags/bload1.py").write_text(DAG)
    with contextlib.closing(sqlite3.connect(home / "warehouse.db")) as warehouse:
        warehouse.executescript("create table sales (id); insert into sales values (1), (null);")
    env = os.environ | {
        "OPENLINEAGE_URL": local.url("sidecar"),
        "PATH": f"{commands}:{os.environ['PATH']}",
        "AIRFLOW_HOME": str(home),
        "AIRFLOW_CONN_WAREHOUSE": f'{{"conn_type": "sqlite", "host": "{home}/warehouse.db"}}',
        "AIRFLOW__API__BASE_URL": f"http://127.0.0.1:{port}",
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__PARALLELISM": "2",
        # The defaults are too short for a busy test machine.
        "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "300",
        "AIRFLOW__OPENLINEAGE__EXECUTION_TIMEOUT": "120",
        "AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT": "60",
    }
    for arguments in ("db migrate", "dags reserialize", "dags trigger bload1 --logical-date 2024-07-04T05:15:00Z"):
        done = subprocess.run(["airflow", *arguments.split()], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    with running(["airflow", "api-server", "--host", "127.0.0.1", "--port", str(port)], env, home / "api.log"):
        wait_for(lambda: requests.get(f"http://127.0.0.1:{port}/api/v2/version", timeout=60).ok, "Airflow", timeout=300)
        with running(["airflow", "scheduler", "--skip-serve-logs"], env, home / "scheduler.log"):
            wait_for(lambda: any(not run["stage"] and run["ended_at"] for run in local.runs()), "the DAG", timeout=600)
            job = local.expect("runs", stage=None, outcome="Fail")[-1]
            local.expect("runs", stage="idle", status="Aborted")

    assert (job["name"], job["status"], job["owner"]) == ("bload1", "Failed", "Banana Squad")
    assert (job["business_date"], job["detail"]) == ("2024-07-04", "failed tasks: no_nulls")
    assert job["metrics"]["duration_s"]["value"] > 0
    parts = {(run["stage"], run["step_id"]): (run["status"], run["attempt"], run["outcome"]) for run in local.runs()}
    assert parts == {
        (None, None): ("Failed", None, "Fail"),
        ("flaky", None): ("Completed", 2, None),
        ("part", "0"): ("Completed", 1, None),
        ("part", "1"): ("Completed", 1, None),
        ("idle", None): ("Aborted", 1, None),
        ("no_nulls", None): ("Failed", 1, "Fail"),
    }
    [first_try] = local.expect("status", stage="flaky", status="Failed")
    assert (first_try["message"], first_try["labels"]["will_retry"]) == ("the source is down", "true")
