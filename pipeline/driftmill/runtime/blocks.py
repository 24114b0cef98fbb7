"""Turns a round of messages from a public topic into log entries, each bound for one partition.

Messages are decoded a step at a time and dealt a round at a time, so that each partition gets large blocks.
"""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, groupby
from typing import Any

import numpy as np
from confluent_kafka import Message

from driftmill.config import Config
from driftmill.entries import ELSEWHERE, Entry, Labelled, Labels, Records
from driftmill.join.sharing import Sharing
from driftmill.records.decoder import Decoded, LabelDecoder, Reject
from driftmill.records.formats import ONCE_PLAIN, ZEEK_KINDS
from driftmill.records.topic_decoder import NO_CONNECTIONS, TopicDecoder
from driftmill.rows import Batch, is_present
from driftmill.wire.log import encode_entry, partition_of

_BLOCK_BYTES = 750_000
_ADDED_BYTES = 8192
"""Left free in a row's entry, for its context and its label."""
_SAMPLE_ROWS = 16
_CHANGED = " If driftmill 0.1.0 began this pipeline, the reading has changed: see docs/upgrading.md."

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Step:
    messages: list[Message]
    decoded: Any
    """What the topic's decoder made of them."""
    rejects: list[Reject]
    accepted: int
    passed_kinds: Counter[str]
    empty: int = 0
    """About how many accepted rows have no usable field."""

    @property
    def passed_over(self) -> int:
        return self.passed_kinds.total()


def position(message: Message) -> str:
    return f"{message.topic()}:{message.partition()}:{message.offset()}"


class RecordBlocks:
    def __init__(self, config: Config, partitions: int) -> None:
        self.decoder = TopicDecoder(config.fields, config.schema_registry)
        self._partitions = partitions
        self._sharing = Sharing(partitions)
        self._said: set[str] = set()

    def decode(self, messages: list[Message], room: int | None = None) -> Step:
        """`room` is what the log takes in one message, once it has refused one."""
        decoded = self.decoder.decode(list(map(Message.value, messages)), lambda i: position(messages[i]))
        if room is not None:
            decoded = _refuse_large(decoded, room - min(_ADDED_BYTES, room // 8))
        rows, empty = sum(map(len, decoded.batches)), sum(map(_count_empty, decoded.batches))
        return Step(messages, decoded, decoded.rejects, rows, decoded.passed_kinds, empty)

    def _say_once(self, passed_kinds: Counter[str]) -> None:
        """Tells how the records are read, the first time that each way is met."""
        notes = [f"{note[0].upper()}{note[1:]}.{_CHANGED}" for note in self.decoder.notes()]
        for name in self.decoder.formats:
            notes.append(f"Records are read as {name}.{_CHANGED if name in ONCE_PLAIN else ''}")
        for kind in passed_kinds:
            changed = _CHANGED if kind in ZEEK_KINDS else ""
            notes.append(f"Messages of the kind {kind} are passed over and counted.{changed}")
        for note in notes:
            if note not in self._said:
                self._said.add(note)
                log.info("%s", note)
        if self.decoder.reads_other_logs and NO_CONNECTIONS not in self._said:
            self._said.add(NO_CONNECTIONS)
            log.warning("Warning: %s.", NO_CONNECTIONS)

    def deal(self, steps: list[Step], now: float) -> Iterator[tuple[int, Entry]]:
        self._say_once(sum((step.passed_kinds for step in steps), Counter()))
        batches = chain.from_iterable(step.decoded.batches for step in steps)
        if self._partitions == 1:
            yield from ((0, Records(now, block)) for batch in batches for block in _cut(batch))
            return
        for _, alike in groupby(batches, lambda each: (each.rows.number_names, each.rows.category_names)):
            batch = Batch.join(list(alike))
            homes = partition_of(batch.ids.tolist(), self._partitions)
            for partition, block, is_copy in self._sharing.deal(batch, homes):
                for part in _cut(block):
                    fair = np.ones(len(part), bool)
                    yield partition, Labelled(now, part, fair, ELSEWHERE) if is_copy else Records(now, part)


def _count_empty(batch: Batch) -> int:
    sample = batch.rows[:: max(len(batch) // _SAMPLE_ROWS, 1)]
    is_usable = is_present(sample.numbers).any(axis=1) | is_present(sample.categories).any(axis=1)
    return 0 if batch.entities is not None else round(len(batch) * (1 - is_usable.mean()))


def _refuse_large(decoded: Decoded, room: int) -> Decoded:
    """A dead letter holds a whole message, so a block goes with its one large row."""
    parts = list(zip(decoded.batches, decoded.names, decoded.indexes, strict=True))
    large = sorted({index for batch, _, indexes in parts for index in _large_messages(batch, indexes, room)})
    detail = f"a row takes over {room} bytes in the log; raise the log topic's max.message.bytes"
    rejects = [*decoded.rejects, *(Reject(index, "too-large", detail) for index in large)]
    kept = replace(decoded, batches=[], names=[], indexes=[], rejects=sorted(rejects, key=lambda r: r.index))
    for batch, names, indexes in parts:
        if (fits := ~np.isin(indexes, large)).any():
            kept.batches.append(batch[fits])
            kept.names.append(names)
            kept.indexes.append(indexes[fits])
    return kept


def _large_messages(batch: Batch, indexes: np.ndarray, room: int) -> Iterator[int]:
    if all(len(data) <= room for data in encode_entry(Records(0.0, batch), room)):
        return
    if indexes[0] == indexes[-1]:
        yield int(indexes[0])
        return
    for half in slice(len(batch) // 2), slice(len(batch) // 2, None):
        yield from _large_messages(batch[half], indexes[half], room)


def _cut(batch: Batch) -> Iterator[Batch]:
    """Blocks that will most likely fit a message, which spares encoding them twice."""
    row_bytes = 8 * (batch.rows.numbers.shape[1] + batch.rows.categories.shape[1]) + 30
    if batch.context is not None:
        row_bytes += 8 * batch.context.numbers.shape[1] + 100
    step = max(1, _BLOCK_BYTES // (row_bytes + len(batch.originals[0] or b""))) if len(batch) else 1
    return (batch[start : start + step] for start in range(0, len(batch), step))


class LabelBlocks:
    def __init__(self, config: Config, partitions: int) -> None:
        self.decoder = LabelDecoder(config.fields, config.schema_registry)
        self._partitions = partitions

    def decode(self, messages: list[Message], room: int | None = None) -> Step:
        decoded = self.decoder.decode(list(map(Message.value, messages)))
        return Step(messages, decoded, decoded.rejects, len(decoded.ids), decoded.passed_kinds)

    def deal(self, steps: list[Step], now: float) -> Iterator[tuple[int, Entry]]:
        entries: dict[int, Labels] = {}
        for decoded in (step.decoded for step in steps):
            homes = partition_of(decoded.ids, self._partitions).tolist()
            for home, row_id, label, flags in zip(
                homes, decoded.ids, decoded.labels, decoded.flags, strict=True
            ):
                entry = entries.get(home) or entries.setdefault(home, Labels(now, [], []))
                if flags and entry.flags is None:
                    entry.flags = [0] * len(entry.ids)
                if entry.flags is not None:
                    entry.flags.append(flags)
                entry.ids.append(row_id)
                entry.labels.append(label)
        yield from entries.items()
