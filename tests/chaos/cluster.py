"""Three brokers, a registry behind a gate, and two copies each of sidecar, stats and trigger."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import requests

from harness import Broker, Call, Kafka, Receiver, Registry, System, free_port, wait_for
from harness.receiver import Answer

SERVICES = ("sidecar", "stats", "trigger")
SHARDS = 4
RULES = 8
# Brokers that are soon killed would spend most of two cores on compiling.
LIGHT_JVM = {"HEAP": "768m", "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1"}
WARNING_S, ALERT_S = 20, 25

CONFIG = f"""
[[job]]
match = "*"
method = "three_sigma"
window = "all"
min_runs = 2
sla.duration_s = {{ warning = {WARNING_S}, alert = {ALERT_S} }}
"""


class Gate(Receiver):
    """Passes calls on to the registry, or answers 500 while it is shut."""

    def __init__(self, registry: Registry) -> None:
        super().__init__(self.relay)
        self.registry, self.shut = registry, False

    def relay(self, call: Call) -> Answer:
        if not self.shut:
            with contextlib.suppress(OSError):
                headers = {"Content-Type": "application/vnd.schemaregistry.v1+json"}
                reply = requests.request(
                    call.method, self.registry.url + call.path, data=call.body, headers=headers, timeout=30
                )
                return reply.status_code, headers, reply.content
        return 500, {}, b'{"error_code": 50001, "message": "Error in the backend datastore"}'


@dataclass
class Cluster:
    brokers: list[Broker]
    registry: Registry
    gate: Gate
    webhook: Receiver
    hosts: list[System]

    def launch(self, host: System, service: str) -> None:
        # Python ignores SIGXFSZ, and a child that inherits that sees a file size limit as a failed write.
        host.launch(service, restore_signals=False)

    def owned(self, host: System, service: str) -> int:
        return int(host.metrics(service)[f'aspire_owned_shards{{service="{service}"}}'])

    def wait_until_working(self, service: str) -> None:
        def working() -> bool:
            for host in self.hosts:
                code = host.processes[service].poll()
                assert code is None, f"{service} ended with {code}:\n{host.log(service)[-2000:]}"
            if not all(requests.get(host.url(service, "/readyz"), timeout=10).ok for host in self.hosts):
                return False
            shares = {"stats": [SHARDS // 2] * 2, "trigger": [0, 1]}.get(service)
            return shares is None or sorted(self.owned(host, service) for host in self.hosts) == shares

        wait_for(working, f"both copies of {service} to be working", timeout=300)


@contextlib.contextmanager
def running(folder: Path) -> Iterator[Cluster]:
    with contextlib.ExitStack() as stack:
        first_port = free_port(1, 100, 101, 200, 201)
        brokers = [Broker(folder / f"broker{node}", node, 3, first_port, **LIGHT_JVM) for node in (1, 2, 3)]
        registry = Registry(folder / "registry")
        for server in [*brokers, registry]:
            stack.callback(server.launch().kill)
        for server in [*brokers, registry]:
            server.wait()
        gate, webhook = stack.enter_context(Gate(registry)), stack.enter_context(Receiver())
        rule = '[[refresh]]\nname = "cube-{0}"\nafter = ["feed-{0}"]\nwebhook = {{ url = "{1}" }}\n'
        kafka = Kafka(",".join(broker.address for broker in brokers), gate.url)
        first = stack.enter_context(System(folder / "host", kafka, partitions=SHARDS))
        first.env["ASPIRE_KAFKA_REPLICATION_FACTOR"] = "3"
        first.configure(CONFIG + "".join(rule.format(n, webhook.url) for n in range(RULES)))
        cluster = Cluster(brokers, registry, gate, webhook, [first, first.replica()])
        cluster.hosts[1].env["ASPIRE_KAFKA_REPLICATION_FACTOR"] = "3"
        for service in SERVICES:
            for host in cluster.hosts:
                cluster.launch(host, service)
        for service in SERVICES:
            cluster.wait_until_working(service)
        yield cluster
