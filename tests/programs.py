"""The real programs that tests need. A missing one skips the test, or fails it under CI=true."""

import contextlib
import os
import shutil
import socket

import pytest

from driftmill.devbroker.broker import BrokerUnavailable, LocalBroker


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def program(name):
    return shutil.which(name) or unavailable(f"{name} is not installed; .ci/install-tools installs it")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def running_broker(**options):
    """A started `LocalBroker` of the test's own."""
    kafka = LocalBroker(**options)
    try:
        kafka.start()
    except BrokerUnavailable as error:
        unavailable(str(error))
    with kafka:
        yield kafka
