"""Counters by class, whose series stay few whatever the labels hold."""

import threading
from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

from driftmill.events import Status
from driftmill.scores import OTHER

MOST_CLASSES = 50
LONGEST_NAME = 80

_HELP = {
    "predictions": "Records predicted, by predicted class.",
    "scored": "Labels scored, by true class.",
    "correct": "Scored labels that the model had right, by true class.",
}


@dataclass(slots=True)
class _Tally:
    predictions: int = 0
    scored: int = 0
    correct: int = 0


class ClassCounters(Collector):
    """A status caps its own classes, but partitions and a model that was reset may each bring others."""

    def __init__(self, operators: list[str]) -> None:
        self._lock = threading.Lock()
        self._tallies: dict[str, dict[str, _Tally]] = {operator: {} for operator in operators}

    def observe(self, status: Status, previous: Status) -> None:
        tallies = self._tallies[status.operator]
        with self._lock:
            for name, count in status.predicted.items():
                if (growth := count - previous.predicted.get(name, 0)) > 0:
                    _tally(tallies, name).predictions += growth
            for name, row in status.confusion.items():
                if row != (before := previous.confusion.get(name, {})):
                    tally = _tally(tallies, name)
                    tally.scored += max(sum(row.values()) - sum(before.values()), 0)
                    tally.correct += max(row.get(name, 0) - before.get(name, 0), 0)

    def collect(self) -> Iterator[CounterMetricFamily]:
        for count, text in _HELP.items():
            family = CounterMetricFamily(f"driftmill_class_{count}", text, labels=["operator", "class"])
            with self._lock:
                for operator, tallies in self._tallies.items():
                    for name, tally in tallies.items():
                        family.add_metric([operator, name], getattr(tally, count))
            yield family


def _tally(tallies: dict[str, _Tally], name: str) -> _Tally:
    if name not in tallies:
        # Prometheus reads an empty label as no label.
        name = "".join(c if c.isprintable() else "?" for c in name[:LONGEST_NAME]) or "(empty)"
        if name not in tallies and len(tallies) >= MOST_CLASSES:
            name = OTHER
        tallies.setdefault(name, _Tally())
    return tallies[name]
