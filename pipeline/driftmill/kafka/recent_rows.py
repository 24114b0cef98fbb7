"""Reads a partition's newest records back from the log, with the labels that they have been given."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from driftmill.config import Config
from driftmill.entries import Corrected, Entry, Labelled, Records
from driftmill.errors import UserError
from driftmill.kafka.connection import consumer_settings
from driftmill.kafka.transactions import PATIENCE_SECONDS
from driftmill.rows import Batch, Id, Label, objects, texts
from driftmill.wire.log import decode_entry

RECENT_ROWS = 20_000
"""Of all partitions together."""
_FIRST_STEP, _LONGEST_STEP, _MOST_OFFSETS = 16, 256, 25_000
_SETTINGS = {"enable.partition.eof": True, "fetch.wait.max.ms": 10, "queued.max.messages.kbytes": 8192}


def read_recent_rows(config: Config, partition: int, partitions: int) -> list[Batch]:
    """Oldest first. Raises `KafkaException`."""
    batches: list[Batch] = []
    given: dict[str, Label | None] = {}
    wanted = max(RECENT_ROWS // partitions, 1)
    with closing(Consumer(consumer_settings(config, f"{config.name}.readers") | _SETTINGS)) as consumer:
        for entry in _newest_first(consumer, config.topic_names().log, partition):
            if isinstance(entry, Corrected) and entry.home == partition:
                _note(given, entry.ids, entry.labels)
            elif isinstance(entry, Labelled) and entry.home == partition:
                _note(given, entry.batch.ids.tolist(), entry.batch.labels.tolist())
            elif isinstance(entry, Records):
                batch = entry.batch[-wanted:]
                labels = map(given.get, texts(batch.ids.tolist()), batch.labels.tolist())
                batches.append(replace(batch, labels=objects(list(labels))))
                if not (wanted := wanted - len(batch)):
                    break
    return batches[::-1]


def _note(given: dict[str, Label | None], ids: list[Id], labels: list[Label | None]) -> None:
    for key, label in zip(texts(ids)[::-1], labels[::-1], strict=True):
        given.setdefault(key, label)


def _newest_first(consumer: Consumer, topic: str, partition: int) -> Iterator[Entry]:
    """Kafka reads forwards only, so this steps back a stretch at a time."""
    marks = consumer.get_watermark_offsets(TopicPartition(topic, partition), timeout=PATIENCE_SECONDS)
    if marks is None:
        raise _timed_out()
    (first, end), step = marks, _FIRST_STEP
    first = max(first, end - _MOST_OFFSETS)
    while end > first:
        start = max(end - step, first)
        consumer.assign([TopicPartition(topic, partition, start)])
        for value in _values_before(consumer, end)[::-1]:
            # A stray message has had its warning from the processor.
            with suppress(UserError):
                yield decode_entry(value)
        end, step = start, min(2 * step, _LONGEST_STEP)


def _values_before(consumer: Consumer, end: int) -> list[bytes]:
    values, deadline = [], time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        if (message := consumer.poll(0.1)) is None:
            continue
        if (error := message.error()) and error.code() != KafkaError._PARTITION_EOF:
            raise KafkaException(error)
        if error or (message.offset() or 0) >= end:
            return values
        values.append(message.value() or b"")
    raise _timed_out()


def _timed_out() -> KafkaException:
    return KafkaException(KafkaError(KafkaError._TIMED_OUT, "the log could not be read"))
