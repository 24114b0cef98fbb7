"""The raw rows from which a learner is rebuilt when its encoding changes."""

import numpy as np

from driftmill.rows import Rows
from driftmill.state import Stateful

_MAX_CELLS = 4_000_000


class Memory(Stateful):
    """The newest rows, and beyond them the newest few of every class."""

    def __init__(self, capacity: int, per_class: int = 50) -> None:
        self.capacity = capacity
        self.per_class = per_class
        self.parts: list[tuple[Rows, np.ndarray]] = []
        self.fresh = 0

    def add(self, rows: Rows, classes: np.ndarray) -> None:
        self.parts.append((rows.copy(), classes.copy()))
        self.fresh += len(rows)
        if self.fresh >= self.capacity or len(self.parts) > 256:
            self.keep_newest(self.capacity)

    def recall(self) -> tuple[Rows, np.ndarray]:
        """Rows and their classes, oldest first."""
        return Rows.join([rows for rows, _ in self.parts]), np.concatenate([y for _, y in self.parts])

    def keep_newest(self, count: int, spare_classes: bool = True) -> None:
        rows, classes = self.recall()
        width = len(rows.number_names) + len(rows.category_names)
        count = min(count, max(500, _MAX_CELLS // max(width, 1)))
        keep = np.arange(len(rows)) >= len(rows) - count
        if spare_classes:
            present = np.unique(classes)
            share = max(1, min(self.per_class, self.capacity // len(present)))
            for index in present[-self.capacity :]:
                keep[np.flatnonzero(classes == index)[-share:]] = True
        self.parts = [(_without_empty_fields(rows[keep]), classes[keep])]
        self.fresh = 0


def _without_empty_fields(rows: Rows) -> Rows:
    numbers = np.flatnonzero(~np.isnan(rows.numbers).all(axis=0))
    categories = np.flatnonzero(np.not_equal(rows.categories, np.array(None)).any(axis=0))
    return Rows(
        tuple(rows.number_names[column] for column in numbers),
        rows.numbers.take(numbers, axis=1),
        tuple(rows.category_names[column] for column in categories),
        rows.categories.take(categories, axis=1),
    )
