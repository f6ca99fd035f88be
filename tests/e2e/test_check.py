"""`aspire check`: a replay with no server and no side effect."""

import json
import statistics
from datetime import UTC, datetime, timedelta

import pytest

from harness import ago

MONDAY = datetime(2026, 1, 5, tzinfo=UTC)
THREE_SIGMA = '[[job]]\nmatch = "*"\nmethod = "three_sigma"\n'


def at(day, hour=0, minute=0):
    return (MONDAY + timedelta(days=day, hours=hour, minutes=minute)).strftime("%Y-%m-%dT%H:%M:%SZ")


def load(day, rows, name="load", **more):
    times = {"started_at": at(day, 1), "time": at(day, 2), "business_date": at(day)[:10]}
    return {"name": name, "status": "Completed", "run_id": f"day{day}", "metrics": {"rows": rows}, **times, **more}


def usual(name="load"):
    return [load(day, 990 + 5 * (day % 5), name) for day in range(12)]


def check(system, events, *flags, **options):
    (system.folder / "events.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    return system.cli("check", "events.jsonl", *flags, **options)


def records(system, events, topic, *flags):
    lines = check(system, events, "--json", *flags).stdout.splitlines()
    return [record for record in map(json.loads, lines) if record["topic"] == topic]


def test_events_in_any_order_are_replayed_as_live_and_get_the_textbook_limits(local):
    outliers = records(local.configure(THREE_SIGMA), [load(12, 12), *reversed(usual())], "outliers")
    [outlier] = [record for record in outliers if record["metric"] == "rows"]
    rows = [event["metrics"]["rows"] for event in usual()]
    mean, width = statistics.mean(rows), 3 * statistics.stdev(rows)
    assert (outlier["lower"], outlier["upper"]) == pytest.approx((mean - width, mean + width))
    assert (outlier["kind"], outlier["time"], outlier["historical"]) == ("Low", at(12, 2), False)
    assert not local.data_dir.exists()


def test_until_lets_the_clock_run_on_or_stops_it(local):
    events = [*usual(), {"name": "load", "status": "Started", "time": at(12, 1)}]
    local.configure(THREE_SIGMA)
    assert records(local, events, "sla") == []
    assert [sla["status"] for sla in records(local, events, "sla", "--until", at(12, 3))] == ["Warning", "Alert"]
    assert (
        "load is still running, and has been in Alert for 45 min." in check(local, events, "--until", at(12, 3)).stdout
    )
    assert len(records(local, events, "runs", "--until", at(2, 2))) == 3
    assert "no events up to --until" in check(local, events, "--until", at(-1)).stderr


def test_the_table_lists_findings_and_counts_them_by_job_and_kind(local):
    local.configure(THREE_SIGMA + '[[job]]\nmatch = "absent"\ndue = "0 1 17 * *"\n[[job]]\nmatch = "Laod*"')
    failure = load(12, 0, "other", status="Failed", message="disk \x1b[31mfull")
    done = check(local, [*usual(), *usual("other"), *usual("quiet"), load(12, 0), failure])
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    assert "2026-01-17 02:00 Low yes load wrote 0 rows; 976 to 1,021 expected" in lines
    assert "2026-01-17 02:00 Failed yes other failed after 1 h: disk [31mfull" in lines
    summary = lines[lines.index("Job Runs Pages Failed Low Missed") :]
    assert summary[1:5] == ["absent 0 1 0 0 1", "load 13 1 0 1 0", "other 13 1 1 0 0", ""]
    assert summary[5].startswith("38 events in 38 ended runs of 4 jobs") and summary[5].endswith("3 pages.")
    assert 'no job in these events fits match = "Laod*"' in done.stderr


def test_since_reports_the_last_days_against_all_that_came_before(local):
    events = [*usual(), load(12, 0), load(13, 1000), load(14, 0)]
    outliers = records(local.configure(THREE_SIGMA), events, "outliers", "--since", at(13))
    assert [outlier["time"] for outlier in outliers] == [at(14, 2)]


def test_refreshes_chain_and_are_held_back_without_calling_anything(local, receiver):
    local.configure(f"""{THREE_SIGMA}
        [[refresh]]
        name = "cube"
        after = ["load"]
        within_limits = ["rows"]
        webhook = {{ url = "{receiver.url}" }}
        [[refresh]]
        name = "report"
        after = ["cube"]
    """)
    refreshes = records(local, [*usual(), load(12, 0)], "refreshes")
    requested = [record["refresh"] for record in refreshes if record["status"] == "Requested"]
    assert requested == ["cube", "report"] * 12
    assert (refreshes[-1]["refresh"], refreshes[-1]["status"], receiver.calls) == ("cube", "Blocked", [])


def test_the_last_jobs_rows_settle_and_a_stray_date_ages_no_other_job(local):
    stray = {"name": "stray", "status": "Completed", "time": ago(days=-365)}
    parts = [load(12, 500, task=task) for task in "ab"] + [load(12, 0) | {"metrics": {}}]
    events = [*usual(), *usual("other"), *parts, stray]
    runs = records(local, events, "runs")
    assert (runs[-1]["name"], runs[-1]["metrics"]["rows"]["value"]) == ("load", 1000)
    assert records(local, events, "sla") == []


def test_bad_input_fails_with_its_place_and_prints_no_findings(local):
    done = check(local, [load(0, 1), load(1, 1, status="Finnished")], check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert all(part in done.stderr for part in ("events.jsonl", "line 2", "Finnished"))
    assert "cannot open absent.json" in local.cli("check", "absent.json", check=False).stderr
    assert "--until" in check(local, usual(), "--until", "teatime", check=False).stderr
    assert "would overwrite" in check(local, usual(), "--report", "./events.jsonl", check=False).stderr


def test_a_file_with_no_runs_says_so_and_succeeds(local):
    (local.folder / "runs.csv").write_text("name,run_id,status,started_at,time,rows\n")
    done = local.cli("check", "runs.csv", check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "aspire: there are no events\n")


def test_a_report_is_one_page_with_the_findings(local):
    check(local.configure(THREE_SIGMA), [*usual(), load(12, 0)], "--report", "out.html")
    assert "load wrote 0 rows" in (local.folder / "out.html").read_text()


def test_the_topic_gives_what_the_file_gives(system):
    events = [*usual(), load(12, 0)]
    system.configure(THREE_SIGMA).start("sidecar").post(*events)
    system.expect("status", len(events))
    assert system.cli("check", "--topic", "--json").stdout == check(system, events, "--json").stdout
