"""Policies that ask about the rows they expect to learn most from.

A row's worth is the model's doubt about it, damped by how close it lies to a row already asked about. That
keeps requests apart, which matters most when answers are slow: the model goes on doubting the same region
until they come.
"""

import os
from typing import ClassVar

import numpy as np
from numba import njit

from driftmill.labels.landmarks import Landmarks
from driftmill.labels.policy import AT_RANDOM, Allowance, Choice, Policy
from driftmill.learners.base import Assessment
from driftmill.learners.classifier import Classifier
from driftmill.rows import Batch

P = dict(rand=0.2, base=0.0, power=1.0, soft=1.0, reserve=2.0, far=9.0, cold=1.0, bar=1.0, hold=0.0)
_SLICE_ROWS = 256
"""A larger chunk is chosen from in slices, as choosing takes time in rows x requests."""
_RECENT_ROWS = 1024
_TWIN = 0.01
"""Of the usual squared distance to a landmark: a row that is closer than this counts as a repeat."""

REASONS = (AT_RANDOM, "novel", "uncertain", "drift", "spread")
_RANDOM, _NOVEL, _UNCERTAIN, _DRIFT, _SPREAD = range(len(REASONS))


@njit(cache=True, nogil=True)
def _doubts(proba: np.ndarray) -> np.ndarray:
    """One less the lead of the likeliest class over the next."""
    doubts = np.ones(len(proba), np.float32)
    for row in range(len(proba) if proba.shape[1] > 1 else 0):
        first = second = np.float32(0)
        for chance in proba[row]:
            first, second = max(first, chance), max(second, min(first, chance))
        doubts[row] = 1 - first + second
    return doubts


@njit(cache=True, nogil=True, fastmath=True)
def _take(x: np.ndarray, gaps: np.ndarray, taken: int) -> None:
    """Makes a row a landmark for the others."""
    for row in range(len(x)):
        gap = np.float32(0)
        for column in range(x.shape[1]):
            gap += (x[row, column] - x[taken, column]) ** 2
        gaps[row] = min(gaps[row], gap)


@njit(cache=True, nogil=True, error_model="numpy")
def _take_best(x, gaps, values, usual, least, most, bar, soft):
    """Takes rows in order of worth: `least` of them, and up to `most` while their worth is over the bar."""
    taken = np.empty(most, np.int64)
    for count in range(most):
        best, highest = -1, 0.0 if count < least else bar
        for row in range(len(x)):
            worth = values[row] * gaps[row] / (gaps[row] + soft * usual)
            if worth > highest and gaps[row] > _TWIN * usual:
                best, highest = row, worth
        if best < 0:
            return taken[:count]
        taken[count] = best
        _take(x, gaps, best)
    return taken


class MixedPolicy(Policy):
    def __init__(self) -> None:
        self.landmarks = Landmarks()
        self.random_due = 0.0
        self.usual = 0.0
        self.rows = 0.0
        self.earned = 0.0
        self.worths = np.zeros(0, np.float32)

    def choose(self, batch, seen, learner, allowance, rng):
        if not len(batch):
            return []
        x = self.landmarks.encode(batch.rows, seen.x, learner)
        gaps = self.landmarks.gaps(x)
        left = allowance.most
        steady = allowance.steady - allowance.released
        self.rows = 0.9 * self.rows + len(batch)
        self.earned = 0.9 * self.earned + steady
        self.random_due += P["rand"] * steady
        count = min(int(self.random_due + 1e-9), left)
        self.random_due -= count
        out = []
        picks = rng.permutation(len(batch))[:count]
        first = not self.landmarks.added
        if first and not len(picks):
            picks = np.array([0])
        for row in picks:
            _take(x, gaps, row)
        out.append((picks, AT_RANDOM))
        left -= len(picks)
        usual = float(gaps.mean())
        self.usual = usual if not self.usual else 0.9 * self.usual + 0.1 * min(usual, 2 * self.usual)
        usual = self.usual + 1e-9
        ones = np.ones(len(x), np.float32)
        cold = seen.proba.shape[1] < 2
        far = _take_best(
            x, gaps, ones, usual, 0, min(left, max(steady // 2, 1)), P["far"] / (P["far"] + 1), 1.0
        )
        out.append((far, "novel"))
        left -= len(far)
        if allowance.released:
            picks = _take_best(
                x,
                gaps,
                rng.random(len(x), np.float32),
                usual,
                allowance.released,
                min(allowance.released, left),
                0.0,
                1.0,
            )
            out.append((picks, "drift"))
            left -= len(picks)
        values = (
            rng.random(len(x), np.float32)
            if cold
            else _doubts(seen.proba) ** P["power"] + np.float32(P["base"]) + np.float32(1e-6)
        )
        worth = values * gaps / (gaps + P["soft"] * usual)
        self.worths = self.worths[:0] if cold else np.concatenate([self.worths[-_RECENT_ROWS:], worth])
        rate = self.earned / self.rows
        reserve = int(P["reserve"] * rate * 100)
        bar = 9.0 if cold else float(np.quantile(self.worths, max(0, 1 - rate * (1 - P["rand"]) * P["bar"])))
        least = max(left - reserve, 0)
        if cold and P["hold"]:
            least = min(left, max(int(left * (1 - P["hold"])), steady - count) if first else steady - count)
        picks = _take_best(
            x,
            gaps,
            values.astype(np.float32),
            usual,
            least,
            min(max(left, 0), len(x)),
            bar,
            P["cold"] if cold else P["soft"],
        )
        out.append((picks, "spread" if cold else "uncertain"))
        self.landmarks.add(x, np.concatenate([p for p, _ in out]))
        return [Choice(batch[p], reason) for p, reason in out if len(p)]
