"""Turns a round of messages from a public topic into log entries, each bound for one partition."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from confluent_kafka import Message

from driftmill.config import Config
from driftmill.entries import ELSEWHERE, Entry, Labelled, Labels, Records
from driftmill.join.sharing import Sharing
from driftmill.records.decoder import LabelDecoder, RecordDecoder, Reject
from driftmill.rows import Batch
from driftmill.wire.log import partition_of

_BLOCK_BYTES = 750_000


@dataclass(eq=False)
class Blocks:
    entries: list[tuple[int, Entry]] = field(default_factory=list)
    rejects: list[Reject] = field(default_factory=list)
    accepted: int = 0
    passed_over: int = 0


def position(message: Message) -> str:
    return f"{message.topic()}:{message.partition()}:{message.offset()}"


class RecordBlocks:
    def __init__(self, config: Config, partitions: int) -> None:
        self._decoder = RecordDecoder(config.fields, config.schema_registry)
        self._partitions = partitions
        self._sharing = Sharing(partitions)

    def __call__(self, messages: list[Message], now: float) -> Blocks:
        decoded = self._decoder.decode(list(map(Message.value, messages)), lambda i: position(messages[i]))
        blocks = Blocks([], decoded.rejects, sum(map(len, decoded.batches)), decoded.passed_over)
        for batch in decoded.batches:
            if self._partitions == 1:
                blocks.entries += ((0, Records(now, block)) for block in _cut(batch))
                continue
            homes = partition_of(batch.ids.tolist(), self._partitions)
            for partition, block, is_copy in self._sharing.deal(batch, homes):
                for part in _cut(block):
                    fair = np.ones(len(part), bool)
                    entry = Labelled(now, part, fair, ELSEWHERE) if is_copy else Records(now, part)
                    blocks.entries.append((partition, entry))
        return blocks


def _cut(batch: Batch) -> Iterator[Batch]:
    """Blocks that will most likely fit a message, which spares encoding them twice."""
    row_bytes = 8 * (batch.rows.numbers.shape[1] + batch.rows.categories.shape[1]) + 30
    step = max(1, _BLOCK_BYTES // (row_bytes + len(batch.originals[0] or b""))) if len(batch) else 1
    return (batch[start : start + step] for start in range(0, len(batch), step))


class LabelBlocks:
    def __init__(self, config: Config, partitions: int) -> None:
        self._decoder = LabelDecoder(config.fields, config.schema_registry)
        self._partitions = partitions

    def __call__(self, messages: list[Message], now: float) -> Blocks:
        decoded = self._decoder.decode(list(map(Message.value, messages)))
        entries: dict[int, Labels] = {}
        homes = partition_of(decoded.ids, self._partitions).tolist()
        for home, row_id, label in zip(homes, decoded.ids, decoded.labels, strict=True):
            entry = entries.get(home) or entries.setdefault(home, Labels(now, [], []))
            entry.ids.append(row_id)
            entry.labels.append(label)
        return Blocks(list(entries.items()), decoded.rejects, len(decoded.ids))
