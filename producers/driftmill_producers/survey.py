"""Reads a whole source and sums up what a learner would see of it."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from driftmill import limits
from driftmill.errors import UserError
from driftmill.records.roles import Role, assign_roles, fold
from driftmill.rows import Batch, as_text
from driftmill_producers.sources import Source

VALUES_COUNTED = 100


@dataclass
class Column:
    is_derived: bool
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
        return "number" if self.numbers >= self.words else "category"


class Survey:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.rows = 0
        self.classes: Counter[str] = Counter()
        self.columns: dict[str, Column] = {}
        for table in source.tables():
            batch = source.to_batch(table)
            self._add_names(table.column_names, is_derived=False)
            self._add_names([*batch.rows.number_names, *batch.rows.category_names], is_derived=True)
            self._add(batch)
        self.roles = assign_roles(tuple(self.columns), source.fields)

    def _add_names(self, names: list[str], is_derived: bool) -> None:
        self.columns |= {name: Column(is_derived) for name in names if name not in self.columns}
        if len(self.columns) > 2 * limits.COLUMNS:
            raise UserError(f"its records have far more than {limits.COLUMNS} fields between them")

    def _add(self, batch: Batch) -> None:
        self.rows += len(batch)
        self.classes.update(map(as_text, batch.labels[batch.is_labelled()].tolist()))
        check_class_count(len(self.classes), self.source)
        numbers = batch.rows.numbers
        counts = (~np.isnan(numbers)).sum(axis=0).tolist()
        lows = np.fmin.reduce(numbers, initial=np.inf).tolist()
        highs = np.fmax.reduce(numbers, initial=-np.inf).tolist()
        for name, count, low, high in zip(batch.rows.number_names, counts, lows, highs, strict=True):
            column = self.columns[name]
            column.numbers += count
            column.low, column.high = min(column.low, low), max(column.high, high)
        for name, words in zip(batch.rows.category_names, batch.rows.categories.T, strict=True):
            column = self.columns[name]
            for word, count in Counter(filter(None, words.tolist())).items():
                column.words += count
                if word in column.values or len(column.values) < VALUES_COUNTED:
                    column.values[word] += count

    def missing(self, column: Column) -> int:
        return self.rows - column.numbers - column.words

    def why_ignored(self, name: str) -> str:
        if name == self.source.label:
            return "the label"
        if name in self.source.label_columns:
            return "gives the label away"
        if name in self.roles.ids:
            return "the id"
        if name in self.source.fields.ignore:
            return "as asked"
        if self.roles.of[name] is Role.IGNORED:
            return "an address, a time, an id or bookkeeping"
        return "empty, or only addresses, times or ids"

    def warnings(self) -> list[str]:
        found = near_duplicate_classes(list(self.classes))
        for name, column in self.columns.items():
            if column.kind == "number" and column.words:
                example = next(iter(column.values))
                found.append(f"{name} holds {column.words} word(s) among its numbers, such as {example!r}")
        return found

    def as_json(self) -> dict[str, Any]:
        source = self.source
        return {
            "format": source.format,
            "file_type": source.file_type,
            "rows": self.rows,
            "rejected": source.rejects.count,
            "rejects": [{"line": line, "cause": cause} for line, cause in source.rejects.first],
            "passed_over": source.passed_over,
            "label": source.label,
            "label_reason": source.label_reason,
            "classes": dict(self.classes.most_common()),
            "id": next(iter(self.roles.ids), None),
            "columns": {name: column.kind for name, column in self.columns.items() if name != source.label},
            "derived": [name for name, column in self.columns.items() if column.is_derived],
            "missing": {
                name: self.missing(column)
                for name, column in self.columns.items()
                if column.kind != "ignored" and self.missing(column)
            },
            "notes": source.notes,
            "warnings": self.warnings(),
        }


def check_class_count(count: int, source: Source) -> None:
    if count > limits.CLASSES:
        raise UserError(
            f"the label {source.label!r} has more than {limits.CLASSES} classes; choose another with --label"
        )


def near_duplicate_classes(classes: list[str]) -> list[str]:
    """Warnings of classes that were probably meant to be one."""
    spellings: dict[str, list[str]] = {}
    for name in classes:
        spellings.setdefault(re.sub(r"\.0*$", "", " ".join(fold(name).split())), []).append(name)
    return [
        f"{' and '.join(map(repr, names))} are counted as different classes"
        for names in spellings.values()
        if len(names) > 1
    ]
