"""Moves one public topic into the log, a transaction a round."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from typing import Any, Literal

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, Message, TopicPartition

from driftmill.entries import Entry
from driftmill.kafka.connection import consumer_settings
from driftmill.kafka.store import SESSION_SECONDS
from driftmill.kafka.transactions import PATIENCE_SECONDS, TransactionalProducer
from driftmill.kafka.writes import Writes
from driftmill.records.decoder import RegistryUnavailable
from driftmill.runtime.blocks import LabelBlocks, RecordBlocks, Step
from driftmill.runtime.compute_lock import COMPUTE_LOCK
from driftmill.runtime.context import WorkerContext
from driftmill.runtime.delivery import SINCE
from driftmill.runtime.steps import StepReader
from driftmill.runtime.throttle import Throttle

_ROUND_SECONDS = 0.05
_ROUND_ROWS, _ROUND_ROWS_A_PARTITION, _MOST_ROUND_ROWS = 6000, 1500, 14_000
_ROUND_STEPS = 16
_HELD_POLL_SECONDS = 1.0
_RETRY_SECONDS = 0.5

log = logging.getLogger(__name__)


class Intake:
    def __init__(
        self,
        context: WorkerContext,
        kind: Literal["records", "labels"],
        hold: Callable[[], bool] = lambda: False,
    ) -> None:
        self._context, self._kind, self._hold = context, kind, hold
        self._topic: str = getattr(context.config.topic_names(), kind)
        self._group = f"{context.config.name}.intake.{kind}"
        self._round_rows = min(
            max(_ROUND_ROWS, _ROUND_ROWS_A_PARTITION * context.partitions), _MOST_ROUND_ROWS
        )
        self._blocks = (RecordBlocks if kind == "records" else LabelBlocks)(
            context.config, context.partitions
        )
        self._producer: TransactionalProducer | None = None
        self._assigned: list[int] = []
        self._adrift = False
        """Whether the consumer may stand anywhere but at the committed offsets."""
        self._reader = StepReader()
        self._lag_due = 0.0
        self._starts: dict[int, int] = {}
        self.lag = 0
        self.is_held = False
        """Whether the last round waited in vain for the partitions to catch up."""
        self.problem: str | None = f"waiting for partitions of {self._topic}"

    def run(self, stop: threading.Event) -> None:
        settings = consumer_settings(self._context.config, self._group) | {
            "session.timeout.ms": SESSION_SECONDS * 1000,
            "heartbeat.interval.ms": 500,
            "enable.auto.offset.store": False,
            "partition.assignment.strategy": "roundrobin",
            "reconnect.backoff.max.ms": 1000,
        }
        throttle = Throttle(self._context.config, self._context.partitions)
        with closing(Consumer(settings)) as consumer, closing(throttle):
            consumer.subscribe([self._topic], on_assign=self._on_assign, on_revoke=self._on_revoke)
            while not stop.is_set():
                try:
                    self._round(consumer, throttle, stop)
                except (KafkaException, BufferError, RegistryUnavailable) as error:
                    self.problem = f"intake from {self._topic} failed, and tries again: {error}"
                    log.warning("%s", self.problem)
                    self._adrift = True
                    stop.wait(_RETRY_SECONDS)
            self._close_producer()

    def _on_assign(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        self._assigned, self._adrift = sorted(where.partition for where in partitions), True

    def _on_revoke(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        self._assigned, self._adrift = [], True

    def _round(self, consumer: Consumer, throttle: Throttle, stop: threading.Event) -> None:
        held_until = time.monotonic() + _HELD_POLL_SECONDS
        while (held := throttle.is_ahead() or self._hold()) and time.monotonic() < held_until:
            if stop.wait(_ROUND_SECONDS):
                return
        self.is_held = held
        # Even a held consumer must poll, or it would stall a rebalance.
        pending: list[Step] = []
        rows = 0
        while messages := self._take(consumer, 0 if pending else _ROUND_SECONDS, just_one=held):
            if self._adrift:
                break
            with self._decoding():
                step = self._blocks.decode(messages)
            pending.append(step)
            rows += max(step.accepted, len(messages))
            is_full = rows >= self._round_rows or len(pending) == _ROUND_STEPS
            if held or not self._reader.has_more(step.accepted) or is_full:
                break
        # A round that a rebalance cut across may mix two assignments, so it is read again.
        if self._adrift:
            self._rewind(consumer)
        elif pending and self._producer:
            throttle.note(rows, self._commit(consumer, self._producer, pending))
            self.problem = None
        self._measure_lag(consumer)

    def _take(self, consumer: Consumer, timeout: float, just_one: bool) -> list[Message]:
        return self._reader.take(consumer, timeout, just_one)

    def _decoding(self) -> AbstractContextManager[object]:
        return nullcontext() if self._context.config.schema_registry else COMPUTE_LOCK

    def _rewind(self, consumer: Consumer) -> None:
        self._close_producer()
        self._reader = StepReader()
        # A worker writes under the id of its first partition. Claiming the id of each aborts at once
        # whatever a dead worker left open, which would otherwise block the log until it timed out.
        for partition in reversed(self._assigned):
            self._close_producer()
            self._producer = TransactionalProducer(
                self._context.config, f"{self._group}.{partition}", note_offsets=True
            )
        if self._assigned:
            wanted = [TopicPartition(self._topic, partition) for partition in self._assigned]
            positions = consumer.committed(wanted, timeout=PATIENCE_SECONDS)
            for where in positions:
                if where.error:
                    raise KafkaException(where.error)
                first, _ = consumer.get_watermark_offsets(where, timeout=PATIENCE_SECONDS)
                if 0 <= where.offset < first:
                    log.warning(
                        "Retention removed offsets %d to %d of %s unread.", where.offset, first - 1, where
                    )
                where.offset = where.offset if where.offset >= first else OFFSET_BEGINNING
            self._resume(consumer, positions)
        self._adrift, self.problem = False, None

    def _resume(self, consumer: Consumer, positions: list[TopicPartition]) -> None:
        consumer.assign(positions)
        self._starts = {where.partition: where.offset for where in positions}

    def _deal(self, steps: list[Step], writes: Writes) -> Iterator[tuple[int, Entry]]:
        return self._blocks.deal(steps, time.time())

    def _buffered(self) -> int:
        """Messages that the consumer has handed over and no round has yet taken."""
        return 0

    def _commit(
        self, consumer: Consumer, producer: TransactionalProducer, pending: list[Step]
    ) -> dict[int, int]:
        """Returns the last offset written on each partition of the log."""
        read: dict[Any, Message] = {}
        for step in pending:
            read.update(zip(map(Message.partition, step.messages), step.messages, strict=True))
        offsets = [TopicPartition(self._topic, key, (last.offset() or 0) + 1) for key, last in read.items()]
        writes = Writes(self._context.config.topic_names())
        headers = [(SINCE, str(max(pending[0].messages[0].timestamp()[1], 0) or "").encode())]
        with COMPUTE_LOCK:
            for partition, entry in self._deal(pending, writes):
                writes.append(entry, [partition], headers=headers)
            for step in pending:
                for reject in step.rejects:
                    source = step.messages[reject.index]
                    writes.dead_letter(
                        source.value(),
                        source.key(),
                        cause=reject.cause,
                        detail=reject.detail,
                        topic=source.topic(),
                        partition=source.partition(),
                        offset=source.offset(),
                    )
        producer.commit(writes, [(consumer, offsets)])
        for step in pending:
            self._context.telemetry.count_intake(self._kind, step.accepted, step.passed_over)
            self._context.telemetry.count_passed_kinds(self._kind, step.passed_kinds)
            for reject in step.rejects:
                self._context.telemetry.count_dead_letter(reject.cause)
        return dict(producer.appended)

    def _measure_lag(self, consumer: Consumer) -> None:
        if time.monotonic() < self._lag_due:
            return
        self._lag_due, lag = time.monotonic() + 0.5, self._buffered()
        for where in consumer.position(
            [TopicPartition(self._topic, partition) for partition in self._assigned]
        ):
            first, end = consumer.get_watermark_offsets(where, cached=True)
            lag += max(end - max(where.offset, self._starts.get(where.partition, 0), first), 0)
        self.lag = lag
        self._context.telemetry.set_intake_lag(self._kind, lag)

    def _close_producer(self) -> None:
        if self._producer:
            self._producer.close()
        self._producer = None
