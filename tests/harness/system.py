"""One installation of aspire: a data folder, a topic prefix, ports, and the processes on them."""

import json
import os
import signal
import subprocess
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import requests

from harness.servers import Kafka
from harness.waiting import free_port, wait_for

ROOT = Path(__file__).parents[2]
BINARY = Path(os.environ.get("ASPIRE_BINARY", ROOT / "target/debug/aspire"))
SERVICES = ("sidecar", "stats", "trigger", "dashboard")
Record = dict[str, Any]


class System:
    """The harness's own settings go in the environment, so a test's config file holds only what the test is about."""

    def __init__(
        self, folder: Path, kafka: Kafka | None = None, prefix: str | None = None, partitions: int = 3
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.kafka, self.partitions = folder, kafka, partitions
        self.prefix = prefix or f"t{uuid.uuid4().hex[:10]}"
        self.data_dir, self.config = folder / "data", folder / "aspire.toml"
        self.ports = {service: free_port() for service in SERVICES}
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        self.replicas: list[System] = []
        self.http = requests.Session()
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("ASPIRE_")}
        self.env |= {f"ASPIRE_{service.upper()}_LISTEN": f"127.0.0.1:{port}" for service, port in self.ports.items()}
        self.env |= {"ASPIRE_CONFIG": str(self.config), "ASPIRE_DATA_DIR": str(self.data_dir)}
        self.env |= {"ASPIRE_URL": self.url("sidecar"), "ASPIRE_OUTBOX": str(folder / "outbox")}
        if kafka:
            self.env |= {"ASPIRE_KAFKA_BROKERS": kafka.brokers, "ASPIRE_KAFKA_TOPIC_PREFIX": self.prefix}
            self.env |= {"ASPIRE_KAFKA_PARTITIONS": str(partitions)}
            self.env |= {"ASPIRE_KAFKA_SCHEMA_REGISTRY": kafka.registry} if kafka.registry else {}
            properties = ", ".join(
                f"{json.dumps(key)} = {json.dumps(value)}" for key, value in (kafka.properties or {}).items()
            )
            self.env |= {"ASPIRE_KAFKA_PROPERTIES": f"{{ {properties} }}"} if properties else {}
        self.configure("")

    def configure(self, toml: str) -> Self:
        self.config.write_text(toml)
        return self

    def replica(self) -> "System":
        """The same topics and configuration, with its own ports and data folder."""
        replica = System(self.folder / f"replica{len(self.replicas)}", self.kafka, self.prefix, self.partitions)
        self.replicas.append(replica)
        return replica.configure(self.config.read_text())

    def url(self, service: str, path: str = "") -> str:
        return f"http://127.0.0.1:{self.ports[service]}{path}"

    def launch(self, command: str, *arguments: str, binary: Path = BINARY, **options: Any) -> subprocess.Popen[bytes]:
        with (self.folder / f"{command}.log").open("ab") as log:
            options = {"env": self.env, "stdout": log, "stderr": log, "cwd": self.folder} | options
            process = subprocess.Popen([binary, command, *arguments], **options)
        self.processes[command] = process
        return process

    def start(self, *commands: str) -> Self:
        """Starts `all`, or the services named, and waits until they are ready."""
        for command in commands or ("all",):
            self.launch(command)
        for command in commands or ("all",):
            self.wait_until_ready(command)
        return self

    def wait_until_ready(self, command: str) -> None:
        def ready() -> bool:
            assert self.processes[command].poll() is None, self.log(command)
            services = [command] if command in SERVICES else SERVICES
            return all(requests.get(self.url(service, "/readyz"), timeout=10).ok for service in services)

        wait_for(ready, f"{command} to be ready")

    def stop(self, command: str = "all", how: int = signal.SIGTERM) -> int:
        process = self.processes.pop(command)
        process.send_signal(how)
        return process.wait(30)

    def kill(self, command: str = "all") -> None:
        self.stop(command, signal.SIGKILL)

    def kill_all(self) -> None:
        for command in list(self.processes):
            self.kill(command)

    def log(self, command: str = "all") -> str:
        return (self.folder / f"{command}.log").read_text(errors="replace")

    def cli(self, *arguments: object, check: bool = True, **options: Any) -> subprocess.CompletedProcess[str]:
        options = {"env": self.env, "cwd": self.folder, "timeout": 120} | options
        done = subprocess.run([BINARY, *map(str, arguments)], capture_output=True, text=True, **options)
        assert not check or done.returncode == 0, done.stderr
        return done

    def post(self, *events: Record) -> Record:
        reply = self.http.post(self.url("sidecar", "/v1/events"), json=list(events), timeout=60)
        assert reply.status_code in (200, 202), reply.text
        return dict(reply.json())

    def tail(self, topic: str) -> list[Record]:
        lines = self.cli("tail", topic, "--from-start", "--until-end", "--json").stdout
        return [json.loads(line) for line in lines.split("\n") if line]

    def expect(
        self, topic: str, count: int = 1, where: Callable[[Record], object] = bool, **fields: object
    ) -> list[Record]:
        """Waits for at least `count` records with these fields, and gives all that there are."""

        def found() -> list[Record] | None:
            records = [
                r for r in self.tail(topic) if where(r) and all(r[key] == value for key, value in fields.items())
            ]
            return records if len(records) >= count else None

        return wait_for(found, f"{count} of {fields} on {topic}")

    def runs(self) -> list[Record]:
        """The highest revision of each run."""
        return list(
            {run["run_key"]: run for run in sorted(self.tail("runs"), key=lambda run: run["revision"])}.values()
        )

    def metrics(self, service: str) -> dict[str, float]:
        """By series, as the text format spells it: name{label="value"}."""
        lines = requests.get(self.url(service, "/metrics"), timeout=30).text.splitlines()
        return {
            series: float(value) for series, _, value in (line.rpartition(" ") for line in lines if line[:1] != "#")
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for replica in self.replicas:
            replica.__exit__()
        self.kill_all()
        for log in sorted(self.folder.glob("*.log")):
            print(f"--- {log}\n{log.read_text(errors='replace')[-3000:]}", end="")
