"""The deployments' own aspire.toml files, on local processes and real Kafka; and the image's inputs."""

import re
import tomllib

import pytest
import requests
import yaml

from harness import ROOT, wait_for

TOKENS = {name: f"{name.lower()}-0123456789" for name in ("PUBLISH_TOKEN", "READ_TOKEN", "OPERATE_TOKEN")}


def bearer(name):
    return {"Authorization": f"Bearer {TOKENS[name]}"}


@pytest.mark.parametrize(
    ("file", "anonymous_read"), [("compose/aspire.toml", 200), ("kubernetes/base/aspire.toml", 401)]
)
def test_a_deployments_configuration_carries_an_event_to_the_dashboard(on_kafka, file, anonymous_read):
    on_kafka.env |= TOKENS
    on_kafka.configure((ROOT / "deploy" / file).read_text()).start()
    events, page = on_kafka.url("sidecar", "/v1/events"), on_kafka.url("dashboard", "/job?name=Bload1")
    event = {"name": "Bload1", "status": "Completed"}
    assert requests.post(events, json=event, timeout=30).status_code == 401
    assert requests.post(events, json=event, headers=bearer("PUBLISH_TOKEN"), timeout=30).ok
    wait_for(lambda: requests.get(page, headers=bearer("OPERATE_TOKEN"), timeout=30).ok, "the job's page")
    assert requests.get(page, timeout=30).status_code == anonymous_read


def test_a_job_that_starts_before_its_pods_sidecar_is_still_reported(on_kafka):
    cron_job = next(yaml.safe_load_all((ROOT / "deploy/kubernetes/job/job.yaml").read_text()))
    [job] = cron_job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    on_kafka.configure((ROOT / "deploy/kubernetes/job/aspire.toml").read_text())
    assert on_kafka.cli(*job["command"][1:]).stdout == "loaded\n"
    on_kafka.start("sidecar")
    wait_for(lambda: on_kafka.metrics("sidecar")["aspire_sidecar_forwarded_events_total"] == 2, "the outbox to be sent")
    assert [(event["status"], event["owner"]) for event in on_kafka.expect("status", 2)] == [
        ("Started", "Banana Squad"),
        ("Completed", "Banana Squad"),
    ]


def test_prometheus_scrapes_the_ports_that_the_composed_services_listen_on():
    config = tomllib.loads((ROOT / "deploy/compose/aspire.toml").read_text())
    listens = {name: section["listen"] for name, section in config.items() if "listen" in section}
    jobs = yaml.safe_load((ROOT / "deploy/prometheus/prometheus.yml").read_text())["scrape_configs"]
    assert {job["job_name"]: job["static_configs"][0]["targets"] for job in jobs} == {
        f"aspire-{name}": [listen.replace("0.0.0.0", name)] for name, listen in listens.items()
    }


def test_the_images_context_holds_every_file_that_the_binary_is_built_from():
    admitted = [ROOT / line[1:] for line in (ROOT / ".dockerignore").read_text().split() if line.startswith("!")]
    included = [
        (source.parent / path).resolve()
        for source in [*ROOT.glob("libs/*/src/**/*.rs"), *ROOT.glob("services/*/src/**/*.rs")]
        if "tests" not in source.relative_to(ROOT).with_suffix("").parts
        for path in re.findall(
            r'include_\w+!\((?:concat!\()?"([^"]+)"', source.read_text().split("#[cfg(test)]\nmod tests {")[0]
        )
    ]
    assert ROOT / "schemas" in included
    assert [path for path in included if not any(map(path.is_relative_to, admitted))] == []
    toolchain = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["rust-version"]
    assert f"FROM rust:{toolchain}-" in (ROOT / "deploy/Dockerfile").read_text()
