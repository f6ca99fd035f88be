"""Fixtures for every suite. Set TEST_BROKERS and TEST_REGISTRY to use servers that are already running."""

import os

import pytest

from harness import Broker, Kafka, Receiver, Registry, System


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    if "TEST_BROKERS" in os.environ:
        yield Kafka(os.environ["TEST_BROKERS"], os.environ["TEST_REGISTRY"])
        return
    with Broker(tmp_path_factory.mktemp("broker")) as broker, Registry(tmp_path_factory.mktemp("registry")) as registry:
        yield Kafka(broker.address, registry.url)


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
