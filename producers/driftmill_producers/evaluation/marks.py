"""Marks predictions against every true label, whether or not the operator was given it."""

from collections import Counter, OrderedDict
from collections.abc import Iterable
from math import comb
from typing import Any

import numpy as np

from driftmill import limits
from driftmill.rows import Label, as_text
from driftmill.scores import score, tally

_LIVE_CLUSTERS = 20_000
"""Past this many, the cluster longest unused is summed up and forgotten."""


class ClassNumbers:
    """Numbers classes in order of appearance. No label is -1."""

    def __init__(self) -> None:
        self.index: dict[str, int] = {}

    def of(self, labels: list[Label | None]) -> np.ndarray:
        index = self.index
        numbers = [-1 if label is None else index.setdefault(as_text(label), len(index)) for label in labels]
        return np.array(numbers, np.intp)


class ClassMarks:
    """A classifier's scores, beside two baselines that see every label but change only between chunks."""

    def __init__(self, classes: ClassNumbers) -> None:
        self._classes = classes
        self._totals = np.zeros((3, limits.CLASSES), np.int64)
        self._seen = np.zeros(limits.CLASSES, np.int64)
        self._last = -1
        self._baselines = {"majority_accuracy": -1, "last_label_accuracy": -1}
        self._baseline_hits: Counter[str] = Counter()

    def add(self, truth: np.ndarray, predictions: list[Label | None], is_scored: bool) -> None:
        known = truth >= 0
        truth = truth[known]
        if is_scored:
            self._totals += tally(truth, self._classes.of(predictions)[known], limits.CLASSES)
            for name, guess in self._baselines.items():
                self._baseline_hits[name] += int(np.count_nonzero(truth == guess))
        if len(truth):
            self._seen += np.bincount(truth, minlength=limits.CLASSES)
            self._last = int(truth[-1])

    def close_chunk(self) -> None:
        if self._last >= 0:
            self._baselines = {
                "majority_accuracy": int(self._seen.argmax()),
                "last_label_accuracy": self._last,
            }

    def result(self) -> dict[str, Any]:
        truth, guessed, hits = self._totals
        total = score(truth, guessed, hits, list(self._classes.index))
        baselines = {
            name: self._baseline_hits[name] / total.scored if total.scored else None
            for name in self._baselines
        }
        names = ("scored", "accuracy", "balanced_accuracy", "g_mean", "kappa")
        return {name: getattr(total, name) for name in names} | baselines | {"recall": total.recall}


class ClusterMarks:
    """The adjusted Rand index, from counts of pairs. A row with no cluster is a cluster of its own."""

    def __init__(self) -> None:
        self._class_sizes: Counter[int] = Counter()
        self._clusters: OrderedDict[Label, Counter[int]] = OrderedDict()
        self._retired_together = self._retired_agreeing = 0

    def add(self, truth: np.ndarray, predictions: list[Label | None], is_scored: bool) -> None:
        if not is_scored:
            return
        for (number, cluster), count in Counter(zip(truth.tolist(), predictions, strict=True)).items():
            if number >= 0:
                self._class_sizes[number] += count
                if cluster is not None:
                    self._clusters.setdefault(cluster, Counter())[number] += count
                    self._clusters.move_to_end(cluster)
        while len(self._clusters) > _LIVE_CLUSTERS:
            _, classes = self._clusters.popitem(last=False)
            self._retired_together += comb(classes.total(), 2)
            self._retired_agreeing += _pairs(classes.values())

    def close_chunk(self) -> None:
        pass

    def result(self) -> dict[str, Any]:
        scored = self._class_sizes.total()
        if scored < 2:
            return {"scored": scored, "ari": None}
        clusters = self._clusters.values()
        agreeing = self._retired_agreeing + sum(_pairs(classes.values()) for classes in clusters)
        together = self._retired_together + _pairs(classes.total() for classes in clusters)
        alike = _pairs(self._class_sizes.values())
        chance, best = together * alike / comb(scored, 2), (together + alike) / 2
        return {"scored": scored, "ari": (agreeing - chance) / (best - chance) if best != chance else 1.0}


def _pairs(sizes: Iterable[int]) -> int:
    return sum(comb(size, 2) for size in sizes)
