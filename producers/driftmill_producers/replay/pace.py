"""When each row is due, in seconds from the first."""

import numpy as np

from driftmill_producers.replay.outgoing import Outgoing

LONGEST_WAIT_SECONDS = 60.0
"""Between two rows paced by their timestamps, so that one wrong date cannot halt a replay."""


class Pace:
    """At `rate` rows a second, or at `speed` times the pace of the timestamps, or all at once."""

    def __init__(self, rate: float | None, speed: float | None) -> None:
        self._rate, self._speed = rate, speed
        self._rows = self._lap = 0
        self._latest_time = np.nan
        self._latest_due = 0.0

    def due(self, rows: Outgoing) -> np.ndarray:
        """For the next rows of the stream. It never decreases."""
        self._rows += len(rows)
        if self._rate:
            return np.arange(self._rows - len(rows), self._rows) / self._rate
        if not self._speed:
            return np.zeros(len(rows))
        if rows.lap != self._lap:
            self._lap, self._latest_time = rows.lap, np.nan
        # Exporters write a flow when it ends, so times step back. Such a row is due at once.
        times = np.fmax.accumulate(np.append(self._latest_time, rows.seconds()))
        waits = np.minimum(np.nan_to_num(np.diff(times)) / self._speed, LONGEST_WAIT_SECONDS)
        due = self._latest_due + np.cumsum(waits)
        self._latest_time, self._latest_due = times[-1], due[-1]
        return due
