"""A broker with TLS, SCRAM, mutual TLS and an authorizer."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.certificates import Authority
from harness.servers import Broker, Kafka
from harness.waiting import free_port

# Every secret holds this, so that one search finds any of them.
MARK = "hunter2"
SCRAM_USERS = ("sidecar", "stats", "dashboard", "admin")


@dataclass
class Secured:
    open: str
    scram: str
    mutual: str
    authority: Authority

    def login(self, user: str) -> Kafka:
        """Trigger has a certificate, and the others passwords."""
        trust = {"ssl.ca.location": str(self.authority.cert)}
        if user in SCRAM_USERS:
            sasl = {"sasl.mechanism": "SCRAM-SHA-512", "sasl.username": user, "sasl.password": f"{MARK}-{user}"}
            return Kafka(self.scram, None, trust | sasl | {"security.protocol": "SASL_SSL"}, self.open)
        cert, key = self.authority.issue(user)
        keys = {"ssl.certificate.location": str(cert), "ssl.key.location": str(key)}
        return Kafka(self.mutual, None, trust | keys | {"security.protocol": "SSL"}, self.open)


@contextlib.contextmanager
def secured_broker(folder: Path) -> Iterator[Secured]:
    port, authority = free_port(1, 2, 3), Authority(folder)
    (folder / "store.pem").write_text("".join(file.read_text() for file in authority.issue("broker")))
    plain, controller, scram, mutual = (f"127.0.0.1:{port + offset}" for offset in range(4))
    listeners = f"PLAINTEXT://{plain},SASL_SSL://{scram},SSL://{mutual}"
    properties = f"""
        listeners={listeners},CONTROLLER://{controller}
        advertised.listeners={listeners}
        listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL
        ssl.keystore.type=PEM
        ssl.keystore.location={folder}/store.pem
        ssl.truststore.type=PEM
        ssl.truststore.location={authority.cert}
        ssl.principal.mapping.rules=RULE:^CN=(.*)$/$1/
        listener.name.ssl.ssl.client.auth=required
        sasl.enabled.mechanisms=SCRAM-SHA-512
        listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=\
            org.apache.kafka.common.security.scram.ScramLoginModule required;
        authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
        super.users=User:ANONYMOUS;User:admin
    """
    users = " ".join(f"--add-scram SCRAM-SHA-512=[name={user},password={MARK}-{user}]" for user in SCRAM_USERS)
    with Broker(folder / "broker", first_port=port, EXTRA_PROPERTIES=properties, FORMAT_ARGS=users):
        yield Secured(plain, scram, mutual, authority)
