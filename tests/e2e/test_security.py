"""Tokens, TLS, and what a web page could forge. "Off loopback" is a listener on 0.0.0.0, reached through 127.0.0.1."""

import socket
import ssl

import pytest
import requests

from harness import ago, wait_for
from harness.certificates import Authority
from harness.system import SERVICES

SECRETS = {name: f"{name}-0123456789abcdef" for name in ("banana", "sales", "airflow", "wall", "ops")}
TOKENS = f"""
    [[security.token]]
    name = "banana"
    secret = "{SECRETS["banana"]}"
    access = "publish"
    squad = "Banana Squad"
    jobs = ["Bload*"]

    [[security.token]]
    name = "sales"
    secret = "{SECRETS["sales"]}"
    access = "publish"
    squad = "Sales"

    [[security.token]]
    name = "airflow"
    secret = "{SECRETS["airflow"]}"
    access = "publish"
    jobs = ["*"]

    [[security.token]]
    name = "wall"
    secret = "{SECRETS["wall"]}"
    access = "read"

    [[security.token]]
    name = "ops"
    secret = "{SECRETS["ops"]}"
    access = "operate"
"""
EVENT = {"name": "Bload1", "status": "Completed"}
MUTE = {"action": "mute", "name": "Bload1", "for": "1h"}
NOTE = {"about": "Job", "subject": "Bload1", "text": "Loads the bananas"}
WRITES = [
    ("sidecar", "/v1/events", EVENT),
    ("stats", "/v1/commands", MUTE),
    ("trigger", "/v1/refreshes/cube/pause", {}),
    ("dashboard", "/api/v1/notes", NOTE),
]
READS = [("dashboard", "/"), ("dashboard", "/api/v1/now"), ("dashboard", "/reports.csv"), ("trigger", "/v1/refreshes")]
RULE = '[[refresh]]\nname = "cube"\nafter = ["Bload1"]\n'


def off_loopback(system):
    system.env |= {f"ASPIRE_{service.upper()}_LISTEN": f"0.0.0.0:{port}" for service, port in system.ports.items()}
    return system


def call(system, service, path, body=None, token=None, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    headers |= {"Authorization": f"Bearer {SECRETS.get(token, token)}"} if token else {}
    method = "GET" if body is None else "POST"
    return requests.request(method, system.url(service, path), json=body, headers=headers, timeout=60)


def verdicts(system, calls, **how):
    """A 202 is as good as a 200."""
    return [200 if (reply := call(system, *target, **how)).ok else reply.status_code for target in calls]


def test_off_loopback_only_health_and_metrics_need_no_token(local):
    off_loopback(local).configure(RULE).start()
    assert verdicts(local, [*WRITES, *READS, ("sidecar", "/openapi.json"), ("stats", "/nowhere")]) == [401] * 10
    assert verdicts(local, WRITES, token="anything-at-all-0123456789") == [401] * 4
    probes = [(service, path) for service in SERVICES for path in ("/healthz", "/readyz", "/metrics")]
    assert verdicts(local, probes, Host="aspire.monitoring.svc") == [200] * 12
    assert verdicts(local, [("dashboard", "/metrics/%2e%2e/"), ("sidecar", "/metrics", EVENT)]) == [401] * 2
    assert "[[security.token]]" in call(local, "dashboard", "/").json()["error"]
    assert "dashboard serves only health and metrics" in local.log()
    assert local.tail("status") == local.tail("commands") == local.tail("notes") == []


def test_what_needs_no_token_is_named(local):
    off_loopback(local).configure(f'[security]\nanonymous = ["read"]\n{TOKENS}{RULE}').start()
    assert verdicts(local, READS) == [200] * 4
    assert verdicts(local, WRITES) == [401] * 4
    assert verdicts(local, WRITES, token="ops") == [200] * 4


def test_each_token_does_only_its_own_work_on_loopback_too(local):
    local.configure(TOKENS + RULE).start()
    for token, writes, reads in [
        (None, [401] * 4, 401),
        (SECRETS["ops"][:-1], [401] * 4, 401),
        (SECRETS["ops"][:-1] + "0", [401] * 4, 401),
        ("banana", [200, 401, 401, 401], 401),
        ("wall", [401, 403, 403, 403], 200),
        ("ops", [200] * 4, 200),
    ]:
        assert verdicts(local, WRITES, token=token, X_Aspire_User="somebody else") == writes, token
        assert verdicts(local, READS, token=token) == [reads] * 4, token
    assert {record["by"] for record in local.tail("commands") + local.tail("notes")} == {"ops"}

    assert call(local, "dashboard", "/").headers["WWW-Authenticate"].startswith("Basic")
    assert requests.get(local.url("dashboard"), auth=("anyone", SECRETS["wall"]), timeout=60).ok
    assert "ASPIRE_TOKEN" in local.cli("job", "unmute", "Bload1", check=False).stderr
    local.cli("job", "unmute", "Bload1", env=local.env | {"ASPIRE_TOKEN": SECRETS["ops"] + "\n"})


def test_a_squad_cannot_speak_for_another(local):
    local.configure(TOKENS).start("sidecar")

    def publish(token, *names):
        events = [{"name": name, "status": "Completed", "owner": "As sent"} for name in names]
        return call(local, "sidecar", "/v1/events", events, token)

    refused = publish("sales", "sales.mine", "Bload1")
    assert (refused.status_code, "Bload1" in refused.json()["error"]) == (403, True)
    assert publish("banana", "sales.daily").status_code == 403
    run = {
        "eventType": "COMPLETE",
        "eventTime": ago(),
        "run": {"runId": "r"},
        "job": {"namespace": "n", "name": "Bload1"},
    }
    lineage = [("sidecar", "/api/v1/lineage", run), ("sidecar", "/api/v1/lineage/batch", [run])]
    assert verdicts(local, lineage, token="sales") == [403, 403]
    # Nor by way of the outbox, where a refused event waits.
    local.cli("emit", "Bload1", "Failed", env=local.env | {"ASPIRE_TOKEN": SECRETS["sales"]}, check=False)
    local.stop("sidecar")
    local.start("sidecar")

    assert publish("banana", "Bload2").ok and publish("sales", "sales.daily").ok and publish("airflow", "Bload3").ok
    owners = {event["name"]: event["owner"] for event in local.expect("status", 3)}
    assert owners == {"Bload2": "Banana Squad", "sales.daily": "Sales", "Bload3": "As sent"}


def test_a_loopback_listener_refuses_what_a_page_could_forge(local):
    local.configure(f'[security]\nhosts = ["aspire.example"]\n{RULE}').start()
    for forged in [
        {"Sec_Fetch_Site": "cross-site", "Origin": "https://evil.example"},
        {"Sec_Fetch_Site": "same-site", "Origin": "http://127.0.0.1:3000"},
        {"Origin": "http://127.0.0.1:3000"},
        {"Origin": "null"},
        {"Host": "evil.example", "Origin": "http://evil.example", "Sec_Fetch_Site": "same-origin"},
    ]:
        assert verdicts(local, WRITES, **forged) == [403] * 4, forged
    for host in ("evil.example:7400", "localhost.evil.example", "127.0.0.1.evil.example"):
        assert verdicts(local, [*READS, ("stats", "/metrics")], Host=host) == [403] * 5
    assert local.tail("status") == local.tail("commands") == local.tail("notes") == []

    for host in ("localhost:7400", "[::1]:7400", "aspire.example:8080"):
        assert verdicts(local, READS, Host=host, Sec_Fetch_Site="cross-site") == [200] * 4
    assert call(local, *WRITES[3], Origin=local.url("dashboard")).ok
    assert call(local, *WRITES[1], Sec_Fetch_Site="same-origin", X_Aspire_User="sam").ok
    as_curl = {"Content-Type": "application/x-www-form-urlencoded"}
    body = '{"name": "a", "status": "Started"}'
    assert requests.post(local.url("sidecar", "/v1/events"), body, headers=as_curl, timeout=60).ok
    assert [record["by"] for record in local.tail("notes") + local.tail("commands")] == ["local", "sam"]
    policy = call(local, "dashboard", "/").headers["Content-Security-Policy"]
    assert "default-src 'self'" in policy and "frame-ancestors 'none'" in policy


def test_a_browser_that_has_logged_in_cannot_be_used_by_another_site(local):
    off_loopback(local).configure(TOKENS).start("dashboard")
    url, login = local.url("dashboard", "/api/v1/notes"), ("me", SECRETS["ops"])
    for origin, status in [("http://evil.example", 403), (local.url("dashboard"), 200)]:
        assert requests.post(url, json=NOTE, auth=login, headers={"Origin": origin}, timeout=60).status_code == status


def test_tls_serves_the_commands_and_takes_up_a_renewed_certificate(local, tmp_path):
    authority = Authority(tmp_path / "tls")
    cert, key = authority.issue("server", hosts="DNS:localhost")
    local.configure(f'[security.tls]\ncert = "{cert}"\nkey = "{key}"\nserver_name = "localhost"\n{TOKENS}{RULE}')
    local.launch("all")
    urls = {service: f"https://localhost:{port}" for service, port in local.ports.items()}
    for url in urls.values():
        wait_for(lambda url=url: requests.get(f"{url}/readyz", verify=authority.cert, timeout=30).ok, url)
    with pytest.raises(requests.ConnectionError):
        call(local, "dashboard", "/healthz")

    local.env |= {"ASPIRE_TOKEN": SECRETS["ops"], "ASPIRE_URL": urls["sidecar"]}
    assert "SSL_CERT_FILE" in local.cli("job", "unmute", "Bload1", check=False).stderr
    local.env |= {"SSL_CERT_FILE": str(authority.cert)}
    local.cli("emit", "Bload1", "Completed")
    local.cli("job", "unmute", "Bload1")
    local.expect("runs", name="Bload1")
    assert "cube" in local.cli("refreshes").stdout
    assert "the certificate is good for" in local.cli("doctor").stdout

    def serial():
        with socket.create_connection(("127.0.0.1", local.ports["sidecar"]), timeout=30) as plain:
            with ssl.create_default_context(cafile=authority.cert).wrap_socket(
                plain, server_hostname="localhost"
            ) as tls:
                return tls.getpeercert()["serialNumber"]

    first = serial()
    key.write_text("half written")
    wait_for(lambda: "keeping the earlier certificate" in local.log(), "the warning")
    assert serial() == first
    authority.issue("server", hosts="DNS:localhost")
    wait_for(lambda: serial() != first, "the renewed certificate")


def token(**keys):
    keys = {"name": '"t"', "secret": '"hunter2-0123456789abcdef"', "access": '"operate"'} | keys
    return "[[security.token]]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items())


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (token(secret='"hunter2"'), "16 or more"),
        (token(secret='{ env = "NO_SUCH_TOKEN" }'), "NO_SUCH_TOKEN"),
        (token() + token(name='"u"'), "the same secret"),
        (token(access='"publish"'), "needs `squad`"),
        (token(squad='"Sales"'), "do not limit"),
        (token(access='"admin"'), "line 4"),
        ('[security]\ntoken = "hunter2-0123456789abcdef"', "line 2"),
        ('[security]\ntoken = ["hunter2-0123456789abcdef"]', "line 2"),
        ('[security.tls]\ncert = "no.pem"\nkey = "no.key"', "no.pem"),
    ],
)
def test_a_mistake_stops_the_start_and_shows_no_secret(local, config, cause):
    done = local.configure(config).cli("sidecar", check=False)
    assert (done.returncode, cause in done.stderr, "hunter2" in done.stderr) == (1, True, False), done.stderr
