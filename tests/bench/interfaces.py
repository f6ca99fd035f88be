"""Times what a user waits for, at a usual size and at ten times that, on inputs unlike those of the comparisons."""

import http.client
import json
import random
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path

import measure
from measure import RECORDS, seconds_until
from sides import ours
from workload import Event, history

from harness import BINARY, Kafka, System, ago
from harness.servers import kafka_and_registry

SIZES = (100_000, 1_000_000)
# What was done, its seconds, and the peak MB of the process that did it.
Timings = Iterator[tuple[str, float, float]]


def write_run_log(path: Path, rows: int) -> None:
    """As a spreadsheet saves it: semicolons, day first, newest first, and a weekly pattern."""
    draw, jobs = random.Random(2), 2000
    with path.open("w") as log:
        log.write("Name;Status;Started At;Time;Rows\r\n")
        for row in reversed(range(rows)):
            day, job = divmod(row, jobs)
            start = datetime(2025, 1, 13) + timedelta(days=day, seconds=job * 20)
            end = start + timedelta(seconds=round((60 + job) * draw.lognormvariate(0, 0.1)))
            count = round(500 * (job + 1) * (0.4 if start.weekday() > 4 else 1) * draw.lognormvariate(0, 0.1))
            status = "Failed" if draw.random() < 0.01 else "Success"
            log.write(f"mart.load_{job};{status};{start:%d/%m/%Y %H:%M:%S};{end:%d/%m/%Y %H:%M:%S};{count}\r\n")


def lineage_event(number: int) -> Event:
    """A task's start or end, of about 2 kB."""
    run, dag = number // 2, f"dag_{number // 20 % 500}"
    schema = {"fields": [{"name": f"column_{n}", "type": "varchar"} for n in range(20)]}
    table = {"namespace": "postgres://warehouse", "name": f"{dag}.table_{run % 10}", "facets": {"schema": schema}}
    return {
        "eventType": "COMPLETE" if number % 2 else "START",
        "eventTime": ago(seconds=1 - number % 2),
        "job": {"namespace": "airflow", "name": f"{dag}.task_{run % 10}"},
        "run": {"runId": f"t{run}", "facets": {"parent": {"job": {"name": dag}, "run": {"runId": f"d{run // 10}"}}}},
        "inputs": [table | {"name": "stage.orders"}],
        "outputs": [table | {"outputFacets": {"outputStatistics": {"rowCount": run}}}],
    }


def command(system: System, *arguments: object) -> tuple[float, float]:
    return measure.command([BINARY, *arguments], env=system.env, cwd=system.folder)


def sidecar_peak(system: System) -> float:
    return measure.megabytes(system.processes["sidecar"].pid)


def of_files(kafka: Kafka, size: int) -> Timings:
    with ours(kafka) as (system, topics):
        write_run_log(system.folder / "runs.csv", size)
        yield "`check`, CSV", *command(system, "check", "runs.csv")
        yield "`check --json`", *command(system, "check", "runs.csv", "--json")
        yield "`import`, CSV", *command(system.start("sidecar"), "import", "runs.csv")
        seconds_until(lambda: topics.offsets("status") == size)
        yield "`tail --json`", *command(system, "tail", "status", "--from-start", "--until-end", "--json")
        yield "`check --topic`", *command(system, "check", "--topic")


def of_lineage(kafka: Kafka, size: int) -> Timings:
    def send(first: int) -> None:
        connection = http.client.HTTPConnection("127.0.0.1", system.ports["sidecar"])
        for body in bodies[first::4]:
            connection.request("POST", "/api/v1/lineage/batch", body, {"Content-Type": "application/json"})
            reply = connection.getresponse()
            assert (reply.read(), reply.status)[1] in (200, 202)

    distinct = [json.dumps([lineage_event(n + k) for k in range(100)]).encode() for n in range(0, 10_000, 100)]
    bodies = distinct * (size // 10_000)
    with ours(kafka) as (system, topics), ThreadPoolExecutor(4) as senders:
        system.start("sidecar")
        began = time.monotonic()
        list(senders.map(send, range(4)))
        seconds_until(lambda: topics.offsets("status") >= size)
        yield "OpenLineage to Kafka, 2 kB each, 100 a request", time.monotonic() - began, sidecar_peak(system)


def write_events(system: System, size: int) -> None:
    with (system.folder / "jobs.log").open("w") as log:
        log.writelines(json.dumps(event) + "\n" for event in history(1000, size // 2000, seed=2))
    system.configure(f'[[sidecar.follow]]\npath = "{system.folder}/jobs.log"')


def of_following(kafka: Kafka, size: int) -> Timings:
    with ours(kafka) as (system, topics):
        write_events(system, size)
        seconds = seconds_until(lambda: system.start("sidecar")) + seconds_until(
            lambda: topics.offsets("status") >= size
        )
        yield "A followed log to Kafka", seconds, sidecar_peak(system)


def of_local_log(_: Kafka, size: int) -> Timings:
    with tempfile.TemporaryDirectory() as folder:
        system = System(Path(folder))
        try:
            write_events(system, size)
            seconds = seconds_until(system.start) + seconds_until(lambda: system.metrics("stats")[RECORDS] >= size)
            yield (
                "A followed log to verdicts, on the local log",
                seconds,
                measure.megabytes(system.processes["all"].pid),
            )
            system.stop()
            seconds = seconds_until(system.start)
            yield "A restart after that, until ready", seconds, measure.megabytes(system.processes["all"].pid)
        finally:
            system.kill_all()


CASES: list[Callable[[Kafka, int], Timings]] = [of_files, of_lineage, of_following, of_local_log]


def main() -> None:
    print(f"| Events | {' | '.join(f'{size:,}' for size in SIZES)} |\n|---{'|---' * len(SIZES)}|")
    with tempfile.TemporaryDirectory() as folder, kafka_and_registry(Path(folder)) as kafka:
        for case in CASES:
            for row in zip(*[list(case(kafka, size)) for size in SIZES], strict=True):
                cells = [f"{seconds:.2f} s, {peak:.0f} MB" for _, seconds, peak in row]
                print(f"| {row[0][0]} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
