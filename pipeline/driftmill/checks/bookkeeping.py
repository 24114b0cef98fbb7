"""Numbers that say when or which, not how much: clocks, counters and ids."""

import re
from collections.abc import Collection, Iterator

import numpy as np

from driftmill.checks.finding import Finding, Wording, listed
from driftmill.checks.sample import Sample

_FEWEST_ROWS = 20
_FEWEST_VALUES = 10
_YEAR = 365.25 * 86_400
_EARLIEST, _LATEST = 30 * _YEAR, 70 * _YEAR
"""2000 and 2040, as Unix times."""
_CLOCKS = [
    (0, 1),
    (0, 1e3),
    (0, 1e6),
    (0, 1e9),
    (2_208_988_800, 1),
    (11_644_473_600, 1e7),
    (62_135_596_800, 1e7),
]
"""Seconds from each clock's start to 1970, and its ticks a second: Unix in four units, NTP, Windows, .NET."""
_WRITTEN_DATE = re.compile(r"(19[7-9]|20[0-3])\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d\d){0,3}")
_ID_NAME = re.compile(r"(.*[\W_])?(?i:[gu]?u?id|serial([\W_]?(no|number))?)|.*[a-z](Id|ID)")
_NUMBERING_NAME = re.compile(r"(.*[\W_])?(?i:no|nr|num|number|key|index|idx|ref)|.*[a-z](No|Number|Key)")
"""These also name counts and codes, so the values must not repeat."""
_WORDS = {
    "clock": ("looks like a clock", "look like clocks", "when a row came"),
    "counter": (
        "moves one way with the rows, like a clock or a counter",
        "move one way with the rows, like clocks or counters",
        "when a row came",
    ),
    "id": (
        "looks like an id, but is read as a number",
        "look like ids, but are read as numbers",
        "which row it is",
    ),
}


def find_bookkeeping(sample: Sample, rows: int, declared: Collection[str], say: Wording) -> Iterator[Finding]:
    """`rows` is how many the sample stands for. The `declared` columns are numbers by the user's word."""
    found: dict[str, list[str]] = {kind: [] for kind in _WORDS}
    for name, column in sample.numbers():
        if name not in declared and (kind := _kind(name, column[~np.isnan(column)], rows)):
            found[kind].append(name)
    for kind, names in found.items():
        if names:
            one, many, lesson = _WORDS[kind]
            yield Finding(
                kind,
                tuple(names),
                f"{listed(names)} {many if names[1:] else one}, so a model can score by learning {lesson}; "
                f"{say.setting('ignore', names)}",
            )


def _kind(name: str, values: np.ndarray, rows: int) -> str | None:
    if len(values) < _FEWEST_ROWS:
        return None
    # Values near the largest float would overflow when subtracted.
    values = values.clip(-1e150, 1e150)
    distinct = np.unique(values)
    is_whole = bool((distinct == np.floor(distinct)).all())
    if _is_clock(values, distinct, is_whole):
        return "clock"
    if len(distinct) >= _FEWEST_VALUES and _moves_one_way(values, distinct):
        return "counter"
    is_named = _ID_NAME.fullmatch(name) or (_NUMBERING_NAME.fullmatch(name) and len(distinct) == len(values))
    if is_whole and len(distinct) > 2 and (is_named or _is_id(values, distinct, rows)):
        return "id"
    return None


def _is_clock(values: np.ndarray, distinct: np.ndarray, is_whole: bool) -> bool:
    """By value alone, so in any order. A zero stands for a time that is not set."""
    values, distinct = values[values > 0], distinct[distinct > 0]
    if len(distinct) < 3:
        return False
    low, high = np.quantile(values, [0.02, 0.98])
    for start, ticks in _CLOCKS:
        # A measurement of that size would spread further.
        if (
            low / ticks - start > _EARLIEST
            and high / ticks - start < _LATEST
            and high - low < 12 * _YEAR * ticks
        ):
            return True
    return is_whole and all(_WRITTEN_DATE.fullmatch(f"{value:.0f}") for value in distinct)


def _moves_one_way(values: np.ndarray, distinct: np.ndarray) -> bool:
    """Nearly always, as a counter that is reset; or on the whole, as a clock a little out of order."""
    if distinct[0] >= 0 and distinct[-1] <= 1 and len(distinct) < 0.9 * len(values):
        return False  # Whoever scaled a coarse date to this range meant it as a feature.
    steps = np.diff(values)
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    if min(rises, falls) <= 0.01 * (rises + falls):
        return True
    return abs(np.corrcoef(np.searchsorted(distinct, values), np.arange(len(values)))[0, 1]) > 0.98


def _is_id(values: np.ndarray, distinct: np.ndarray, rows: int) -> bool:
    """Whole numbers that never repeat and fill their range evenly, as few measurements do."""
    count, low, span = len(values), distinct[0], distinct[-1] - distinct[0]
    unevenness = np.abs((distinct - low) / span - np.linspace(0, 1, len(distinct))).max()
    if len(distinct) < 0.99 * count or unevenness > 2 / np.sqrt(count):
        return False
    # Drawn freely from so narrow a range, some would have met.
    is_dense = len(distinct) == count and (count**2 > 12 * span or abs(span - rows) < 0.02 * rows)
    has_fixed_length = low >= 1e5 and len(f"{low:.0f}") == len(f"{distinct[-1]:.0f}")
    return bool(is_dense or has_fixed_length or span > 1e9)
