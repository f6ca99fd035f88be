"""Fills a dashboard store through the real projection, then times every page, API call and export."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import requests

from harness import BINARY, System

REPEATS = 7


def addresses(jobs: int, days: int, repeat: int) -> dict[str, str]:
    """Each repeat asks for another job and day, so that none is answered from pages that the last one read."""
    today = datetime.now(UTC).date()
    job = f"load_{repeat * 100 % jobs:05}"
    day = today - timedelta(days=repeat % days)
    run = f"job={job}&run_id=scheduled__{day}"
    year, all_time = (f"from={day - timedelta(days=length - 1)}&to={day}" for length in (365, min(days, 3660)))
    return {
        "Now": "/",
        "Job, 30 days": f"/job?name={job}",
        "Job, all its runs": f"/job?name={job}&{all_time}",
        "Run": f"/run?{run}",
        "Compare": f"/compare?{run}",
        "Cycles": "/cycles",
        "Cycle": f"/cycle?name={day}",
        "Report, a day": f"/reports?from={day}&to={day}",
        "Report, a year": f"/reports?{year}",
        "Report, all time": f"/reports?{all_time}",
        "Report as CSV, a year": f"/reports.csv?{year}",
        "Lineage": "/lineage",
        "Impact on every job": "/lineage?table=warehouse.table_00000",
        "Lineage as DOT": "/lineage.dot",
        "Lineage as OpenLineage": "/lineage.jsonl",
        "Refreshes": "/refreshes",
        "Refresh": f"/refresh?name=cube_{repeat % max(jobs // 20, 1):03}",
        "Catalogue": "/catalogue",
        "Search for names": "/catalogue?q=00",
        "Search in every error": "/catalogue?q=deadlock+resou",
        "Table": "/table?name=warehouse.table_00001",
    }


def as_json(address: str) -> str | None:
    path = address.partition("?")[0]
    return None if "." in path else "/api/v1" + ("/now" if path == "/" else address)


def milliseconds(session: requests.Session, url: str) -> float:
    began = time.perf_counter()
    session.get(url, timeout=60).raise_for_status()
    return 1000 * (time.perf_counter() - began)


def summary(times: list[float]) -> str:
    return f"{statistics.median(times):.0f} | {max(times):.0f}" if times else " | "


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=1_000_000, help="a million take about 0.9 GB of TMPDIR")
    options = parser.parse_args()
    filler = BINARY.parent / "examples" / "warehouse"

    with tempfile.TemporaryDirectory() as folder, System(Path(folder)) as system:
        system.data_dir.mkdir()
        store = system.data_dir / "dashboard.sqlite"
        filled = json.loads(subprocess.check_output([filler, store, str(options.jobs), str(options.runs)]))
        print(f"{options.jobs:,} jobs, {options.runs:,} runs, {os.path.getsize(store) / 1e9:.2f} GB")
        print(f"{filled['records']:,} records: {filled['rate']:,.0f}/s, and {filled['final_rate']:,.0f}/s at the end\n")
        print("| page | median ms | worst ms | as JSON: median ms | worst ms |\n|---|--:|--:|--:|--:|")
        rounds = [addresses(options.jobs, options.runs // options.jobs, repeat) for repeat in range(REPEATS)]
        url, session = system.start("dashboard").url("dashboard"), system.http
        for page in rounds[0]:
            html = [milliseconds(session, url + each[page]) for each in rounds]
            api = [milliseconds(session, url + path) for each in rounds if (path := as_json(each[page]))]
            print(f"| {page} | {summary(html)} | {summary(api)} |")


if __name__ == "__main__":
    main()
