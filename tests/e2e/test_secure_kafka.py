"""Each service with its own login and the fewest rights, and a registry behind a password."""

import base64
import json
import re
from dataclasses import replace

import pytest
from confluent_kafka import Consumer, KafkaError, TopicPartition
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
)
from test_main_job import test_an_event_becomes_an_outlier_an_sla_event_a_refresh_and_metrics as main_job

from harness import ROOT, Receiver, System, free_port, wait_for
from harness.certificates import Authority
from harness.proxy import forward
from harness.secured import MARK
from harness.system import SERVICES

REGISTRY_LOGIN = base64.b64encode(f"aspire:{MARK}-registry".encode()).decode()


def documented_acls(prefix):
    """The table in docs/security.md."""
    table = (ROOT / "docs/security.md").read_text().partition("### ACLs")[2].partition("\n#")[0]
    for who, kind, names, operations in re.findall(
        r"^\| (.+) \| (Topic|Group|TransactionalId) \| (.+) \| (.+) \|$", table, re.M
    ):
        for user in SERVICES if who == "every service" else who.split(", "):
            for name in re.findall(r"`aspire(\S*?)`", names):
                for operation in operations.split(", "):
                    resource = ResourceType[re.sub("(?<=.)(?=[A-Z])", "_", kind).upper()]
                    pattern = ResourcePatternType.PREFIXED if name.endswith("*") else ResourcePatternType.LITERAL
                    allowed = AclOperation[re.sub("(?<=.)(?=[A-Z])", "_", operation).upper()]
                    name_or_start = prefix + name.removesuffix("*")
                    yield AclBinding(
                        resource, name_or_start, pattern, f"User:{user}", "*", allowed, AclPermissionType.ALLOW
                    )


class LeastPrivileged(System):
    """Each service logs in as itself. Commands log in as the administrator."""

    def __init__(self, folder, secured, registry):
        super().__init__(folder, replace(secured.login("admin"), registry=registry))
        self.secured, admin = secured, AdminClient({"bootstrap.servers": secured.open})
        for created in admin.create_acls(list(documented_acls(self.prefix))).values():
            created.result(60)
        self.env |= {"ASPIRE_KAFKA_REGISTRY_USERNAME": "aspire", "ASPIRE_KAFKA_REGISTRY_PASSWORD": f"{MARK}-registry"}

    def env_of(self, kafka):
        properties = ", ".join(f"{json.dumps(key)} = {json.dumps(value)}" for key, value in kafka.properties.items())
        return self.env | {"ASPIRE_KAFKA_BROKERS": kafka.brokers, "ASPIRE_KAFKA_PROPERTIES": f"{{ {properties} }}"}

    def launch(self, command, *arguments):
        own, self.env = self.env, self.env_of(self.secured.login(command))
        process, self.env = super().launch(command, *arguments), own
        return process


@pytest.fixture
def guarded(secured, kafka, tmp_path):
    def pass_on(call):
        if call.headers["Authorization"] != f"Basic {REGISTRY_LOGIN}":
            return 401
        return forward(call, kafka.registry)

    with Receiver(pass_on) as registry, LeastPrivileged(tmp_path / "system", secured, registry.url) as system:
        yield system


def test_the_main_job_runs_with_only_the_documented_acls(guarded, receiver):
    main_job(guarded, receiver)
    guarded.start("stats", "trigger", "dashboard")
    guarded.cli("job", "rebuild", "Bload1")
    guarded.cli("refreshes", "fire", "sales-cube")
    wait_for(lambda: len(receiver.calls) == 2, "the refresh that was fired by hand")
    note = {"about": "Job", "subject": "Bload1", "text": "Loads the bananas"}
    guarded.http.post(guarded.url("dashboard", "/api/v1/notes"), json=note, timeout=60).raise_for_status()
    wait_for(lambda: note["text"] in guarded.http.get(guarded.url("dashboard", "/job?name=Bload1")).text, "the note")
    assert [service for service in SERVICES if "uthoriz" in guarded.log(service)] == []

    as_sidecar = guarded.env_of(guarded.secured.login("sidecar"))
    refused = guarded.cli("tail", "runs", "--from-start", "--until-end", env=as_sidecar, check=False)
    assert (refused.returncode, refused.stdout) == (1, "")


def test_doctor_says_why_a_login_fails_and_shows_no_password(guarded, tmp_path):
    good = guarded.secured.login("stats")
    for change, cause in [
        ({"sasl.password": f"{MARK}-wrong"}, "Authentication failed"),
        ({"ssl.ca.location": str(Authority(tmp_path / "other").cert)}, "certificate verify failed"),
        ({"sasl.pasword": MARK}, "sasl.pasword is unknown"),
    ]:
        env = guarded.env_of(replace(good, properties=good.properties | change))
        done = guarded.cli("doctor", env=env | {"ASPIRE_KAFKA_REGISTRY_PASSWORD": f"{MARK}-wrong"}, check=False)
        assert re.search(f"FAIL +broker .*{cause}", done.stdout) and re.search("FAIL +registry .*401", done.stdout), (
            done
        )
        assert MARK not in done.stdout + done.stderr


def all_bytes_on(brokers, prefix):
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": "search", "enable.partition.eof": True})
    topics = [topic for topic in consumer.list_topics(timeout=30).topics.values() if topic.topic.startswith(prefix)]
    unread = {(topic.topic, partition) for topic in topics for partition in topic.partitions}
    consumer.assign([TopicPartition(*place, 0) for place in unread])
    found = b""
    while unread:
        if (message := consumer.poll(1)) is not None and message.error() is None:
            found += (message.key() or b"") + (message.value() or b"")
        elif message is not None and message.error().code() == KafkaError._PARTITION_EOF:
            unread.discard((message.topic(), message.partition()))
    consumer.close()
    return found.decode("latin-1")


def test_no_secret_reaches_a_log_topic_file_or_page(guarded, receiver):
    """The targets fail, and repeat back what they were sent."""
    receiver.answer = lambda call: (400, {}, f"{call.path} {call.headers}".encode() + call.body)
    closed, cube = f"http://127.0.0.1:{free_port()}", "0123456789ABCDEF" * 2
    login = f'url = "{receiver.url}", username = "u", password = "{MARK}-target"'
    targets = {
        "refused": f'webhook = {{ url = "{receiver.url}/?sig={MARK}-sig", headers.X-Key = "{MARK}-header" }}',
        "closed": f'webhook = {{ url = "{closed}/?sig={MARK}-closed" }}',
        "airflow": f'airflow = {{ {login}, dag = "d" }}',
        "cube": f'microstrategy = {{ {login}, project = "{cube}", cube = "{cube}" }}',
    }
    rules = "".join(f'[[refresh]]\nname = "{name}"\nafter = ["a"]\n{target}\n' for name, target in targets.items())
    token = f"{MARK}-token-0123456789"
    guarded.configure(f'{rules}[[security.token]]\nname = "ops"\naccess = "operate"\nsecret = "{token}"')
    guarded.env |= {"ASPIRE_LOG": "trace", "ASPIRE_TOKEN": token}
    guarded.http.auth = ("me", token)
    guarded.start(*SERVICES).post({"name": "a", "status": "Completed"})
    guarded.expect("refreshes", where=lambda step: step["refresh"] == "closed" and (step["attempt"] or 0) > 1)
    for rule in ("refused", "airflow", "cube"):
        guarded.expect("refreshes", refresh=rule, status="Failed")
    guarded.cli("job", "mute", "a", "--for", "1h")
    assert all(
        f"{MARK}-{secret}" in str([vars(call) | dict(call.headers) for call in receiver.calls])
        for secret in ("sig", "header", "target")
    )

    def page(service, path, **options):
        return guarded.http.get(guarded.url(service, path), timeout=60, **options).text

    wait_for(lambda: page("dashboard", "/api/v1/refreshes").count("Failed") >= 3, "the dashboard to catch up")
    paths = ["/", "/refreshes", "/job?name=a", *(f"/refresh?name={rule}" for rule in targets)]
    shown = {path: page("dashboard", path) for path in paths} | {"rules": page("trigger", "/v1/refreshes")}
    shown["a wrong token"] = page("dashboard", "/", auth=("me", f"{MARK}-mistyped"))
    shown["doctor"] = str(guarded.cli("doctor", check=False))
    shown["topics"] = all_bytes_on(guarded.secured.open, guarded.prefix)
    shown |= {service: page(service, "/metrics") + guarded.log(service) for service in SERVICES}
    shown |= {file.name: file.read_text("latin-1") for file in guarded.data_dir.iterdir() if file.is_file()}
    assert "refused" in shown["topics"] and "refused" in shown["/refresh?name=refused"]
    assert {
        place: re.findall(f".{{0,80}}(?:{MARK}|{REGISTRY_LOGIN}).{{0,20}}", text)
        for place, text in shown.items()
        if MARK in text or REGISTRY_LOGIN in text
    } == {}
