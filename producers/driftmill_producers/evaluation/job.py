"""Runs several trials side by side over one reading of a source."""

import csv
from collections.abc import Callable, Sequence
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from driftmill.config import OperatorConfig
from driftmill.errors import UserError
from driftmill.rows import Batch, Label, as_text
from driftmill.text import spreadsheet_cell
from driftmill_producers.evaluation.marks import ClassNumbers
from driftmill_producers.evaluation.trial import Trial
from driftmill_producers.files.label_choice import list_names
from driftmill_producers.sources import Source
from driftmill_producers.survey import check_class_count

_ROWS_AT_ONCE = 2000
"""Keeps the progress line moving under a slow learner."""


class Evaluation:
    def __init__(
        self, source: Source, operators: Sequence[OperatorConfig], delay: int = 0, keep_history: bool = False
    ) -> None:
        self.source = source
        self.rows = 0
        self.classes = ClassNumbers()
        self.trials = [Trial(config, delay, self.classes, keep_history) for config in operators]
        self._needs_labels = not all(trial.is_clusterer for trial in self.trials)
        # In JSON Lines the first label may come late.
        if self._needs_labels and source.label is None and source.file_type != "jsonl":
            raise self._no_labels()

    def run(self, predictions: TextIO | None = None, progress: Callable[[int], None] | None = None) -> None:
        writer = csv.writer(predictions, lineterminator="\n") if predictions else None
        if writer:
            names = [trial.operator.name for trial in self.trials]
            writer.writerow(["row", *(names if len(names) > 1 else ["prediction"])])
        has_features = False
        for batch in self.source.batches():
            truth = self.classes.of(batch.labels.tolist())
            check_class_count(len(self.classes.index), self.source)
            has_features = has_features or _has_features(batch)
            for start in range(0, len(batch), _ROWS_AT_ONCE):
                part = slice(start, start + _ROWS_AT_ONCE)
                rows = range(self.rows, self.rows + len(truth[part]))
                # A file's own ids may repeat.
                numbered = Batch.of(batch.rows[part], rows, batch.labels[part].tolist())
                columns = [trial.feed(numbered, truth[part]) for trial in self.trials]
                if writer:
                    writer.writerows(zip(rows, *(map(_cell, column) for column in columns), strict=True))
                self.rows = rows.stop
                if progress:
                    progress(self.rows)
        if not self.rows:
            raise UserError(f"{self.source.name} has no rows to evaluate; `driftmill inspect` shows why")
        if self._needs_labels and not self.classes.index:
            raise self._no_labels()
        if not has_features:
            raise UserError(f"no column of {self.source.name} is a feature; `driftmill inspect` shows why")
        for trial in self.trials:
            trial.finish()

    def result(self) -> dict[str, Any]:
        """One learner's scores stand at the top level; several learners' are under `operators`."""
        results = {trial.operator.name: trial.result() for trial in self.trials}
        shared = {"rows": self.rows, "rejected": self.source.rejects.count, "label": self.source.label}
        return shared | ({"operators": results} if len(results) > 1 else next(iter(results.values())))

    def write_report(self, path: Path) -> None:
        histories = {trial.operator.name: trial.history for trial in self.trials}
        alarms = [alarm for trial in self.trials for alarm in trial.alarms]
        # The page is a consumer's, and producers import none.
        write = entry_points(group="driftmill.reports")["html"].load()
        write(path, Path(self.source.name).name, histories, alarms)

    def _no_labels(self) -> UserError:
        source = self.source
        cause = f"the label column {source.label!r} is empty" if source.label else "no label column was found"
        return UserError(
            f"{cause}; name one with --label ({list_names(source.names)}), or cluster with --learner dvfa"
        )


def _has_features(batch: Batch) -> bool:
    return bool(np.isfinite(batch.rows.numbers).any() or any(batch.rows.categories.flat))


def _cell(prediction: Label | None) -> str:
    return "" if prediction is None else spreadsheet_cell(as_text(prediction))
