"""Sums up the columns and classes of the rows seen, and warns of what was probably misread."""

import re
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from driftmill import limits
from driftmill.records.roles import fold
from driftmill.records.sentences import are_sentences
from driftmill.rows import Batch, as_text

VALUES_COUNTED = 100
MOST_COLUMNS = 2 * limits.COLUMNS
_NUMBER_IN_TEXT = re.compile(r"['\"<>~ ]*[-+]?[0-9][0-9.,]*\s*[^0-9]{0,8}")
_MANY_CLASSES = 20


@dataclass
class Column:
    is_derived: bool = False
    is_declared_text: bool = False
    numbers: int = 0
    words: int = 0
    low: float = np.inf
    high: float = -np.inf
    values: Counter[str] = field(default_factory=Counter)
    """The first `VALUES_COUNTED` distinct words."""

    @property
    def kind(self) -> str:
        if not self.numbers and not self.words:
            return "ignored"
        if self.numbers >= self.words:
            return "number"
        return "text" if self.is_declared_text or are_sentences(self.values, self.words) else "category"

    def warning(self, name: str) -> str | None:
        if self.kind == "text":
            return None
        example = next(iter(self.values), None)
        if self.kind == "number" and self.words:
            return f"{name} holds {self.words} word(s) among its numbers, such as {example!r}"
        if len(self.values) > VALUES_COUNTED // 2 and all(map(_NUMBER_IN_TEXT.fullmatch, self.values)):
            return f"{name} is read as a category, since its numbers have text on them, such as {example!r}"
        return None


class Profile:
    def __init__(self) -> None:
        self.rows = 0
        self.classes: Counter[str] = Counter()
        self.columns: dict[str, Column] = {}

    def add(self, batch: Batch) -> None:
        self.rows += len(batch)
        self.classes.update(map(as_text, batch.labels[batch.is_labelled()].tolist()))
        numbers = batch.rows.numbers
        counts = (~np.isnan(numbers)).sum(axis=0).tolist()
        lows = np.fmin.reduce(numbers, initial=np.inf).tolist()
        highs = np.fmax.reduce(numbers, initial=-np.inf).tolist()
        for name, count, low, high in zip(batch.rows.number_names, counts, lows, highs, strict=True):
            column = self._column(name)
            column.numbers += count
            column.low, column.high = min(column.low, low), max(column.high, high)
        for name, words in zip(batch.rows.category_names, batch.rows.categories.T, strict=True):
            column = self._column(name)
            column.is_declared_text = name in batch.rows.text_names
            for word, count in Counter(filter(None, words.tolist())).items():
                column.words += count
                if word in column.values or len(column.values) < VALUES_COUNTED:
                    column.values[word] += count

    def warnings(self) -> list[str]:
        of_columns = (column.warning(name) for name, column in self.columns.items())
        return [*self._class_warnings(), *filter(None, of_columns)]

    def _column(self, name: str) -> Column:
        """Past the limit, one that is not kept."""
        if name not in self.columns and len(self.columns) < MOST_COLUMNS:
            self.columns[name] = Column()
        return self.columns.get(name) or Column()

    def _class_warnings(self) -> list[str]:
        count, labelled = len(self.classes), self.classes.total()
        if count == 1 < labelled:
            return [f"every label is {next(iter(self.classes))!r}; --label chooses another column"]
        if count > max(_MANY_CLASSES, labelled / 3):
            return [
                f"{labelled:,} labels fall into {count:,} classes; a quantity cannot be learned, only classes"
            ]
        spellings: dict[str, list[str]] = {}
        for name in self.classes:
            spellings.setdefault(re.sub(r"\.0*$", "", " ".join(fold(name).split())), []).append(name)
        return [
            f"{' and '.join(map(repr, names))} are counted as different classes"
            for names in spellings.values()
            if len(names) > 1
        ]
