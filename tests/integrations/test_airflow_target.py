"""The `airflow` target against real Airflow 3."""

import json
import os
import signal
import subprocess
import threading
from collections.abc import Iterator
from typing import Any

import pytest
import requests
import tools

from harness import Call, Receiver, System, free_port, wait_for
from harness.receiver import Answer

pytestmark = pytest.mark.timeout(1200)

PASSWORD = "airflow-hunter2"
DAGS = """
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

for name, command in {"once": "true", "works": "true", "breaks": "false", "paused": "true"}.items():
    with DAG(name, schedule=None, is_paused_upon_creation=name == "paused") as globals()[name]:
        BashOperator(task_id="refresh", bash_command=command)
"""


@pytest.fixture(scope="module")
def airflow(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """The API server's URL, with a scheduler behind it."""
    home, port, bin_dir = tmp_path_factory.mktemp("airflow"), free_port(), tools.bin_dir("airflow")
    url = f"http://127.0.0.1:{port}"
    (home / "dags").mkdir()
    (home / "dags" / "cubes.py").write_text(DAGS)
    (home / "passwords.json").write_text(json.dumps({"aspire": PASSWORD}))
    env = os.environ | {
        "PATH": f"{bin_dir}:{os.environ['PATH']}",
        "AIRFLOW_HOME": str(home),
        "AIRFLOW__API__BASE_URL": url,
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__CORE__PARALLELISM": "2",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": "aspire:admin",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(home / "passwords.json"),
        "AIRFLOW__OPENLINEAGE__DISABLED": "true",
    }
    with (home / "airflow.log").open("w") as log:
        options: dict[str, Any] = {"env": env, "stdout": log, "stderr": log}
        for command in "db migrate", "dags reserialize":
            subprocess.run(["airflow", *command.split()], check=True, **options)
        commands = f"api-server --host 127.0.0.1 --port {port}", "scheduler --skip-serve-logs"
        servers = [subprocess.Popen(["airflow", *one.split()], start_new_session=True, **options) for one in commands]
        try:
            wait_for(lambda: requests.get(f"{url}/api/v2/version", timeout=30).ok, "Airflow", timeout=400)
            yield url
        finally:
            for server in servers:
                os.killpg(server.pid, signal.SIGKILL)
                server.wait()


def ask(airflow: str, method: str, path: str, body: object = None) -> Any:
    login = requests.post(f"{airflow}/auth/token", json={"username": "aspire", "password": PASSWORD}, timeout=120)
    headers = {"Authorization": f"Bearer {login.json()['access_token']}"}
    reply = requests.request(method, f"{airflow}/api/v2/{path}", json=body, headers=headers, timeout=120)
    assert reply.ok, reply.text
    return reply.json()


def rule(name: str, url: str, dag: str, more: str = "", password: str = PASSWORD) -> str:
    target = f'url = "{url}"\ndag = "{dag}"\nusername = "aspire"\npassword = "{password}"\n{more}'
    return f'[[refresh]]\nname = "{name}"\nafter = ["A"]\n[refresh.airflow]\n{target}\n'


def result(system: System, name: str, count: int = 1) -> Any:
    def ends() -> Any:
        steps = system.tail("refreshes")
        return [one for one in steps if one["refresh"] == name and one["status"] in ("Succeeded", "Failed")][
            count - 1 :
        ]

    return wait_for(ends, f"{name} to end", timeout=400)[0]


def test_one_dag_run_although_trigger_is_killed_before_it_hears_of_it(
    on_kafka: System, receiver: Receiver, airflow: str
) -> None:
    statuses: list[int] = []
    killed = threading.Event()

    def relay(call: Call) -> Answer:
        headers = {name: call.headers[name] for name in ("Authorization", "Content-Type") if name in call.headers}
        reply = requests.request(call.method, airflow + call.path, data=call.body, headers=headers, timeout=120)
        if call.path.endswith("/dagRuns"):
            statuses.append(reply.status_code)
            killed.wait(120)
        return reply.status_code, {}, reply.content

    receiver.answer = relay
    on_kafka.configure(rule("cube", receiver.url, "once")).start("sidecar", "trigger")
    on_kafka.post({"name": "A", "status": "Completed", "business_date": "2026-11-03"})
    wait_for(lambda: statuses, "Airflow to make the run", timeout=400)
    on_kafka.kill("trigger")
    killed.set()

    ended = result(on_kafka.start("trigger"), "cube")
    assert (ended["status"], statuses[0], set(statuses[1:])) == ("Succeeded", 200, {409})
    [run] = ask(airflow, "GET", "dags/once/dagRuns")["dag_runs"]
    assert run["dag_run_id"] == f"aspire__{ended['refresh_id']}"
    assert run["conf"] == {"refresh": "cube", "refresh_id": ended["refresh_id"], "business_date": "2026-11-03"}


def test_each_outcome_is_reported(local: System, airflow: str) -> None:
    rules = [rule(dag, airflow, dag, "wait = true") for dag in ("works", "breaks")]
    rules += [rule(dag, airflow, dag) for dag in ("paused", "absent")] + [rule("locked", airflow, "works", "", "wrong")]
    local.configure("".join(rules)).start("sidecar", "trigger").post({"name": "A", "status": "Completed"})
    for name, status, words in [
        ("locked", "Failed", "check `username` and `password`"),
        ("absent", "Failed", "404 Not Found"),
        ("paused", "Failed", "the DAG paused is paused"),
        ("works", "Succeeded", "ended in success"),
        ("breaks", "Failed", "failed in Airflow"),
    ]:
        ended = result(local, name)
        assert (ended["status"], words in ended["message"]) == (status, True), ended["message"]
    assert ask(airflow, "GET", "dags/paused/dagRuns")["dag_runs"] == []

    ask(airflow, "PATCH", "dags/paused", {"is_paused": False})
    local.cli("refreshes", "retry", "paused")
    assert result(local, "paused", count=2)["status"] == "Succeeded"
    assert PASSWORD not in local.log("trigger") + str(local.tail("refreshes"))
