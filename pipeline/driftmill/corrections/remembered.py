"""The labelled rows that a model holds, and how it learns them again once they have been edited."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from driftmill.model.fields import join_common
from driftmill.model.model import Model
from driftmill.rows import Rows, Selection, texts
from driftmill.tasks.base import Task

_REPLAYED_ROWS = 1000
_REPLAYED_CHUNK = 200
_NO_ID = "\0"


class Remembered(NamedTuple):
    """Oldest first."""

    rows: Rows
    targets: np.ndarray

    @classmethod
    def nothing(cls) -> "Remembered":
        return cls(Rows.from_numbers(np.empty((0, 0))), np.empty(0, np.int64))

    @classmethod
    def by(cls, model: Model) -> "Remembered":
        return cls(*(model.remembered() or cls.nothing()))

    @property
    def size(self) -> int:
        return len(self.targets)

    def keys(self) -> list[str]:
        """A row that was learned without its id has one that no label can name."""
        return [_NO_ID] * self.size if self.rows.ids is None else _keys(self.rows.ids.tolist())

    def only(self, which: Selection) -> "Remembered":
        return Remembered(self.rows[which], self.targets[which])

    def then(self, newer: "Remembered") -> "Remembered":
        if not (self.size and newer.size):
            return newer if newer.size else self
        return Remembered(join_common([self.rows, newer.rows]), np.append(self.targets, newer.targets))


Edit = Callable[[Remembered], Remembered]
"""Returns the very same object if it changes nothing."""


def _keys(ids: list[object]) -> list[str]:
    return texts([_NO_ID if each is None else each for each in ids] if None in ids else ids)


def relearn(task: Task, model: Model, held: Remembered) -> None:
    """The newest rows are learned as a stream again, since a learner may tune itself by its predictions."""
    model.drop_labels()
    if not held.size:
        return
    bulk = max(held.size - _REPLAYED_ROWS, min(held.size, _REPLAYED_CHUNK))
    for start in [0, *range(bulk, held.size, _REPLAYED_CHUNK)]:
        rows, targets = held.only(slice(start, start + _REPLAYED_CHUNK if start else bulk))
        task.learn(model, rows, targets, model.infer(rows))
    model.learner.take_notices()
    if model.buffer.parts:
        # Learning has trimmed it, which would shorten the reach of the next correction.
        model.buffer.parts = [(held.rows, held.targets)]
