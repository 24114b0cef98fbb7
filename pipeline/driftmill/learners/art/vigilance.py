"""Measures a sample of rows, so that vigilances can follow the data.

A distance here is the mean absolute difference of the features: one less the match of a row with a box
that holds only the other. A reach is one less a vigilance.
"""

from functools import cached_property

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist, pdist, squareform

_SAMPLE_ROWS = 600
_SAMPLE_CELLS = 100_000
_FALLBACK_REACH = 0.1
_CLEAR_GAP = 2.0
"""How many times further apart than their own parts groups must lie to count as separate."""


class VigilanceEstimator:
    def __init__(self, unit: np.ndarray) -> None:
        self.unit = unit
        count = min(len(unit), _SAMPLE_ROWS, max(50, _SAMPLE_CELLS // unit.shape[1]))
        # Not every k-th row, which would fall in step with a stream that takes turns among sources.
        self.sample = unit[np.random.default_rng(0).permutation(len(unit))[:count]]
        self.distances = pdist(self.sample, "cityblock") / unit.shape[1]
        self.mean = float(self.distances.mean()) if count > 1 else 0.0

    def densest_first(self) -> np.ndarray:
        """An order in which clusters are founded at their cores and grow outwards."""
        rank = min(max(3, len(self.sample) // 30), len(self.sample) - 1)
        radii = [
            np.partition(cdist(block, self.sample, "cityblock"), rank, axis=1)[:, rank]
            for block in np.array_split(self.unit, 1 + len(self.unit) // 2000)
        ]
        return np.argsort(np.concatenate(radii), kind="stable")

    def cluster_reach(self) -> float:
        """For clusters that touch: about the distance from a cluster's core to its rim."""
        if not self.mean:
            return _FALLBACK_REACH
        # In many dimensions even a row's nearest neighbour is far, and a shorter reach would join nothing.
        neighbour = float(np.median(self._neighbour_distances))
        return min(max(0.42 * self.mean, min(1.45 * neighbour, 0.55 * self.mean)), 1.0)

    def core_reach(self) -> float:
        """How near to a denser row the core of a group must be, for the two to be one cluster.

        It is the deviation of the distances, which is small where many groups lie equally far apart.
        """
        if not self.mean:
            return _FALLBACK_REACH
        # Capped, so that a few far rows do not make all the others one cluster.
        distances = np.minimum(self.distances, np.quantile(self.distances, 0.97))
        return float(min(distances.std(), 0.6 * distances.mean()))

    def novelty_reach(self) -> float:
        """For clusters that are already drawn: a row further than this from all of them is novel."""
        if not self.mean:
            return _FALLBACK_REACH
        return min(1.2 * max(float(np.quantile(self._neighbour_distances, 0.98)), self.cluster_reach()), 1.0)

    def box_reach(self) -> float:
        """For clusters of one box each, which has to span a whole group."""
        reach = 0.85 * self.mean
        gap, is_clear = self.gap_reach()
        if is_clear:
            groups = fcluster(self._tree, gap, "distance")
            within = self.distances[pdist(groups[:, None], "hamming") == 0]
            reach = min(reach, max(2 * float(within.mean()), gap))
        return min(reach, 1.0) or _FALLBACK_REACH

    def gap_reach(self) -> tuple[float, bool]:
        """A reach inside a gap between groups of rows, and whether the gap is clear.

        It is the narrowest clear gap, so that groups of groups are told apart; failing that, the clearest.
        """
        heights = self._joining_heights()
        if len(heights) < 2:
            return self.cluster_reach(), False
        # The margin keeps repeated rows, which join at no height, from making every gap look clear.
        ratios = heights[1:] / (heights[:-1] + 0.03 * self.mean)
        gap = int(np.minimum(ratios, _CLEAR_GAP).argmax())
        reach = float(0.3 * heights[gap] + 0.7 * heights[gap + 1])
        return min(reach, 1.0) or _FALLBACK_REACH, bool(ratios[gap] >= _CLEAR_GAP)

    @cached_property
    def _neighbour_distances(self) -> np.ndarray:
        return np.partition(squareform(self.distances), 1, axis=1)[:, 1]

    @cached_property
    def _tree(self) -> np.ndarray:
        return linkage(self.distances, "single")

    def _joining_heights(self) -> np.ndarray:
        """The distances at which single linkage joins sizeable groups, once most rows are in such a group."""
        if not self.mean:
            return np.empty(0)
        count = len(self.sample)
        tree = self._tree
        sides = np.concatenate([np.ones(count), tree[:, 3]])[tree[:, :2].astype(int)]
        least = max(4, count // 50)
        grouped = np.cumsum((sides * (sides < least)).sum(axis=1) * (tree[:, 3] >= least))
        if not (formed := grouped >= 0.9 * count).any():
            return np.empty(0)
        return np.concatenate([tree[formed, 2][:1], tree[formed & (sides.min(axis=1) >= least), 2]])
