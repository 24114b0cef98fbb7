"""Tells rows from their copies, which are no further evidence of anything."""

import numpy as np

from driftmill.rows import Rows


def is_fresh(rows: Rows, labels: np.ndarray | None = None) -> np.ndarray:
    """Which rows differ from the one before them, in a field or in their label. The first does."""
    bits, words = np.ascontiguousarray(rows.numbers).view(np.int64), rows.categories
    fresh = np.ones(len(rows), bool)
    fresh[1:] = (bits[1:] != bits[:-1]).any(axis=1)
    if words.shape[1] and not fresh.all():
        alike = np.flatnonzero(~fresh)
        fresh[alike] = (words[alike] != words[alike - 1]).any(axis=1)
    if labels is not None:
        fresh[1:] |= labels[1:] != labels[:-1]
    return fresh
