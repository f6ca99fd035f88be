"""The export, against answers that a real cluster cannot be made to give on demand.

tests/integrations/test_opensearch.py runs it on OpenSearch.
"""

import base64
import json
import ssl
import subprocess

from harness import Receiver, free_port, wait_for


class Cluster:
    """Answers `_bulk` as its documentation says. `judge` gives a document's status and error type."""

    def __init__(self, judge=lambda _: (201, None), most_bytes=1 << 20):
        self.judge, self.most_bytes, self.stored = judge, most_bytes, []

    def __call__(self, call):
        if not call.path.startswith("/_bulk"):
            return 200
        if len(call.body) > self.most_bytes:
            return 413
        items = []
        for document in map(json.loads, call.body.splitlines()[1::2]):
            status, error = self.judge(document)
            items.append({"index": {"status": status} | ({"error": {"type": error, "reason": "no"}} if error else {})})
            self.stored += [document["name"]] if status == 201 else []
        return 200, {}, json.dumps({"items": items}).encode()


def export(system, url, events, more=""):
    system.ports["export"] = free_port()
    system.configure(f'[export]\nurl = "{url}"\nlisten = "127.0.0.1:{system.ports["export"]}"\n{more}')
    system.start("sidecar", "stats").post(*({"status": "Completed"} | event for event in events))
    system.expect("runs", len(events))
    system.launch("export")


def results(system):
    counts = system.metrics("export")
    return [counts[f'aspire_export_records_total{{result="{result}"}}'] for result in ("stored", "rejected")]


def test_only_documents_that_were_pushed_back_are_sent_again_and_a_bad_one_blocks_nothing(local):
    refusals = [(429, "rejected_execution_exception"), (400, "index_closed_exception"), (403, "security_exception")]

    def judge(document):
        if document["name"] == "busy" and refusals:
            return refusals.pop()
        return (400, "mapper_parsing_exception") if document["name"] == "bad" else (201, None)

    cluster = Cluster(judge)
    with Receiver(cluster) as server:
        export(local, server.url, [{"name": name} for name in ("bad", "busy", "good")])
        wait_for(lambda: results(local) == [2, 1], "every document to be settled")
        assert cluster.stored == ["good", "busy"]

        wait_for((local.data_dir / "export.json").exists, "the position to be saved")
        assert local.stop("export") == 0
        local.launch("export")
        local.post({"name": "later", "status": "Completed"})
        wait_for(lambda: "later" in cluster.stored, "the next run")
        assert cluster.stored == ["good", "busy", "later"]


def test_a_request_that_is_too_large_is_split(local):
    names, cluster = [f"job{number:02}" for number in range(20)], Cluster(most_bytes=3000)
    huge = {"name": "huge", "labels": {f"label{number}": "x" * 200 for number in range(20)}}
    with Receiver(cluster) as server:
        export(local, server.url, [huge, *({"name": name} for name in names)])
        wait_for(lambda: results(local) == [20, 1], "every document to be settled")
    assert sorted(cluster.stored) == names


def test_a_refused_login_is_visible_and_reaches_no_log(local):
    def refuse(call):
        return 401, {}, json.dumps({"error": {"type": "security_exception", "reason": str(call.headers)}}).encode()

    login = base64.b64encode(b"me:hunter2").decode()
    with Receiver(refuse) as server:
        export(local, f"{server.url}/?key=hunter2", [{"name": "a"}], 'username = "me"\npassword = "hunter2"')
        wait_for(lambda: "401 Unauthorized" in local.log("export"), "the warning")
        assert server.calls[0].headers["Authorization"] == f"Basic {login}"
    assert local.metrics("export")["aspire_export_failing"] == 1
    assert [local.http.get(local.url("export", path)).status_code for path in ("/healthz", "/readyz")] == [200, 503]
    assert "hunter2" not in local.log("export") and login not in local.log("export")


def test_an_api_key_goes_only_to_a_cluster_whose_certificate_is_trusted(local, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=search -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    cluster = Cluster()
    server = Receiver(cluster)
    server.server.socket = tls.wrap_socket(server.server.socket, server_side=True)
    with server:
        export(local, server.url.replace("http:", "https:"), [{"name": "a"}], 'api_key = "a2V5"')
        wait_for(lambda: "certificate verify failed" in local.log("export"), "the warning")
        assert server.calls == []
        local.kill("export")
        local.env["ASPIRE_EXPORT_CA_FILE"] = str(certificate)
        local.launch("export")
        wait_for(lambda: cluster.stored == ["a"], "the document")
    assert {call.headers["Authorization"] for call in server.calls} == {"ApiKey a2V5"}
