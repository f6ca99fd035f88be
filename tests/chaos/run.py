"""One run: load and faults, then healing, then the verdict."""

import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from chaos import verdict
from chaos.cluster import SERVICES, Cluster, running
from chaos.faults import GROUPS, wait_for_takeover
from chaos.load import Load
from harness import ago, wait_for


@dataclass
class Plan:
    """Every kind of fault happens once. The run then goes on until it has had this many faults and events."""

    seed: int = 1
    faults: int = 0
    events: int = 0
    jobs: int = 200
    events_per_s: int = 40


@dataclass
class Result:
    faults: Counter[str] = field(default_factory=Counter)
    events: int = 0
    takeover_s: float = 0
    problems: list[str] = field(default_factory=list)


def inject(group: str, cluster: Cluster, plan: Plan, load: Load, result: Result, failed: threading.Event) -> None:
    draw, rounds = random.Random(f"{plan.seed} {group}"), 0
    try:
        while True:
            for name in draw.sample(list(GROUPS[group]), len(GROUPS[group])):
                enough = result.faults.total() >= plan.faults and len(load.ledger.acknowledged) >= plan.events
                if failed.is_set() or (rounds and enough):
                    return
                GROUPS[group][name](cluster, draw)
                result.faults[f"{group}: {name}"] += 1
                print(f"{ago()} {group}: {name}", flush=True)
                for service in [group] if group in SERVICES else []:
                    cluster.wait_until_working(service)
                # Some work gets done between faults, or the next would hit nothing.
                is_spaced = plan.faults and group in ("servers", "sidecar")
                time.sleep(draw.uniform(5, 15) if is_spaced else draw.uniform(0.5, 2))
            rounds += 1
    except BaseException:
        failed.set()
        raise


def drain(cluster: Cluster) -> None:
    """Until the spools are empty, and stats and trigger have read past this moment."""
    for service in SERVICES:
        cluster.wait_until_working(service)
    wait_for(
        lambda: not any(host.metrics("sidecar")["aspire_spool_bytes"] for host in cluster.hosts), "empty spools", 300
    )
    # The second pass covers what the first forwarded from one replica to the other.
    for service in ("stats", "stats", "trigger"):
        now, clock = time.time(), f'aspire_clock_timestamp_seconds{{service="{service}"}}'

        def level(service: str = service, clock: str = clock, now: float = now) -> bool:
            busy = [host for host in cluster.hosts if cluster.owned(host, service)]
            return bool(busy) and all(host.metrics(service)[clock] > now for host in busy)

        wait_for(level, f"{service} to catch up", 600)


def pause_while_only_timers_fire(cluster: Cluster, load: Load) -> None:
    """The paused copy wakes to timers that the other has fired, with no input to show it that it is out of date."""
    load.ledger.hung = {f"hung-{n}" for n in range(12)}
    load.send([{"name": name, "run_id": "1", "status": "Started", "time": ago()} for name in load.ledger.hung])
    drain(cluster)
    paused = cluster.hosts[0].processes["stats"]
    paused.send_signal(signal.SIGSTOP)
    wait_for(lambda: not verdict.wrong_lateness(cluster, load.ledger)["hung runs missed"], "the hung runs' alerts", 180)
    paused.send_signal(signal.SIGCONT)


def time_a_takeover(cluster: Cluster) -> float:
    cluster.wait_until_working("stats")
    began = time.monotonic()
    cluster.hosts[0].kill("stats")
    wait_for_takeover(cluster, cluster.hosts[0], "stats")
    seconds = time.monotonic() - began
    cluster.launch(cluster.hosts[0], "stats")
    return seconds


def run(plan: Plan, folder: Path) -> Result:
    result, failed = Result(), threading.Event()
    with running(folder) as cluster, ThreadPoolExecutor(len(GROUPS) + 2) as threads:
        load = Load(cluster, plan.seed, plan.jobs, plan.events_per_s)
        senders = [threads.submit(load.through_sidecars), threads.submit(load.directly)]
        try:
            # Only a schema that has been read once can outlive the registry.
            cluster.hosts[0].expect("runs", name="direct-0")
            for injector in [threads.submit(inject, group, cluster, plan, load, result, failed) for group in GROUPS]:
                injector.result()
            drain(cluster)
            result.takeover_s = time_a_takeover(cluster)
        finally:
            failed.set()
            load.stopping.set()
        for sender in senders:
            sender.result()
        drain(cluster)
        pause_while_only_timers_fire(cluster, load)
        result.faults.update(["stats: kill", "stats: pause while only timers fire"])
        empty = {"run_id": verdict.PROBE, "status": "Completed", "time": ago(), "metrics": {"rows": 0}}
        load.send([{"name": name, **empty} for name in verdict.probed(load.ledger)])
        drain(cluster)
        result.events, result.problems = len(load.ledger.acknowledged), verdict.problems(cluster, load.ledger)
    planned = {f"{group}: {name}" for group, faults in GROUPS.items() for name in faults}
    result.problems += [f"this fault never happened: {name}" for name in planned - set(result.faults)]
    return result
