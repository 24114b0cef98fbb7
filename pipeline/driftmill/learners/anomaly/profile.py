"""What each field usually holds, and rows expressed as departures from that."""

from collections import Counter
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from driftmill.learners.anomaly import kernels
from driftmill.model.fields import aligned, common_fields, is_free_text
from driftmill.rows import Rows
from driftmill.state import Stateful

_NARROW_UNIT = 7.5
"""In standard deviations. Those of a column that seldom moves are far smaller than its moves."""
_CONSTANT_UNIT = 0.01
"""Of its value. A column that has never moved has no range to measure a move by."""
_UNSEEN = -1


@dataclass(eq=False)
class Departures:
    """A column for each number field, then one for each category field."""

    x: np.ndarray
    """Numbers in units of their usual range, NaN where missing; then category codes."""
    surprises: np.ndarray
    """Minus the log of the share of rows whose value is as extreme, or as rare."""


class Profile(Stateful, stored_as="anomaly-profile"):
    def __init__(self, rows: Rows) -> None:
        names = _common(rows.number_names, rows.numbers)
        self.number_names = _without_twins(names, aligned(rows.number_names, rows.numbers, names, np.nan))
        self.ordered = np.sort(np.ascontiguousarray(self.numbers(rows).T))
        self.present = len(rows) - np.isnan(self.ordered).sum(axis=1)
        self.logs = np.log1p(np.arange(len(rows) + 1))
        self.centre, self.unit = _centre_and_range(self.ordered)
        self.unit[self.unit == 0] = self._unit_of_narrow_columns(self.unit == 0)

        self.category_names = _without_texts(rows, is_alone=not self.number_names)
        self.codes: list[dict[str | None, int]] = []
        """For each category field, its repeated values from the commonest down."""
        self.rarities: list[np.ndarray] = []
        """The surprise of each code, and last that of any other value."""
        for values in self.categories(rows).T.tolist():
            repeated = [pair for pair in Counter(values).most_common() if pair[1] > 1]
            counts = np.array([count for _, count in repeated], np.int64)
            as_rare = (
                len(rows) - np.append(0, counts.cumsum())[np.searchsorted(-counts, -np.append(counts, 0))]
            )
            self.codes.append({value: code for code, (value, _) in enumerate(repeated)})
            self.rarities.append(self.logs[-1] - self.logs[as_rare])
        # In a field of unique values, such as ids, a difference says nothing.
        self.mismatch = np.array([-np.expm1(-rarity[-1]) for rarity in self.rarities], np.float32)

    @property
    def fields(self) -> tuple[str, ...]:
        return self.number_names + self.category_names

    def numbers(self, rows: Rows) -> np.ndarray:
        return np.ascontiguousarray(aligned(rows.number_names, rows.numbers, self.number_names, np.nan))

    def categories(self, rows: Rows) -> np.ndarray:
        return aligned(rows.category_names, rows.categories, self.category_names, None)

    def narrow_to(self, ordinary: Rows) -> None:
        """Takes centres and units from these rows alone, where they vary."""
        centre, unit = _centre_and_range(np.sort(np.ascontiguousarray(self.numbers(ordinary).T)))
        self.centre, self.unit = np.where(unit > 0, (centre, unit), (self.centre, self.unit))

    def position(self, rows: Rows) -> np.ndarray:
        x = np.empty((len(rows), len(self.fields)), np.float32)
        kernels.scale_numbers(self.numbers(rows), self.centre, self.unit, x)
        for column, values in enumerate(self.categories(rows).T.tolist()):
            codes = map(self.codes[column].get, values, repeat(_UNSEEN))
            x[:, len(self.number_names) + column] = np.fromiter(codes, np.float32, len(rows))
        return x

    def departures(self, rows: Rows) -> Departures:
        x = self.position(rows)
        surprises = np.empty_like(x)
        kernels.tail_surprises(self.numbers(rows), self.ordered, self.present, self.logs, surprises)
        for column, rarity in enumerate(self.rarities, len(self.number_names)):
            surprises[:, column] = rarity[x[:, column].astype(np.int64)]
        return Departures(x, surprises)

    def usual(self, column: int) -> float | str | None:
        """A field's median or commonest value."""
        if column < len(self.number_names):
            return self.ordered.item(column, self.present[column] // 2)
        return next(iter(self.codes[column - len(self.number_names)]), None)

    def _unit_of_narrow_columns(self, which: np.ndarray) -> np.ndarray:
        """For columns in which most rows hold one value."""
        centre = self.centre[which]
        with np.errstate(all="ignore"):
            squares = np.fmax((self.ordered[which] - centre[:, None]) ** 2, 0)
            unit = _NARROW_UNIT * np.sqrt(squares.sum(axis=1) / self.present[which])
        constant = _CONSTANT_UNIT * np.where(centre == 0, 10.0, abs(centre))
        return np.where((unit > 0) & np.isfinite(unit), unit, np.maximum(constant, 1e-300))


def _common(names: tuple[str, ...], matrix: np.ndarray) -> tuple[str, ...]:
    """In the rows' own order, so that later rows need no rearranging."""
    common = set(common_fields([(names, matrix)]))
    return tuple(name for name in names if name in common)


def _without_texts(rows: Rows, is_alone: bool) -> tuple[str, ...]:
    """The category fields, less free text, in which a new value is no surprise; unless there is no other."""
    names = _common(rows.category_names, rows.categories)
    columns = aligned(rows.category_names, rows.categories, names, None).T.tolist()
    kept = [
        name for name, each in zip(names, columns, strict=True) if not is_free_text(rows, name, Counter(each))
    ]
    return tuple(kept) if kept or not is_alone else names


def _centre_and_range(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The median of each sorted line, and the distance between its outer deciles. NaNs come last."""
    last = np.maximum(ordered.shape[1] - 1 - np.isnan(ordered).sum(axis=1), 0)
    lines = np.arange(len(ordered))
    low, middle, high = (ordered[lines, place] for place in (last // 10, last // 2, last - last // 10))
    return middle, 2 * np.minimum(high / 2 - low / 2, 1e300)


def _without_twins(names: tuple[str, ...], numbers: np.ndarray) -> tuple[str, ...]:
    """A column that repeats another would count twice. Constant ones stay, as any of them may move."""
    first: dict[bytes | str, str] = {}
    for name, values in zip(names, np.ascontiguousarray(numbers.T), strict=True):
        key = values.tobytes()
        is_twin = key in first and np.count_nonzero(values[1:] != values[:-1]) > len(values) // 20
        first.setdefault(key if is_twin or key not in first else name, name)
    return tuple(first.values())
