"""The loops of fuzzy ART.

Weights are stored a category to a column, so that a row is compared with many categories in one vector
instruction while each sum is still taken in the plain order.
"""

import numpy as np
from numba import njit

WINNER, FULL, RESONANCE = range(3)
CLUSTER, WINS, LAST_WIN = range(3)
"""The rows of a ledger, which has a column for each category."""
CATEGORIES, NEXT_CLUSTER, CLOCK = range(3)
"""The entries of a tally."""


@njit(cache=True, nogil=True, inline="always")
def _less(a: float, b: float) -> float:
    """Unlike `min`, one vector instruction."""
    return a if a < b else b


@njit(cache=True, nogil=True)
def _overlap(coded: np.ndarray, weights: np.ndarray, count: int, out: np.ndarray) -> None:
    """|I ∧ w| for the first `count` categories."""
    for category in range(count):
        out[category] = 0
    # Several entries a pass spare most of the traffic to `out`.
    whole = len(coded) - len(coded) % 4
    for entry in range(0, whole, 4):
        a, b, c, d = coded[entry], coded[entry + 1], coded[entry + 2], coded[entry + 3]
        wa, wb, wc, wd = weights[entry], weights[entry + 1], weights[entry + 2], weights[entry + 3]
        for j in range(count):
            out[j] = out[j] + _less(wa[j], a) + _less(wb[j], b) + _less(wc[j], c) + _less(wd[j], d)
    for entry in range(whole, len(coded)):
        a, wa = coded[entry], weights[entry]
        for j in range(count):
            out[j] += _less(wa[j], a)


@njit(cache=True, nogil=True)
def _choose(overlap: np.ndarray, norms: np.ndarray, count: int, alpha: float, least: float) -> int:
    """The category of the highest choice value among those that overlap by `least`; -1 for none."""
    best, highest = -1, -np.inf
    for category in range(count):
        if overlap[category] >= least:
            choice = overlap[category] / (alpha + norms[category])
            if choice > highest:
                best, highest = category, choice
    return best


@njit(cache=True, nogil=True)
def _stalest(ledger: np.ndarray, clock: int) -> int:
    """The category that has been idle longest for the number of rows it has won."""
    stalest, highest = 0, -1.0
    for category in range(ledger.shape[1]):
        staleness = (clock - ledger[LAST_WIN, category]) / ledger[WINS, category]
        if staleness > highest:
            stalest, highest = category, staleness
    return stalest


@njit(cache=True, nogil=True)
def _unite(ledger: np.ndarray, count: int, one: int, other: int) -> tuple[int, int]:
    """Joins two clusters under the number of the larger. Returns the number given up and the one kept."""
    lead = 0
    for category in range(count):
        if ledger[CLUSTER, category] == one:
            lead += ledger[WINS, category]
        elif ledger[CLUSTER, category] == other:
            lead -= ledger[WINS, category]
    gone, kept = (other, one) if lead > 0 or (lead == 0 and one < other) else (one, other)
    for category in range(count):
        if ledger[CLUSTER, category] == gone:
            ledger[CLUSTER, category] = kept
    return gone, kept


@njit(cache=True, nogil=True)
def learn(
    coded: np.ndarray,
    given: np.ndarray,
    weights: np.ndarray,
    norms: np.ndarray,
    ledger: np.ndarray,
    tally: np.ndarray,
    upper: float,
    lower: float,
    search: int,
    merge: bool,
    displace: bool,
    alpha: float,
    beta: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Learns rows in place; `upper` and `lower` are the overlaps that the two vigilances demand.

    A row whose `given` cluster is not -1 joins that cluster, whatever it resembles. Once the categories
    are at their cap, a cluster gains one only if `displace` is set; a new cluster always gets its first.
    Returns each row's cluster when it was placed, and the merges in order as (given up, kept).
    """
    capacity = len(norms)
    overlap = np.empty(capacity, weights.dtype)
    clusters = np.empty(len(coded), np.int64)
    merges = np.empty((len(coded) + capacity, 2), np.int64)
    merged = 0
    for row in range(len(coded)):
        count = tally[CATEGORIES]
        tally[CLOCK] += 1
        _overlap(coded[row], weights, count, overlap)
        for category in range(count if given[row] >= 0 else 0):
            if ledger[CLUSTER, category] != given[row]:
                overlap[category] = -np.inf
        chosen = _choose(overlap, norms, count, alpha, upper) if search == RESONANCE else -1
        if chosen < 0:
            chosen = _choose(overlap, norms, count, alpha, -np.inf if search == WINNER else lower)

        if given[row] >= 0:
            cluster = given[row]
        elif chosen < 0 or overlap[chosen] < lower:
            chosen, cluster = -1, tally[NEXT_CLUSTER]
            tally[NEXT_CLUSTER] += 1
        else:
            cluster = ledger[CLUSTER, chosen]
            for category in range(count if merge else 0):
                if overlap[category] >= lower and ledger[CLUSTER, category] != cluster:
                    gone, cluster = _unite(ledger, count, cluster, ledger[CLUSTER, category])
                    merges[merged, 0], merges[merged, 1] = gone, cluster
                    merged += 1

        resonates = chosen >= 0 and overlap[chosen] >= upper
        founds = chosen < 0 or (not resonates and (displace or count < capacity))
        if founds:
            chosen = count if count < capacity else _stalest(ledger, tally[CLOCK])
            tally[CATEGORIES] = min(count + 1, capacity)
            ledger[CLUSTER, chosen], ledger[WINS, chosen] = cluster, 0
        if founds or resonates:
            norms[chosen] = 0
            for entry in range(coded.shape[1]):
                value, old = coded[row, entry], weights[entry, chosen]
                weights[entry, chosen] = value if founds else beta * min(value, old) + (1 - beta) * old
                norms[chosen] += weights[entry, chosen]
        ledger[WINS, chosen] += 1
        ledger[LAST_WIN, chosen] = tally[CLOCK]
        clusters[row] = cluster
    return clusters, merges[:merged]


@njit(cache=True, nogil=True, error_model="numpy")
def recognise(
    coded: np.ndarray, weights: np.ndarray, norms: np.ndarray, count: int, alpha: float
) -> tuple[np.ndarray, np.ndarray]:
    """For each row, the category of the highest choice value, and the largest overlap with any."""
    overlap = np.empty(count, weights.dtype)
    chosen = np.empty(len(coded), np.int64)
    choices, largest = np.empty(count), np.empty(len(coded))
    for row in range(len(coded)):
        _overlap(coded[row], weights, count, overlap)
        best, highest, most = 0, -np.inf, -np.inf
        for category in range(count):
            choices[category] = overlap[category] / (alpha + norms[category])
        for category in range(count):
            if choices[category] > highest:
                best, highest = category, choices[category]
            if overlap[category] > most:
                most = overlap[category]
        chosen[row], largest[row] = best, most
    return chosen, largest
