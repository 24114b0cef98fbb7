"""Fixtures and settings that every test shares."""

import os
import uuid

# Before NumPy loads: results repeat bit for bit only at a fixed thread count.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import hypothesis
import pytest

from driftmill.config import Config
from driftmill.kafka.security import VARIABLE_PREFIX
from tests.programs import running_broker

# A developer's settings for a real cluster must not reach the tests.
for variable in [name for name in os.environ if name.startswith((VARIABLE_PREFIX, "DRIFTMILL_BROKER"))]:
    del os.environ[variable]

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def broker():
    """The address of a real Apache Kafka: DRIFTMILL_TEST_BROKER, or one started for the tests."""
    if address := os.environ.get("DRIFTMILL_TEST_BROKER"):
        yield address
        return
    with running_broker() as kafka:
        yield kafka.address


@pytest.fixture
def config(broker):
    """A pipeline of the test's own on the shared broker."""
    return Config(broker=broker, name=f"test-{uuid.uuid4().hex[:12]}")
