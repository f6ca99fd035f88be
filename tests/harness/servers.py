"""Apache Kafka and a schema registry, through tests/servers."""

import contextlib
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import requests

from harness.waiting import free_port, is_listening, wait_for

SCRIPT = Path(__file__).parents[1] / "servers" / "servers"


@dataclass
class Kafka:
    """Where a System finds its bus. `properties` are librdkafka's, such as those for TLS.

    `plain` is a listener of the same broker that needs no login, for the tests' own clients.
    """

    brokers: str
    registry: str | None = None
    properties: dict[str, str] | None = None
    plain: str | None = None


class Server:
    def __init__(self, folder: Path, port: int, arguments: list[str], env: dict[str, str]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.log, self.port, self.arguments, self.env = folder / "server.log", port, arguments, env
        self.process: subprocess.Popen[bytes] | None = None

    def launch(self) -> Self:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [SCRIPT, *self.arguments], env=os.environ | self.env, stdout=log, stderr=log
            )
        return self

    def answers(self) -> bool:
        return is_listening(self.port)

    def wait(self) -> Self:
        def up() -> bool:
            assert self.process and self.process.poll() is None, self.log.read_text()[-3000:]
            return self.answers()

        wait_for(up, f"{self.arguments[0]} to start", timeout=240)
        return self

    def start(self) -> Self:
        return self.launch().wait()

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()


class Broker(Server):
    """Node `node` of `nodes`. The nodes of a cluster share `first_port`."""

    def __init__(self, folder: Path, node: int = 1, nodes: int = 1, first_port: int | None = None, **env: str) -> None:
        first_port = first_port or free_port(1)
        arguments = ["broker", str(folder), str(node), str(nodes)]
        super().__init__(folder, first_port + 100 * (node - 1), arguments, {"PORT": str(first_port), **env})
        self.address = f"127.0.0.1:{self.port}"


class Registry(Server):
    """It keeps its schemas in memory, so a restart empties it."""

    def __init__(self, folder: Path) -> None:
        port = free_port()
        super().__init__(folder, port, ["registry"], {"PORT": str(port)})
        self.url = f"http://127.0.0.1:{port}/apis/ccompat/v6"

    def answers(self) -> bool:
        return requests.get(f"{self.url}/subjects", timeout=30).ok


@contextlib.contextmanager
def kafka_and_registry(folder: Path) -> Iterator[Kafka]:
    """Starts both, unless TEST_BROKERS and TEST_REGISTRY name servers that are already running."""
    if "TEST_BROKERS" in os.environ:
        yield Kafka(os.environ["TEST_BROKERS"], os.environ["TEST_REGISTRY"])
        return
    with Broker(folder / "broker") as broker, Registry(folder / "registry") as registry:
        yield Kafka(broker.address, registry.url)
