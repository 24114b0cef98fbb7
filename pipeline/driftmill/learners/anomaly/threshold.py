"""The oddness above which a row is flagged."""

from dataclasses import dataclass, field

import numpy as np

from driftmill.state import Stateful

_LEAST_ROWS = 4000
_LEAST_FLAGS = 20
_KEPT = 8192
"""Enough for the widest share, of a half, of both spans."""
_MOST_SHARE = 0.5
_BURST_SHARE = 0.1
"""Of the mean gap between two flags."""


@dataclass(eq=False)
class _Span(Stateful, stored_as="anomaly-span"):
    rows: int = 0
    seconds: float = 0.0
    highest: np.ndarray = field(default_factory=lambda: np.empty(0))


class Threshold(Stateful, stored_as="anomaly-threshold"):
    """A quantile of the last two spans of rows. A span is long enough to hold some flags, however rare."""

    def __init__(self, share: float, per_hour: float | None) -> None:
        self.wanted_share, self.per_hour = share, per_hour
        self.partitions = 1
        self.older, self.newer = _Span(), _Span()

    @property
    def share(self) -> float:
        seconds, rows = self.older.seconds + self.newer.seconds, self.older.rows + self.newer.rows
        if self.per_hour is None:
            return self.wanted_share
        return min(self.per_hour / self.partitions * seconds / 3600 / max(rows, 1), _MOST_SHARE)

    def add(self, oddness: np.ndarray, seconds: float) -> None:
        if self.newer.rows >= _LEAST_ROWS and self.newer.rows * self.share >= _LEAST_FLAGS:
            self.older, self.newer = self.newer, _Span()
        span = self.newer
        span.rows, span.seconds = span.rows + len(oddness), span.seconds + seconds
        if self.per_hour is not None and len(oddness):
            # Odd rows come in bursts, which make one alert, so of each few rows only the oddest counts.
            rows = max(int(_BURST_SHARE / max(self.share, 1e-9)), 1)
            oddness = np.maximum.reduceat(oddness, np.arange(0, len(oddness), rows))
        kept = min(int(4 * _LEAST_ROWS * self.share) + 4 * _LEAST_FLAGS, _KEPT)
        span.highest = np.sort(np.concatenate([span.highest, oddness]))[-kept:]

    def level(self) -> float:
        highest = np.sort(np.concatenate([self.older.highest, self.newer.highest]))[::-1]
        if not len(highest):
            return -np.inf
        flags = self.share * (self.older.rows + self.newer.rows)
        if flags >= 1:
            return float(highest[min(int(flags), len(highest) - 1)])
        # Too few rows to hold one flag: goes on past the highest as an exponential tail would.
        tail = highest[:_LEAST_FLAGS]
        return float(highest[0] - (tail.mean() - tail[-1]) * np.log(max(flags, 1e-9)))


def higher_quantiles(values: np.ndarray, shares: np.ndarray | float) -> np.ndarray:
    """As `np.quantile` with the method "higher", whose overhead is several times this work."""
    return np.sort(values)[np.ceil((len(values) - 1) * shares).astype(np.intp)]
