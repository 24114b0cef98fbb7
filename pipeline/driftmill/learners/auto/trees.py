"""Kernels of randomised trees that keep growing. A tree is a matrix with a row for each node.

A leaf lists its rows of the window, newest first: `HEAD` is the first, and `older[row]` the next or -1.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

FEATURE, THRESHOLD, CHILD, HEAD = range(4)
"""`THRESHOLD` holds a float's bits. `CHILD` is the left child, with the right one after it; 0 in a leaf."""
CLASS = THRESHOLD
"""In a leaf, the one class of its rows, or `MIXED` if they differ but cannot be told apart."""
MIXED = -1
SAMPLE = 192
"""Rows on which a split is judged. Under 256, so that a class's count fits a byte."""
_MIXED_VOTERS = 32
_kernel = njit(cache=True, nogil=True, error_model="numpy")
_INNER: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
"""For functions that only kernels call and that allocate nothing: less to compile, no reference counts."""
_inner = njit(nogil=True, error_model="numpy", **_INNER)
_int: Any = np.int64
_at: Any = np.uint64
"""An unsigned index spares the test for a negative one."""


class Work(NamedTuple):
    """What growing a tree reads and writes, besides the tree."""

    columns: np.ndarray
    classes: np.ndarray
    draws: np.ndarray
    """Features, each as often as it should be tried."""
    tries: int
    seed: np.ndarray
    gains: np.ndarray
    """The Gini gain of each feature's splits, beyond what chance gives."""
    scratch: np.ndarray
    """Four vectors longer than the window."""
    tally: np.ndarray
    """Six vectors of zeros, as long as the sample and the classes."""


@_inner
def random_below(seed: np.ndarray, bound: int) -> int:
    """A random integer from a linear congruential generator, whose state is `seed[0]`."""
    seed[0] = seed[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return _int(((seed[0] >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))


@_inner
def _best_split(rows: np.ndarray, work: Work) -> tuple[int, Any]:
    """The feature and threshold with the best Gini gain of a few, or -1 if the rows are all alike.

    Each try falls between two rows of different classes. Large nodes are judged on a sample.
    """
    columns, classes, draws, tries, seed, gains, _, tally = work
    step = (len(rows) + SAMPLE - 1) // SAMPLE
    size = (len(rows) + step - 1) // step
    sample, local, present, counts, left, number = tally[0], tally[1], tally[2], tally[3], tally[4], tally[5]
    kinds = 0
    for place in range(size):
        sample[place] = rows[_at(place * step)]
        kind = classes[_at(sample[place])]
        if not number[kind]:
            present[kinds], counts[kinds] = kind, 0
            kinds += 1
            number[kind] = kinds
        local[place] = number[kind] - 1
        counts[_at(local[place])] += 1
    unsplit = 0.0
    for kind in range(kinds):
        number[present[kind]] = 0
        unsplit += counts[kind] * counts[kind] / size
    best, best_gain, best_feature, best_threshold = -1.0, 0.0, -1, np.float32(0)
    one = other = rows[0]
    for attempt in range(min(tries, 2 + len(rows))):
        if attempt == 0 or kinds > 1:
            one = rows[_at(random_below(seed, len(rows)))]
            place = random_below(seed, len(rows))
            while classes[_at(rows[_at(place)])] == classes[_at(one)]:
                place = place + 1 if place + 1 < len(rows) else 0
            other = rows[_at(place)]
        feature = draws[random_below(seed, len(draws))]
        for retry in range(8 + len(columns)):
            if columns[_at(feature), _at(one)] != columns[_at(feature), _at(other)]:
                break
            feature = draws[random_below(seed, len(draws))] if retry < 8 else (feature + 1) % len(columns)
        values = columns[_at(feature)]
        low, high = min(values[_at(one)], values[_at(other)]), max(values[_at(one)], values[_at(other)])
        if low == high:
            continue
        threshold = np.float32(low + (high - low) * (0.1 + random_below(seed, 1024) * (0.8 / 1024)))
        if threshold >= high:
            threshold = low
        if kinds <= 8:
            # A byte for each class, so that the counts stay in one register.
            packed = _at(0)
            for place in range(size):
                packed += _at(values[_at(sample[place])] <= threshold) << _at(8 * local[place])
            for kind in range(kinds):
                left[kind] = (packed >> _at(8 * kind)) & _at(255)
        else:
            for kind in range(kinds):
                left[kind] = 0
            for place in range(size):
                left[_at(local[place])] += values[_at(sample[place])] <= threshold
        left_size = left_squares = right_squares = 0
        for kind in range(kinds):
            left_size += left[kind]
            left_squares += left[kind] * left[kind]
            right_squares += (counts[kind] - left[kind]) * (counts[kind] - left[kind])
        gain = left_squares / max(left_size, 1) + right_squares / max(size - left_size, 1) - unsplit
        # Between equal gains the wider gap wins.
        if gain + 0.01 * (high - low) > best:
            best, best_gain, best_feature, best_threshold = (
                gain + 0.01 * (high - low),
                gain,
                feature,
                threshold,
            )
    if best_feature >= 0:
        # The best of several tries gains about this much by chance.
        gains[best_feature] += max(best_gain - np.log(tries), 0.0) * step
    return best_feature, best_threshold


@_inner
def _grow(tree: np.ndarray, size: int, older: np.ndarray, node: int, count: int, work: Work) -> int:
    """Grows `node` over the first `count` rows in `scratch[0]`, newest first. Returns the tree's size."""
    columns, classes, thresholds = work.columns, work.classes, tree.view(np.float32)
    rows, right = work.scratch[0], work.scratch[1]
    # Until its turn comes, a node holds the span of its rows.
    tree[node, FEATURE], tree[node, HEAD] = 0, count
    waiting = size
    while True:
        start, end = tree[node, FEATURE], tree[node, HEAD]
        kind = classes[rows[start]]
        for place in range(start + 1, end):
            if classes[_at(rows[_at(place)])] != kind:
                kind = MIXED
                break
        feature, threshold = -1, np.float32(0)
        if kind == MIXED and size + 2 <= len(tree):
            feature, threshold = _best_split(rows[start:end], work)
        if feature < 0:
            tree[node, FEATURE], tree[node, CLASS], tree[node, CHILD], tree[node, HEAD] = (
                0,
                kind,
                0,
                rows[start],
            )
            for place in range(start, end - 1):
                older[_at(rows[_at(place)])] = rows[_at(place + 1)]
            older[rows[end - 1]] = -1
        else:
            values, middle, moved = columns[feature], _int(start), 0
            for place in range(start, end):
                row = rows[_at(place)]
                rows[_at(middle)] = right[_at(moved)] = row
                goes_right = _int(values[_at(row)] > threshold)
                middle, moved = middle + 1 - goes_right, moved + goes_right
            for place in range(moved):
                rows[_at(middle + place)] = right[place]
            tree[node, FEATURE], tree[node, CHILD], tree[node, HEAD] = feature, size, -1
            thresholds[node, THRESHOLD] = threshold
            tree[size, FEATURE], tree[size, HEAD] = start, middle
            tree[size + 1, FEATURE], tree[size + 1, HEAD] = middle, end
            size += 2
        if waiting == size:
            return size
        node, waiting = waiting, waiting + 1


@_inner
def descend(tree: np.ndarray, x: np.ndarray, leaves: np.ndarray, moving: np.ndarray) -> None:
    """Finds every row's leaf, a level at a time and without branches, so that the rows' loads overlap."""
    thresholds = tree.view(np.float32)
    for row in range(len(x)):
        leaves[row], moving[row] = 0, row
    count = len(x) if tree[0, CHILD] else 0
    while count:
        still = 0
        for place in range(count):
            row = _at(moving[place])
            node = _at(leaves[row])
            child = tree[node, CHILD] + (x[row, _at(tree[node, FEATURE])] > thresholds[node, THRESHOLD])
            leaves[row], moving[_at(still)] = child, row
            still += tree[_at(child), CHILD] != 0
        count = still


@_kernel
def learn(trees: np.ndarray, sizes: np.ndarray, older: np.ndarray, x: np.ndarray, work: Work) -> None:
    """Adds `x`, the window's newest rows, to each tree. A tree of size 0 is grown anew on the window."""
    columns, classes, scratch = work.columns, work.classes, work.scratch
    leaves, moving = scratch[2], scratch[3]
    for index in range(len(trees)):
        tree, links, thresholds = trees[index], older[index], trees[index].view(np.float32)
        anew = sizes[index] == 0
        if not anew:
            descend(tree, x, leaves, moving)
        for new in range(1 if anew else len(x)):
            if anew:
                node, count, sizes[index] = 0, len(classes), 1
                for place in range(count):
                    scratch[0, place] = count - 1 - place
            else:
                node, row = _int(leaves[new]), len(classes) - len(x) + new
                while tree[node, CHILD]:
                    node = tree[node, CHILD] + (x[new, tree[node, FEATURE]] > thresholds[node, THRESHOLD])
                head = links[row] = tree[node, HEAD]
                tree[node, HEAD] = row
                if head < 0 or tree[node, CLASS] == classes[row]:
                    tree[node, CLASS] = classes[row]
                    continue
                column = 0
                while column < len(columns) and x[new, column] == columns[column, head]:
                    column += 1
                if column == len(columns):
                    tree[node, CLASS] = MIXED
                    continue
                count = 0
                while row >= 0:
                    scratch[0, count], row, count = row, links[row], count + 1
            sizes[index] = _grow(tree, sizes[index], links, node, count, work)


@_kernel
def vote(
    trees: np.ndarray,
    older: np.ndarray,
    x: np.ndarray,
    classes: np.ndarray,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    """Votes by expert, class and row: every tree alike, then favouring leaves that were lately visited."""
    leaves, moving = scratch[0], scratch[1]
    for index in range(len(trees)):
        tree = trees[index]
        descend(tree, x, leaves, moving)
        for row in range(len(x)):
            kind, head = tree[_at(leaves[row]), CLASS], tree[_at(leaves[row]), HEAD]
            fresh = np.float32(100) / np.float32(len(classes) - head + 50)
            if kind != MIXED:
                out[0, _at(kind), row] += 1
                out[1, _at(kind), row] += fresh
                continue
            voters, voter = 0, head
            while voter >= 0 and voters < _MIXED_VOTERS:
                voters, voter = voters + 1, older[index, voter]
            for _ in range(voters):
                out[0, classes[head], row] += 1 / voters
                out[1, classes[head], row] += fresh / voters
                head = older[index, head]


@_kernel
def renumber(
    trees: np.ndarray, sizes: np.ndarray, older: np.ndarray, places: np.ndarray, out: np.ndarray
) -> None:
    """Relinks the leaves into `out` after row r of the window has moved to `places[r]`, or -1 if dropped."""
    # For each row, the new place of it or of the next in its list that stays. The last slot answers for -1.
    heirs = np.full(len(places) + 1, -1, np.int32)
    for index in range(len(trees)):
        for row in range(len(places)):
            heirs[row] = heirs[older[index, row]]
            if places[row] >= 0:
                out[index, _at(places[row])], heirs[row] = heirs[row], places[row]
        for node in range(sizes[index]):
            trees[index, node, HEAD] = heirs[trees[index, node, HEAD]]
