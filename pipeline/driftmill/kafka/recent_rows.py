"""Reads a partition's newest records back from the log, with the labels that they have been given."""

from collections.abc import Iterator
from dataclasses import replace

from driftmill.config import Config
from driftmill.entries import Corrected, Labelled, Records
from driftmill.errors import UserError
from driftmill.kafka.backwards import newest_first
from driftmill.rows import Batch, Id, Label, objects, texts
from driftmill.wire.log import decode_entry

RECENT_ROWS = 20_000
"""Of all partitions together."""
_LONGEST_STEP, _MOST_OFFSETS = 256, 25_000


def read_recent_rows(config: Config, partition: int, partitions: int) -> list[Batch]:
    """Oldest first. Raises `KafkaException`."""
    return list(newest_batches(config, partition, max(RECENT_ROWS // partitions, 1)))[::-1]


def newest_batches(config: Config, partition: int, rows: int) -> Iterator[Batch]:
    """Newest first, until they hold so many rows."""
    given: dict[str, Label | None] = {}
    for message in newest_first(config, config.topic_names().log, partition, _MOST_OFFSETS, _LONGEST_STEP):
        try:
            entry = decode_entry(message.value() or b"")
        except UserError:
            # A stray message has had its warning from the processor.
            continue
        if isinstance(entry, Corrected) and entry.home == partition:
            _note(given, entry.ids, entry.labels)
        elif isinstance(entry, Labelled) and entry.home == partition:
            _note(given, entry.batch.ids.tolist(), entry.batch.labels.tolist())
        elif isinstance(entry, Records):
            batch = entry.batch[-rows:]
            labels = map(given.get, texts(batch.ids.tolist()), batch.labels.tolist())
            yield replace(batch, labels=objects(list(labels)))
            if not (rows := rows - len(batch)):
                return


def _note(given: dict[str, Label | None], ids: list[Id], labels: list[Label | None]) -> None:
    for key, label in zip(texts(ids)[::-1], labels[::-1], strict=True):
        given.setdefault(key, label)
