"""What the demo plays, and the answers by which it marks the predictions."""

import csv
import gzip
from collections import defaultdict
from dataclasses import dataclass, replace
from importlib.metadata import entry_points
from importlib.resources import files
from itertools import islice
from pathlib import Path

import msgspec

from driftmill.config import Fields
from driftmill.errors import UserError
from driftmill.rows import as_text

SAMPLE = files(__package__) / "covertype.csv.gz"
SAMPLE_CREDIT = "UCI Covertype (Blackard and Dean, CC BY 4.0)"
SWAPPED = ("spruce-fir", "lodgepole pine")
_LEAST_ROWS_TO_STAGE = 6000
"""A shorter stream would end before anything could recover."""


@dataclass(eq=False)
class Stream:
    path: str
    title: str
    labels: list[str | None]
    rows_by_id: dict[str, list[int]]
    record_bytes: int
    """A rough size as JSON."""
    staged_at: int | None = None
    """The row from which the two classes of SWAPPED have changed places."""

    def __len__(self) -> int:
        return len(self.labels)


def sample_stream(directory: Path, rows: int) -> Stream:
    """The shipped rows, with a concept change staged halfway."""
    with SAMPLE.open("rb") as packed, gzip.open(packed, "rt", encoding="utf-8", newline="") as file:
        header, *records = islice(csv.reader(file), rows + 1)
    staged_at = len(records) // 2 if len(records) >= _LEAST_ROWS_TO_STAGE else None
    other = dict(zip(SWAPPED, reversed(SWAPPED), strict=True))
    for record in records[staged_at:] if staged_at else []:
        record[-1] = other.get(record[-1], record[-1])
    path = directory / "covertype.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *records])
    return replace(file_stream(str(path), rows), title=SAMPLE_CREDIT, staged_at=staged_at)


def file_stream(path: str, rows: int) -> Stream:
    """Read by the reader that `replay` uses, so that ids and labels agree with what it sends."""
    if path == "-" or Path(path).is_fifo() or Path(path).is_char_device():
        raise UserError("the demo reads --data twice, so it must be a file; save it first")
    source = entry_points(group="driftmill.sources")["file"].load()(path, Fields(), limit=rows)
    labels: list[str | None] = []
    rows_by_id: dict[str, list[int]] = defaultdict(list)
    record_bytes = 0
    for table in source.tables():
        record_bytes = max(record_bytes, len(msgspec.json.encode(table[:1].to_pylist(), enc_hook=str)))
        batch = source.to_batch(table, len(labels))
        for row_id, label in zip(batch.ids.tolist(), batch.labels.tolist(), strict=True):
            rows_by_id[as_text(row_id)].append(len(labels))
            labels.append(None if label is None else as_text(label))
    if labels.count(None) == len(labels):
        raise UserError(f"{path} has no labels for the demo to learn from; see `driftmill inspect {path}`")
    title = f"{Path(path).name}, predicting {source.label}"
    if source.rejects.count:
        title += f" ({source.rejects.count:,} unreadable rows left out)"
    return Stream(path, title, labels, dict(rows_by_id), record_bytes)
