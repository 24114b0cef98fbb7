"""A population of hyperedges, and its vote."""

from dataclasses import dataclass

import numpy as np

from driftmill.learners.hypernetwork import kernels
from driftmill.rows import Selection
from driftmill.state import Stateful

MIN_DEGREE, MAX_DEGREE = 3, 10
_DOUBT = 0.05
"""A vote of this weight is half believed. A class's rows get a vote of 1 on average."""
_MAX_MISSES = 2
_TRUST_A_MISS = 0.5


@dataclass(eq=False)
class Edges(Stateful, stored_as="edges"):
    """An edge copies its class, and its levels of a few variables, from one row of the buffer."""

    sources: np.ndarray
    variables: np.ndarray
    """`MAX_DEGREE` for each edge, padded with -1."""

    @classmethod
    def none(cls) -> "Edges":
        return cls(np.empty(0, np.int64), np.empty((0, MAX_DEGREE), np.int32))

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, which: Selection) -> "Edges":
        return Edges(self.sources[which], self.variables[which])

    def __add__(self, other: "Edges") -> "Edges":
        return Edges(np.r_[self.sources, other.sources], np.concatenate([self.variables, other.variables]))

    def degrees(self) -> np.ndarray:
        return np.count_nonzero(self.variables >= 0, axis=1)

    def after_dropping(self, rows: int) -> "Edges":
        """Those whose source outlives the buffer's oldest `rows`."""
        kept = self[self.sources >= rows]
        return Edges(kept.sources - rows, kept.variables)


@dataclass(eq=False)
class Voters(Stateful, stored_as="voters"):
    """The edges that carry weight, complete without the buffer."""

    variables: np.ndarray
    levels: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    right: np.ndarray
    wrong: np.ndarray
    """How many buffer rows of its own class, and of others, each edge matched."""
    shares: np.ndarray
    """Of each class in the buffer: the answer where no edge votes."""

    def votes(self, levels: np.ndarray, misses: int = 0) -> np.ndarray:
        """For each row and class, the weight of the edges with at most `misses` disagreeing vertices."""
        rows = len(levels)
        matches = kernels.match(kernels.agreeing_rows(levels), rows, self.variables, self.levels, misses)
        return kernels.vote(matches, self.labels, self.weights, len(self.shares), rows).T

    def probabilities(self, levels: np.ndarray) -> np.ndarray:
        """Shares of the vote, drawn towards even where it is faint or had to allow disagreeing vertices."""
        proba, silent = np.tile(self.shares, (len(levels), 1)), np.arange(len(levels))
        for misses in range(_MAX_MISSES + 1):
            if not len(silent):
                break
            votes = self.votes(levels[silent], misses)
            total = votes.sum(axis=1, keepdims=True)
            believed = _TRUST_A_MISS**misses * votes / (total + _DOUBT)
            believed += (1 - believed.sum(axis=1, keepdims=True)) / len(self.shares)
            heard = total[:, 0] > 0
            proba[silent[heard]] = believed[heard]
            silent = silent[~heard]
        return proba
