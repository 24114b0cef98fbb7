"""Finds the fields that only ever rise or fall, such as clocks and counters."""

import numpy as np

from driftmill.model.fields import aligned
from driftmill.rows import Rows
from driftmill.state import Stateful

_LEAST_STEPS = 4
_BACK_STEPS = 0.1
_MEMORY_ROWS = 10_000


class Trends(Stateful, stored_as="anomaly-trends"):
    """Every new value of such a field is its most extreme yet, which makes no row odd."""

    def __init__(self) -> None:
        self.names: tuple[str, ...] = ()
        self.steps = np.empty((2, 0))
        """Decayed counts of each field's steps up, and down."""

    def add(self, rows: Rows) -> None:
        """Takes rows in the order of the stream."""
        later, earlier = rows.numbers[1:], rows.numbers[:-1]
        steps = np.array([(later > earlier).sum(axis=0), (later < earlier).sum(axis=0)])
        before = aligned(self.names, self.steps, rows.number_names, 0.0)
        self.names, self.steps = rows.number_names, before * np.exp(-len(rows) / _MEMORY_ROWS) + steps

    def without(self, rows: Rows) -> Rows:
        forth, back = self.steps.max(axis=0), self.steps.min(axis=0)
        is_trend = (forth - back >= _LEAST_STEPS) & (back <= _BACK_STEPS * forth)
        trends = {name for name, trend in zip(self.names, is_trend.tolist(), strict=True) if trend}
        kept = tuple(name for name in rows.number_names if name not in trends)
        # A table of one sorted column would be left with nothing.
        if not (kept or rows.category_names):
            return rows
        numbers = aligned(rows.number_names, rows.numbers, kept, np.nan)
        return Rows(kept, numbers, rows.category_names, rows.categories, rows.text_names)
