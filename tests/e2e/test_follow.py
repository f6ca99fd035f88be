"""The sidecar follows log files."""

import json
import time

from harness import ago, wait_for


def record(level, status, run=1, **more):
    fields = {"jobName": "Bload1", "jobId": run, "time": int(time.time() * 1000), "type": level, "status": status}
    return json.dumps(fields | more) + "\n"


def append(path, text):
    with path.open("a") as log:
        log.write(text)


def follow(system, path, more=""):
    return system.configure(f'[[sidecar.follow]]\npath = "{path}"\n{more}')


def test_a_snappyflow_log_is_followed_through_a_bad_line_a_crash_and_a_rotation(local, tmp_path):
    log = tmp_path / "jobs.log"
    follow(local, log, 'owner = "Banana Squad"').start("sidecar", "stats")
    stage = {"stageId": 1, "stageName": "load"}
    append(log, record("job", "started") + "Traceback (most recent call last):\n" + record("stage", "started", **stage))
    local.expect("status", 2)
    wait_for(lambda: local.metrics("sidecar")["aspire_sidecar_follow_problems_total"] == 1, "the bad line's count")
    wait_for(lambda: "jobs.log: line 2" in local.log("sidecar"), "the bad line's place")

    stage_end = record("stage", "success", rows=5, **stage)
    append(log, stage_end[:30])
    local.kill("sidecar")
    append(log, stage_end[30:])
    log.rename(tmp_path / "jobs.log.1")
    append(log, record("job", "success"))
    local.start("sidecar")

    job = local.expect("runs", stage=None, status="Completed", where=lambda run: "rows" in run["metrics"])[-1]
    assert (job["owner"], job["metrics"]["rows"]["value"]) == ("Banana Squad", 5)
    assert (len({event["event_id"] for event in local.tail("status")}), len(local.runs())) == (4, 2)


def test_overlapping_exports_of_a_log_table_count_once(local, tmp_path):
    export = tmp_path / "runs.csv"
    follow(local, export, 'columns = ["name=PROC", "labels.region=AREA"]').start("sidecar", "stats")
    header, start, end = "PROC,AREA,start,end\n", ago(minutes=5), ago(minutes=1)
    export.write_text(f"{header}A,eu,{start},{end}\nA,us,{start},NULL\n")
    local.expect("runs", status="Started")
    export.write_text(f"{header}A,us,{start},{end}\nA,eu,{start},{end}\nB,eu,{start},{end}\n")
    local.expect("runs", name="B")
    local.expect("runs", 2, name="A", status="Completed")

    runs = sorted((run["name"], run["labels"]["region"], run["status"], run["historical"]) for run in local.runs())
    assert runs == [("A", "eu", "Completed", False), ("A", "us", "Completed", False), ("B", "eu", "Completed", False)]


def test_a_wrong_column_is_refused_at_start(local, tmp_path):
    done = follow(local, tmp_path / "runs.csv", 'columns = ["nom=PROC"]').cli("sidecar", check=False)
    assert done.returncode != 0
    assert '"nom" is not a field' in done.stderr
