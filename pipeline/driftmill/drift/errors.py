"""Sees a change of concept as a rise in the model's errors.

The newest labels are compared with those before them, at many splitting points. A boundary that moves a
little barely changes the error rate, but ruins the doubtful predictions of one class; so errors are also
compared within groups of predicted class and confidence.
"""

import math
from dataclasses import dataclass

import numpy as np
from numba import njit

from driftmill.state import Stateful

_HISTORY = 4096
_SPLITS = np.unique(np.round(_HISTORY / np.sqrt(2) ** np.arange(21)).astype(np.int64))
_WINDOWS = int(np.count_nonzero(_SPLITS <= 1024))
"""So many of the splits are tried as the place of a change."""
_MOST_LABELS = 512
"""Of a larger chunk, only an even sample is looked at."""
_LEAST_BEFORE = 10
_BAR = 27.0
"""With a fair label for every record. Fewer give chance fewer tries, so the bar is then lower."""
_LEAST_DENSITY = 0.03
_DENSITY_ROWS = 5000
_CHANCE_DISPERSION = 1.3

_CLASS_GROUPS = 8
_DOUBTFUL, _CONFIDENT, _UNRANKED, _CHOSEN = range(4)
_ANY_FAIR = _UNRANKED
"""Unranked labels are never tested alone, so the tallies use their place for all the fair ones."""
_RANKED_FROM = 20
"""Fair labels that a chunk needs for its least confident quarter to be told apart."""
_CHOSEN_ERROR = 0.6
"""The highest error rate that choosing hard rows is taken to explain."""
_SUPPORT = 8.0
_HINT = 7.0
_SHORTEST_HINT = 80


@njit(cache=True, nogil=True)
def _record(
    history: np.ndarray,
    start: int,
    wrong: np.ndarray,
    guess: np.ndarray,
    confidence: np.ndarray,
    fair: np.ndarray,
    doubt_below: float,
) -> None:
    """A label is kept as one byte: its tier, the group of its predicted class, and whether that was wrong."""
    for row in range(len(wrong)):
        if not fair[row]:
            tier = _CHOSEN
        elif np.isnan(doubt_below):
            tier = _UNRANKED
        else:
            tier = _DOUBTFUL if confidence[row] < doubt_below else _CONFIDENT
        cell = tier * _CLASS_GROUPS + guess[row] % _CLASS_GROUPS
        history[(start + row) % _HISTORY] = 2 * cell + wrong[row]


@njit(cache=True, nogil=True)
def _belongs(code: int, tier: int, group: int) -> bool:
    """The group after the last stands for every class."""
    own_tier, own_group = divmod(code // 2, _CLASS_GROUPS)
    in_tier = own_tier != _CHOSEN if tier == _ANY_FAIR else own_tier == tier
    return in_tier and group in (_CLASS_GROUPS, own_group)


@njit(cache=True, nogil=True, error_model="numpy")
def _surprise(wrong: float, count: float, rate: float) -> float:
    """Twice the log of how much likelier these errors are at their own rate than at the given one."""
    of_wrong = wrong * np.log(wrong / (count * rate)) if wrong else 0.0
    of_right = (count - wrong) * np.log((count - wrong) / (count * (1 - rate))) if wrong < count else 0.0
    return 2 * (of_wrong + of_right)


@njit(cache=True, nogil=True, error_model="numpy")
def _rise(tally: np.ndarray, near: int, far: int, least: float) -> float:
    """The G statistic of more errors since the near split than between the two; 0 if far under `least`."""
    count, wrong = tally[near, 0], tally[near, 1]
    before, wrong_before = tally[far, 0] - count, tally[far, 1] - wrong
    if before < _LEAST_BEFORE or wrong * before <= wrong_before * count:
        return 0.0
    rate = (wrong + wrong_before) / (count + before)
    if (wrong - count * rate) ** 2 * (count + before) < least / 2 * count * before * rate * (1 - rate):
        return 0.0
    return _surprise(wrong, count, rate) + _surprise(wrong_before, before, rate)


@njit(cache=True, nogil=True, error_model="numpy")
def _chosen_rise(tally: np.ndarray, fair: np.ndarray, near: int, far: int) -> float:
    """A policy may simply have found harder rows, so their errors count only if the fair labels bear them
    out, or as far as they pass what hard rows could explain."""
    own, support = _rise(tally, near, far, 0.0), _rise(fair, near, far, 0.0)
    if own > _SUPPORT / 2 and support > _SUPPORT:
        return own + support
    count, wrong = tally[near, 0], tally[near, 1]
    return min(own, _surprise(wrong, count, _CHOSEN_ERROR)) if wrong > _CHOSEN_ERROR * count else 0.0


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
            if not count:
                continue
            for place in (group, _CLASS_GROUPS):
                tallies[tier, place, index, 0] += count
                tallies[tier, place, index, 1] += wrong
                if tier < _UNRANKED:
                    tallies[_ANY_FAIR, place, index, 0] += count
                    tallies[_ANY_FAIR, place, index, 1] += wrong
    return tallies


@njit(cache=True, nogil=True, error_model="numpy")
def _test(
    history: np.ndarray, end: int, tallies: np.ndarray, splits: np.ndarray, bar: float
) -> tuple[float, int, int, int]:
    """The highest statistic as a share of its bar, with its window, tier and group."""
    last = len(splits) - 1
    fair = tallies[_ANY_FAIR, _CLASS_GROUPS]
    best = (0.0, 0, 0, 0)
    for tier in range(4):
        for group in range(_CLASS_GROUPS + 1):
            tally = tallies[tier, group]
            highest, window = 0.0, 0
            for index in range(_WINDOWS if tally[last, 1] else 0):
                # A model that is still learning has a worse past than its recent one, so both are tried.
                for far in (min(index + 4, last), last):
                    statistic = 0.0
                    if tier == _CHOSEN:
                        statistic = _chosen_rise(tally, fair, index, far)
                    # While errors merely move between groups, the model is not getting worse.
                    elif fair[index, 1] * fair[far, 0] > fair[far, 1] * fair[index, 0]:
                        statistic = _rise(tally, index, far, bar)
                    if statistic > highest:
                        highest, window = statistic, splits[index]
            if highest > bar * max(best[0], 1.0):
                held, length = min(end, _HISTORY) - window, min(max(window // 2, 50), 200)
                height = highest / bar / _dispersion(history, end - window, held, length, tier, group)
                if height > best[0]:
                    best = (height, window, tier, group)
    return best


@njit(cache=True, nogil=True, error_model="numpy")
def _hint(history: np.ndarray, end: int, splits: np.ndarray, tallies: np.ndarray) -> int:
    """The window, all of fair labels, in which the plain error rate is suspiciously high; 0 if none."""
    fair, last = tallies[_ANY_FAIR, _CLASS_GROUPS], len(splits) - 1
    highest, window = _HINT, 0
    for index in range(_WINDOWS if fair[last, 0] == splits[last] else 0):
        statistic = _rise(fair, index, min(index + 6, last), _HINT)
        if statistic > highest and _SHORTEST_HINT <= splits[index] <= splits[last] // 3:
            highest, window = statistic, splits[index]
    if window:
        held, length = min(end, _HISTORY) - window, min(max(window // 2, 50), 200)
        if highest > _HINT * _dispersion(history, end - window, held, length, _ANY_FAIR, _CLASS_GROUPS):
            return window
    return 0


@dataclass(eq=False)
class Rise:
    labels: int
    """How many of the newest labels follow the change."""
    error_before: float
    error_after: float
    is_certain: bool = True
    """If not, chance may explain it, and it counts only with other evidence."""


class ErrorDriftDetector(Stateful, stored_as="error-drift-detector"):
    def __init__(self) -> None:
        self.history = np.zeros(_HISTORY, np.uint8)
        self.end = 0
        self.since = 0
        """Labels since the last alarm. Only they are compared."""
        self.row = 0
        self.lately = (0.0, 0.0)
        """Fading counts of fair labels and of records."""

    def observe(
        self, wrong: np.ndarray, guess: np.ndarray, confidence: np.ndarray, fair: np.ndarray, row: int
    ) -> Rise | None:
        """Takes one chunk's labels: which the model had wrong before learning them, and the class it gave."""
        if (stride := math.ceil(len(wrong) / _MOST_LABELS)) > 1:
            wrong, guess, confidence, fair = (
                each[::stride].copy() for each in (wrong, guess, confidence, fair)
            )
        ranked = confidence[fair]
        bar = self._bar(len(ranked), row)
        doubt_below = np.nan
        if len(ranked) >= _RANKED_FROM:
            ranked.partition(len(ranked) // 4)
            doubt_below = float(ranked[len(ranked) // 4])
        _record(self.history, self.end, wrong, guess, confidence, fair, doubt_below)
        self.end += len(wrong)
        self.since = min(self.since + len(wrong), _HISTORY)
        splits = np.minimum(_SPLITS, self.since)
        tallies = _tally(self.history, self.end, splits)
        height, window, tier, group = _test(self.history, self.end, tallies, splits, bar)
        if height >= 1:
            rise = self._locate(window, tier, group)
            rise.labels *= stride
            self.start_afresh()
            return rise
        if stride == 1 and (window := _hint(self.history, self.end, splits, tallies)):
            wrong = self._newest_first() % 2
            return Rise(window, float(wrong[window:].mean()), float(wrong[:window].mean()), is_certain=False)
        return None

    def start_afresh(self) -> None:
        self.since = 0

    def _newest_first(self) -> np.ndarray:
        return self.history[(self.end - 1 - np.arange(self.since)) % _HISTORY]

    def _bar(self, fair_labels: int, row: int) -> float:
        fade = math.exp((self.row - row) / _DENSITY_ROWS)
        labels, records = self.lately = (
            fade * self.lately[0] + fair_labels,
            fade * self.lately[1] + row - self.row,
        )
        self.row = row
        return _BAR + 2 * math.log(min(max(labels / (records + 1), _LEAST_DENSITY), 1.0))

    def _locate(self, window: int, tier: int, group: int) -> Rise:
        """Places the change where the group's errors, counted back from now, exceed their usual most."""
        codes = self._newest_first()
        members = np.array([_belongs(code, tier, group) for code in range(8 * _CLASS_GROUPS)])[codes]
        wrong = codes % 2
        halfway = (wrong[:window][members[:window]].mean() + wrong[window:][members[window:]].mean()) / 2
        reach = min(2 * window, self.since - _LEAST_BEFORE)
        labels = int(np.cumsum((wrong - halfway)[:reach] * members[:reach]).argmax()) + 1
        return Rise(labels, float(wrong[labels : 4 * labels + 200].mean()), float(wrong[:labels].mean()))
