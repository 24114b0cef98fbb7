"""The encoded rows that the experts share."""

import numpy as np

from driftmill.model.replay_buffer import newest_with_spares
from driftmill.state import Stateful

_SLACK = 800
"""Rows that are added between two trims."""
_MOST_ROWS, _MOST_CELLS = 20_000, 1_500_000
_COMPARED_ROWS = 1000
_STEADY = 0.005
"""The most that the classes may have moved, beyond chance, in squared standard deviations."""


class Window(Stateful, stored_as="window", version=2):
    """The newest `size` rows or so, oldest first, after the last few of each class that has become rare.

    While its oldest rows look like its newest, they are kept, and `size` grows.
    """

    def __init__(self, x: np.ndarray, y: np.ndarray, size: int) -> None:
        self.size = self.least_size = size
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

    def append(self, x: np.ndarray, y: np.ndarray, relevance: np.ndarray) -> np.ndarray | None:
        """If it had to make room, returns the former places of the rows that stayed."""
        kept = None
        if self.count + len(x) > len(self.labels):
            self._resize(relevance)
            kept = np.flatnonzero(newest_with_spares(self.classes, self.size))
            self.count = len(kept)
            places = np.concatenate([kept, np.zeros(max(len(x), _SLACK, self.size // 8), np.int64)])
            self.columns, self.labels = self.columns.take(places, axis=1), self.labels[places]
        self.columns[:, self.count : self.count + len(x)] = x.T
        self.labels[self.count : self.count + len(x)] = y
        self.count += len(x)
        self.added += len(x)
        return kept

    def sample(self, most: int) -> np.ndarray:
        """Rows spread evenly over the window."""
        return self.columns[:, : self.count : -(-self.count // most)].T.copy()

    def _resize(self, relevance: np.ndarray) -> None:
        most = min(_MOST_ROWS, _MOST_CELLS // len(self.columns))
        if self.count >= max(self.least_size, 2 * _COMPARED_ROWS) and most > self.least_size:
            change = max(_SLACK, self.size // 8)
            change *= 1 if self._movement(relevance) < _STEADY else -2
            self.size = int(np.clip(self.size + change, self.least_size, most))

    def _movement(self, relevance: np.ndarray) -> float:
        """How far the classes' shares and means are between the oldest rows and the newest."""
        oldest, sums, noise = max(self.count - self.size, 0), [], 0.0
        weights = np.append(relevance, 1 / 4)
        for start in (oldest, self.count - _COMPARED_ROWS):
            part = slice(start, start + _COMPARED_ROWS)
            columns = np.vstack([self.columns[:, part], np.ones(_COMPARED_ROWS, np.float32)])
            members = np.eye(self.classes.max() + 1, dtype=np.float32)[self.labels[part]]
            sums.append(columns @ members / _COMPARED_ROWS)
            noise += weights @ np.square(columns).mean(axis=1) / _COMPARED_ROWS
        return float(weights @ np.square(sums[0] - sums[1]).sum(axis=1) - noise)
