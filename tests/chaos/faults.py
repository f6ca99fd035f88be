"""The faults. Each returns only once it has seen its fault happen, and has undone it.

Their sleeps are the length of the fault, and not a wait for anything.
"""

import functools
import os
import random
import resource
import signal
import time
from collections.abc import Callable
from pathlib import Path

from confluent_kafka.admin import AdminClient, NewPartitions

from chaos.cluster import ALERT_S, Cluster
from harness import BINARY, System, ago, wait_for

Fault = Callable[[Cluster, random.Random], None]
# Only a debug build has crash points.
DEBUG_BINARY = Path(os.environ.get("ASPIRE_DEBUG_BINARY", BINARY))


def busy_host(cluster: Cluster, service: str, draw: random.Random) -> System:
    """One that owns shards, since a fault on a standby proves little."""
    if service == "sidecar":
        return draw.choice(cluster.hosts)
    return draw.choice(wait_for(lambda: [host for host in cluster.hosts if cluster.owned(host, service)], timeout=300))


def other(cluster: Cluster, host: System) -> System:
    return next(candidate for candidate in cluster.hosts if candidate is not host)


def wait_for_takeover(cluster: Cluster, host: System, service: str) -> None:
    survivor, shards = other(cluster, host), f'aspire_shards{{service="{service}"}}'
    wait_for(
        lambda: cluster.owned(survivor, service) == survivor.metrics(service)[shards], f"{service} to take over", 300
    )


def kill(service: str, cluster: Cluster, draw: random.Random) -> None:
    host = busy_host(cluster, service, draw)
    assert host.stop(service, signal.SIGKILL) == -signal.SIGKILL
    time.sleep(draw.uniform(0, 1))
    cluster.launch(host, service)


def crash(service: str, step: str, cluster: Cluster, draw: random.Random) -> None:
    """Both copies are armed, since either may get the work."""
    for host in cluster.hosts:
        host.stop(service)
    for host in cluster.hosts:
        host.launch(service, binary=DEBUG_BINARY, env=host.env | {"TEST_CRASH_AT": step})
    wait_for(
        lambda: any(host.processes[service].poll() == -signal.SIGABRT for host in cluster.hosts), f"a crash {step}", 300
    )
    for host in cluster.hosts:
        host.kill(service)
        cluster.launch(host, service)


def pause(service: str, cluster: Cluster, draw: random.Random) -> None:
    """The paused copy wakes up believing that it still owns its shards."""
    host = busy_host(cluster, service, draw)
    host.processes[service].send_signal(signal.SIGSTOP)
    wait_for_takeover(cluster, host, service)
    host.processes[service].send_signal(signal.SIGCONT)


def scale_down_and_up(service: str, cluster: Cluster, draw: random.Random) -> None:
    host = busy_host(cluster, service, draw)
    assert host.stop(service) == 0
    wait_for_takeover(cluster, host, service)
    cluster.launch(host, service)


def admin_of(cluster: Cluster) -> AdminClient:
    return AdminClient({"bootstrap.servers": ",".join(broker.address for broker in cluster.brokers), "log_level": 0})


def delete_offsets(service: str, cluster: Cluster, _: random.Random) -> None:
    for host in cluster.hosts:
        host.stop(service)
    group = f"{cluster.hosts[0].prefix}.{service}"

    def deleted() -> bool:
        # A new client for each try, since brokers can be lost meanwhile.
        admin = admin_of(cluster)
        if error := admin.delete_consumer_groups([group], request_timeout=10)[group].exception():
            print(f"{ago()} cannot delete the group yet: {error}", flush=True)
            time.sleep(1)
        return error is None or "GROUP_ID_NOT_FOUND" in str(error)

    wait_for(deleted, "the group to be deleted", 300)
    for host in cluster.hosts:
        cluster.launch(host, service)


def fill_disk(cluster: Cluster, draw: random.Random) -> None:
    """Every write to a file fails, the log's included."""
    host = draw.choice(cluster.hosts)
    pid, refusals = host.processes["sidecar"].pid, 'aspire_sidecar_refused_total{reason="disk"}'
    before = host.metrics("sidecar")[refusals]
    limits = resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    wait_for(lambda: host.metrics("sidecar")[refusals] > before, "the sidecar to find its disk full")
    resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)


def tear_spool(cluster: Cluster, draw: random.Random) -> None:
    """As if the power had failed during a write."""
    host = draw.choice(cluster.hosts)
    host.kill("sidecar")
    with (host.data_dir / "spool.sqlite-wal").open("ab") as journal:
        journal.write(draw.randbytes(draw.randint(1, 9000)))
    cluster.launch(host, "sidecar")


def lose_brokers(count: int, seconds: float, cluster: Cluster, draw: random.Random) -> None:
    lost = draw.sample(cluster.brokers, count)
    for broker in lost:
        broker.kill()
    time.sleep(seconds)
    for broker in lost:
        broker.launch()
    for broker in lost:
        broker.wait()


def fail_registry(cluster: Cluster, _: random.Random) -> None:
    """Lasts until somebody has been refused."""
    calls, cluster.gate.shut = len(cluster.gate.calls), True
    wait_for(lambda: len(cluster.gate.calls) > calls + 2, "a call to the registry")
    cluster.gate.shut = False


def empty_registry(cluster: Cluster, _: random.Random) -> None:
    cluster.registry.kill()
    cluster.registry.start()


def add_partition(cluster: Cluster, _: random.Random) -> None:
    admin, topic = admin_of(cluster), f"{cluster.hosts[0].prefix}.status"

    def added() -> bool:
        count = len(admin.list_topics(topic, timeout=60).topics[topic].partitions)
        return admin.create_partitions([NewPartitions(topic, count + 1)])[topic].exception() is None

    wait_for(added, "a partition to be added", 300)


def of_replicas(service: str) -> dict[str, Fault]:
    steps = ("before-offsets", "before-commit", "after-commit")
    faults = {
        fault.__name__: functools.partial(fault, service) for fault in (kill, pause, scale_down_and_up, delete_offsets)
    }
    return faults | {f"crash {step}": functools.partial(crash, service, step) for step in steps}


# One fault of each group can be under way at a time.
GROUPS: dict[str, dict[str, Fault]] = {
    "sidecar": {"kill": functools.partial(kill, "sidecar"), "full disk": fill_disk, "torn spool": tear_spool},
    "stats": of_replicas("stats"),
    "trigger": of_replicas("trigger"),
    "servers": {
        "one broker": functools.partial(lose_brokers, 1, 12),
        # Long enough for every run that was going to look late.
        "all brokers": functools.partial(lose_brokers, 3, ALERT_S),
        "registry errors": fail_registry,
        "emptied registry": empty_registry,
        "added partition": add_partition,
    },
}
