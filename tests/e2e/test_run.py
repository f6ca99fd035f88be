"""`aspire run`."""

import os
import pty
import signal
import socket
import subprocess
import sys

import pytest

from harness import BINARY, wait_for


@pytest.fixture
def sidecar(local):
    return local.start("sidecar")


def end_of(system, name):
    return system.expect("status", where=lambda event: event["status"] != "Started", name=name, stage=None)[0]


def start(system, *command, before=()):
    """Returns once the command has printed a line."""
    arguments = [*before, BINARY, "run", "J", "--", *command]
    process = subprocess.Popen(arguments, env=system.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert process.stdout.readline() == "ready\n"
    return process


def test_a_command_becomes_a_run_with_its_usage_and_metrics(local):
    local.start()
    work = (
        "import os, sys, time\n"
        "held = b'x' * 200_000_000\n"
        "while time.process_time() < 0.3: pass\n"
        "print(sys.stdin.read().upper(), end=''); print('note', file=sys.stderr)\n"
        "open(os.environ['ASPIRE_METRICS'], 'a').write('rows=1\\nRows = 12\\r\\n\\nbytes=lots\\n=3\\nfiles=2')\n"
    )
    done = local.cli("run", "Bload1", "--target", "T", "--", sys.executable, "-c", work, input="abc")
    assert done.stdout == "ABC" and done.stderr.startswith("note\n") and "line 4 of ASPIRE_METRICS" in done.stderr
    [run] = local.expect("runs", status="Completed")
    metrics = {name: measure["value"] for name, measure in run["metrics"].items()}
    assert (metrics["rows"], metrics["files"], run["type"], run["labels"]["return_code"]) == (12, 2, "ETL", "0")
    assert 200e6 < metrics["memory_bytes"] < 400e6 and 0.29 < metrics["cpu_s"] < metrics["duration_s"] + 0.1
    assert [event["status"] for event in local.tail("status")] == ["Started", "Completed"]


def test_the_exit_code_is_what_a_shell_would_give(sidecar):
    (sidecar.folder / "data.txt").write_text("")
    (sidecar.folder / "old-script").write_text('exit "$1"\n')
    (sidecar.folder / "old-script").chmod(0o755)
    for name, command, code, message in [
        ("own", ["sh", "-c", "exit 3"], 3, "sh returned 3"),
        ("killed", ["sh", "-c", "kill -KILL $$"], 137, "sh was killed by SIGKILL"),
        ("missing", ["./nothing"], 127, "./nothing could not be started"),
        ("not a program", ["./data.txt"], 126, "./data.txt could not be started"),
        ("no #! line", ["./old-script", "5"], 5, "./old-script returned 5"),
    ]:
        assert sidecar.cli("run", name, "--", *command, check=False).returncode == code
        end = end_of(sidecar, name)
        assert (end["status"], end["labels"]["return_code"]) == ("Failed", str(code))
        assert end["message"].startswith(message)
        assert "memory_bytes" not in end["metrics"], "that is the memory of aspire, not of the command"


def test_return_codes_map_to_statuses_and_outcomes(sidecar):
    load, check = ["--code", "1-4,6=completed", "--code", "3=Aborted"], ["--code", "1=Warning", "--code", "2=Fail"]
    for number, (rules, code, expected) in enumerate(
        [
            (load, 6, ("ETL", "Completed", None)),
            (load, 3, ("ETL", "Aborted", None)),
            (load, 5, ("ETL", "Failed", None)),
            (check, 0, ("DQ", "Completed", "Pass")),
            (check, 1, ("DQ", "Completed", "Warning")),
            (check, 2, ("DQ", "Completed", "Fail")),
            (check, 9, ("DQ", "Failed", "Fail")),
        ]
    ):
        assert sidecar.cli("run", number, *rules, "--", "sh", "-c", f"exit {code}", check=False).returncode == code
        end = end_of(sidecar, str(number))
        assert (end["type"], end["status"], end["outcome"]) == expected


def test_a_malformed_call_runs_nothing(local):
    for options in (["--code", "1=Fine"], ["--code", "1=Fail", "--type", "ETL"], ["--business-date", "someday"]):
        done = local.cli("run", "J", *options, "--", "echo", "ran", check=False)
        assert (done.returncode, done.stdout) == (2, "")


@pytest.mark.parametrize(("trap", "code"), [("", 143), ("signal.signal(15, lambda *_: sys.exit(0))", 0)])
def test_a_command_that_is_stopped_is_aborted_even_if_it_exits_zero(sidecar, trap, code):
    script = f"import signal, sys, time\n{trap}\nprint('ready', flush=True)\nwhile True: time.sleep(0.05)"
    with start(sidecar, sys.executable, "-c", script) as process:
        sidecar.expect("status", status="Started")
        process.terminate()
        assert process.wait(60) == code
    assert end_of(sidecar, "J")["status"] == "Aborted"


def test_nohup_still_protects_the_command(sidecar):
    with start(sidecar, "sh", "-c", "echo ready; read line; kill -HUP $$", before=["nohup"]) as process:
        process.send_signal(signal.SIGHUP)
        process.communicate("\n", timeout=60)
    assert (process.returncode, end_of(sidecar, "J")["status"]) == (0, "Completed")


def test_ctrl_c_reaches_the_command_once(sidecar):
    # Lower signals are passed on first, so a second SIGINT would come before SIGUSR1.
    script = (
        "import os, signal, sys\n"
        "wanted = {signal.SIGINT, signal.SIGUSR1}\n"
        "signal.pthread_sigmask(signal.SIG_BLOCK, wanted)\n"
        "open('ready', 'w').close()\n"
        "signal.sigwait({signal.SIGINT}); os.kill(os.getppid(), signal.SIGUSR1)\n"
        "sys.exit(signal.sigwait(wanted) != signal.SIGUSR1)"
    )
    attach = (
        "import os, signal, sys; signal.signal(signal.SIGINT, signal.SIG_DFL); os.login_tty(0);"
        "os.execv(sys.argv[1], sys.argv[1:])"
    )
    keyboard, terminal = pty.openpty()
    command = [sys.executable, "-c", attach, BINARY, "run", "J", "--", sys.executable, "-c", script]
    with subprocess.Popen(command, env=sidecar.env, cwd=sidecar.folder, stdin=terminal) as process:
        wait_for((sidecar.folder / "ready").exists)
        os.write(keyboard, b"\x03")
        assert process.wait(60) == 0
    os.close(keyboard)
    os.close(terminal)
    assert end_of(sidecar, "J")["status"] == "Aborted"


def test_secrets_are_masked_in_the_event_but_reach_the_command(sidecar):
    sidecar.env["DB_SECRET"] = "swordfish"
    arguments = ["--day", "3", "swordfish", "--password", "hunter2"]
    assert sidecar.cli("run", "J", "--", "echo", *arguments).stdout.split() == arguments
    sidecar.cli("run", "K", "--no-parameters", "--", "echo", "hunter2")
    assert [end_of(sidecar, name)["labels"]["command"] for name in "JK"] == ["echo --day 3 *** --password ***", "echo"]


def test_what_the_command_publishes_joins_its_run(sidecar):
    inner = '"$0" run J --stage extract -- true; "$0" emit Q Completed --outcome Pass'
    sidecar.cli("run", "J", "--attempt", 2, "--business-date", "2027-01-02", "--", "sh", "-c", inner, BINARY)
    events, run_id = sidecar.expect("status", 5), end_of(sidecar, "J")["run_id"]
    assert {(e["name"], e["stage"], e["run_id"], e["attempt"], e["business_date"]) for e in events} == {
        ("J", None, run_id, 2, "2027-01-02"),
        ("J", "extract", run_id, 2, "2027-01-02"),
        ("Q", None, None, None, "2027-01-02"),
    }


def test_a_silent_sidecar_changes_no_exit_code_and_loses_nothing(local):
    with socket.create_server(("127.0.0.1", local.ports["sidecar"])):
        assert local.cli("run", "J", "--strict", "--", "sh", "-c", "exit 3", check=False).returncode == 3
    assert local.cli("run", "K", "--", "true").returncode == 0
    assert local.cli("run", "L", "--strict", "--", "true", check=False).returncode == 75
    local.start("sidecar")
    assert [event["status"] for event in local.expect("status", 2, name="J")] == ["Started", "Failed"]


def test_the_command_keeps_its_huge_pages_and_limits(sidecar):
    show = ["sh", "-c", "grep THP /proc/self/status; ulimit -a"]
    assert sidecar.cli("run", "J", "--", *show).stdout == subprocess.check_output(show, text=True)
