"""The categories of an ART network, and the clusters that they belong to."""

from dataclasses import dataclass

import numpy as np

from driftmill.learners.art import kernels
from driftmill.learners.art.kernels import CATEGORIES, CLUSTER, NEXT_CLUSTER, WINS
from driftmill.state import Stateful

SEARCHES = {"winner": kernels.WINNER, "full": kernels.FULL, "resonance": kernels.RESONANCE}


@dataclass(eq=False)
class Rules(Stateful, stored_as="rules"):
    upper: float
    lower: float
    search: str = "full"
    merge: bool = False
    alpha: float = 0.001
    beta: float = 1.0


def _complement_coded(unit: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.concatenate([unit, 1 - unit], axis=1))


def _least_overlap(vigilance: float, features: int) -> float:
    """The smallest overlap whose match, `overlap / features`, passes after rounding."""
    least = vigilance * features
    while least / features < vigilance:
        least = np.nextafter(least, np.inf)
    while least > 0 and np.nextafter(least, 0) / features >= vigilance:
        least = np.nextafter(least, 0)
    return float(least)


def follow(clusters: np.ndarray, merges: np.ndarray) -> np.ndarray:
    """What these clusters are called after the merges."""
    if not len(merges):
        return clusters
    heirs: dict[int, int] = {}
    for gone, kept in merges[::-1].tolist():
        heirs[gone] = heirs.get(kept, kept)
    return np.array([heirs.get(cluster, cluster) for cluster in clusters.tolist()], np.int64)


class Categories(Stateful, stored_as="categories"):
    """Boxes over rows scaled to about [0, 1].

    Nothing is clipped. The overlap of a row and a box is the number of features less the side lengths of
    the box around both, wherever they lie, so a row far out of range matches nothing and founds a cluster.
    """

    def __init__(self, features: int, capacity: int, rules: Rules, dtype: np.dtype) -> None:
        self.rules = rules
        self.features = features
        self.upper = _least_overlap(rules.upper, features)
        self.lower = _least_overlap(rules.lower, features)
        self.weights = np.zeros((2 * features, capacity), dtype)
        self.norms = np.zeros(capacity, dtype)
        self.ledger = np.zeros((3, capacity), np.int64)
        self.tally = np.zeros(3, np.int64)

    def __len__(self) -> int:
        return int(self.tally[CATEGORIES])

    @property
    def clusters(self) -> np.ndarray:
        """The cluster of each category."""
        return self.ledger[CLUSTER, : len(self)]

    @property
    def next_cluster(self) -> int:
        return int(self.tally[NEXT_CLUSTER])

    @next_cluster.setter
    def next_cluster(self, number: int) -> None:
        self.tally[NEXT_CLUSTER] = number

    def sizes(self) -> tuple[np.ndarray, np.ndarray]:
        """The living clusters, and how many rows the categories of each have won."""
        clusters, position = np.unique(self.clusters, return_inverse=True)
        return clusters, np.bincount(position, self.ledger[WINS, : len(self)]).astype(np.int64)

    def learn(
        self, unit: np.ndarray, given: np.ndarray | None = None, displace: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's cluster as it is called afterwards, and the merges as rows of (given up, kept)."""
        rules = self.rules
        clusters, merges = kernels.learn(
            _complement_coded(unit),
            np.full(len(unit), -1) if given is None else given,
            self.weights,
            self.norms,
            self.ledger,
            self.tally,
            self.upper,
            self.lower,
            SEARCHES[rules.search],
            bool(rules.merge),
            displace,
            float(rules.alpha),
            float(rules.beta),
        )
        return follow(clusters, merges), merges

    def assign(self, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's cluster, and how far its best match lies from the lower vigilance towards 1."""
        chosen, overlap = kernels.recognise(
            _complement_coded(unit), self.weights, self.norms, len(self), float(self.rules.alpha)
        )
        room = max(self.features - self.lower, 1e-9)
        confidence = np.where(overlap < self.lower, 0, np.clip((overlap - self.lower) / room, 0.001, 1))
        return self.clusters[chosen], confidence.astype(np.float32)
