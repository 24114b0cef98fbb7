"""Decides when an encoding no longer fits the stream."""

import numpy as np
from numba import njit

from driftmill import limits
from driftmill.cache import drop_stale_kernels
from driftmill.model.encoder import MAX_WIDTH, Encoder
from driftmill.model.fields import positions
from driftmill.model.numbers import FAR
from driftmill.rows import Rows, is_present
from driftmill.state import Stateful

_SQUASHED_SHARE = 0.25
_UNKNOWN_SHARE = 0.02
"""The shares of rows in which a number may be squashed, and a value or a field unknown, for ever."""
_PATIENCE = 20
"""Misfit rows beyond those shares at which a refit is due."""
_FAINT = 0.1
_SHORTEST_WAIT = 200
_LONGEST_WAIT = 50_000


@njit(cache=True, nogil=True)
def _add_misfits(x: np.ndarray, least: np.ndarray, allowed: np.ndarray, excess: np.ndarray) -> float:
    """Adds to each column's running excess of values that are far out, or above 0 and below `least`."""
    counts = np.zeros(x.shape[1], np.int32)
    for row in range(len(x)):
        for column in range(x.shape[1]):
            size = abs(x[row, column])
            counts[column] += (size > FAR) | ((size > 0) & (size < least[column]))
    worst = 0.0
    for column in range(x.shape[1]):
        excess[column] = max(excess[column] + counts[column] - allowed[column] * len(x), 0.0)
        worst = max(worst, excess[column])
    return worst


class Misfits(Stateful, stored_as="misfits"):
    """Cumulative sums of the rows that one encoding serves badly, so that the chunk size does not matter."""

    def __init__(self, encoder: Encoder) -> None:
        self.least = np.zeros(encoder.width, np.float32)
        self.least[: len(encoder.constant)][encoder.constant] = _FAINT
        self.allowed = np.full(encoder.width, _SQUASHED_SHARE)
        for name, column in encoder.other_column.items():
            # What was lumped together when fitted, as a field of unique words is, no refit will cure.
            self.least[column], self.allowed[column] = FAR, 1.5 * encoder.other_share[name] + _UNKNOWN_SHARE
        self.excess = np.zeros(encoder.width)
        self.unknown: dict[str, float] = {}
        self.known_names: tuple[tuple[str, ...], ...] = ()
        """The last field names to hold no unknown one."""

    def add(self, encoder: Encoder, rows: Rows, x: np.ndarray) -> float:
        """Returns the largest excess."""
        worst = _add_misfits(np.ascontiguousarray(x), self.least, self.allowed, self.excess)
        if self.unknown or (rows.number_names, rows.category_names) != self.known_names:
            self._add_unknown_fields(encoder, rows)
        return max([worst, *self.unknown.values()])

    def _add_unknown_fields(self, encoder: Encoder, rows: Rows) -> None:
        is_known = True
        for names, matrix, known in (
            (rows.number_names, rows.numbers, encoder.number_names),
            (rows.category_names, rows.categories, (*encoder.value_columns, *encoder.texts)),
        ):
            columns = np.flatnonzero(positions(known, names) < 0)
            if len(columns) and len(known) < limits.COLUMNS and encoder.width < MAX_WIDTH:
                is_known = False
                for column, count in zip(columns, is_present(matrix[:, columns]).sum(axis=0), strict=True):
                    self.unknown[names[column]] = self.unknown.get(names[column], 0.0) + int(count)
        allowed = _UNKNOWN_SHARE * len(rows)
        left = [(name, count - allowed) for name, count in self.unknown.items() if count > allowed]
        self.unknown = dict(left[-limits.COLUMNS :])
        self.known_names = (rows.number_names, rows.category_names) if is_known else ()


def _growth(encoder: Encoder) -> int:
    """By how much the rows grow between early refits. Strings alone have no scale to get better."""
    return 8 if not encoder.number_names and encoder.is_only_sparse else 2


class RefitPolicy(Stateful, stored_as="refit-policy"):
    """A refit voids what a learner has accumulated, so it is frequent only while memory holds every row."""

    def __init__(self, memory_rows: int) -> None:
        self.memory_rows = memory_rows
        self.seen = 0
        self.fitted_at = 0
        self.wait = _SHORTEST_WAIT
        self.misfits: Misfits | None = None

    def is_due(self, encoder: Encoder, rows: Rows, x: np.ndarray) -> bool:
        """Takes note of rows about to be learned, and says whether to refit on them first."""
        seen = self.seen + len(rows)
        if _growth(encoder) * self.fitted_at <= seen <= self.memory_rows:
            return True
        self.misfits = self.misfits or Misfits(encoder)
        age = seen - self.fitted_at
        if self.misfits.add(encoder, rows, x) > _PATIENCE and age >= self.wait:
            # Refits that follow closely on each other are not helping, and are tried ever less often.
            self.wait = min(2 * self.wait, _LONGEST_WAIT) if age < 4 * self.wait else _SHORTEST_WAIT
            return True
        self.seen = seen
        return False

    def note_refit(self, new_rows: int) -> None:
        self.seen += new_rows
        self.fitted_at = self.seen
        self.misfits = None


drop_stale_kernels(__name__)
