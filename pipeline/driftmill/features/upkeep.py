"""Decides when an encoding no longer fits the stream."""

import numpy as np

from driftmill.features.encoder import Encoder
from driftmill.rows import Rows
from driftmill.state import Stateful

_CHECK_ROWS = 200
_MISFIT_SHARE = 0.25
_FAR = 6.0
_LONGEST_WAIT = 50_000


def _misfits(encoder: Encoder, rows: Rows, x: np.ndarray) -> np.ndarray:
    """For each column, the share of rows that the encoding squashes or lumps together; last, unknown fields."""
    numbers = np.abs(x[:, : len(encoder.number_names)])
    faint = (numbers > 0) & (numbers < 0.1) & encoder.constant
    rare = x[:, list(encoder.other_column.values())] > 0
    unknown = np.zeros(len(rows), bool)
    if rows.number_names != encoder.number_names:
        known = set(encoder.number_names)
        unknown |= ~np.isnan(rows.numbers[:, [name not in known for name in rows.number_names]]).all(axis=1)
    new_categories = [name not in encoder.value_columns for name in rows.category_names]
    unknown |= np.not_equal(rows.categories[:, new_categories], np.array(None)).any(axis=1)
    return np.column_stack([(numbers > _FAR) | faint, rare, unknown]).mean(axis=0)


class Upkeep(Stateful):
    """A refit voids what a learner has accumulated, so it is frequent only while memory holds every row."""

    def __init__(self, memory_rows: int) -> None:
        self.memory_rows = memory_rows
        self.seen = 0
        self.fitted_at = 0
        self.checked_at = 0
        self.wait = _CHECK_ROWS

    def is_due(self, encoder: Encoder, rows: Rows, x: np.ndarray) -> bool:
        """Takes note of rows about to be learned, and says whether to refit on them first."""
        seen = self.seen + len(rows)
        due = 2 * self.fitted_at <= seen <= self.memory_rows
        if not due and seen - self.checked_at >= _CHECK_ROWS and seen - self.fitted_at >= self.wait:
            self.checked_at = seen
            due = bool(_misfits(encoder, rows, x).max() > _MISFIT_SHARE)
            # A misfit that refitting does not cure, such as a field of unique words, is retried ever less often.
            self.wait = min(2 * self.wait, _LONGEST_WAIT) if due else _CHECK_ROWS
        if not due:
            self.seen = seen
        return due

    def note_refit(self, new_rows: int) -> None:
        self.seen += new_rows
        self.fitted_at = self.seen
