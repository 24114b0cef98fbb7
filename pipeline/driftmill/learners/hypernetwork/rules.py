"""Spells raw-mode hyperedges in the stream's own fields and units."""

from collections.abc import Iterator
from itertools import zip_longest

import numpy as np

from driftmill.learners.hypernetwork.edges import Voters
from driftmill.learners.hypernetwork.kernels import REACH, to_levels
from driftmill.model.encoder import Encoder
from driftmill.rows import Rows

_MISTAKE_COST = 4


def rules_of(
    voters: Voters, labels: list[str], encoder: Encoder, cuts: np.ndarray, rows: Rows
) -> Iterator[str]:
    """The best edge of each class, then the second best of each, and so on. No rule comes twice."""
    speller, seen = _Speller(encoder, cuts, rows), {""}
    by_class: dict[int, list[int]] = {}
    for edge in np.argsort(_MISTAKE_COST * voters.wrong - voters.right, kind="stable"):
        by_class.setdefault(voters.labels[edge], []).append(edge)
    for edge in (edge for rank in zip_longest(*by_class.values()) for edge in rank if edge is not None):
        conditions = speller.conditions(voters.variables[edge], voters.levels[edge])
        if conditions not in seen:
            seen.add(conditions)
            right, matched = voters.right[edge], voters.right[edge] + voters.wrong[edge]
            yield f"if {conditions} then {labels[voters.labels[edge]]} (right on {right} of {matched} rows)"


class _Speller:
    """Reads each range off remembered rows, so a bound is a value that really occurred."""

    def __init__(self, encoder: Encoder, cuts: np.ndarray, rows: Rows) -> None:
        self.encoder, self.rows = encoder, rows
        self.x = encoder.transform(rows)
        self.levels = to_levels(self.x, cuts)

    def conditions(self, variables: np.ndarray, levels: np.ndarray) -> str:
        """Leaves out each vertex that rules out no row beyond those that the stricter ones do."""
        agreeing = {
            column: np.abs(self.levels[:, column] - level) <= REACH
            for column, level in zip(variables.tolist(), levels.tolist(), strict=True)
            if column >= 0
        }
        left, needed = np.ones(len(self.x), bool), []
        for column in sorted(agreeing, key=lambda column: agreeing[column].sum()):
            if (left & ~agreeing[column]).any():
                left &= agreeing[column]
                needed.append(column)
        return (
            " and ".join(self._condition(column, agreeing[column]) for column in needed) if left.any() else ""
        )

    def _condition(self, column: int, agrees: np.ndarray) -> str:
        name = self.encoder.names[column]
        if column >= self.encoder.fixed_width:
            values = self.x[:, column]
            return name if values[agrees].mean() > values.mean() else f"not ({name})"
        if column >= len(self.encoder.number_names):
            # A flag, whose name is a statement such as "proto is tcp".
            return name if self.x[agrees, column].min() > self.x[:, column].min() else f"not ({name})"
        values = self.rows.numbers[:, self.rows.number_names.index(name)]
        present = ~np.isnan(values)
        if not (agrees & present).any():
            return f"{name} is missing"
        spelled = _range(name, values[agrees & present], values[present])
        return f"({spelled} or missing)" if (agrees & ~present).any() else spelled


def _range(name: str, inside: np.ndarray, every: np.ndarray) -> str:
    low, high = inside.min(), inside.max()
    if low == high:
        return f"{name} = {low:.12g}"
    if low == every.min():
        return f"{name} <= {high:.12g}"
    if high == every.max():
        return f"{name} >= {low:.12g}"
    return f"{low:.12g} <= {name} <= {high:.12g}"
