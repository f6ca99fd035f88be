"""Starts either side of a comparison on topics of its own."""

import contextlib
import functools
import subprocess
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path

from confluent_kafka.admin import AdminClient, NewTopic
from measure import PARTITIONS, Topics

from harness import Kafka, System, free_port, wait_for
from harness.waiting import is_listening

PEERS = Path(__file__).parent / "peers"
HEAP = {"Bridge": "256m", "Stats": "1500m", "Trigger": "256m"}
TUNED = {
    "Bridge": ["linger.ms=1", "batch.size=262144"],
    "Stats": [
        "num.stream.threads=2",
        "commit.interval.ms=1000",
        "statestore.cache.max.bytes=268435456",
        "batch.size=262144",
        "compression.type=lz4",
        "max.partition.fetch.bytes=4194304",
    ],
    "Trigger": [
        "commit.interval.ms=0",
        "poll.ms=1",
        "linger.ms=0",
        "retry.backoff.ms=5",
        "statestore.cache.max.bytes=0",
    ],
}


@contextlib.contextmanager
def fresh_topics(kafka: Kafka, create: bool) -> Iterator[Topics]:
    prefix, admin = f"bench{uuid.uuid4().hex[:8]}", AdminClient({"bootstrap.servers": kafka.brokers, "log_level": 0})
    if create:
        wanted = [
            NewTopic(f"{prefix}.{name}", PARTITIONS) for name in ("status", "runs", "outliers", "sla", "refreshes")
        ]
        for made in admin.create_topics(wanted).values():
            made.result()
    topics = Topics(kafka.brokers, prefix)
    try:
        yield topics
    finally:
        topics.asker.close()
        for gone in admin.delete_topics(
            [name for name in admin.list_topics().topics if name.startswith(prefix)]
        ).values():
            gone.result()


@contextlib.contextmanager
def ours(kafka: Kafka, config: str = "") -> Iterator[tuple[System, Topics]]:
    with fresh_topics(kafka, create=False) as topics, tempfile.TemporaryDirectory() as folder:
        system = System(Path(folder), kafka, topics.prefix, PARTITIONS).configure(config)
        try:
            yield system, topics
        finally:
            system.kill_all()


@functools.cache
def class_path() -> str:
    subprocess.run(["mvn", "-q", "-B", "compile", "dependency:copy-dependencies"], cwd=PEERS, check=True)
    return f"{PEERS}/target/classes:{PEERS}/target/dependency/*"


@contextlib.contextmanager
def peer(name: str, kafka: Kafka, topics: Topics, *settings: str) -> Iterator[int]:
    """Gives its process id."""
    java = ["java", "-XX:+UseParallelGC", f"-Xms{HEAP[name]}", f"-Xmx{HEAP[name]}", "-cp", class_path()]
    java += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=error", f"peers.{name}", topics.prefix]
    with tempfile.TemporaryDirectory() as state:
        process = subprocess.Popen([*java, f"bootstrap.servers={kafka.brokers}", f"state.dir={state}", *settings])
        try:
            yield process.pid
        finally:
            process.kill()
            process.wait()


@contextlib.contextmanager
def bridge(kafka: Kafka, topics: Topics, *settings: str) -> Iterator[tuple[int, int]]:
    """Gives its process id and port."""
    port = free_port()
    with peer("Bridge", kafka, topics, f"port={port}", *settings) as pid:
        wait_for(lambda: is_listening(port), "the bridge to listen")
        yield pid, port
