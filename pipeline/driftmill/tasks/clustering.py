"""Clustering: every row is learned, and labels serve only to score a file."""

from collections import Counter, OrderedDict
from collections.abc import Iterable
from math import comb
from typing import Any

import numpy as np

from driftmill.events import Status
from driftmill.learners.classes import ClassTable
from driftmill.learners.clusterer import Clusterer
from driftmill.model.inference import Inference
from driftmill.model.model import Model
from driftmill.rows import Batch, Label, Rows
from driftmill.tasks.base import Predictions, Task

_LIVE_CLUSTERS = 20_000
"""Past this many, the cluster longest unused is summed up and forgotten."""


class Clustering(Task, stored_as="clustering"):
    name = "clustering"
    takes_labels = needs_labels = False

    def __init__(self) -> None:
        self.start_stream()

    def start_stream(self) -> None:
        self.novel_rows = 0

    def predict(self, model: Model, rows: Rows, inference: Inference) -> Predictions:
        clusters = [None if cluster < 0 else cluster for cluster in inference.choice.tolist()]
        return Predictions(clusters, inference.confidence.tolist())

    def send(self, model: Model, batch: Batch, inference: Inference, time: float) -> Predictions:
        said = self.predict(model, batch.rows, inference)
        self.novel_rows += said.confidences.count(0.0) if model.is_fitted else 0
        return said

    def learn_unlabelled(self, model: Model, batch: Batch, inference: Inference) -> None:
        assert isinstance(model.learner, Clusterer)
        model.learner.learn_unlabelled(model, batch.rows, inference.x)

    def report(self, status: Status, model: Model) -> None:
        status.counts["novel_rows"] = self.novel_rows
        status.clusters = int(getattr(model.learner, "n_clusters_", 0))

    def describe(self, model: Model) -> dict[str, Any]:
        return {"clusters": int(getattr(model.learner, "n_clusters_", 0))}

    def offline_scorer(self) -> "OfflineClusterScorer":
        return OfflineClusterScorer()


class OfflineClusterScorer:
    """The adjusted Rand index, from counts of pairs. A row with no cluster is a cluster of its own."""

    def __init__(self) -> None:
        self._classes = ClassTable()
        self._class_sizes: Counter[int] = Counter()
        self._clusters: OrderedDict[Label, Counter[int]] = OrderedDict()
        self._retired_together = self._retired_agreeing = 0

    def add(self, labels: np.ndarray, said: Predictions, is_scored: bool) -> None:
        if not is_scored:
            return
        truth = self._classes.number(labels).tolist()
        for (number, cluster), count in Counter(zip(truth, said.predictions, strict=True)).items():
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

    def result(self, status: Status) -> dict[str, Any]:
        return {"scored": self._class_sizes.total(), "ari": self._index(), "clusters": status.clusters}

    def _index(self) -> float | None:
        scored = self._class_sizes.total()
        if scored < 2:
            return None
        clusters = self._clusters.values()
        agreeing = self._retired_agreeing + sum(_pairs(classes.values()) for classes in clusters)
        together = self._retired_together + _pairs(classes.total() for classes in clusters)
        alike = _pairs(self._class_sizes.values())
        chance, best = together * alike / comb(scored, 2), (together + alike) / 2
        return (agreeing - chance) / (best - chance) if best != chance else 1.0


def _pairs(sizes: Iterable[int]) -> int:
    return sum(comb(size, 2) for size in sizes)
