"""`aspire emit`, and the outbox behind every publishing command."""

import json
import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from harness import free_port, wait_for


def kept(system, folder="*"):
    return [json.loads(file.read_text()) for file in sorted(system.folder.glob(f"outbox/{folder}/*.v1.json"))]


def start_without_sweeping(system):
    system.config.write_text(system.config.read_text() + '\n[sidecar.outbox]\npath = "elsewhere"\n')
    system.start("sidecar")


def test_every_option_reaches_the_bus(system):
    system.configure('time_zone = "Europe/London"').start("sidecar")
    system.env["ASPIRE_OWNER"] = "finance"
    done = system.cli(
        *("emit", "Bload1", "completed", "--rows", 12, "--metric", "Rows Read=13", "--label", "file=a=b.csv"),
        *("--source", "A", "--source", "B", "--target", "C", "--source-to-target", "s3://b/k:D"),
        *("--next-event", "cube", "--run-id", 7, "--attempt", 2, "--stage", "S", "--task", "T", "--step-id", 1),
        *("--business-date", "03/07/2021", "--time", "03/07/2021:05:15", "--started-at", "2021-07-03T04:00:00Z"),
        *("--message", "-- fine", "--cycle-id", "c1", "--environment", "prod"),
    )
    [event] = system.expect("status")
    edges = [("s3://b/k", "D"), ("A", "C"), ("B", "C")]
    assert event == event | {
        **{"name": "Bload1", "owner": "finance", "type": "ETL", "status": "Completed", "outcome": None},
        **{"time": "2021-07-03T04:15:00Z", "started_at": "2021-07-03T04:00:00Z", "business_date": "2021-07-03"},
        **{"run_id": "7", "attempt": 2, "stage": "S", "task": "T", "step_id": "1", "next_events": ["cube"]},
        **{"metrics": {"rows": 12, "rows_read": 13}, "labels": {"file": "a=b.csv"}, "message": "-- fine"},
        **{"source_to_target": [{"source": source, "target": target} for source, target in edges]},
        **{"cycle_id": "c1", "environment": "prod"},
    }
    assert done.stdout == "" and "historical" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["J", "Done"], "Started, Running"),
        (["", "Started"], "name: required"),
        (["J", "Completed", "--rows", "many"], "not a finite number"),
        (["J", "Completed", "--time", "soon"], "--time"),
        (["J", "Completed", "--type", "etl", "--outcome", "pass"], "only for DQ"),
    ],
)
def test_a_malformed_call_is_a_usage_error(local, arguments, cause):
    done = local.cli("emit", *arguments, check=False)
    assert (done.returncode, kept(local)) == (2, []) and cause in done.stderr


def test_a_dry_run_prints_the_event_and_keeps_nothing(local):
    event = json.loads(local.cli("emit", "Q", "Completed", "--outcome", "fail", "--dry-run").stdout)
    assert (event["type"], event["outcome"], kept(local)) == ("DQ", "Fail", [])


def test_the_next_call_sends_what_many_writers_left(local):
    with ThreadPoolExecutor(8) as pool:
        assert all("waits in" in done.stderr for done in pool.map(lambda n: local.cli("emit", n, "Started"), range(24)))
    assert local.cli("emit", "strict", "Started", "--strict", check=False).returncode == 75
    waiting = kept(local)
    assert len(waiting) == 25 and {path.stat().st_mode & 0o077 for path in local.folder.glob("outbox/**/*")} == {0}
    start_without_sweeping(local)
    local.cli("emit", "next", "Started", "--strict")
    arrived = local.expect("status", 26)
    assert [(e["event_id"], e["time"]) for e in arrived[:-1]] == [(e["event_id"], e["time"]) for e in waiting]
    assert kept(local) == []


def test_the_sidecar_sends_on_only_what_was_meant_for_it(local):
    alias, other = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    local.cli("emit", "wrong", "Started", "--environment", "dev")
    for name, url in [("other", other), ("alias", alias), ("own", local.url("sidecar", "/"))]:
        local.cli("emit", name, "Started", env=local.env | {"ASPIRE_URL": url})
    local.configure(f'[sidecar]\nenvironment = "prod"\noutbox.urls = ["{alias}"]').start("sidecar")
    assert {event["name"] for event in local.expect("status", 2)} == {"own", "alias"}
    wait_for(lambda: len(list(local.folder.glob("outbox/*/*.v1.json"))) == 1)
    assert [[event["name"] for event in kept(local, folder)] for folder in ("*", "*/refused")] == [["other"], ["wrong"]]


def test_a_refused_event_is_kept_with_its_reason_and_blocks_nothing(local):
    local.cli("emit", "old", "Started", "--environment", "dev")
    local.cli("emit", "good", "Started")
    start_without_sweeping(local.configure('[sidecar]\nenvironment = "prod"'))
    done = local.cli("emit", "new", "Started", "--environment", "dev")
    assert done.stderr.count("is not this environment") == 2
    assert [event["name"] for event in local.expect("status")] == ["good"]
    assert ({event["name"] for event in kept(local, "*/refused")}, kept(local)) == ({"old", "new"}, [])
    assert all("environment" in file.read_text() for file in local.folder.glob("outbox/*/refused/*.reason"))


def test_a_listener_that_never_answers_is_given_up(local):
    with socket.create_server(("127.0.0.1", local.ports["sidecar"])):
        assert "no answer in time" in local.cli("emit", "J", "Started").stderr
    assert len(kept(local)) == 1


def test_bad_settings_break_no_job_and_leak_no_secret(local):
    (local.folder / "file").write_text("")
    for settings, warning in [
        ({"ASPIRE_URL": "http://me:hunter2@127.0.0.1:1"}, "ASPIRE_URL is wrong"),
        ({"ASPIRE_TOKEN": "hunter2\nx"}, "waits in"),
        ({"ASPIRE_OUTBOX": "file/outbox"}, "set ASPIRE_OUTBOX"),
        ({"ASPIRE_CONFIG": "missing.toml"}, "missing.toml"),
    ]:
        warnings = local.cli("emit", "J", "Started", env=local.env | settings).stderr
        assert warning in warnings and "hunter2" not in warnings


def test_the_token_goes_only_to_a_server_whose_certificate_is_trusted(local):
    seen, certificate, key = [], local.folder / "cert.pem", local.folder / "key.pem"

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            seen.append(self.headers["Authorization"])
            self.wfile.write(b'HTTP/1.1 200 OK\r\nContent-Length: 15\r\n\r\n{"accepted": 2}')

    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        local.env |= {"ASPIRE_URL": f"https://127.0.0.1:{server.server_port}", "ASPIRE_TOKEN": "t0ken"}
        assert "certificate" in local.cli("emit", "J", "Started").stderr
        local.cli("emit", "J", "Completed", "--strict", env=local.env | {"SSL_CERT_FILE": str(certificate)})
        server.shutdown()
    assert (seen, kept(local)) == (["Bearer t0ken"], [])


def test_an_event_waits_for_a_good_token_and_one_that_the_token_forbids_is_set_aside(local):
    secret = "a-secret-of-the-finance-squad"
    local.configure(
        f'[[security.token]]\nname = "f"\nsecret = "{secret}"\naccess = "publish"\nsquad = "finance"\njobs = ["Bload*"]'
    )
    local.cli("emit", "Other", "Started")
    local.start("sidecar")
    assert "401" in local.cli("emit", "Bload1", "Started", env=local.env | {"ASPIRE_TOKEN": "wrong"}).stderr
    assert "403" in local.cli("emit", "Bload2", "Started", "--strict", env=local.env | {"ASPIRE_TOKEN": secret}).stderr
    assert {event["name"]: event["owner"] for event in local.expect("status", 2)} == dict.fromkeys(
        ["Bload1", "Bload2"], "finance"
    )
    assert [event["name"] for event in kept(local, "*/refused")] == ["Other"]
