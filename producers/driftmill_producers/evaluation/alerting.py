"""An operator's alerts with no broker, from the folds that a worker runs."""

from dataclasses import replace

import numpy as np

from driftmill.alerts.flagging import Flagger
from driftmill.alerts.incidents import Incidents
from driftmill.events import Alert
from driftmill.offline import SECONDS_A_ROW
from driftmill.operator import Operator, Output
from driftmill.rows import Batch, is_present


class Alerting:
    """In a file with no times, an alert's `first` and `last` are row numbers."""

    def __init__(self, operator: Operator) -> None:
        self._operator, self._flagger, self._incidents = operator, Flagger(), Incidents(operator.name)
        self._has_times = False

    @property
    def count(self) -> int:
        return self._incidents.count

    def step(self, piece: Batch, said: Output, first_row: int) -> list[Alert]:
        self._has_times |= piece.times is not None and bool(is_present(piece.times).any())
        if not self._has_times:
            piece = replace(piece, times=np.arange(first_row, first_row + len(piece)) * SECONDS_A_ROW)
        flagged = self._flagger.step(piece, said, self._operator, first_row)
        return self._dated(self._incidents.step(self._operator.time, flagged).alerts)

    def finish(self) -> list[Alert]:
        return self._dated(self._incidents.flush().alerts)

    def _dated(self, alerts: list[Alert]) -> list[Alert]:
        for alert in () if self._has_times else alerts:
            alert.first, alert.last = round(alert.first / SECONDS_A_ROW), round(alert.last / SECONDS_A_ROW)
        return alerts
