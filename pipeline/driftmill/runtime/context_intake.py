"""Intake of records for a pipeline that uses context.

A host's records may lie on any partition, and a row's context depends on its source, its destination and all
other hosts. So the worker that the group gives partition 0 reads every partition, and the others stand by.
"""

import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from confluent_kafka import Consumer, Message, TopicPartition

from driftmill.context.settings import NO_ENTITY, NO_TIME
from driftmill.entries import Entry
from driftmill.kafka.transactions import PATIENCE_SECONDS
from driftmill.kafka.writes import Writes
from driftmill.records.topic_decoder import TopicDecoder
from driftmill.rows import Batch, is_present
from driftmill.runtime.blocks import Step
from driftmill.runtime.context import WorkerContext
from driftmill.runtime.context_journal import ContextJournal
from driftmill.runtime.intake import Intake
from driftmill.runtime.time_order import TimeOrder

_TRIAL_ROWS = 1000
"""So many rows with no actor, or with no time, show that a field is misnamed."""

log = logging.getLogger(__name__)


class ContextIntake(Intake):
    def __init__(self, context: WorkerContext) -> None:
        super().__init__(context, "records")
        self._clock_reader = TopicDecoder(context.config.fields, context.config.schema_registry)
        self._has_entities = True
        self._journal: ContextJournal | None = None
        self._order: TimeOrder | None = None
        self._rows, self._has_actor, self._has_time = 0, False, False

    def _rewind(self, consumer: Consumer) -> None:
        self._journal = self._order = None
        if 0 in self._assigned:
            known = consumer.list_topics(self._topic, timeout=PATIENCE_SECONDS).topics[self._topic].partitions
            self._assigned = sorted({*self._assigned, *known})
        elif self._assigned:
            self._assigned = []
            consumer.assign([])
        super()._rewind(consumer)

    def _resume(self, consumer: Consumer, positions: list[TopicPartition]) -> None:
        self._journal = ContextJournal(self._context.config, self._context.limits)
        super()._resume(consumer, positions)
        if len(positions) > 1:
            self._order = TimeOrder(consumer, positions, self._read_times)

    def _take(self, consumer: Consumer, timeout: float, just_one: bool) -> list[Message]:
        return self._reader.take(consumer if self._order is None else self._order, timeout, just_one)

    def _buffered(self) -> int:
        return len(self._order or ())

    def _read_times(self, messages: list[Message]) -> tuple[np.ndarray, int]:
        """Decoding twice is the price of knowing the order first. Rows with no entities do not pay it."""
        times, sample = np.full(len(messages), np.nan), messages if self._has_entities else messages[:1]
        with self._decoding():
            decoded = self._clock_reader.decode(list(map(Message.value, sample)), str)
        for batch, indexes in zip(decoded.batches, decoded.indexes, strict=True):
            self._has_entities = batch.entities is not None
            if self._has_entities and batch.times is not None:
                np.fmin.at(times, indexes, batch.times)
        return times, max(sum(map(len, decoded.batches)), len(messages))

    def _deal(self, steps: list[Step], writes: Writes) -> Iterator[tuple[int, Entry]]:
        assert self._journal is not None
        for step in steps:
            batches = step.decoded.batches
            if self._rows < _TRIAL_ROWS:
                self._warn_of_lacks(batches)
            batches = [part for batch in batches for part in self._journal.add_to(batch, writes)]
            step.decoded = replace(step.decoded, batches=batches)
        return super()._deal(steps, writes)

    def _warn_of_lacks(self, batches: list[Batch]) -> None:
        for batch in batches:
            self._rows += len(batch)
            self._has_actor |= batch.entities is not None and bool(is_present(batch.entities[:, 0]).any())
            self._has_time |= batch.times is not None and bool(is_present(batch.times).any())
        if self._rows >= _TRIAL_ROWS and self._has_actor and not self._has_time:
            log.warning("%s.", NO_TIME.format("`fields.time`"))
        elif self._rows >= _TRIAL_ROWS and not self._has_actor and self._context.config.fields.names_context:
            log.warning("%s.", NO_ENTITY.format("`fields.entities`"))
