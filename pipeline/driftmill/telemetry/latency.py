"""A latency histogram that counts a block's rows in one step, which prometheus-client's cannot."""

import bisect
import itertools
import threading
from collections.abc import Iterator

from prometheus_client.core import HistogramMetricFamily
from prometheus_client.registry import Collector

_BOUNDS = (0.025, 0.05, 0.1, 0.15, 0.25, 0.35, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0, 300.0, 1800.0)


class LatencyHistogram(Collector):
    def __init__(self, operators: list[str]) -> None:
        self._lock = threading.Lock()
        self._rows = {operator: [0] * (len(_BOUNDS) + 1) for operator in operators}
        self._seconds = dict.fromkeys(operators, 0.0)

    def observe(self, operator: str, seconds: float, rows: int) -> None:
        seconds = max(seconds, 0.0)  # The sender's clock may be ahead of ours.
        with self._lock:
            self._rows[operator][bisect.bisect_left(_BOUNDS, seconds)] += rows
            self._seconds[operator] += seconds * rows

    def collect(self) -> Iterator[HistogramMetricFamily]:
        family = HistogramMetricFamily(
            "driftmill_latency_seconds",
            "Time from a record's Kafka timestamp to the commit of its prediction.",
            labels=["operator"],
        )
        with self._lock:
            for operator, rows in self._rows.items():
                buckets = zip([*map(str, _BOUNDS), "+Inf"], itertools.accumulate(rows), strict=True)
                family.add_metric([operator], list(buckets), self._seconds[operator])
        yield family
