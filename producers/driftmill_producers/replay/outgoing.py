"""A source's rows as they go out: each with an id, and with its label held apart."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import pyarrow as pa

from driftmill import limits
from driftmill.config import Fields
from driftmill.records import cells
from driftmill.records.columns import Columns, table_columns
from driftmill.records.formats import PLAIN
from driftmill.records.roles import assign_roles, covered, named
from driftmill.rows import Label, as_text, objects
from driftmill_producers.sources import Source


@dataclass(frozen=True)
class Outgoing:
    columns: Columns
    """Every field but the id, the label and those that give the label away."""
    ids: np.ndarray
    labels: np.ndarray
    times: np.ndarray | None
    """The rows' timestamps as the file spells them."""
    lap: int
    """Passes made over the file before this one."""

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, which: slice) -> "Outgoing":
        columns = {name: column[which] for name, column in self.columns.items()}
        times = None if self.times is None else self.times[which]
        return Outgoing(columns, self.ids[which], self.labels[which], times, self.lap)

    def seconds(self) -> np.ndarray:
        return np.full(len(self), np.nan) if self.times is None else cells.as_seconds(self.times)

    def records(self, fields: Fields, with_labels: bool) -> Columns:
        """The columns under the names that the pipeline reads."""
        return {fields.id: self.ids} | self.columns | ({fields.label: self.labels} if with_labels else {})


def read_outgoing(source: Source, fields: Fields, loop: bool, limit: int | None) -> Iterator[Outgoing]:
    """`fields` is the pipeline's, whose label field need not be the file's. `limit` counts all laps."""
    row = 0
    for lap in count() if loop else [0]:
        first_row = row
        for table in source.tables():
            rows = _split(source, fields, table[: None if limit is None else limit - row], row, lap)
            yield rows
            row += len(rows)
            if row == limit:
                return
        if row == first_row:
            return


def _split(source: Source, fields: Fields, table: pa.Table, first_row: int, lap: int) -> Outgoing:
    columns = table_columns(table)
    names = tuple(columns)
    roles = assign_roles(names, source.fields)
    # Ids and labels come by the same way as for `evaluate`. Plain records need only their own columns for it.
    naming = [name for name in table.column_names if name in (*roles.ids, *roles.labels)]
    batch = source.to_batch(table.select(naming) if roles.format is PLAIN else table, first_row)
    ids = batch.ids
    if lap and roles.ids:
        ids = objects([f"{as_text(row_id)}#{lap}" for row_id in ids.tolist()])
    withheld = {
        *named(fields.id, names),
        *named(source.fields.id, names),
        *roles.label_columns,
        *assign_roles(names, fields).labels,
        *covered((fields.label, source.fields.label), names),
    }
    features = {name: column for name, column in columns.items() if name not in withheld}
    return Outgoing(features, ids, batch.labels, columns.get(source.time_field or ""), lap)


class LabelNoise:
    """Changes a share of the labels, each to another of the classes read so far."""

    def __init__(self, share: float, seed: int) -> None:
        self._share, self._rng = share, np.random.default_rng(seed)
        self._classes: dict[Label, None] = {}

    def __call__(self, rows: Outgoing) -> Outgoing:
        for label in dict.fromkeys(rows.labels.tolist()):
            if label is not None and len(self._classes) < limits.CLASSES:
                self._classes[label] = None
        classes, labels = list(self._classes), rows.labels.copy()
        for row in np.flatnonzero(self._rng.random(len(rows)) < self._share):
            others = [label for label in classes if label != labels[row]]
            if others and labels[row] is not None:
                labels[row] = others[self._rng.integers(len(others))]
        return replace(rows, labels=labels)
