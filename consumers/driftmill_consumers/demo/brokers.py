"""The demo's broker: a Kafka of its own, the user's, or librdkafka's in-memory one."""

import contextlib
import os
import uuid
from collections.abc import Callable, Iterator
from concurrent import futures

from confluent_kafka import KafkaException, Producer

from driftmill.config import Config
from driftmill.devbroker.broker import BrokerUnavailable, LocalBroker
from driftmill.devbroker.java import jar_directory
from driftmill.kafka.connection import REACH_SECONDS, connect
from driftmill.kafka.security import VARIABLE_PREFIX

KAFKA, MEMORY = "kafka", "memory"
MEMORY_PARTITIONS = 4
"""The in-memory broker gives every topic this many."""


@contextlib.contextmanager
def demo_broker(
    wanted: str | None, waiting: Callable[[str], None], say: Callable[[str], None]
) -> Iterator[tuple[str, Config]]:
    """Yields the kind of broker, and a pipeline on it that is gone afterwards."""
    name = f"driftmill-demo-{uuid.uuid4().hex[:8]}"
    with contextlib.ExitStack() as stack:
        if wanted not in (None, MEMORY):
            yield KAFKA, stack.enter_context(_as_a_guest(Config(broker=wanted, name=name)))
            return
        # Credentials for the user's cluster would be refused by ours.
        for variable in [variable for variable in os.environ if variable.startswith(VARIABLE_PREFIX)]:
            del os.environ[variable]
        kind, address = MEMORY, None
        if wanted is None:
            download = "" if jar_directory().is_dir() else " (a first run downloads its jars)"
            waiting(f"Starting Apache Kafka{download}")
            try:
                kind, address = KAFKA, stack.enter_context(LocalBroker()).address
            except BrokerUnavailable as error:
                say(f"Using an in-memory broker instead: {error}.")
        yield kind, Config(broker=address or stack.enter_context(_memory_broker()), name=name)


@contextlib.contextmanager
def _memory_broker() -> Iterator[str]:
    # The broker lives as long as this client does.
    owner = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (broker,) = owner.list_topics(timeout=REACH_SECONDS).brokers.values()
    yield f"{broker.host}:{broker.port}"


@contextlib.contextmanager
def _as_a_guest(config: Config) -> Iterator[Config]:
    admin = connect(config)
    try:
        yield config
    finally:
        # A broker that is gone, or forbids deletion, must not hide how the demo ended.
        with contextlib.suppress(KafkaException):
            topics = admin.list_topics(timeout=REACH_SECONDS).topics
            groups = admin.list_consumer_groups(request_timeout=REACH_SECONDS).result().valid
            for delete, names in (
                (admin.delete_topics, topics),
                (admin.delete_consumer_groups, [group.group_id for group in groups]),
            ):
                if ours := [name for name in names if name.startswith(f"{config.name}.")]:
                    futures.wait(delete(ours, request_timeout=REACH_SECONDS).values())
