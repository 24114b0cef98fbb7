"""What a pipeline keeps in Kafka about a fold: its snapshots, and how far it has emitted."""

import time
from collections.abc import Collection
from contextlib import closing

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition

from driftmill.config import Config
from driftmill.kafka.connection import consumer_settings
from driftmill.kafka.transactions import PATIENCE_SECONDS, TransactionalProducer
from driftmill.wire.snapshots import operator_of, snapshot_messages

SESSION_SECONDS = 6
"""How long a dead worker keeps its partitions. Kafka allows no less by default."""
JOINER = "_joiner"
"""The joiner's name among the operators, whose own names cannot start so."""


def workers_group(config: Config) -> str:
    return f"{config.name}.workers"


def progress_group(config: Config, name: str) -> str:
    """A group with no members, whose committed offsets say how far the fold has emitted."""
    return f"{config.name}.operator.{name}"


def log_bounds(config: Config, client: Consumer, partition: int) -> tuple[int, int]:
    where = TopicPartition(config.topic_names().log, partition)
    if (bounds := client.get_watermark_offsets(where, timeout=PATIENCE_SECONDS)) is None:
        raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
    return bounds


def read_snapshots(config: Config, partition: int, names: Collection[str] | None = None) -> dict[str, bytes]:
    """Each key's last committed value on this partition, for the named folds or all."""
    topic, messages = config.topic_names().snapshots, {}
    settings = consumer_settings(config, progress_group(config, JOINER)) | {"enable.partition.eof": True}
    with closing(Consumer(settings | {"isolation.level": "read_uncommitted"})) as probe:
        _, end = probe.get_watermark_offsets(TopicPartition(topic, partition), timeout=PATIENCE_SECONDS)
    with closing(Consumer(settings | {"fetch.wait.max.ms": 10})) as consumer:
        consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING)])
        reached, deadline = 0, time.monotonic() + 4 * PATIENCE_SECONDS
        # An open transaction holds readers back, and committed snapshots may lie behind it: wait it out.
        while reached < end:
            if time.monotonic() > deadline:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT, "the snapshots could not be read"))
            if (message := consumer.poll(0.1)) is None:
                continue
            if error := message.error():
                if error.code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(error)
                reached = message.offset() or 0
                continue
            deadline = time.monotonic() + 4 * PATIENCE_SECONDS
            key = (message.key() or b"").decode(errors="replace")
            if names is None or operator_of(key) in names:
                messages[key] = message.value() or b""
    return {key: value for key, value in messages.items() if value}


class FencedWriter:
    """The sole right to write for one fold on one partition. Taking it fences the last holder."""

    def __init__(self, config: Config, name: str, partition: int) -> None:
        self.name, self.partition = name, partition
        self._topics = config.topic_names()
        self.group = Consumer(consumer_settings(config, progress_group(config, name)))
        try:
            self.group.list_topics(self._topics.log, timeout=PATIENCE_SECONDS)
            self.outbox = TransactionalProducer(config, f"{progress_group(config, name)}.{partition}")
            # Read after the fence, so that nobody can move it any more.
            (position,) = self.group.committed(self.at(0), timeout=PATIENCE_SECONDS)
            if position.error:
                raise KafkaException(position.error)
        except KafkaException:
            self.group.close()
            raise
        self.emitted: int | None = position.offset if position.offset >= 0 else None

    def at(self, offset: int) -> list[TopicPartition]:
        return [TopicPartition(self._topics.log, self.partition, offset)]

    def send_snapshot(self, sequence: int, data: bytes) -> None:
        for key, value in snapshot_messages(self.name, sequence, data):
            self.outbox.send(self._topics.snapshots, value, key, self.partition)

    def close(self) -> None:
        self.outbox.close()
        self.group.close()
