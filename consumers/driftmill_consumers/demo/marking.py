"""Marks predictions against the file's labels, most of which the learners never get."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from driftmill.config import DEFAULT_CHUNK
from driftmill.events import Prediction
from driftmill.rows import Id, as_text
from driftmill_consumers.demo.stream import Stream

BASELINES = MAJORITY, LAST_LABEL = "majority class", "last label"


class Marks:
    """As in `evaluate`, the first chunk is not marked, and after it a missing prediction is wrong."""

    def __init__(self, stream: Stream, operators: Sequence[str]) -> None:
        self.stream = stream
        self.operators = operators
        self.predictions: Counter[str] = Counter()
        self.hits = {name: np.full(len(stream), np.nan, np.float32) for name in (*operators, *BASELINES)}
        """For each row 1 or 0; NaN while it is unmarked."""
        self.asked = np.zeros(len(stream), bool)
        self.unguessed = 0
        """Marked rows that reached the first operator before any label did."""
        self._repeats: Counter[tuple[str, str]] = Counter()
        self._answers: Counter[str] = Counter()
        self._baselines: dict[str, str | None] = dict.fromkeys(BASELINES)

    def add_prediction(self, prediction: Prediction) -> None:
        name, row_id = prediction.operator, as_text(prediction.id)
        self.predictions[name] += 1
        rows = self.stream.rows_by_id[row_id]
        row = rows[min(self._repeats[name, row_id], len(rows) - 1)]
        if len(rows) > 1:
            self._repeats[name, row_id] += 1
        if row < DEFAULT_CHUNK or (truth := self.stream.labels[row]) is None:
            return
        self.hits[name][row] = prediction.prediction is not None and as_text(prediction.prediction) == truth
        if name == self.operators[0]:
            self.unguessed += prediction.prediction is None
            for baseline, guess in self._baselines.items():
                self.hits[baseline][row] = guess == truth

    def add_answer(self, row_id: Id, label: str) -> None:
        """The baselines get the labels that the learners get, when they get them."""
        self.asked[self.stream.rows_by_id[as_text(row_id)][0]] = True
        self._answers[label] += 1
        self._baselines[LAST_LABEL] = label
        if self._answers[label] > self._answers[self._baselines[MAJORITY] or ""]:
            self._baselines[MAJORITY] = label

    @property
    def done(self) -> int:
        """Records that every operator has predicted."""
        return min(self.predictions[name] for name in self.operators)

    def accuracy(self, name: str, last: int = 0) -> float | None:
        marked = self.hits[name][~np.isnan(self.hits[name])][-last:]
        return float(marked.mean(dtype=float)) if len(marked) else None

    def curve(self, name: str, ends: np.ndarray, window: int) -> np.ndarray:
        """Accuracy over the `window` rows before each end; NaN where they are yet to come."""
        hits = self.hits[name]
        ends = ends.astype(int)
        right, marked = (np.append(0, np.nancumsum(each, dtype=float)) for each in (hits, ~np.isnan(hits)))
        starts = np.maximum(ends - window, 0)
        count = marked[ends] - marked[starts]
        is_known = (count > 0) & (ends <= self.predictions[name])
        return (right[ends] - right[starts]) / np.where(is_known, count, np.nan)
