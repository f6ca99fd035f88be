"""The export into real OpenSearch."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import conda
import pytest
import requests

from harness import ago, free_port, wait_for

pytestmark = pytest.mark.timeout(1200)


class OpenSearch:
    def __init__(self, folder):
        # It writes under its own folder, and does not run as root, so it gets a copy that another user can own.
        prefix = shutil.copytree(conda.prefix("opensearch=3.5"), folder / "copy", symlinks=True)
        self.home, self.log, port = prefix / "libexec/opensearch", folder / "opensearch.log", free_port(1)
        self.process, self.user = None, "nobody" if os.geteuid() == 0 else None
        (self.home / "plugins").mkdir(exist_ok=True)
        (self.home / "config/opensearch.yml").write_text(
            f"discovery.type: single-node\nnetwork.host: 127.0.0.1\nhttp.port: {port}\ntransport.port: {port + 1}\n"
            "cluster.routing.allocation.disk.threshold_enabled: false\n"
        )
        if self.user:
            subprocess.run(["chown", "-hR", self.user, folder], check=True)
        self.url = f"http://127.0.0.1:{port}"
        self.env = {"OPENSEARCH_JAVA_HOME": str(prefix / "lib/jvm"), "OPENSEARCH_JAVA_OPTS": "-Xms384m -Xmx384m"}
        self.env |= {"PATH": os.defpath, "OPENSEARCH_TMPDIR": str(folder)}

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [self.home / "bin/opensearch"], env=self.env, user=self.user, cwd=self.home, stdout=log, stderr=log
            )

        def up():
            assert self.process.poll() is None, self.log.read_text()[-3000:]
            return requests.get(f"{self.url}/_cluster/health?wait_for_status=yellow", timeout=60).ok

        wait_for(up, "OpenSearch to start", timeout=400)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def call(self, method, path, body=None):
        reply = requests.request(method, self.url + path, json=body, timeout=120)
        reply.raise_for_status()
        return reply.json()

    def find(self, index, query=None):
        """Fails while there is no such index, or it is still recovering."""
        self.call("POST", f"/{index}/_refresh")
        found = self.call("POST", f"/{index}/_search", {"size": 10_000, "query": query or {"match_all": {}}})
        return [hit["_source"] for hit in found["hits"]["hits"]]


@pytest.fixture(scope="module")
def cluster():
    with tempfile.TemporaryDirectory() as folder:
        server = OpenSearch(Path(folder))
        try:
            server.start()
            yield server
        finally:
            server.kill()


def start(system, cluster):
    system.ports["export"] = free_port()
    system.configure(f"""
        [export]
        url = "{cluster.url}"
        listen = "127.0.0.1:{system.ports["export"]}"
        index_prefix = "{system.prefix}"

        [[job]]
        match = "*"
        method = "three_sigma"
    """).start("sidecar", "stats")
    system.launch("export")


def wait_until_held_up(system):
    wait_for(lambda: system.metrics("export")["aspire_export_failing"] == 1, "the export to be held up")


def test_no_document_is_lost_or_doubled_across_an_outage_a_crash_and_a_replay(on_kafka, cluster):
    system, jobs = on_kafka, [f"job{number}" for number in range(40)]

    def mirrored():
        expected = {"runs": system.runs(), "outliers": system.tail("outliers"), "sla": system.tail("sla")}
        found = {topic: cluster.find(f"{system.prefix}-{topic}") for topic in expected}
        return all(
            sorted(found[topic], key=lambda it: it["event_id"]) == sorted(records, key=lambda it: it["event_id"])
            for topic, records in expected.items()
        )

    start(system, cluster)
    for day in range(14, 2, -1):
        run = {"status": "Completed", "started_at": ago(days=day, hours=1), "time": ago(days=day)}
        system.post(*(run | {"name": job, "metrics": {"rows": 990 + day % 2 * 20}} for job in jobs))
    system.post(*({"name": job, "status": "Started", "run_id": "today", "time": ago(hours=2)} for job in jobs))
    wait_for(lambda: len(cluster.find(f"{system.prefix}-runs")) == 13 * len(jobs), "the first runs")

    cluster.kill()
    system.post(*({"name": job, "status": "Completed", "run_id": "today", "metrics": {"rows": 12}} for job in jobs))
    system.expect("outliers", len(jobs), metric="rows")
    system.expect("sla", len(jobs), running=False)
    wait_until_held_up(system)
    system.kill("export")
    system.launch("export")
    wait_until_held_up(system)
    cluster.start()
    wait_for(mirrored, "the indices to match the topics", timeout=180)
    short_loads = cluster.call("GET", f"/{system.prefix}-runs/_search?q=metrics.rows.value:<100")
    assert short_loads["hits"]["total"]["value"] == len(jobs)

    system.kill("export")
    (system.data_dir / "export.json").unlink()
    system.launch("export")
    total = sum(len(system.tail(topic)) for topic in ("runs", "outliers", "sla"))
    stored = 'aspire_export_records_total{result="stored"}'
    wait_for(lambda: system.metrics("export")[stored] == total, "everything to be sent again")
    assert mirrored()


def test_neither_senders_names_nor_a_blocked_index_lose_a_run(local, cluster):
    index, names = f"{local.prefix}-runs", set()

    def complete(name, **fields):
        names.add(name)
        local.post({"name": name, "status": "Completed"} | fields)

    def wait_for_all():
        wait_for(lambda: {run["name"] for run in cluster.find(index)} == names, "every run", timeout=180)

    start(local, cluster)
    complete("dated", labels={"file": "2027-01-02"}, metrics={"share": 1})
    complete("plain", labels={"file": "sales.csv"}, metrics={"share": 0.25})
    complete("dotted", labels={"file.size": "3"})
    for number in range(25):
        complete(f"wide{number}", labels={f"label{number}_{it}": "x" for it in range(90)})
    wait_for_all()
    assert [run["name"] for run in cluster.find(index, {"term": {"labels.file": "sales.csv"}})] == ["plain"]
    assert [run["name"] for run in cluster.find(index, {"term": {"metrics.share.value": 0.25}})] == ["plain"]
    assert cluster.find(index, {"term": {"name": "dotted"}})[0]["unindexed"]["labels"] == {"file.size": "3"}
    assert local.metrics("export")['aspire_export_records_total{result="reduced"}'] > 1

    cluster.call("POST", f"/{index}/_close")
    complete("while closed", labels={"file": "late.csv"})
    wait_until_held_up(local)
    cluster.call("POST", f"/{index}/_open")
    wait_for_all()
    assert len(cluster.find(index, {"term": {"labels.file": "late.csv"}})) == 1
