"""The Python client, against the real services."""

import subprocess
import sys

from harness import BINARY, ROOT


def python(system, script, before=()):
    """Runs without site packages, which shows that the client needs none."""
    prelude = "import aspire\npatient = aspire.Client(timeout=60, strict=True)\n"
    env = system.env | {"PYTHONPATH": str(ROOT / "clients/python")}
    done = subprocess.run([*before, sys.executable, "-S", "-c", prelude + script], env=env, capture_output=True)
    assert done.returncode == 0, done.stderr


def test_a_load_and_its_check_fire_a_refresh(system, receiver):
    rule = f'[[refresh]]\nname = "cube"\nafter = [{{ table = "T" }}]\nchecks = ["Q"]\nwebhook.url = "{receiver.url}"'
    system.configure(rule).start()
    python(
        system,
        "with aspire.run('Bload1', source='S', target='T', client=patient) as r:\n"
        "    with r.stage('extract') as s: s.rows = 13\n"
        "    r.rows = 12\n"
        "aspire.check('Q', True, target='T', client=patient)",
    )
    system.expect("refreshes", status="Succeeded")
    runs = system.expect("runs", 2, name="Bload1", status="Completed")
    assert {run["stage"]: run["metrics"]["rows"]["value"] for run in runs} == {None: 12, "extract": 13}


def test_the_client_and_the_command_send_on_each_others_events(local):
    local.configure('[sidecar.outbox]\npath = "elsewhere"')
    local.env["ASPIRE_URL"] = f"HTTP://LocalHost:{local.ports['sidecar']}/"
    local.cli("emit", "A", "Started")
    local.start("sidecar")
    python(local, "aspire.emit('B', 'Started', client=patient)")
    local.expect("status", 2)
    local.stop("sidecar")
    python(local, "assert not aspire.emit('Ç', 'Started')")
    local.start("sidecar")
    local.cli("emit", "D", "Started", "--strict")
    assert [event["name"] for event in local.expect("status", 4)] == ["A", "B", "Ç", "D"]


def test_under_aspire_run_the_two_report_one_run(local):
    local.start()
    python(local, "with aspire.run('J', client=patient) as r: r.rows = 5", [BINARY, "run", "J", "--attempt", "2", "--"])
    local.expect("runs", where=lambda run: {"rows", "cpu_s"} <= run["metrics"].keys(), status="Completed", attempt=2)
    assert len(local.runs()) == 1
