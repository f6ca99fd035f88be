"""Steady load, and the ledger of what was sent."""

import contextlib
import itertools
import random
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta

import requests

from chaos.cluster import RULES, Cluster
from harness import ago, wait_for
from harness.direct import Direct
from harness.system import Record

TICK_S = 0.25
TICKS_PER_FEED = 8
TICKS_PER_DIRECT_RUN = 4
DIRECT_JOBS = 10


@dataclass
class Ledger:
    offered: set[str] = field(default_factory=set)
    acknowledged: set[str] = field(default_factory=set)
    # The rows of every run that ended, by job and run id.
    rows: dict[str, dict[str, int]] = field(default_factory=lambda: defaultdict(dict))
    refreshes: set[tuple[str, str]] = field(default_factory=set)
    hung: set[str] = field(default_factory=set)


class Load:
    """Like a real client, it tries again, on either sidecar, until it is acknowledged."""

    def __init__(self, cluster: Cluster, seed: int, jobs: int, events_per_s: int) -> None:
        self.cluster, self.draw, self.jobs = cluster, random.Random(seed), jobs
        self.runs_per_tick = round(events_per_s * TICK_S / 2)
        self.ledger, self.stopping, self.http = Ledger(), threading.Event(), requests.Session()

    def send(self, events: list[Record]) -> None:
        ids = [event.setdefault("event_id", f"{event['name']}/{event['run_id']}/{event['status']}") for event in events]
        self.ledger.offered.update(ids)

        def taken() -> bool:
            for host in self.draw.sample(self.cluster.hosts, 2):
                with contextlib.suppress(OSError):
                    reply = self.http.post(host.url("sidecar", "/v1/events"), json=events, timeout=10)
                    assert reply.status_code in (200, 202, 503), reply.text
                    if reply.ok:
                        return True
            return False

        wait_for(taken, "a sidecar to take events")
        self.ledger.acknowledged.update(ids)

    def ending(self, name: str, run_id: str, **more: object) -> Record:
        """Within 1% of each other, so that every value is learned."""
        rows = self.ledger.rows[name][run_id] = self.draw.randint(100_000, 100_900)
        return {"name": name, "run_id": run_id, "status": "Completed", "time": ago(), "metrics": {"rows": rows}, **more}

    def feed(self, number: int) -> Record:
        rule, day = number % RULES, str(date(2020, 1, 1) + timedelta(days=number // RULES))
        self.ledger.refreshes.add((f"cube-{rule}", day))
        return self.ending(f"feed-{rule}", day, business_date=day)

    def through_sidecars(self) -> None:
        numbers, going = itertools.count(), []
        for tick in itertools.count():
            began = time.monotonic()
            events = [self.ending(*run) for run in going]
            count = 0 if self.stopping.is_set() else self.runs_per_tick
            going = [(f"job-{n % self.jobs}", str(n // self.jobs)) for n in itertools.islice(numbers, count)]
            events += [{"name": name, "run_id": run_id, "status": "Started", "time": ago()} for name, run_id in going]
            if tick % TICKS_PER_FEED == 0:
                events.append(self.feed(tick // TICKS_PER_FEED))
            if tick % 100 == 0:
                # A sender whose clock is a year ahead must make nobody else late.
                events.append({"name": "skewed", "run_id": str(tick), "status": "Completed", "time": ago(days=-365)})
            if events:
                self.send(events)
            if not going:
                return
            self.stopping.wait(TICK_S - (time.monotonic() - began))

    def directly(self) -> None:
        """Another team's producer, which gives its own partitioner a key or no key."""
        python = Direct(self.cluster.hosts[0])
        for number in itertools.count():
            name, run_id = f"direct-{number % DIRECT_JOBS}", str(number)
            event = self.ending(name, run_id, time=datetime.now(UTC), event_id=f"{name}/{run_id}")
            self.ledger.offered.add(event["event_id"])
            python.write(event, key=name if number % 3 else None)
            self.ledger.acknowledged.add(event["event_id"])
            if self.stopping.wait(TICK_S * TICKS_PER_DIRECT_RUN):
                return
