"""Fixtures for every suite."""

from dataclasses import replace

import pytest

from harness import Receiver, Registry, System
from harness.secured import secured_broker


@pytest.fixture(scope="session")
def secured(tmp_path_factory):
    with secured_broker(tmp_path_factory.mktemp("secured")) as broker:
        yield broker


@pytest.fixture(scope="session")
def kafka(secured, tmp_path_factory):
    """Over TLS, with a SCRAM login."""
    with Registry(tmp_path_factory.mktemp("registry")) as registry:
        yield replace(secured.login("admin"), registry=registry.url)


@pytest.fixture
def local(tmp_path):
    """An installation on the local log, not yet started."""
    with System(tmp_path / "system") as system:
        yield system


@pytest.fixture
def on_kafka(tmp_path, kafka):
    """An installation on Kafka and the registry, with a prefix of its own, not yet started."""
    with System(tmp_path / "system", kafka) as system:
        yield system


@pytest.fixture(params=["local", "on_kafka"])
def system(request):
    """Runs the test on both logs."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server
