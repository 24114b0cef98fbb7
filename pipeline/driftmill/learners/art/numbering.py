"""Carries cluster numbers over to a new grouping of the same rows."""

from collections import Counter

import numpy as np


def inherit(old: np.ndarray, new: np.ndarray, unused: int) -> tuple[np.ndarray, np.ndarray]:
    """Numbers the new clusters after the old ones (-1 for none) that they share most rows with.

    The rest are numbered from `unused` on. Returns a table from new clusters to their numbers, and the old
    clusters left without an heir as rows of (given up, kept).
    """
    shared = [pair for pair, _ in Counter(zip(old.tolist(), new.tolist(), strict=True)).most_common()]
    numbers = np.full(new.max() + 1, -1)
    passed_on = {-1}
    for before, after in shared:
        if before not in passed_on and numbers[after] < 0:
            numbers[after] = before
            passed_on.add(before)
    fresh = np.unique(new[numbers[new] < 0])
    numbers[fresh] = unused + np.arange(len(fresh))
    merges: dict[int, int] = {}
    for before, after in shared:
        if before not in passed_on:
            merges.setdefault(before, numbers[after])
    return numbers, np.array(list(merges.items()), np.int64).reshape(-1, 2)
