"""The encoded rows that the experts share."""

import numpy as np

from driftmill.model.replay_buffer import newest_with_spares
from driftmill.state import Stateful

_SLACK = 800
"""Rows that are added between two trims."""


class Window(Stateful, stored_as="window"):
    """The newest `size` rows or so, oldest first, after the last few of each class that has become rare."""

    def __init__(self, x: np.ndarray, y: np.ndarray, size: int) -> None:
        self.size = size
        self.columns = np.ascontiguousarray(x.T)
        """A row of the stream is a column here, so that a scan of one feature is contiguous."""
        self.labels = y.astype(np.int32)
        self.count = len(y)
        """Places in use. The arrays may have more."""
        self.added = 0
        """Rows appended so far, by which the experts tell their age."""

    @property
    def classes(self) -> np.ndarray:
        return self.labels[: self.count]

    def append(self, x: np.ndarray, y: np.ndarray) -> np.ndarray | None:
        """If it had to make room, returns the former places of the rows that stayed."""
        kept = None
        if self.count + len(x) > len(self.labels):
            kept = np.flatnonzero(newest_with_spares(self.classes, self.size))
            self.count = len(kept)
            places = np.concatenate([kept, np.zeros(max(len(x), _SLACK), np.int64)])
            self.columns, self.labels = self.columns.take(places, axis=1), self.labels[places]
        self.columns[:, self.count : self.count + len(x)] = x.T
        self.labels[self.count : self.count + len(x)] = y
        self.count += len(x)
        self.added += len(x)
        return kept

    def sample(self, most: int) -> np.ndarray:
        """Rows spread evenly over the window."""
        return self.columns[:, : self.count : -(-self.count // most)].T.copy()
