"""Weighs hyperedges on the buffer, and breeds a fitter population."""

from typing import NamedTuple

import numpy as np

from driftmill.learners.hypernetwork import kernels
from driftmill.learners.hypernetwork.edges import MAX_DEGREE, MIN_DEGREE, Edges, Voters
from driftmill.learners.hypernetwork.levels import variable_chances

_BREVITY_REWARD = 0.01
_BREADTH_PRIOR = 5
_LEAST_LIKELIHOOD = 0.01
_SIZE_COST = 0.01
_CHOICE_COST = 0.001
_FIRST_TURNOVER, _LAST_TURNOVER, _TURNOVER_GENERATIONS = 0.5, 0.1, 5
_PATIENCE = 3


class Generation(NamedTuple):
    edges: Edges
    matches: np.ndarray
    right: np.ndarray
    wrong: np.ndarray
    weights: np.ndarray
    true_votes: np.ndarray
    """What each row's own class receives."""
    fitness: float


class Evolution:
    """One window's work. `levels` and `y` are the buffer's, and every class from 0 up has a row in it."""

    def __init__(
        self, levels: np.ndarray, y: np.ndarray, size: int, alpha: float, rng: np.random.Generator
    ) -> None:
        self.levels, self.y, self.size, self.alpha, self.rng = levels, y, size, alpha, rng
        self.class_sizes = np.bincount(y)
        self.agreeing = kernels.agreeing_rows(levels)
        members = np.zeros((len(self.class_sizes), 64 * self.agreeing.shape[2]), bool)
        members[y, np.arange(len(y))] = True
        self.class_rows = np.packbits(members, axis=1, bitorder="little").view("<u8")
        self.chances = variable_chances(levels, y, len(self.class_sizes))
        self.degrees = np.arange(min(MIN_DEGREE, levels.shape[1]), min(MAX_DEGREE, levels.shape[1]) + 1)

    def run(self, survivors: Edges, generations: int) -> Generation:
        """The fittest generation, starting from the last window's edges."""
        current = best = self.judge(self.breed(survivors, max(self.size - len(survivors), 0)))
        growth, stalled = 1.0, 0
        for age in range(generations):
            cooled = np.exp(-age / _TURNOVER_GENERATIONS)
            removed = int(len(current.edges) * (_LAST_TURNOVER + (_FIRST_TURNOVER - _LAST_TURNOVER) * cooled))
            kept = current.edges[np.argsort(self.credits(current), kind="stable")[removed:]]
            size = min(max(len(kept) + round(growth * removed), self.size // 2), 2 * self.size)
            previous, current = current, self.judge(self.breed(kept, size - len(kept)))
            # Fitness is negative, so improvement shrinks the population.
            growth = min(max(current.fitness / previous.fitness, 0.5), 2.0)
            best, stalled = (current, 0) if current.fitness > best.fitness else (best, stalled + 1)
            if stalled == _PATIENCE:
                break
        return best

    def breed(self, survivors: Edges, count: int) -> Edges:
        """Adds `count` edges, of the degrees that have survived most."""
        odds = 1 + np.bincount(survivors.degrees(), minlength=MAX_DEGREE + 1)[self.degrees]
        degrees = self.rng.choice(self.degrees, count, p=odds / odds.sum())
        variables = kernels.draw_variables(self.chances, degrees, self.rng.random((count, MAX_DEGREE)))
        return survivors + Edges(self.rng.integers(len(self.y), size=count), variables)

    def judge(self, edges: Edges) -> Generation:
        rows, classes = len(self.y), len(self.class_sizes)
        labels, degrees = self.y[edges.sources], edges.degrees()
        matches = kernels.match(self.agreeing, rows, edges.variables, self._vertex_levels(edges), 0)
        right, wrong = kernels.tally(matches, labels, self.class_rows)
        weights = np.maximum(self.alpha * right - (1 - self.alpha) * wrong + _BREVITY_REWARD / degrees, 0)
        # So that neither broad edges nor easy classes swamp the vote.
        weights /= right + wrong + _BREADTH_PRIOR
        mean_vote = np.bincount(labels, weights * right, classes) / self.class_sizes
        weights /= np.where(mean_vote > 0, mean_vote, 1)[labels]

        votes = kernels.vote(matches, labels, weights, classes, rows)
        true_votes, total = votes[self.y, np.arange(rows)], votes.sum(axis=0)
        margins = (2 * true_votes - total) / np.where(total > 0, total, 1)
        likelihood = np.log(np.maximum(margins, _LEAST_LIKELIHOOD)).mean()
        bulk = degrees.sum() / (self.size * self.degrees.mean())
        choice = np.log(self.chances)[edges.variables[edges.variables >= 0]].sum() / len(edges)
        fitness = float(likelihood - _SIZE_COST * bulk + _CHOICE_COST * choice)
        return Generation(edges, matches, right, wrong, weights, true_votes, fitness)

    def credits(self, generation: Generation) -> np.ndarray:
        """Each edge's share of the right votes: an edge that alone covers some rows is worth keeping."""
        worth = 1 / np.where(generation.true_votes > 0, generation.true_votes, 1)
        labels = self.y[generation.edges.sources]
        return kernels.credit(generation.matches, labels, generation.weights, self.class_rows, worth)

    def voters(self, generation: Generation) -> Voters:
        weighty = generation.weights > 0
        edges = generation.edges[weighty]
        return Voters(
            edges.variables,
            self._vertex_levels(edges),
            self.y[edges.sources],
            generation.weights[weighty],
            generation.right[weighty],
            generation.wrong[weighty],
            self.class_sizes / len(self.y),
        )

    def _vertex_levels(self, edges: Edges) -> np.ndarray:
        return self.levels[edges.sources[:, None], edges.variables]
