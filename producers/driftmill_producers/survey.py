"""Reads a whole source and sums up what a learner would see of it."""

from typing import TYPE_CHECKING, Any

from driftmill import limits
from driftmill.checks.classes import Classes
from driftmill.checks.columns import MOST_COLUMNS, Column
from driftmill.checks.profile import Profile
from driftmill.errors import UserError
from driftmill.records.roles import Role, assign_roles
from driftmill_producers.sources import Source

if TYPE_CHECKING:
    from driftmill_producers.topic_source import TopicSource


class Survey:
    def __init__(self, source: "Source | TopicSource") -> None:
        self.source = source
        profile = Profile()
        self.columns = profile.columns
        own_names: set[str] = set()
        for names, batch in source.named_batches():
            own_names.update(names)
            self.columns.update({name: Column() for name in names if name not in self.columns})
            if len(own_names) > MOST_COLUMNS:
                raise UserError(f"its records have far more than {limits.COLUMNS} fields between them")
            profile.add(batch)
            if not profile.classes.are_a_quantity:
                check_class_count(profile.classes, source.label)
        self.rows, self.labelled, self.classes = profile.rows, profile.labelled, profile.classes.counts()
        if is_quantity := profile.classes.are_a_quantity:
            self.classes.clear()
            source.notes.append(
                f"the label is a quantity, with over {limits.CLASSES:,} values: use --task regression"
            )
        self.derived = [name for name in self.columns if name not in own_names]
        self.roles = assign_roles(tuple(self.columns), source.fields)
        findings = profile.findings(
            source.fields, source.label, source.file_type == "topic", source.guessed_from
        )
        self.warnings = [
            finding.text for finding in findings if not (is_quantity and finding.kind == "many-classes")
        ]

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
            "rejected": source.rejected,
            "rejects": source.first_rejects,
            "passed_over": source.passed_over,
            "passed_over_kinds": dict(source.passed_kinds.most_common()),
            "label": source.label,
            "label_reason": source.label_reason,
            "classes": dict(self.classes.most_common()),
            "id": next(iter(self.roles.ids), None),
            "columns": {name: column.kind for name, column in self.columns.items() if name != source.label},
            "derived": self.derived,
            "missing": {
                name: self.missing(column)
                for name, column in self.columns.items()
                if column.kind != "ignored" and self.missing(column)
            },
            "notes": source.notes,
            "warnings": self.warnings,
        }


def check_class_count(classes: Classes, label: str | None) -> None:
    if len(classes.numbers) > limits.CLASSES:
        remedy = "to predict it as a number, pass --task regression, or " * classes.are_a_quantity
        raise UserError(
            f"the label {label!r} has more than {limits.CLASSES} classes; {remedy}choose another with --label"
        )
