"""Measures any process that has our topics and HTTP API, from outside."""

import contextlib
import http.client
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from confluent_kafka import Consumer, KafkaException, TopicPartition
from workload import JOBS, history, post

from harness import Receiver, wait_for

PARTITIONS = 4
RECORDS = 'aspire_records_total{service="stats"}'
Figures = dict[str, float]


def cpu_seconds(pid: int) -> float:
    ticks = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[11:13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def megabytes(pid: int, field: str = "VmHWM") -> float:
    """The peak resident size by default."""
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


def seconds_until(condition: Callable[[], object]) -> float:
    began = time.monotonic()
    wait_for(condition, timeout=900)
    return time.monotonic() - began


def command(arguments: Sequence[object], **options: Any) -> tuple[float, float]:
    """Its seconds and peak MB, taken by a small process, since a child's peak memory starts from its parent's."""
    runner = (
        "import resource, subprocess, sys, time; began = time.monotonic();"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
    )
    seconds, peak = subprocess.check_output([sys.executable, "-c", runner, *map(str, arguments)], **options).split()
    return float(seconds), float(peak)


class Topics:
    """Committed records under one prefix."""

    def __init__(self, brokers: str, prefix: str) -> None:
        self.settings = {
            "bootstrap.servers": brokers,
            "group.id": "measure",
            "enable.auto.commit": False,
            "log_level": 0,
        }
        self.prefix, self.asker = prefix, Consumer(self.settings)

    def offsets(self, name: str) -> int:
        ends = [TopicPartition(f"{self.prefix}.{name}", partition, -1) for partition in range(PARTITIONS)]
        with contextlib.suppress(KafkaException):  # A new topic has no leader at first.
            return sum(end.offset for end in self.asker.offsets_for_times(ends, 10))
        return 0

    def count(self, name: str, partitions: int = PARTITIONS) -> int:
        reader = Consumer(self.settings | {"enable.partition.eof": True, "fetch.queue.backoff.ms": 10})
        reader.assign([TopicPartition(f"{self.prefix}.{name}", partition, 0) for partition in range(partitions)])
        records = ends = 0
        while ends < partitions:
            for record in reader.consume(10_000, 0.2):
                ends, records = (ends + 1, records) if record.error() else (ends, records + 1)
        reader.close()
        return records


def catch_up(pid: int, topics: Topics, events: int) -> Figures:
    """Watches `runs` until it has a record for each event. The rates leave out the first third, as warm-up."""
    began = time.monotonic()
    marks = [(began, 0, 0.0)]
    while marks[-1][1] < events:
        assert time.monotonic() - marks[-1][0] < 120, f"stopped at {marks[-1][1]} of {events}"
        if (total := topics.offsets("runs")) > marks[-1][1] + PARTITIONS:
            marks.append((time.monotonic(), total, cpu_seconds(pid)))
        time.sleep(0.05)
    end, warm = marks[-1], next(mark for mark in marks if mark[1] >= events / 3)
    rest = events - warm[1]
    return {
        "events/s": rest / (end[0] - warm[0]),
        "events/CPU s": rest / (end[2] - warm[2]),
        "seconds in all": end[0] - began,
        "peak MB": megabytes(pid),
    }


def intake(pid: int, port: int, topics: Topics, connections: int, batch: int, seconds: int = 6) -> Figures:
    """wrk posts distinct events, after a warm-up of the same length. Only those that reach Kafka in that time count."""
    sample = list(history(1, 1))[1] | {"name": "load_table_%d", "run_id": "%d"}
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write(f"""n = os.time() % 1000 * 1e9
function request()
  local events = {{}}
  for i = 1, {batch} do n = n + 1; events[i] = string.format([==[{json.dumps(sample)}]==], n % {JOBS}, n) end
  return wrk.format("POST", nil, {{["Content-Type"] = "application/json"}}, "[" .. table.concat(events, ",") .. "]")
end""")
        script.flush()
        command = [
            "wrk",
            "-t1",
            f"-c{connections}",
            f"-d{seconds}s",
            "-s",
            script.name,
            f"http://127.0.0.1:{port}/v1/events",
        ]
        subprocess.check_output(command)
        cpu_before, offsets_before = cpu_seconds(pid), topics.offsets("status")
        report = subprocess.check_output(command, text=True)
    assert "Non-2xx" not in report and "Socket errors" not in report, report
    events = min(int(re.findall(r"(\d+) requests in", report)[0]) * batch, topics.offsets("status") - offsets_before)
    return {
        "events/s": events / seconds,
        "events/CPU s": events / (cpu_seconds(pid) - cpu_before),
        "peak MB": megabytes(pid),
    }


def reaction(port: int, webhook: Receiver, samples: int = 500, warm_up: int = 3000) -> Figures:
    """From posting a Completed event of job_0 to job_19 until its webhook is called, one at a time."""
    called_at: list[float] = []
    called = threading.Event()

    def answer(_: object) -> int:
        called_at.append(time.monotonic())
        called.set()
        return 200

    webhook.answer = answer
    connection, delays = http.client.HTTPConnection("127.0.0.1", port), []
    for n in range(warm_up + samples):
        time.sleep(random.uniform(0, 0.04) if n >= warm_up else 0)
        called.clear()
        began = time.monotonic()
        post(connection, json.dumps({"name": f"job_{n % 20}", "status": "Completed", "run_id": f"{began}"}).encode())
        assert called.wait(60)
        delays.append(called_at[-1] - began)
    assert len(called_at) == warm_up + samples, "each event must call its webhook once"
    delays = sorted(delays[warm_up:])
    return {f"p{percent} ms": delays[samples * percent // 100] * 1000 for percent in (50, 99)}
