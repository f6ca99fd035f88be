"""Runs aspire and its peers side by side, by turns, and prints medians and ratios."""

import argparse
import functools
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import measure
from measure import Figures
from sides import PEERS, TUNED, bridge, fresh_topics, ours, peer
from workload import JOBS, RUNS, bodies, fill, history

from harness import BINARY, Kafka, Receiver
from harness.servers import kafka_and_registry

THREE_SIGMA = '[[job]]\nmatch = "*"\nmethod = "three_sigma"\n'
EVENTS = 2 * JOBS * RUNS
Side = Callable[[Kafka], Figures]


@functools.cache
def backlog(live: bool) -> list[bytes]:
    return bodies(history(live=live))


def verdicts(topics: measure.Topics) -> Figures:
    return {"outliers": topics.count("outliers"), "SLA events": topics.count("sla")}


def peer_stats(kafka: Kafka) -> Figures:
    with fresh_topics(kafka, create=True) as topics:
        with bridge(kafka, topics, *TUNED["Bridge"]) as (_, port):
            fill(port, backlog(False))
        with peer("Stats", kafka, topics, *TUNED["Stats"]) as pid:
            return measure.catch_up(pid, topics, EVENTS) | verdicts(topics)


def our_stats(config: str, live: bool, kafka: Kafka) -> Figures:
    with ours(kafka, config) as (system, topics):
        fill(system.start("sidecar").ports["sidecar"], backlog(live))
        system.stop("sidecar")
        return measure.catch_up(system.launch("stats").pid, topics, EVENTS) | verdicts(topics)


def peer_intake(settings: list[str], connections: int, batch: int, kafka: Kafka) -> Figures:
    with fresh_topics(kafka, create=True) as topics, bridge(kafka, topics, *settings) as (pid, port):
        return measure.intake(pid, port, topics, connections, batch)


def our_intake(connections: int, batch: int, kafka: Kafka) -> Figures:
    with ours(kafka) as (system, topics):
        system.start("sidecar")
        return measure.intake(system.processes["sidecar"].pid, system.ports["sidecar"], topics, connections, batch)


def peer_reaction(kafka: Kafka) -> Figures:
    with (
        Receiver() as webhook,
        fresh_topics(kafka, create=True) as topics,
        bridge(kafka, topics, "linger.ms=0") as (_, port),
    ):
        with peer("Trigger", kafka, topics, f"webhook={webhook.url}", *TUNED["Trigger"]):
            return measure.reaction(port, webhook)


def our_reaction(while_catching_up: bool, kafka: Kafka) -> Figures:
    with Receiver() as webhook:
        rule = '[[refresh]]\nname = "cube-{0}"\nafter = ["job_{0}"]\nwebhook = {{ url = "{1}" }}\n'
        with ours(kafka, "".join(rule.format(n, webhook.url) for n in range(20))) as (system, _):
            port = system.start("sidecar", "trigger").ports["sidecar"]
            if not while_catching_up:
                return measure.reaction(port, webhook, warm_up=500)
            fill(port, backlog(False))
            measure.reaction(port, webhook, samples=1, warm_up=100)
            system.start("stats")
            return measure.reaction(port, webhook, samples=200, warm_up=0)


def idle(kafka: Kafka) -> Figures:
    with ours(kafka) as (system, _):
        system.env.pop("ASPIRE_KAFKA_PARTITIONS")
        pid = system.start().processes["all"].pid
        time.sleep(10)
        before, seconds = measure.cpu_seconds(pid), 20
        time.sleep(seconds)
        return {
            "% of a core": (measure.cpu_seconds(pid) - before) / seconds * 100,
            "MB": measure.megabytes(pid, "VmRSS"),
        }


@functools.cache
def history_folder() -> tempfile.TemporaryDirectory[str]:
    folder, starts = tempfile.TemporaryDirectory(), {}
    with Path(folder.name, "history.csv").open("w") as csv:
        csv.write("name,started_at,time,status,rows\n")
        for event in history():
            name, at = event["name"], datetime.fromisoformat(event["time"]).isoformat(timespec="milliseconds")
            if event["status"] == "Started":
                starts[name] = at
            else:
                csv.write(f"{name},{starts[name]},{at},Completed,{event['metrics']['rows']}\n")
    return folder


def timed(command: list[str], _: Kafka) -> Figures:
    seconds, peak = measure.command(command, cwd=history_folder().name)
    return {"seconds": seconds, "peak MB": peak}


DUCKDB = [sys.executable, "-c", f"import duckdb; print(duckdb.sql(open('{PEERS}/rolling.sql').read()).fetchall())"]
bind = functools.partial

# The first side of each is the one that the others are compared with.
COMPARISONS: dict[str, dict[str, Side]] = {
    "stats": {
        "Kafka Streams, tuned": peer_stats,
        "aspire, three_sigma": bind(our_stats, THREE_SIGMA, False),
        "aspire, adaptive": bind(our_stats, "", False),
        "aspire, three_sigma, live events": bind(our_stats, THREE_SIGMA, True),
    },
    "reaction": {
        "Kafka Streams, a commit per record": peer_reaction,
        "aspire": bind(our_reaction, False),
        "aspire, while stats catches up": bind(our_reaction, True),
    },
    "intake": {
        "bridge, tuned": bind(peer_intake, TUNED["Bridge"], 64, 1),
        "bridge, Kafka's defaults": bind(peer_intake, [], 64, 1),
        "aspire": bind(our_intake, 64, 1),
    },
    "batches": {"bridge, tuned": bind(peer_intake, TUNED["Bridge"], 8, 100), "aspire": bind(our_intake, 8, 100)},
    "check": {"DuckDB": bind(timed, DUCKDB), "aspire": bind(timed, [str(BINARY), "check", "history.csv", "--summary"])},
    "idle": {"aspire all": idle},
}


def compare(name: str, sides: dict[str, Side], rounds: int, kafka: Kafka) -> None:
    taken = [{side: run(kafka) for side, run in sides.items()} for _ in range(rounds)]
    medians = {
        side: {key: statistics.median(turn[side][key] for turn in taken) for key in taken[0][side]} for side in sides
    }
    base = next(iter(medians.values()))
    print(f"\n| {name} | {' | '.join(base)} |\n|---{'|---' * len(base)}|")
    for side, figures in medians.items():
        cells = [
            f"{value:,.{0 if value >= 100 else 2}f}" + ("" if figures is base else f" ({value / base[key]:.2f}×)")
            for key, value in figures.items()
        ]
        print(f"| {side} | {' | '.join(cells)} |", flush=True)
    if "outliers" in base and (same_rule := medians.get("aspire, three_sigma")):
        # We also report a lasting change once and follow it, which the peer does not.
        for key in ("outliers", "SLA events"):
            assert abs(same_rule[key] / base[key] - 1) < 0.02, f"the two sides disagree on {key}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(COMPARISONS)}; all by default")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="only the sides whose names end in this")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, kafka_and_registry(Path(folder)) as kafka:
        for name in options.names or COMPARISONS:
            sides = {side: run for side, run in COMPARISONS[name].items() if side.endswith(options.only)}
            if sides:
                compare(name, sides, options.rounds, kafka)


if __name__ == "__main__":
    main()
