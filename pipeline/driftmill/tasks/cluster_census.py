"""What the predictions of any clusterer hold: each number's rows, examples and traits."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from driftmill.events import LEAST_CLUSTER_ROWS, ClusterProfile, Trait
from driftmill.model.inference import Inference
from driftmill.model.model import Model
from driftmill.rows import Id
from driftmill.state import Stateful
from driftmill.tasks.cluster_traits import find_traits

EXAMPLES = 5
MOST_DESCRIBED = 100
MOST_NUMBERS = 2000
"""Past this many, the numbers with the fewest rows for their idle time are forgotten."""
_LONGEST_WAIT = 20_000
"""Rows between two looks at every cluster's traits."""


@dataclass(eq=False)
class _Tally(Stateful, stored_as="cluster-tally"):
    rows: int = 0
    last_row: int = 0
    examples: list[Id] = field(default_factory=list)
    traits: list[dict[str, Any]] | None = None
    has_ended: bool = False


class ClusterCensus(Stateful, stored_as="cluster-census"):
    def __init__(self) -> None:
        self.tallies: dict[int, _Tally] = {}
        self.rows = 0
        """Of those predicted with a number."""
        self.next_look = 0

    def add(self, ids: np.ndarray, sent: Inference, placed: np.ndarray) -> None:
        """Takes a chunk's predictions, and the clusters in which the learner then placed its rows."""
        self.rows += int((sent.choice >= 0).sum())
        order = np.argsort(-sent.confidence, kind="stable")
        familiar = order[sent.confidence[order] > 0]
        typical = _first_ids(sent.choice[familiar], ids[familiar])
        for cluster, rows in Counter(sent.choice[sent.choice >= 0].tolist()).items():
            tally = self._tally(cluster)
            tally.examples = (typical.get(cluster, []) + (tally.examples if tally.rows else []))[:EXAMPLES]
            tally.rows, tally.has_ended = tally.rows + rows, False
        # A cluster is announced before any prediction holds its number.
        moved = (placed != sent.choice) & (placed >= 0)
        for cluster, founders in _first_ids(placed[moved], ids[moved]).items():
            if not (tally := self._tally(cluster)).rows:
                tally.examples = (founders + tally.examples)[:EXAMPLES]
        if len(self.tallies) > MOST_NUMBERS:
            self.tallies = dict(sorted(self.tallies.items(), key=self._staleness)[: MOST_NUMBERS * 3 // 4])

    def refresh(self, model: Model, is_regrouped: bool) -> None:
        """Keeps the traits current, at a small share of the cost of clustering."""
        largest = list(self.sizes())[:MOST_DESCRIBED]
        if is_regrouped or self.rows >= self.next_look:
            self.next_look = self.rows + min(self.rows, _LONGEST_WAIT)
            held = self.describe(model, largest)
            for cluster, tally in self.tallies.items():
                tally.has_ended |= cluster not in held
        elif unknown := [cluster for cluster in largest if self.tallies[cluster].traits is None]:
            self.describe(model, unknown)

    def describe(self, model: Model, clusters: list[int]) -> set[int]:
        """Finds these clusters' traits in the model's remembered rows. Returns all that have such rows."""
        rows, placed = model.buffer.recall()
        found = find_traits(rows, placed, clusters)
        for cluster in clusters:
            tally = self.tallies.get(cluster) or self._tally(cluster)
            tally.traits = msgspec.to_builtins(found[cluster]) if cluster in found else tally.traits or []
        return set(np.unique(placed).tolist())

    def end(self, cluster: int) -> None:
        if cluster in self.tallies:
            self.tallies[cluster].has_ended = True

    def sizes(self, least: int = LEAST_CLUSTER_ROWS) -> dict[int, int]:
        """The largest first."""
        sizes = [(cluster, tally.rows) for cluster, tally in self.tallies.items() if tally.rows >= least]
        return dict(sorted(sizes, key=lambda pair: (-pair[1], pair[0])))

    def profiles(self, most: int = MOST_DESCRIBED) -> list[ClusterProfile]:
        return [self.profile(cluster, rows, self.rows) for cluster, rows in list(self.sizes().items())[:most]]

    def profile(self, cluster: int, rows: int, among: int) -> ClusterProfile:
        tally = self.tallies[cluster]
        traits = msgspec.convert(tally.traits or [], list[Trait])
        return ClusterProfile(cluster, rows, rows / among, traits, list(tally.examples), tally.has_ended)

    @classmethod
    def of_remembered(cls, model: Model) -> "ClusterCensus":
        """For a model that has predicted nothing since it was made or loaded. It has no ids."""
        census = cls()
        if model.is_fitted:
            placed = model.buffer.recall()[1]
            census.tallies = {c: _Tally(rows) for c, rows in Counter(placed[placed >= 0].tolist()).items()}
            census.rows = sum(tally.rows for tally in census.tallies.values())
            census.refresh(model, is_regrouped=True)
        return census

    def _tally(self, cluster: int) -> _Tally:
        tally = self.tallies.get(cluster) or self.tallies.setdefault(cluster, _Tally())
        tally.last_row = self.rows
        return tally

    def _staleness(self, item: tuple[int, _Tally]) -> float:
        return (self.rows - item[1].last_row) / (item[1].rows + 1)


def _first_ids(clusters: np.ndarray, ids: np.ndarray) -> dict[int, list[Id]]:
    found: dict[int, list[Id]] = {}
    for cluster, key in zip(clusters.tolist(), ids.tolist(), strict=True):
        found.setdefault(cluster, []).append(key)
    return found
