"""The promises under faults: every kind once on Kafka, and kills on the local log."""

import random
import subprocess
import threading

import pytest

from chaos.run import Plan, run
from harness import Broker, Kafka, System, ago, wait_for


@pytest.mark.timeout(900)
def test_every_kind_of_fault_on_three_brokers_loses_and_doubles_nothing(tmp_path):
    result = run(Plan(), tmp_path)
    assert not result.problems, "\n".join(result.problems)
    assert result.events > 1000


def test_kills_under_load_on_the_local_log_lose_and_double_nothing(local):
    local.configure('[[job]]\nmatch = "*"\nmethod = "three_sigma"\nwindow = "all"').start()
    sent, enough = [], threading.Event()

    def send():
        while not enough.is_set():
            run = {"run_id": str(len(sent)), "status": "Completed", "time": ago(), "metrics": {"rows": 1000}}
            wait_for(lambda run=run: local.post(*({"name": f"job-{n}", **run} for n in range(5))), "the sidecar")
            sent.append(run["run_id"])

    sender, draw = threading.Thread(target=send), random.Random(1)
    sender.start()
    try:
        for _ in range(8):
            goal = len(sent) + draw.randint(5, 20)
            wait_for(lambda goal=goal: len(sent) >= goal, "more load")
            local.kill()
            local.start()
    finally:
        enough.set()
        sender.join()
    local.post(
        *({"name": f"job-{n}", "status": "Completed", "run_id": "last", "metrics": {"rows": 0}} for n in range(5))
    )
    assert [outlier["samples"] for outlier in local.expect("outliers", 5)] == [len(sent)] * 5
    written = sorted((run["name"], run["run_id"]) for run in local.tail("runs"))
    assert written == sorted((f"job-{n}", run_id) for n in range(5) for run_id in [*sent, "last"])


def test_a_broker_whose_clock_is_ahead_makes_no_run_late(tmp_path):
    library = subprocess.check_output(["faketime", "-m", "-f", "+0", "printenv", "LD_PRELOAD"], text=True).strip()
    ahead = {"LD_PRELOAD": library, "FAKETIME": "+4m", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    ahead["FAKETIME_FORCE_MONOTONIC_FIX"] = "0"
    with Broker(tmp_path / "broker", **ahead) as broker, System(tmp_path / "system", Kafka(broker.address)) as system:
        system.configure('[[job]]\nmatch = "*"\nsla.duration_s.alert = 180').start("sidecar", "stats")
        system.post(
            {"name": "going", "status": "Started"}, {"name": "hung", "status": "Started", "time": ago(seconds=165)}
        )

        def late():
            system.post({"name": "busy", "status": "Completed"})
            return {sla["name"] for sla in system.tail("sla")}

        assert wait_for(late, "the hung run's alert") == {"hung"}
