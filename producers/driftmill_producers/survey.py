"""Reads a whole source and sums up what a learner would see of it."""

from typing import Any

from driftmill import limits
from driftmill.errors import UserError
from driftmill.records.roles import Role, assign_roles
from driftmill_producers.profile import MOST_COLUMNS, Column, Profile
from driftmill_producers.sources import Source


class Survey(Profile):
    def __init__(self, source: Source) -> None:
        super().__init__()
        self.source = source
        for table in source.tables():
            batch = source.to_batch(table)
            self._add_names(table.column_names, is_derived=False)
            self._add_names([*batch.rows.number_names, *batch.rows.category_names], is_derived=True)
            self.add(batch)
            check_class_count(len(self.classes), source)
        self.roles = assign_roles(tuple(self.columns), source.fields)

    def _add_names(self, names: list[str], is_derived: bool) -> None:
        self.columns |= {name: Column(is_derived) for name in names if name not in self.columns}
        if len(self.columns) > MOST_COLUMNS:
            raise UserError(f"its records have far more than {limits.COLUMNS} fields between them")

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
