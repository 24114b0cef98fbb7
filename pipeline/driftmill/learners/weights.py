"""Sample weights for any learner: a row is learned as often as its weight says."""

import zlib
from typing import Any

import numpy as np

from driftmill.rows import Rows, texts
from driftmill.state import Stateful

_MEAN_REPEATS = 8
_MOST_MEAN_REPEATS = 64
"""In a later chunk, whose weights may be far larger than the first's."""


def content_order(rows: Rows, labels: np.ndarray | None) -> np.ndarray:
    """An order that looks random and depends on the rows alone, not on the order in which they came."""
    keys = np.fromiter(map(zlib.crc32, np.nan_to_num(rows.numbers)), np.int64, len(rows))
    for column in rows.categories.T:
        keys = _with_checksums(keys, column)
    # Rows that differ only in their labels stay together, as repeats do.
    ties = keys if labels is None else _with_checksums(keys, labels)
    # A checksum is linear in its input, and would keep some of a sorted table's pattern.
    return np.lexsort(np.array([ties, keys], np.uint64) * np.uint64(0x9E3779B97F4A7C15))


def _with_checksums(keys: np.ndarray, column: np.ndarray) -> np.ndarray:
    spelled = (text.encode(errors="replace") for text in texts(column.tolist()))
    return np.fromiter(map(zlib.crc32, spelled, keys.tolist()), np.int64, len(keys))


def shuffled_with_repeats(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random order that keeps a row's repeats together, lest one held back for a test be already known."""
    runs = np.cumsum(np.append(False, (x[1:] != x[:-1]).any(axis=1)))
    return np.argsort(rng.permutation(runs[-1] + 1)[runs], kind="stable")


class Repeater(Stateful, stored_as="repeater"):
    """Small whole weights are counts. Others are scaled by the first chunk's, and so stay comparable."""

    def __init__(self) -> None:
        self.unit = 0.0
        """The weight of one repeat."""
        self.carried = 0.5
        """The fraction of a repeat that is handed on from row to row."""

    def repeat(self, order: np.ndarray, sample_weight: Any) -> np.ndarray:
        """The positions in `order`, each as often as its row is to be learned."""
        if sample_weight is None:
            self.unit = self.unit or 1.0
            return order
        weights = _checked(sample_weight, len(order))[order]
        if not self.unit:
            if not len(positive := weights[weights > 0]):
                raise ValueError("sample_weight is zero for every row, so there is nothing to learn")
            are_counts = positive.mean() <= _MEAN_REPEATS and not (positive % 1).any()
            self.unit = 1.0 if are_counts else float(max(positive.min(), positive.mean() / _MEAN_REPEATS))
        ends = self.carried + np.cumsum(weights / max(self.unit, weights.mean() / _MOST_MEAN_REPEATS))
        self.carried = float(ends[-1] % 1)
        return order.repeat(np.diff(ends.astype(np.int64), prepend=0))


def _checked(sample_weight: Any, count: int) -> np.ndarray:
    weights = np.asarray(sample_weight, np.float64)
    if weights.ndim and weights.shape != (count,):
        raise ValueError(f"sample_weight has the shape {weights.shape}, but there are {count:,} rows")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("sample_weight must be finite and not negative")
    return np.broadcast_to(weights, count)
