"""Says why a row got its prediction, by labelled rows that resemble it. Works for any classifier."""

import numpy as np
from numba import njit

from driftmill.events import LabelRequest, Neighbour
from driftmill.model.inference import Inference
from driftmill.model.model import Model
from driftmill.model.replay_buffer import newest_with_spares
from driftmill.model.sparse.reasons import find_reasons
from driftmill.rows import Label, Rows
from driftmill.state import Stateful

_EXAMPLES = 200
_FEATURES = 3
_STALE_AFTER = 1000
"""Labels after which the examples are drawn anew; sooner while the labels are few."""


@njit(cache=True, nogil=True, fastmath=True)
def _contrast(
    x: np.ndarray, predicted: np.ndarray, examples: np.ndarray, classes: np.ndarray, fields: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row, the nearest example of its predicted class and of any other, with their distances, and
    the fields in which it is closest to the first compared with the second. -1 stands for none."""
    nearest = np.full((len(x), 2), -1)
    distances = np.full((len(x), 2), 1e30)
    telling = np.full((len(x), _FEATURES), -1)
    for row in range(len(x)):
        for example in range(len(examples)):
            gap = np.float32(0)
            for column in range(x.shape[1]):
                gap += (x[row, column] - examples[example, column]) ** 2
            side = int(classes[example] != predicted[row])
            if gap < distances[row, side]:
                nearest[row, side], distances[row, side] = example, gap
        own, other = nearest[row, 0], nearest[row, 1]
        support = np.zeros(x.shape[1])
        for column in range(x.shape[1] if min(own, other) >= 0 else 0):
            value = x[row, column]
            support[fields[column]] += (value - examples[other, column]) ** 2 - (
                value - examples[own, column]
            ) ** 2
        for rank in range(_FEATURES):
            best = support.argmax()
            if support[best] > 0:
                telling[row, rank], support[best] = best, 0
    return nearest, np.sqrt(distances), telling


class Explainer(Stateful, stored_as="explainer"):
    def __init__(self) -> None:
        self.version = -1
        self.labels = 0
        self.labels_at_draw = 0

    def note_labels(self, count: int) -> None:
        self.labels += count

    def explain(
        self,
        requests: list[LabelRequest],
        rows: Rows,
        inference: Inference,
        model: Model,
        labels: list[Label],
    ) -> None:
        """Fills in the requests' features, words and neighbours."""
        is_stale = self.labels - self.labels_at_draw > min(self.labels_at_draw // 4, _STALE_AFTER)
        if is_stale or self.version != model.encoding_version:
            self._draw_examples(model)
        found = _contrast(
            np.ascontiguousarray(inference.x), inference.choice, self.x, self.classes, self.fields
        )
        names = model.fields
        sparse_reasons = find_reasons(model.sparse, rows, inference.choice)
        columns = {name: column for column, name in enumerate(rows.number_names)}
        for request, numbers, reasons, nearest, distances, telling in zip(
            requests, rows.numbers, sparse_reasons, *(part.tolist() for part in found), strict=True
        ):
            features = reasons.among([names[column] for column in telling if column >= 0])[:_FEATURES]
            request.features, request.words = features, reasons.words or request.words
            values = ((name, numbers.item(columns[name])) for name in features if name in columns)
            request.values = {name: value for name, value in values if value == value} or request.values
            request.neighbours = [
                Neighbour(labels[self.classes[example]], round(distance, 3), self._values(example, features))
                for distance, example in sorted(zip(distances, nearest, strict=True))
                if example >= 0
            ]

    def _draw_examples(self, model: Model) -> None:
        rows, classes = model.buffer.recall()
        keep = newest_with_spares(classes, _EXAMPLES // 2)
        self.rows: Rows = rows[keep]
        self.classes = classes[keep]
        self.x = model.encode(self.rows)
        first_columns: dict[str, int] = {}
        self.fields = np.array(
            [first_columns.setdefault(field, column) for column, field in enumerate(model.fields)]
        )
        """For each column, the first column of the same field."""
        self.number_columns = {name: column for column, name in enumerate(rows.number_names)}
        self.category_columns = {name: column for column, name in enumerate(rows.category_names)}
        self.version, self.labels_at_draw = model.encoding_version, self.labels

    def _values(self, example: int, names: list[str]) -> dict[str, float | str]:
        values: dict[str, float | str] = {}
        for name in names:
            if name in self.number_columns:
                number = self.rows.numbers.item(example, self.number_columns[name])
                if number == number:
                    values[name] = number
            if name in self.category_columns and (
                word := self.rows.categories[example, self.category_columns[name]]
            ):
                values[name] = word
        return values
