"""Sees a change of concept as a rise in the model's errors.

The newest labels are compared with those before them, at many splitting points. A boundary that moves a
little barely changes the error rate, but ruins the doubtful predictions of one class; so errors are also
compared within groups of predicted class and confidence.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from driftmill.state import Stateful

_HISTORY = 4096
_SPLITS = np.unique(np.round(_HISTORY / np.sqrt(2) ** np.arange(21)).astype(np.int64))
_LONGEST_WINDOW = 1024
_LEAST_BEFORE = 20
_BAR = 27.0
_CHANCE_DISPERSION = 1.3

_CLASS_GROUPS = 8
_DOUBTFUL, _CONFIDENT, _UNRANKED, _CHOSEN = range(4)
_ANY_FAIR = _UNRANKED
"""Unranked labels are never tested alone, so the tallies use their place for all the fair ones."""
_RANKED_FROM = 20
"""Fair labels that a chunk needs for its least confident quarter to be told apart."""
_CHOSEN_ERROR = 0.6
"""Rows that a policy chose are hard on purpose: only an error rate above this says anything."""


@njit(cache=True, nogil=True)
def _record(
    history: np.ndarray,
    start: int,
    truth: np.ndarray,
    guess: np.ndarray,
    confidence: np.ndarray,
    fair: np.ndarray,
    doubt_below: float,
) -> None:
    """A label is kept as one byte: its tier, the group of its predicted class, and whether that was wrong."""
    for row in range(len(truth)):
        if not fair[row]:
            tier = _CHOSEN
        elif np.isnan(doubt_below):
            tier = _UNRANKED
        else:
            tier = _DOUBTFUL if confidence[row] < doubt_below else _CONFIDENT
        cell = tier * _CLASS_GROUPS + guess[row] % _CLASS_GROUPS
        history[(start + row) % _HISTORY] = 2 * cell + (truth[row] != guess[row])


@njit(cache=True, nogil=True)
def _belongs(code: int, tier: int, group: int) -> bool:
    """The group after the last stands for every class."""
    own_tier, own_group = divmod(code // 2, _CLASS_GROUPS)
    in_tier = own_tier != _CHOSEN if tier == _ANY_FAIR else own_tier == tier
    return in_tier and (group == _CLASS_GROUPS or group == own_group)


@njit(cache=True, nogil=True, error_model="numpy")
def _surprise(wrong: float, count: float, rate: float) -> float:
    """Twice the log of how much likelier these errors are at their own rate than at the given one."""
    of_wrong = wrong * np.log(wrong / (count * rate)) if wrong else 0.0
    of_right = (count - wrong) * np.log((count - wrong) / (count * (1 - rate))) if wrong < count else 0.0
    return 2 * (of_wrong + of_right)


@njit(cache=True, nogil=True, error_model="numpy")
def _rise(wrong: int, count: int, wrong_before: int, before: int, tier: int) -> float:
    """The G statistic of a rise in errors; 0 where it is plainly too small to matter."""
    if before < _LEAST_BEFORE or wrong * before <= wrong_before * count:
        return 0.0
    rate = (wrong + wrong_before) / (count + before)
    if (wrong - count * rate) ** 2 * (count + before) < _BAR / 2 * count * before * rate * (1 - rate):
        return 0.0
    statistic = _surprise(wrong, count, rate) + _surprise(wrong_before, before, rate)
    if tier == _CHOSEN:
        return (
            min(statistic, _surprise(wrong, count, _CHOSEN_ERROR)) if wrong > _CHOSEN_ERROR * count else 0.0
        )
    return statistic


@njit(cache=True, nogil=True, error_model="numpy")
def _dispersion(history: np.ndarray, end: int, held: int, length: int, tier: int, group: int) -> float:
    """How much more neighbouring stretches of labels differ than they would if errors were independent."""
    steps = np.zeros(held // length + 1)
    found = wrong_after = after = 0
    for stretch in range(held // length):
        wrong = count = 0
        for age in range(stretch * length, (stretch + 1) * length):
            code = history[(end - 1 - age) % _HISTORY]
            if _belongs(code, tier, group):
                wrong, count = wrong + code % 2, count + 1
        if count and after and 0 < wrong + wrong_after < count + after:
            rate = (wrong + wrong_after) / (count + after)
            steps[found] = _surprise(wrong, count, rate) + _surprise(wrong_after, after, rate)
            found += 1
        wrong_after, after = wrong, count
    # The largest steps may be earlier changes of concept. Ordinary ones stand in for them.
    for _ in range(2):
        steps[steps.argmax()] = 0.0
    return max((steps.sum() + 6.0) / (found + 2) / _CHANCE_DISPERSION, 1.0)


@njit(cache=True, nogil=True)
def _tally(history: np.ndarray, end: int, splits: np.ndarray) -> np.ndarray:
    """Labels and errors among the newest so many, by tier, group and split."""
    tallies = np.zeros((4, _CLASS_GROUPS + 1, len(splits), 2), np.int64)
    codes = np.zeros(8 * _CLASS_GROUPS, np.int64)
    for index in range(len(splits)):
        for age in range(splits[index - 1] if index else 0, splits[index]):
            codes[history[(end - 1 - age) & (_HISTORY - 1)]] += 1
        for cell in range(4 * _CLASS_GROUPS):
            tier, group = cell // _CLASS_GROUPS, cell % _CLASS_GROUPS
            wrong = codes[2 * cell + 1]
            count = codes[2 * cell] + wrong
            for place in (group, _CLASS_GROUPS):
                tallies[tier, place, index, 0] += count
                tallies[tier, place, index, 1] += wrong
                if tier < _UNRANKED:
                    tallies[_ANY_FAIR, place, index, 0] += count
                    tallies[_ANY_FAIR, place, index, 1] += wrong
    return tallies


@njit(cache=True, nogil=True, error_model="numpy")
def _test(history: np.ndarray, end: int, splits: np.ndarray) -> tuple[float, int, int, int]:
    """The highest statistic as a share of its bar, with its window, tier and group."""
    tallies, last = _tally(history, end, splits), len(splits) - 1
    fair = tallies[_ANY_FAIR, _CLASS_GROUPS]
    best = (0.0, 0, 0, 0)
    for tier in range(4):
        for group in range(_CLASS_GROUPS + 1):
            tally = tallies[tier, group]
            highest, window = 0.0, 0
            for index in range(last if tally[last, 1] else 0):
                # A model that is still learning has a worse past than its recent one, so both are tried.
                for far in (min(index + 4, last), last):
                    # While errors merely move between groups, the model is not getting worse.
                    if tier != _CHOSEN and fair[index, 1] * fair[far, 0] <= fair[far, 1] * fair[index, 0]:
                        continue
                    count, wrong = tally[index, 0], tally[index, 1]
                    statistic = _rise(wrong, count, tally[far, 1] - wrong, tally[far, 0] - count, tier)
                    if statistic > highest and splits[index] <= _LONGEST_WINDOW:
                        highest, window = statistic, splits[index]
            if highest > _BAR * max(best[0], 1.0):
                held, length = min(end, _HISTORY) - window, min(max(window // 2, 50), 200)
                height = highest / _BAR / _dispersion(history, end - window, held, length, tier, group)
                if height > best[0]:
                    best = (height, window, tier, group)
    return best


@dataclass(eq=False)
class Rise:
    labels: int
    """How many of the newest labels follow the change."""
    error_before: float
    error_after: float


class ErrorWatch(Stateful):
    def __init__(self) -> None:
        self.history = np.zeros(_HISTORY, np.uint8)
        self.end = 0
        self.since = 0
        """Labels since the last alarm. Only they are compared."""

    def observe(
        self, truth: np.ndarray, guess: np.ndarray, confidence: np.ndarray, fair: np.ndarray
    ) -> Rise | None:
        """Takes one chunk's labels with what the model made of them before learning them."""
        ranked = confidence[fair]
        doubt_below = np.nan
        if len(ranked) >= _RANKED_FROM:
            ranked.partition(len(ranked) // 4)
            doubt_below = float(ranked[len(ranked) // 4])
        _record(self.history, self.end, truth, guess, confidence, fair, doubt_below)
        self.end += len(truth)
        self.since = min(self.since + len(truth), _HISTORY)
        height, window, tier, group = _test(self.history, self.end, np.minimum(_SPLITS, self.since))
        if height < 1:
            return None
        rise = self._locate(window, tier, group)
        self.since = 0
        return rise

    def _locate(self, window: int, tier: int, group: int) -> Rise:
        """Places the change where the group's errors, counted back from now, exceed their usual most."""
        codes = self.history[(self.end - 1 - np.arange(self.since)) % _HISTORY]
        members = np.array([_belongs(code, tier, group) for code in range(8 * _CLASS_GROUPS)])[codes]
        wrong = codes % 2
        halfway = (wrong[:window][members[:window]].mean() + wrong[window:][members[window:]].mean()) / 2
        reach = min(2 * window, self.since - 1)
        labels = int(np.cumsum((wrong - halfway)[:reach] * members[:reach]).argmax()) + 1
        return Rise(labels, float(wrong[labels : 4 * labels + 200].mean()), float(wrong[:labels].mean()))
