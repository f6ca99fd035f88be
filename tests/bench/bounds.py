"""Memory, state and time at the stated bounds, on Kafka."""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import measure
from measure import RECORDS, seconds_until
from sides import ours
from workload import Event, bodies, fill, history

from harness import Kafka, System, ago, free_port, wait_for
from harness.servers import kafka_and_registry


def one_job_of_many_tasks(tasks: int, runs: int) -> Iterator[Event]:
    for run in range(runs):
        job = {"name": "wide", "run_id": str(run)}
        yield {**job, "status": "Started", "time": ago(minutes=100 - run)}
        for task in range(tasks):
            times = {"started_at": ago(minutes=99.9 - run), "time": ago(minutes=99.5 - run)}
            edge = {"source_to_target": [f"STAGE.T{task}:MART.T{task}"]}
            yield {
                **job,
                **times,
                **edge,
                "task": f"task {task}",
                "status": "Completed",
                "metrics": {"rows": 100 + task},
            }
        yield {**job, "status": "Completed", "time": ago(minutes=99.1 - run)}


def many_metrics(runs: int) -> Iterator[Event]:
    for run in range(runs):
        metrics = {f"m{n}": 1000 + (run * 7 + n) % 13 for n in range(100)}
        yield {"name": f"job {run % 100}", "run_id": str(run), "status": "Completed", "metrics": metrics}


SHAPES: dict[str, Callable[[], Iterator[Event]]] = {
    "10,000 jobs, 30 runs each": lambda: history(10_000, 30),
    "100,000 jobs, 1 run each": lambda: history(100_000, 1),
    "100,000 jobs with one metric, 5 runs each": lambda: (
        {"name": f"job {n}", "run_id": str(run), "status": "Completed", "metrics": {"rows": 1000 + run}}
        for run in range(5)
        for n in range(100_000)
    ),
    "100,000 jobs, 10 runs each": lambda: history(100_000, 10),
    "one job, 100,000 runs": lambda: history(1, 100_000),
    "one job of 10,000 tasks, 12 runs": lambda: one_job_of_many_tasks(10_000, 12),
    "100 metrics a run, 20,000 runs": lambda: many_metrics(20_000),
    "100,000 runs that never end": lambda: (
        {"name": f"job {n % 10}", "run_id": str(n), "status": "Started"} for n in range(100_000)
    ),
}


def shape(kafka: Kafka, name: str) -> str:
    requests = bodies(SHAPES[name]())
    with ours(kafka) as (system, topics):
        fill(system.start("sidecar").ports["sidecar"], requests)
        system.stop("sidecar")
        events, pid = topics.offsets("status"), system.start("stats").processes["stats"].pid
        took = seconds_until(lambda: system.metrics("stats")[RECORDS] >= events)
        peak, began = measure.megabytes(pid), time.monotonic()
        series = len(system.metrics("stats"))
        scrape = time.monotonic() - began
        system.stop("stats")
        began = time.monotonic()
        restored = measure.megabytes(system.start("stats").processes["stats"].pid)
        restore = time.monotonic() - began
        assert topics.count("dead-letters", partitions=1) == 0
    cells = [
        f"{events / took:,.0f}",
        f"{peak:.0f}",
        f"{restore:.1f}",
        f"{restored:.0f}",
        f"{series:,} in {scrape * 1000:.0f} ms",
    ]
    return f"| {name} | {' | '.join(cells)} |"


def soak(kafka: Kafka) -> str:
    """A job keeps 1,000 fingerprints, so its state stops growing after that many runs."""
    requests, sizes = bodies(history(200, 4_000)), []
    with ours(kafka) as (system, topics):
        pid = system.start("sidecar", "stats").processes["stats"].pid
        for quarter in range(4):
            fill(system.ports["sidecar"], requests[quarter * len(requests) // 4 : (quarter + 1) * len(requests) // 4])
            wait_for(lambda: system.metrics("stats")[RECORDS] >= topics.offsets("status"), timeout=900)
            sizes.append(f"{measure.megabytes(pid, 'VmRSS'):.0f}")
    return f"Stats' memory after each 1,000 runs of 200 jobs: {', '.join(sizes)} MB"


def spool(kafka: Kafka) -> str:
    with ours(kafka) as (system, topics):
        cut_off = System(system.folder, Kafka(f"127.0.0.1:{free_port()}"))
        fill(cut_off.start("sidecar").ports["sidecar"], bodies(history(5_000, 100)))
        filling, size = (
            measure.megabytes(cut_off.processes["sidecar"].pid),
            cut_off.metrics("sidecar")["aspire_spool_bytes"],
        )
        cut_off.kill_all()
        pid = system.configure("").launch("sidecar").pid
        took = seconds_until(lambda: system.metrics("sidecar")["aspire_spool_bytes"] == 0)
        assert topics.offsets("status") == 1_000_000
        peak = max(filling, measure.megabytes(pid))
    return f"A spool of 1M events: {size / 1e6:.0f} MB on disk, drained in {took:.1f} s, in {peak:.0f} MB of memory"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="only the rows whose names hold this, or soak, or spool")
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory() as folder, kafka_and_registry(Path(folder)) as kafka:
        print("| Backlog | Events/s | Peak MB | Restart, s | Peak MB in the restart | `/metrics` series |")
        print("|---" * 6 + "|")
        for name in SHAPES:
            if only in name:
                print(shape(kafka, name), flush=True)
        for case in (soak, spool):
            if only in case.__name__:
                print(case(kafka), flush=True)


if __name__ == "__main__":
    main()
