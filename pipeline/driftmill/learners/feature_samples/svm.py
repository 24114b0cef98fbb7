"""Gaussian-kernel support vector machines, one for each class against the rest, that train from a warm start.

They have no offset, so the dual has box constraints only, and rows can come and go between two trainings
without making the old solution infeasible.
"""

import numpy as np
from numba import njit

from driftmill.learners.feature_samples.geometry import squared_distances
from driftmill.state import Stateful

TOLERANCE = 0.02
"""How far a margin may be from where the optimum would have it."""
_SLACK = 0.1
_NEAR_MARGIN = 1.3
_MOST_ROUNDS = 4
_STEPS_A_ROW = 20
_BLOCK_ROWS = 2000
_LEAST_SPAN = 2.0


@njit(cache=True, nogil=True)
def descend(
    gram: np.ndarray, signs: np.ndarray, limits: np.ndarray, coefficients: np.ndarray, decision: np.ndarray
) -> None:
    """Greedy coordinate descent on one dual problem, in place. The kernel of a row with itself is 1."""
    low, high = np.minimum(signs * limits, np.float32(0)), np.maximum(signs * limits, np.float32(0))
    steps = np.empty_like(signs)
    sizes = steps.view(np.int32)
    for _ in range(_STEPS_A_ROW * len(signs)):
        for row in range(len(signs)):
            wanted = coefficients[row] + signs[row] - decision[row]
            wanted = low[row] if wanted < low[row] else wanted
            steps[row] = abs((high[row] if wanted > high[row] else wanted) - coefficients[row])
        # Positive floats order as their bits do, and only a maximum of integers is vectorised.
        longest = np.int32(0)
        for row in range(len(signs)):
            longest = max(longest, sizes[row])
        moved = 0
        while sizes[moved] != longest:
            moved += 1
        if steps[moved] < TOLERANCE:
            return
        old = coefficients[moved]
        coefficients[moved] = min(max(old + signs[moved] - decision[moved], low[moved]), high[moved])
        change, similar = coefficients[moved] - old, gram[moved]
        for row in range(len(signs)):
            decision[row] += change * similar[row]


def _kernel(a: np.ndarray, b: np.ndarray, gain: np.ndarray) -> np.ndarray:
    exponent = squared_distances(a * gain, b * gain)
    np.negative(exponent, out=exponent)
    # The floor avoids subnormal numbers, which are slow.
    return np.exp(np.maximum(exponent, -40, out=exponent), out=exponent)


class SupportVectorMachine(Stateful, stored_as="support-vector-machine"):
    """Holds its training rows, oldest first. Each class weighs as much as all the others together."""

    def __init__(self, features: int, cost: float) -> None:
        self.cost = cost
        self.gain = np.ones(features, np.float32)
        self.x = np.empty((0, features), np.float32)
        self.y = np.empty(0, np.int64)
        self.classes = np.empty(0, np.int64)
        self.coefficients = np.empty((0, 0), np.float32)
        """Signed dual variables: a row for each training row, a column for each of `classes`."""

    @property
    def is_support(self) -> np.ndarray:
        return np.asarray(self.coefficients.any(axis=1))

    def decide(self, x: np.ndarray) -> np.ndarray:
        """A decision value for each of `classes`."""
        support = self.is_support
        vectors, coefficients = self.x[support], self.coefficients[support]
        blocks = np.array_split(x, 1 + len(x) // _BLOCK_ROWS)
        return np.concatenate([_kernel(block, vectors, self.gain) @ coefficients for block in blocks])

    def train(self, x: np.ndarray, y: np.ndarray, keep: np.ndarray) -> None:
        """Adds rows, and trains on those of the old and new rows together that `keep` marks."""
        self.x, self.y = np.concatenate([self.x, x])[keep], np.concatenate([self.y, y])[keep]
        classes, counts = np.unique(self.y, return_counts=True)
        start = np.zeros((len(self.y), len(classes)), np.float32)
        if np.array_equal(classes, self.classes):
            start = np.pad(self.coefficients, ((0, len(y)), (0, 0)))[keep]
        self.classes, self.coefficients = classes, start
        # Scaling by the rows at hand keeps a field that has drifted far from drowning the others.
        gain = 1 / np.maximum(np.ptp(self.x, axis=0), _LEAST_SPAN)
        self.gain = gain / max(float(np.linalg.norm(gain * self.x.std(axis=0))), 1e-3)
        if len(classes) < 2:
            return
        member = self.y[:, None] == classes
        signs = np.where(member, np.float32(1), np.float32(-1))
        side = np.where(member, counts, len(self.y) - counts)
        limits = (self.cost * len(self.y) / (2 * side)).astype(np.float32)
        self.coefficients = np.clip(start, -limits, limits)
        self._solve(signs, limits)

    def _solve(self, signs: np.ndarray, limits: np.ndarray) -> None:
        """Optimises over the rows in or near the margin, and again if that pushes others into it."""
        active = np.zeros(len(self.y), bool)
        for _ in range(_MOST_ROUNDS):
            decision = self.decide(self.x)
            margins = (signs * decision).min(axis=1)
            if active.any() and not (margins[~active] < 1 - _SLACK).any():
                return
            active |= self.is_support | (margins < _NEAR_MARGIN)
            gram = _kernel(self.x[active], self.x[active], self.gain)
            two_classes = len(self.classes) == 2
            for column in range(1 if two_classes else len(self.classes)):
                part = (active, column)
                coefficients = self.coefficients[part]
                descend(gram, signs[part], limits[part], coefficients, decision[part])
                self.coefficients[part] = coefficients
            if two_classes:
                self.coefficients[:, 1] = -self.coefficients[:, 0]
            if active.all():
                return
