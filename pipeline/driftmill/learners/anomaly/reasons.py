"""Says which fields made a row odd, in the record's own units."""

from typing import Any

import numpy as np

from driftmill.learners.anomaly import context_columns
from driftmill.learners.anomaly.kernels import field_weights
from driftmill.learners.anomaly.outliers import OutlierModel
from driftmill.learners.anomaly.profile import Departures
from driftmill.rows import Rows

_MOST_REASONS = 3
_LEAST_WEIGHT = 0.4
"""Of the weightiest reason's."""
_OUTSIDE_DECILES = 2.3


def reasons(
    model: OutlierModel, sample: Rows, rows: Rows, seen: Departures, oddness: np.ndarray
) -> list[list[dict[str, Any]]]:
    """For each row, its weightiest fields. `oddness` is that of the rows' own fields.

    The usual value is the field's median or commonest. Where the row's value is common too, and odd only
    beside its other fields, it is that of the nearest ordinary row.
    """
    profile, numbers = model.profile, len(model.profile.number_names)
    nearest = model.nearest_ordinary(seen.x)
    peers_x = np.ascontiguousarray(model.drawn_x.T[nearest])
    weights = field_weights(seen.x, seen.surprises, peers_x, profile.mismatch, oddness.copy())
    if context_names := context_columns.surprise_names(rows):
        weights = np.hstack([weights, context_columns.surprises(rows, context_names)])
    fields, peers = profile.fields, model.drawn[nearest].tolist()

    def reason(row: int, column: int) -> dict[str, Any]:
        if column >= len(fields):
            return _reason(*context_columns.value_and_usual(rows, row, context_names[column - len(fields)]))
        field, is_number = fields[column], column < numbers
        value = _cell(rows, row, field, is_number)
        if seen.surprises.item(row, column) < _OUTSIDE_DECILES:
            peer = _cell(sample, peers[row], field, is_number)
            if peer is not None and peer != value:
                return _reason(field, value, peer)
        return _reason(field, value, profile.usual(column))

    found = []
    for row, columns in enumerate(np.argsort(-weights, axis=1, kind="stable")[:, :_MOST_REASONS].tolist()):
        least = _LEAST_WEIGHT * weights.item(row, columns[0]) if columns else 0
        given = [reason(row, column) for column in columns if weights.item(row, column) >= least]
        found.append([each for each in given if each["value"] != each["usual"]] or given[:1])
    return found


def _cell(rows: Rows, row: int, field: str, is_number: bool) -> Any:
    names, matrix = (rows.number_names, rows.numbers) if is_number else (rows.category_names, rows.categories)
    return _plain(matrix.item(row, names.index(field))) if field in names else None


def _reason(field: str, value: Any, usual: Any) -> dict[str, Any]:
    return {"field": field, "value": _plain(value), "usual": _plain(usual)}


def _plain(value: Any) -> Any:
    if not isinstance(value, float):
        return value
    return None if value != value else int(value) if value.is_integer() and abs(value) < 2**53 else value
