"""Bounded stores of labelled rows, in which a common class never crowds out a rare one."""

from dataclasses import dataclass

import numpy as np

from driftmill.model.fields import join_common
from driftmill.model.replay_buffer import ReplayBuffer
from driftmill.rows import Rows, Selection
from driftmill.state import Stateful

TRAINING_ROWS = 2000
MEMORY_A_CLASS = 500
ENOUGH_OF_A_CLASS = 5


def newest_of_each(y: np.ndarray, most: int) -> np.ndarray:
    """A mask of each class's newest rows: `most`, or as many as keeps the total within `TRAINING_ROWS`."""
    order = np.argsort(y, kind="stable")
    newer = np.empty(len(y), np.int64)
    newer[order] = np.searchsorted(y[order], y[order], side="right") - np.arange(len(y)) - 1
    fitting = int(np.count_nonzero(np.cumsum(np.bincount(newer)) <= TRAINING_ROWS))
    return newer < min(most, fitting)


@dataclass(eq=False)
class Samples(Stateful, stored_as="samples"):
    """Raw rows and their classes, oldest first."""

    rows: Rows
    y: np.ndarray

    def __getitem__(self, which: Selection) -> "Samples":
        return Samples(self.rows[which].copy(), self.y[which].copy())

    def plus(self, newer: "Samples", most_a_class: int = TRAINING_ROWS) -> "Samples":
        parts = [part.rows for part in (self, newer) if len(part.y)] or [self.rows]
        y = np.concatenate([self.y, newer.y])
        return Samples(join_common(parts), y)[newest_of_each(y, most_a_class)]


class BalancedBuffer(ReplayBuffer, stored_as="balanced-buffer"):
    """The raw rows behind the training set. An encoding fitted on them does not squash the minorities."""

    def add(self, rows: Rows, classes: np.ndarray) -> None:
        self.parts.append((rows.copy(), classes.copy()))
        if len(self.parts) > 16 or sum(len(y) for _, y in self.parts[1:]) >= MEMORY_A_CLASS:
            self.keep(newest_of_each(self.classes(), MEMORY_A_CLASS))

    def reorder(self, order: np.ndarray) -> None:
        """Its last rows are not the last that were learned, and no class depends on another's order."""

    def classes(self) -> np.ndarray:
        return np.concatenate([y for _, y in self.parts])

    def keep(self, which: np.ndarray) -> None:
        rows, classes = self.recall()
        self.parts = [(rows[which], classes[which])]
        # Very wide rows are held in smaller numbers.
        self.keep_newest(self.capacity)
