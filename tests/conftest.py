"""Fixtures for every suite."""

import pytest

from harness import Receiver, System
from harness.servers import kafka_and_registry


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    with kafka_and_registry(tmp_path_factory.mktemp("servers")) as servers:
        yield servers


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
