"""Spells the vertices of raw-mode hyperedges in the stream's own fields and units."""

import numpy as np

from driftmill.features.encoder import Encoder
from driftmill.learners.hypernetwork.kernels import REACH, to_levels
from driftmill.rows import Rows


class Speller:
    """Reads each range off remembered rows, so a bound is a value that really occurred."""

    def __init__(self, encoder: Encoder, cuts: np.ndarray, rows: Rows) -> None:
        self.encoder, self.rows = encoder, rows
        self.x = encoder.transform(rows)
        self.levels = to_levels(self.x, cuts)

    def conditions(self, variables: np.ndarray, levels: np.ndarray) -> str:
        vertices = sorted(zip(variables.tolist(), levels.tolist(), strict=True))
        spelled = [self._condition(variable, level) for variable, level in vertices if variable >= 0]
        return " and ".join(filter(None, spelled))

    def _condition(self, column: int, level: int) -> str:
        """Empty for a vertex that rules out no row."""
        agrees = np.abs(self.levels[:, column] - level) <= REACH
        name = self.encoder.names[column]
        if agrees.all() or not agrees.any():
            return ""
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
