"""Runs the real binary, and real servers, on loopback."""

from harness.receiver import Call, Receiver
from harness.servers import Broker, Kafka, Registry
from harness.system import BINARY, ROOT, System
from harness.waiting import ago, free_port, wait_for

__all__ = [
    "BINARY",
    "ROOT",
    "Broker",
    "Call",
    "Kafka",
    "Receiver",
    "Registry",
    "System",
    "ago",
    "free_port",
    "wait_for",
]
