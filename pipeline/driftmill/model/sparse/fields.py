"""Finds the fields that a column each would serve badly, and reads them as tokens."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from driftmill.model.fields import MAX_VALUES, aligned, common_fields, is_text
from driftmill.model.sparse.tokens import Tokens, hash_rows, salts_of
from driftmill.rows import Rows
from driftmill.state import Stateful

_LUMPED_SHARE = 0.02
"""A field has many values if more than this share of the rows get no column of their own."""
_UNIQUE_SHARE = 0.8
_CODE_REPEATS = 0.2
"""If this share of the rows repeat an earlier value, the values are codes, which matter as wholes."""
_CODE_VALUE, _TEXT_VALUE = 1.0, 0.3
_MOST_STRINGS = 32
_STEP_ROWS, _STEP_CHARACTERS = 500, 250_000
SKETCH_WIDTH = 32
_LEAST_FLAGS = 100
_FLAGS_LENGTH = 0.4
_FLAG_SHARE = 0.15
"""Rows are sparse if no more than this share of their numbers are above zero."""


def steps(rows: Rows) -> list[slice]:
    """Rows to hash at once, which bounds the memory of their tokens."""
    count = max(len(rows), 1)
    step = min(max(_STEP_CHARACTERS * count // (rows.characters() + 1), 1), _STEP_ROWS)
    return [slice(start, start + step) for start in range(0, count, step)]


def _has_many_values(counts: Counter[str | None]) -> bool:
    present = counts.total() - counts[None]
    if len(counts) > MAX_VALUES:
        return counts.total() - sum(n for _, n in counts.most_common(MAX_VALUES)) > _LUMPED_SHARE * present
    return len(counts) > MAX_VALUES // 4 and list(counts.values()).count(1) > _UNIQUE_SHARE * present


@dataclass(eq=False)
class SparseFields(Stateful, stored_as="sparse-fields"):
    strings: dict[str, bool]
    """Fields of text or of many values, and whether each holds codes."""
    number_flags: tuple[str, ...]
    word_flags: tuple[str, ...]
    """Flags that are spelled true and false."""
    flag_value: float
    """It gives a usual row's flags a joint length of `_FLAGS_LENGTH`."""

    @classmethod
    def find(cls, rows: Rows) -> "SparseFields | None":
        texts, many, booleans = {}, {}, []
        for name in common_fields([(rows.category_names, rows.categories)]):
            counts = Counter(rows.categories[:, rows.category_names.index(name)].tolist())
            if is_text(rows, name, counts):
                texts[name] = False
            elif _has_many_values(counts):
                many[name] = len(counts) < (1 - _CODE_REPEATS) * (len(rows) - counts[None])
            elif counts.keys() <= {"true", "false", None}:
                booleans.append(name)
        strings = dict([*texts.items(), *many.items()][:_MOST_STRINGS])
        if len(rows.number_names) + len(booleans) >= _LEAST_FLAGS:
            found = cls(strings, _flag_names(rows), tuple(booleans), 1.0)
            flags = found.flags(rows)
            if flags.shape[1] >= _LEAST_FLAGS and 0 < flags.mean() <= _FLAG_SHARE:
                found.flag_value = float(_FLAGS_LENGTH / max(flags.sum() / len(rows), 1) ** 0.5)
                return found
        return cls(strings, (), (), 1.0) if strings else None

    @property
    def flag_names(self) -> tuple[str, ...]:
        return self.number_flags + self.word_flags

    @property
    def sole_name(self) -> str:
        """Empty if there are several fields."""
        return next(iter(self.strings)) if len(self.strings) == 1 and not self.flag_names else ""

    def covers(self, other: "SparseFields") -> bool:
        """Whether a model of these fields has seen what `other` reads, but for some new flags."""
        return self.strings.keys() >= other.strings.keys() and bool(self.flag_names) >= bool(other.flag_names)

    def with_flags_of(self, other: "SparseFields") -> "SparseFields":
        return SparseFields(self.strings, other.number_flags, other.word_flags, self.flag_value)

    def values(self, rows: Rows) -> np.ndarray:
        """A column for each of `strings`."""
        return aligned(rows.category_names, rows.categories, tuple(self.strings), None)

    def flags(self, rows: Rows) -> np.ndarray:
        """A column of booleans for each of `flag_names`."""
        if not self.flag_names:
            return np.empty((len(rows), 0), bool)
        numbers = aligned(rows.number_names, rows.numbers, self.number_flags, np.nan)
        words = aligned(rows.category_names, rows.categories, self.word_flags, None)
        return np.hstack([numbers > 0, words == "true"])

    def tokens(self, rows: Rows) -> Tokens:
        return self._hash(self.values(rows), self.flags(rows))

    def sketch(self, rows: Rows) -> np.ndarray:
        """A few columns, made without labels, that are close for rows whose strings are alike."""
        return np.concatenate([self._sketch(rows[part]) for part in steps(rows)])

    def _sketch(self, rows: Rows) -> np.ndarray:
        hashes, values, bounds = self._hash(
            self.values(rows), np.zeros((len(rows), len(self.flag_names)), bool)
        )
        drawn = (hashes[: bounds[-1]] >> np.uint64(32)).astype(np.int64)
        cells = np.repeat(np.arange(len(rows)), np.diff(bounds)) * SKETCH_WIDTH + (drawn >> 1) % SKETCH_WIDTH
        sums = np.bincount(cells, values[: bounds[-1]] * (2 - 4 * (drawn & 1)), len(rows) * SKETCH_WIDTH)
        return sums.reshape(len(rows), SKETCH_WIDTH).astype(np.float32)

    def alone(self, places: np.ndarray, values: np.ndarray) -> Tokens:
        """A row for each of these fields, strings first, that has nothing else; then an empty row."""
        chosen = np.append(places, -1)[:, None] == np.arange(len(values) + len(self.flag_names))
        return self._hash(np.where(chosen[:, : len(values)], values, ""), chosen[:, len(values) :])

    def words(self, place: int, words: list[str]) -> Tokens:
        """A row for each word, as a part of that string field; then an empty row."""
        folded, no_flags = [*map(str.casefold, words), ""], np.empty((len(words) + 1, 0), bool)
        return hash_rows(folded, self._salts[place : place + 1], np.zeros(1), no_flags, self._salts[:0], 0.0)

    def _hash(self, values: np.ndarray, flags: np.ndarray) -> Tokens:
        is_code = list(self.strings.values())
        strings = [
            (value if code else value.casefold()) if value else ""
            for value, code in zip(values.ravel().tolist(), is_code * len(values), strict=True)
        ]
        wholes = np.where(is_code, _CODE_VALUE, _TEXT_VALUE)
        return hash_rows(strings, self._salts, wholes, flags, self._flag_salts, self.flag_value)

    @cached_property
    def _salts(self) -> np.ndarray:
        return salts_of(self.strings)

    @cached_property
    def _flag_salts(self) -> np.ndarray:
        return salts_of(self.flag_names)


def _flag_names(rows: Rows) -> tuple[str, ...]:
    """The numbers that are never negative and often zero or missing: flags, counts and word weights."""
    is_flag = ~(rows.numbers < 0).any(axis=0) & ((rows.numbers > 0).mean(axis=0) < 0.9)
    return tuple(sorted(np.array(rows.number_names, object)[is_flag].tolist()))
