"""Tells a topic from an earlier one of the same name, whose offsets mean nothing in it."""

from functools import cached_property
from typing import NamedTuple

from confluent_kafka import TopicCollection
from confluent_kafka.admin import AdminClient

from driftmill.kafka.topics import is_memory_broker


class Identity(NamedTuple):
    id: str
    partitions: int


class Identifier:
    def __init__(self, admin: AdminClient) -> None:
        self._admin = admin

    def identify(self, topic: str, seconds: float) -> Identity:
        """Raises `KafkaException` if there is no such topic, and never creates it."""
        # The in-memory broker can neither describe a topic nor delete one.
        if self._is_memory:
            return Identity("", len(self._admin.list_topics(topic, timeout=seconds).topics[topic].partitions))
        found = self._admin.describe_topics(TopicCollection([topic]), request_timeout=seconds)[topic].result()
        return Identity(str(found.topic_id), len(found.partitions))

    @cached_property
    def _is_memory(self) -> bool:
        return is_memory_broker(self._admin)
