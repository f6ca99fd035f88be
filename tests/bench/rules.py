"""Trigger's CPU time per event with 10 and with 10,000 rules, and the time from a post to its webhook.

Runs on the local log.

The first two cases read the same events. In the third each event is another job's, so that hardly any two completions
are merged into one refresh, and each commit writes thousands of jobs.
"""

import queue
import statistics
import sys
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import measure

from harness import Call, Receiver, System, wait_for

EVENTS = 400_000
BATCH = 2000
POSTS = 300
FORMS = ('"load-{n}"', '{{ table = "TABLE_{n}" }}', '{{ any = ["load-{n}", "spare-{n}"] }}', '"part-{n}-*"')


def events(jobs: int) -> list[dict[str, object]]:
    """Each job in turn starts and completes a run. Each completion makes one rule ready."""
    first = datetime.now(UTC) - timedelta(hours=2)
    made: list[dict[str, object]] = []
    for number in range(EVENTS):
        run, n = number // 2, number // 2 % jobs
        name = f"part-{n}-eu" if n % len(FORMS) == 3 else f"load-{n}"
        event = {"name": name, "run_id": str(run), "status": "Completed" if number % 2 else "Started"}
        when = (first + timedelta(milliseconds=number)).isoformat()
        made.append({**event, "time": when, "source_to_target": [f"raw:TABLE_{n}"]})
    return made


def cost(folder: Path, rules: int, jobs: int) -> float:
    """Microseconds per event, reading a backlog."""
    after = [FORMS[n % len(FORMS)].format(n=n) for n in range(rules)] + ['"last"']
    with System(folder) as system:
        system.configure("".join(f'[[refresh]]\nname = "r{n}"\nafter = [{one}]\n' for n, one in enumerate(after)))

        def start_and_finish(run_id: str, backlog: list[dict[str, object]]) -> float:
            for at in range(0, len(backlog), BATCH):
                system.post(*backlog[at : at + BATCH])
            system.post({"name": "last", "status": "Completed", "run_id": run_id})
            system.start("trigger")
            view = system.url("trigger", f"/v1/refreshes/r{rules}")
            wait_for(
                lambda: f'"run_id":"{run_id}"' in (text := system.http.get(view).text) and "Succeeded" in text,
                timeout=900,
            )
            seconds = measure.cpu_seconds(system.processes["trigger"].pid)
            system.stop("trigger")
            return seconds

        system.start("sidecar", "trigger").stop("trigger")
        idle = start_and_finish("idle", [])
        return (start_and_finish("busy", events(jobs)) - idle) / EVENTS * 1e6


def reaction(folder: Path) -> list[float]:
    """Milliseconds from the start of each post to its webhook."""
    arrivals: queue.Queue[float] = queue.Queue()

    def note(_: Call) -> int:
        arrivals.put(time.perf_counter())
        return 200

    with Receiver(note) as receiver, System(folder) as system:
        system.configure(f'[[refresh]]\nname = "cube"\nafter = ["A"]\nwebhook = {{ url = "{receiver.url}" }}').start()
        times = []
        for run in range(POSTS):
            began = time.perf_counter()
            system.post({"name": "A", "status": "Completed", "run_id": str(run)})
            times.append((arrivals.get(timeout=60) - began) * 1000)
            time.sleep(0.02)
        return times


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        sys.stdout, table = sys.stderr, sys.stdout
        cases = [(10, 10), (10_000, 10), (10_000, 10_000)]
        costs = [cost(Path(temporary, f"{rules}-{jobs}"), rules, jobs) for rules, jobs in cases]
        times = reaction(Path(temporary, "reaction"))
    sys.stdout = table
    print("| rules | jobs that report | CPU per event | against 10 rules |\n|---|---|---|---|")
    for (rules, jobs), micros in zip(cases, costs, strict=True):
        print(f"| {rules:,} | {jobs:,} | {micros:.1f} µs | {micros / costs[0]:.2f} |")
    percentiles = statistics.quantiles(times, n=100)
    print(
        f"\nPost to webhook, {POSTS} posts: median {percentiles[49]:.1f} ms, 99th percentile {percentiles[98]:.1f} ms"
    )


if __name__ == "__main__":
    main()
