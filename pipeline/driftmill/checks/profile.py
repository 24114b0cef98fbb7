"""What is known of a stream's columns and labels, and every warning that follows from it."""

import re
from collections.abc import Sequence

import numpy as np

from driftmill.checks.bookkeeping import find_bookkeeping
from driftmill.checks.classes import Classes, find_rival_labels
from driftmill.checks.columns import Columns
from driftmill.checks.finding import Finding, Wording
from driftmill.checks.leaks import find_class_leaks, find_quantity_leaks
from driftmill.checks.sample import Sample
from driftmill.config import Fields
from driftmill.records.cells import as_numbers
from driftmill.records.roles import covered, fold
from driftmill.repeats import is_fresh
from driftmill.rows import Batch, texts

_PORT_CLASS = re.compile(r"\d+|registered|dynamic")
_PROTOCOL = ("proto", "protocol")


class Profile:
    """Its size is bounded, and the same rows always give the same findings."""

    def __init__(self, has_classes: bool = True) -> None:
        """Without `has_classes`, labels are quantities."""
        self.rows = self.labelled = 0
        self.columns = Columns()
        self.classes = Classes()
        self._has_classes = has_classes
        self._any_rows, self._labelled_rows = Sample(), Sample()

    def add(self, batch: Batch, positions: np.ndarray | None = None) -> None:
        """Takes records. If they were shuffled, `positions` are their places before that."""
        positions = self.rows + np.arange(len(batch)) if positions is None else positions
        self.rows += len(batch)
        self.columns.add(batch.rows)
        nothing = np.zeros(len(batch), np.int64)
        self._any_rows.add(batch.rows, positions, nothing, nothing)
        self.add_labelled(batch)

    def add_labelled(self, batch: Batch) -> None:
        """Takes rows whose labels came after them."""
        known = batch.is_labelled()
        if not known.any():
            return
        rows, labels = (batch.rows, batch.labels) if known.all() else (batch.rows[known], batch.labels[known])
        positions = self.labelled + np.arange(len(labels))
        self.labelled += len(labels)
        groups = self.classes.add(texts(labels.tolist())) if self._has_classes else np.zeros_like(positions)
        # Copies of a row would pass for evidence that its values tell its class.
        fresh = is_fresh(rows, groups)
        self._labelled_rows.add(rows[fresh], positions[fresh], groups[fresh], as_numbers(labels[fresh]))

    def findings(
        self,
        fields: Fields,
        label: str | None = None,
        is_live: bool = False,
        guessed_from: Sequence[str] = (),
    ) -> list[Finding]:
        """The gravest first. `guessed_from` has the columns in order, if the label is only the last."""
        say, names = Wording(label or fields.label, is_live), tuple(self.columns)
        features = [name for name, column in self.columns.items() if column.kind != "ignored"]
        # A lone feature is surely meant as one.
        meant = covered(fields.numbers, names) if features[1:] else set(features)
        bookkeeping = list(find_bookkeeping(self._any_rows, self.rows, meant, say))
        innocent = {name for finding in bookkeeping for name in finding.columns} | _measured(self.columns)
        innocent |= covered(fields.trust, names)
        return [
            *(find_rival_labels(self._any_rows, guessed_from, self.classes, say) if guessed_from else ()),
            *self._leaks(innocent, say),
            *self.classes.findings(say),
            *bookkeeping,
            *self.columns.findings(covered(fields.categories, names), say),
        ]

    def _leaks(self, skip: set[str], say: Wording) -> list[Finding]:
        sample = self._labelled_rows
        has_classes = self._has_classes and not self.classes.are_many
        leaks = list(find_class_leaks(sample, self.classes.sizes, skip, say)) if has_classes else []
        return leaks or list(find_quantity_leaks(sample, skip, say))


def _measured(columns: Columns) -> set[str]:
    """Text, and a flow's protocol and ports. These may well decide a class, but are known before it."""
    ports = {
        name.removesuffix("_class")
        for name, column in columns.items()
        if name.endswith("_class") and column.values and all(map(_PORT_CLASS.fullmatch, column.values))
    }
    others = {name for name, column in columns.items() if column.kind == "text" or fold(name) in _PROTOCOL}
    return ports | {f"{name}_class" for name in ports} | others
