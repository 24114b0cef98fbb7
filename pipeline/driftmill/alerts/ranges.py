"""Tells a value that is out of all proportion. Scores crowd together at the top, and cannot."""

import numpy as np

from driftmill import limits
from driftmill.events import Reasons
from driftmill.rows import Rows
from driftmill.state import Stateful

FAR = 10
_SPAN_ROWS = 50_000


class Ranges(Stateful, stored_as="alert-ranges"):
    """Each number's least and greatest value, in this span of rows and in the one before."""

    def __init__(self) -> None:
        self.older: dict[str, tuple[float, float]] = {}
        self.newer: dict[str, tuple[float, float]] = {}
        self.rows = 0

    def add(self, rows: Rows) -> None:
        if self.rows >= _SPAN_ROWS or len(self.newer) > limits.COLUMNS:
            self.older, self.newer, self.rows = self.newer, {}, 0
        self.rows += len(rows)
        lows, highs = (
            each.reduce(rows.numbers, axis=0, initial=np.nan).tolist() for each in (np.fmin, np.fmax)
        )
        for name, low, high in zip(rows.number_names, lows, highs, strict=True):
            known = self.newer.get(name)
            if known is None:
                if low == low:
                    self.newer[name] = low, high
            elif low < known[0] or high > known[1]:
                self.newer[name] = min(known[0], low), max(known[1], high)

    def are_exceeded(self, because: Reasons) -> bool:
        """Whether a reason's value lies outside its field's range, by `FAR` times that range."""
        for reason in because:
            name, value = str(reason["field"]), reason["value"]
            seen = (*self.older.get(name, ()), *self.newer.get(name, ()))
            if seen and isinstance(value, int | float):
                low, high = min(seen), max(seen)
                if max(low - value, value - high) > FAR * (high - low) > 0:
                    return True
        return False
