"""What each kind of target is sent, and what is made of its answers."""

import base64
import hmac
import socket
import ssl
import subprocess
import threading
from datetime import datetime
from pathlib import Path
from typing import Any

import pytest
from target_mocks import Airflow2, MicroStrategy

from harness import Receiver, System, wait_for

AWKWARD = 'A "q" \\ & <b> {{owner}}'


def fire(system: System, **targets: str) -> None:
    """Starts one rule for each target, and makes them all ready."""
    rules = (f'[[refresh]]\nname = "{name}"\nafter = ["A*"]\n{target}\n' for name, target in targets.items())
    system.configure("".join(rules)).start("sidecar", "trigger")
    system.post({"name": AWKWARD, "status": "Completed", "business_date": "2027-01-04"})


def result(system: System, name: str) -> Any:
    return system.expect("refreshes", refresh=name, where=lambda step: step["status"] in ("Succeeded", "Failed"))[0]


def assert_never_shown(system: System, *secrets: str) -> None:
    shown = [system.log("trigger"), system.tail("refreshes"), system.tail("status"), system.metrics("trigger")]
    assert [secret for secret in secrets if secret in str([*shown, system.cli("refreshes").stdout])] == []


def test_a_webhook_is_templated_signed_and_given_its_secrets(local: System, receiver: Receiver) -> None:
    key = b"0123456789abcdef01234567"
    local.env |= {"HOOK": f"{receiver.url}/hook?sig=hunter2", "KEY": "whsec_" + base64.b64encode(key).decode()}
    fire(
        local,
        cube="""[refresh.webhook]
            url = { env = "HOOK" }
            method = "put"
            headers = { X-Token = "hunter3" }
            signing_key = { env = "KEY" }
            body = '{"jobs": "{{inputs}}", "day": "{{business_date}}", "try": {{attempt}} }'""",
    )
    refresh_id = result(local, "cube")["refresh_id"]
    [call] = receiver.calls
    assert (call.method, call.path, call.headers["X-Token"]) == ("PUT", "/hook?sig=hunter2", "hunter3")
    assert call.json() == {"jobs": AWKWARD, "day": "2027-01-04", "try": 1}
    assert call.headers["webhook-id"] == call.headers["Idempotency-Key"] == refresh_id
    signed = f"{refresh_id}.{call.headers['webhook-timestamp']}.".encode() + call.body
    assert call.headers["webhook-signature"] == "v1," + base64.b64encode(hmac.digest(key, signed, "sha256")).decode()
    assert_never_shown(local, "hunter", local.env["KEY"])


def test_each_way_of_failing_is_named_and_leaks_nothing(local: System, receiver: Receiver) -> None:
    gate, limited = threading.Event(), iter([(429, {"Retry-After": "3"}, b""), (200, {}, b"")])

    def answer(call: Any) -> Any:
        match call.path.partition("?")[0]:
            case "/moved":
                return 307, {"Location": f"{receiver.url}/elsewhere?sig=hunter2"}, b""
            case "/limited":
                return next(limited)
            case "/slow":
                gate.wait(120)
        return 404, {}, f"Cannot POST {call.path}".encode()

    receiver.answer = answer
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hook = 'webhook = {{ url = "{}?sig=hunter2", timeout = "{}" }}'.format
        fire(
            local,
            **{name: hook(f"{receiver.url}/{name}", "1m") for name in ("moved", "missing", "limited")},
            slow="tries = 1\n" + hook(f"{receiver.url}/slow", "200ms"),
            down="tries = 2\n" + hook(f"http://me:hunter2@127.0.0.1:{closed.getsockname()[1]}/", "1m"),
        )
        for name, words in {
            "moved": "try 1: the webhook answered 307 Temporary Redirect: redirects are not followed",
            "missing": "try 1: the webhook answered 404",
            "slow": "did not answer in time",
            "down": "try 2: the webhook could not be reached: Connection refused",
        }.items():
            assert words in result(local, name)["message"]
    gate.set()
    ended = result(local, "limited")
    [first] = local.expect("refreshes", refresh="limited", attempt=1)
    waited = datetime.fromisoformat(ended["time"]) - datetime.fromisoformat(first["time"])
    assert ended["status"] == "Succeeded" and waited.total_seconds() >= 3
    assert not any("elsewhere" in call.path for call in receiver.calls)
    assert_never_shown(local, "hunter2")


def test_a_secret_that_cannot_be_read_stops_the_start(local: System) -> None:
    local.configure('[[refresh]]\nname = "cube"\nwebhook = { url = { env = "NO_SUCH_URL" } }')
    assert (
        "refresh cube: cannot read a secret from the variable NO_SUCH_URL" in local.cli("trigger", check=False).stderr
    )


@pytest.mark.parametrize("trusted", [True, False])
def test_a_certificate_is_verified(local: System, tmp_path: Path, trusted: bool) -> None:
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bi -addext"
    names = ["subjectAltName=IP:127.0.0.1", "-keyout", str(key), "-out", str(certificate)]
    subprocess.run([*make.split(), *names], check=True, capture_output=True)
    tls, receiver = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Receiver()
    tls.load_cert_chain(certificate, key)
    receiver.server.socket = tls.wrap_socket(receiver.server.socket, server_side=True)
    trust = f'[trigger]\nca_file = "{certificate}"' if trusted else ""
    with receiver:
        fire(local, cube=f'tries = 1\nwebhook = {{ url = "{receiver.url.replace("http", "https")}" }}\n{trust}')
        assert ("answered 200" if trusted else "certificate verify failed") in result(local, "cube")["message"]


def test_airflow_2_gets_one_run_although_its_first_answer_is_lost(local: System, receiver: Receiver) -> None:
    receiver.answer = airflow = Airflow2("Basic " + base64.b64encode(b"aspire:hunter2").decode())
    target = f'url = "{receiver.url}", version = 2, username = "aspire", password = "hunter2"'
    fire(local, cube=f'airflow = {{ {target}, dag = "cube" }}', typo=f'airflow = {{ {target}, dag = "cueb" }}')
    ended = result(local, "cube")
    assert "Airflow already had run" in ended["message"]
    assert list(airflow.runs) == [f"aspire__{ended['refresh_id']}"]
    assert [run["conf"]["business_date"] for run in airflow.runs.values()] == ["2027-01-04"]
    assert "404 Not Found: DAG not found" in result(local, "typo")["message"]


def cube_target(receiver: Receiver, password: str = MicroStrategy.PASSWORD) -> str:
    return f"""[refresh.microstrategy]
        url = "{receiver.url}/MicroStrategyLibrary/"
        project = "{MicroStrategy.PROJECT}"
        cube = "{MicroStrategy.CUBE}"
        username = "aspire"
        password = "{password}"
    """


@pytest.mark.parametrize(
    ("behaviour", "status", "tries", "words"),
    [
        ("works", "Succeeded", 1, "updated at 01/04/2027 05:00:01"),
        ("running", "Succeeded", 2, "updated at 01/04/2027 05:00:02"),
        ("refused", "Succeeded", 2, "updated at 01/04/2027 05:00:02"),
        ("overtaken", "Succeeded", 2, "updated at 01/04/2027 05:00:02"),
        ("expires", "Succeeded", 3, "updated at 01/04/2027 05:00:02"),
        ("fails", "Failed", 1, "ORA-00942 in session <secret>"),
        ("silent", "Failed", 1, "unconfirmed"),
    ],
)
def test_a_cube_is_published_confirmed_and_logged_out_of(
    local: System, receiver: Receiver, behaviour: str, status: str, tries: int, words: str
) -> None:
    receiver.answer = server = MicroStrategy(behaviour)
    fire(local, cube=cube_target(receiver))
    ended = result(local, "cube")
    assert (ended["status"], ended["attempt"], words in ended["message"]) == (status, tries, True), ended["message"]
    assert (server.violations, server.sessions, server.own_updates) == ([], {}, int(status == "Succeeded"))
    assert local.expect("status", 2, name="cube")[-1]["started_at"] == local.tail("refreshes")[0]["time"]
    assert_never_shown(local, MicroStrategy.PASSWORD, "token-")


def test_a_stop_logs_out_and_a_wrong_password_is_tried_once(local: System, receiver: Receiver) -> None:
    receiver.answer = server = MicroStrategy("hangs")
    fire(local, cube=cube_target(receiver), locked=cube_target(receiver, "wrong"))
    assert "try 1: MicroStrategy's login answered 401" in result(local, "locked")["message"]
    wait_for(lambda: server.job)
    assert (local.stop("trigger"), server.logins, server.sessions) == (0, 1, {})
