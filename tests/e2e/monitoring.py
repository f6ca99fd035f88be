"""Prometheus and Alertmanager on loopback, with the files in deploy/."""

import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import requests
import yaml

from harness import ROOT, System, free_port, wait_for

DEPLOY = ROOT / "deploy"


@contextmanager
def serving(command: list[str], folder: Path) -> Iterator[str]:
    address, log = f"127.0.0.1:{free_port()}", folder / "server.log"
    with log.open("wb") as output:
        process = subprocess.Popen([*command, f"--web.listen-address={address}"], cwd=folder, stderr=output)

    def ready() -> bool:
        assert process.poll() is None
        return requests.get(f"http://{address}/-/ready", timeout=10).ok

    try:
        wait_for(ready, f"{command[0]} to start")
        yield f"http://{address}"
    finally:
        process.kill()
        process.wait()
        print(log.read_text()[-2000:])


@contextmanager
def alertmanager(folder: Path, receiver: str) -> Iterator[str]:
    """PagerDuty is at `receiver`/pagerduty, and a routing key or a Slack webhook's path is its receiver's name."""
    shutil.copytree(DEPLOY / "alertmanager", folder, ignore=shutil.ignore_patterns("secrets"))
    text = (folder / "alertmanager.yml").read_text()
    for name in re.findall(r"/etc/alertmanager/secrets/(\S+)", text):
        (folder / name).write_text(f"{receiver}/{name}" if name.endswith("slack") else name)
    text = text.replace("/etc/alertmanager/secrets", str(folder))
    (folder / "alertmanager.yml").write_text(re.sub(r"https?://\S+", f"{receiver}/pagerduty", text))
    assert yaml.safe_load((folder / "alertmanager.yml").read_text())["global"]["pagerduty_url"].startswith(receiver)
    program = shutil.which("prometheus-alertmanager") or "alertmanager"
    with serving(
        [program, "--config.file=alertmanager.yml", "--storage.path=data", "--cluster.listen-address="], folder
    ) as url:
        yield url


@contextmanager
def prometheus(folder: Path, system: System, alertmanager_url: str | None = None) -> Iterator[str]:
    """Only the addresses and the scrape interval differ from the shipped file's."""
    shutil.copytree(DEPLOY / "prometheus", folder)
    config = yaml.safe_load((folder / "prometheus.yml").read_text())
    config["global"] |= {"scrape_interval": "2s", "external_labels": {"aspire_dashboard": system.url("dashboard")}}
    for job in config["scrape_configs"]:
        [static] = job["static_configs"]
        static["targets"] = [f"127.0.0.1:{system.ports[target.split(':')[0]]}" for target in static["targets"]]
    targets = [alertmanager_url.removeprefix("http://")] if alertmanager_url else []
    config["alerting"]["alertmanagers"] = [{"static_configs": [{"targets": targets}]}]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    with serving(["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"], folder) as url:
        yield url


def query(prometheus_url: str, expression: str) -> list[dict[str, Any]]:
    reply = requests.get(f"{prometheus_url}/api/v1/query", params={"query": expression}, timeout=30)
    assert reply.ok, reply.text
    return list(reply.json()["data"]["result"])
