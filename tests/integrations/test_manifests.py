"""What docker-compose and kustomize make of the deployments. No container is run."""

import json
import os
import subprocess
import tomllib
from pathlib import Path

import conda
import pytest
import requests
import yaml

from harness import ROOT, Receiver, free_port, wait_for

VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
PASSWORDS = {"PUBLISH_TOKEN": "p", "OPERATE_TOKEN": "o", "GRAFANA_PASSWORD": "g"}


def compose(passwords):
    command = [conda.prefix("docker-compose") / "bin/docker-compose", "--env-file=/dev/null", "config", "--format=json"]
    return subprocess.run(command, cwd=ROOT, env={"PATH": os.defpath} | passwords, capture_output=True, text=True)


def build(overlay):
    command = [conda.prefix("kustomize=5.8") / "bin/kustomize", "build", ROOT / "deploy/kubernetes" / overlay]
    return {(it["kind"], it["metadata"]["name"]): it for it in yaml.safe_load_all(subprocess.check_output(command))}


def test_compose_mounts_files_that_exist_and_publishes_only_on_loopback():
    done = compose(PASSWORDS)
    assert done.returncode == 0, done.stderr
    project = json.loads(done.stdout)
    services = project["services"]
    assert set(services) == {
        *("sidecar", "stats", "trigger", "dashboard"),
        *("kafka", "registry", "prometheus", "alertmanager", "grafana"),
    }
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}
    mounts = [mount for service in services.values() for mount in service.get("volumes", [])]
    assert all(Path(mount["source"]).exists() for mount in mounts if mount["type"] == "bind")
    config = tomllib.loads(Path(project["configs"]["aspire"]["file"]).read_text())
    for name in ("sidecar", "stats", "trigger", "dashboard"):
        assert config[name]["listen"] == f"0.0.0.0:{services[name]['ports'][0]['target']}"
        assert {token["secret"]["env"] for token in config["security"]["token"]} <= set(services[name]["environment"])
    assert services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"].endswith(config["kafka"]["brokers"])


def test_compose_has_no_default_password():
    done = compose({})
    assert done.returncode != 0 and "required variable" in done.stderr


@pytest.mark.parametrize(("overlay", "count"), [("base", 4), ("with-export", 5)])
def test_each_workload_is_confined_probed_and_reachable(overlay, count):
    objects = build(overlay)
    workloads = [it for (kind, _), it in objects.items() if kind in ("Deployment", "StatefulSet")]
    assert len(workloads) == count
    for workload in workloads:
        template = workload["spec"]["template"]
        pod, [container] = template["spec"], template["spec"]["containers"]
        [name], [port] = container["args"], container["ports"]
        [config_map] = [volume["configMap"]["name"] for volume in pod["volumes"] if "configMap" in volume]
        config = tomllib.loads(objects["ConfigMap", config_map]["data"]["aspire.toml"])
        env = {it["name"]: it["value"] for it in container["env"]}
        listen = env.get(f"ASPIRE_{name.upper()}_LISTEN") or config[name]["listen"]
        assert listen == f"0.0.0.0:{port['containerPort']}"
        assert container["image"] == f"aspire:{VERSION}"
        assert pod["securityContext"]["runAsNonRoot"] and container["securityContext"]["readOnlyRootFilesystem"]
        assert container["livenessProbe"]["httpGet"] == {"path": "/healthz", "port": port["name"]}
        assert container["readinessProbe"]["httpGet"]["port"] == port["name"]
        assert container["resources"]["limits"]["memory"]
        assert (
            objects["Service", f"aspire-{name}"]["spec"]["selector"].items() <= template["metadata"]["labels"].items()
        )

        claims = [claim["metadata"]["name"] for claim in workload["spec"].get("volumeClaimTemplates", [])]
        mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
        assert set(mounts) == {*claims, *(volume["name"] for volume in pod["volumes"])}
        assert [mounts[claim] for claim in claims] == ([] if name in ("stats", "trigger") else ["/var/lib/aspire"])


def test_stats_and_trigger_need_no_data_folder_on_kafka(on_kafka):
    on_kafka.start("stats", "trigger")
    assert not on_kafka.data_dir.exists()


def test_the_exports_variables_configure_it(local):
    [container] = build("with-export")["StatefulSet", "aspire-export"]["spec"]["template"]["spec"]["containers"]
    with Receiver() as cluster:
        local.env |= {it["name"]: it["value"] for it in container["env"] if it["name"] != "ASPIRE_CONFIG"}
        local.env |= {"ASPIRE_EXPORT_URL": cluster.url, "ASPIRE_EXPORT_LISTEN": f"127.0.0.1:{free_port()}"}
        local.env |= {"SEARCH_PASSWORD": "x"}
        local.launch(*container["args"])
        assert wait_for(lambda: cluster.calls, "the template")[0].headers["Authorization"] == "Basic YXNwaXJlOng="


def test_the_job_pod_shares_a_lasting_spool_with_its_sidecar():
    objects = build("job")
    pod = objects["CronJob", "bload1"]["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    [sidecar], [job] = pod["initContainers"], pod["containers"]
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    assert sidecar["restartPolicy"] == "Always" and sidecar["image"] == f"aspire:{VERSION}"
    assert job["env"][0] in sidecar["env"] and job["volumeMounts"][0] in sidecar["volumeMounts"]
    assert ("ConfigMap", volumes["config"]["configMap"]["name"]) in objects
    assert ("PersistentVolumeClaim", volumes["data"]["persistentVolumeClaim"]["claimName"]) in objects


def test_prometheus_accepts_the_scrape_settings_for_kubernetes(tmp_path):
    # Debian's build has no Kubernetes discovery. With an empty environment, this one knows of no cluster to ask.
    program, address = conda.prefix("prometheus=2.34") / "bin/prometheus", f"127.0.0.1:{free_port()}"
    arguments = [f"--config.file={ROOT}/deploy/prometheus/kubernetes.yml", f"--web.listen-address={address}"]
    with subprocess.Popen([program, *arguments], cwd=tmp_path, env={}) as process:
        try:
            wait_for(lambda: process.poll() or requests.get(f"http://{address}/-/ready", timeout=10).ok, "Prometheus")
            assert process.poll() is None
        finally:
            process.kill()
