"""`aspire import`."""

import json
import random
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from harness import ago


def run_log(path, days, rows=1000):
    lines = [f"Bload1,success,{ago(days=day, hours=1)},{ago(days=day)},{rows + day % 2 * 20 - 10}" for day in days]
    random.Random(1).shuffle(lines)
    path.write_text("\n".join(["job,status,start,end,rows", *lines]))
    return path


def test_history_gives_limits_on_day_one_and_a_second_import_changes_nothing(system, receiver, tmp_path):
    system.configure(f"""
        [[job]]
        match = "*"
        method = "three_sigma"

        [[refresh]]
        name = "cube"
        after = ["Bload1"]
        webhook = {{ url = "{receiver.url}" }}
    """).start("sidecar", "stats", "trigger")
    files = [run_log(tmp_path / "new.csv", range(15)), run_log(tmp_path / "old.csv", range(15, 30))]
    for _ in range(2):
        assert system.cli("import", *files, "--owner", "Ops").stdout.startswith("Imported 30 events of 1 job, from ")
    system.post({"name": "Bload1", "status": "Completed", "run_id": "today", "rows": 12})

    [outlier] = system.expect("outliers")
    assert (outlier["run_id"], outlier["expected"], outlier["samples"]) == ("today", 1000, 30)
    past = [run for run in system.tail("runs") if run["name"] == "Bload1" and run["run_id"] != "today"]
    assert len(past) == 30
    assert all(run["historical"] and run["owner"] == "Ops" for run in past)
    assert [run["ended_at"][:19] for run in past] == sorted(run["ended_at"][:19] for run in past)
    system.expect("refreshes", status="Succeeded")
    assert len(receiver.calls) == 1


def test_a_bad_row_is_named_and_nothing_is_imported_unless_asked(local, tmp_path):
    local.start("sidecar")
    log = tmp_path / "runs.csv"
    log.write_text("PROC;DONE\nA;03/07/2021 05:00\nB;never\n")
    command = ["import", log, "--column", "name=PROC", "--column", "time=DONE", "--time-zone", "Europe/London"]
    assert "--date-order" in local.cli(*command, check=False).stderr

    done = local.cli(*command, "--date-order", "dmy", check=False)
    assert done.returncode == 1
    assert '"B" (line 3): DONE: "never" is not a time' in done.stderr
    assert local.tail("status") == []

    local.cli(*command, "--date-order", "dmy", "--skip-bad")
    assert [(event["name"], event["time"]) for event in local.expect("status")] == [("A", "2021-07-03T04:00:00Z")]


def test_a_full_spool_is_waited_out_and_a_refusal_is_not(local, tmp_path):
    statuses, bodies = [503, 200, 400], []

    class Sidecar(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(statuses.pop(0))
            self.send_header("Retry-After", "1")
            self.end_headers()
            self.wfile.write(json.dumps({"error": "the reason"}).encode())

    log = run_log(tmp_path / "runs.csv", range(3))
    assert "cannot reach" in local.cli("import", log, check=False).stderr
    with HTTPServer(("127.0.0.1", 0), Sidecar) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        assert "trying again" in local.cli("import", log, "--url", url).stderr
        refused = local.cli("import", log, "--url", url, check=False)
        server.shutdown()
    assert (refused.returncode, "the reason" in refused.stderr) == (1, True)
    assert bodies == [bodies[0]] * 3
