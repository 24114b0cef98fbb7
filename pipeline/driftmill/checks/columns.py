"""Sums up each column, and finds those whose values were probably misread."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from driftmill import limits
from driftmill.checks.finding import Finding, Wording
from driftmill.records.sentences import are_sentences
from driftmill.rows import Rows

VALUES_COUNTED = 100
MOST_COLUMNS = 2 * limits.COLUMNS
_MOST_FINDINGS = 10
_NUMBER_IN_TEXT = re.compile(r"['\"<>~ ]*[-+]?[0-9][0-9.,]*\s*[^0-9]{0,8}")


@dataclass
class Column:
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


class Columns(dict[str, Column]):
    def add(self, rows: Rows) -> None:
        counts = (~np.isnan(rows.numbers)).sum(axis=0).tolist()
        lows = np.fmin.reduce(rows.numbers, initial=np.inf).tolist()
        highs = np.fmax.reduce(rows.numbers, initial=-np.inf).tolist()
        for name, count, low, high in zip(rows.number_names, counts, lows, highs, strict=True):
            column = self._column(name)
            column.numbers += count
            column.low, column.high = min(column.low, low), max(column.high, high)
        for name, words in zip(rows.category_names, rows.categories.T, strict=True):
            column = self._column(name)
            column.is_declared_text = name in rows.text_names
            for word, count in Counter(filter(None, words.tolist())).items():
                column.words += count
                if word in column.values or len(column.values) < VALUES_COUNTED:
                    column.values[word] += count

    def findings(self, declared: Collection[str], say: Wording) -> Iterator[Finding]:
        """The `declared` columns are categories by the user's word."""
        found = (_misread(name, column, say) for name, column in self.items() if name not in declared)
        return islice(filter(None, found), _MOST_FINDINGS)

    def _column(self, name: str) -> Column:
        """Past the limit, one that is not kept."""
        if name not in self and len(self) < MOST_COLUMNS:
            self[name] = Column()
        return self.get(name) or Column()


def _misread(name: str, column: Column, say: Wording) -> Finding | None:
    example = next(iter(column.values), None)
    if column.kind == "number" and column.words:
        text = f"{name} holds {column.words} word(s) among its numbers, such as {example!r}"
        return Finding("words", (name,), text)
    is_varied = column.kind == "category" and len(column.values) > VALUES_COUNTED // 2
    if is_varied and all(map(_NUMBER_IN_TEXT.fullmatch, column.values)):
        text = f"{name} is read as a category, since its numbers have text on them, such as {example!r}"
        return Finding(
            "units",
            (name,),
            f"{text}; take the text off or, if they are codes, {say.setting('categories', [name])}",
        )
    return None
