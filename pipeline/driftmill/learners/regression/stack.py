"""Weighs several estimates of one number by how well each mixture has lately predicted."""

import numpy as np
from scipy.optimize import nnls

from driftmill.state import Stateful

_MEMORY_ROWS = 1000
_PRIOR_ROWS = 8.0
"""The pull towards the first weights is worth this many rows."""
_WILD = 6.0
"""A row whose error is more than this many times the usual counts as if it were that."""


class Stack(Stateful, stored_as="stack"):
    """Least squares over weights that are not negative and sum to 1, with older rows fading."""

    def __init__(self, prior: np.ndarray) -> None:
        self.prior = prior / prior.sum()
        self.weights = self.prior.copy()
        self.products = np.zeros((len(prior), len(prior)))
        """The mean product of each two experts' errors."""
        self.rows = 0.0

    def learn(self, errors: np.ndarray) -> None:
        """`errors` has a column for each expert, and rows that none of them has learned."""
        sizes = np.abs(errors).mean(axis=1)
        usual = max(np.sqrt(self.products.diagonal().mean()), np.sort(sizes)[(len(sizes) - 1) * 3 // 4], 1e-9)
        errors = errors * (_WILD * usual / np.maximum(sizes, _WILD * usual))[:, None]
        kept = self.rows * np.exp(-len(errors) / _MEMORY_ROWS)
        self.rows = kept + len(errors)
        self.products = (kept * self.products + errors.T @ errors) / self.rows
        count, products = len(self.prior), self.products / (self.products.trace() or 1.0)
        products += 1e-10 * np.eye(count)
        root, pull = (
            np.linalg.cholesky(products).T,
            np.sqrt(products.diagonal().min() * _PRIOR_ROWS / self.rows),
        )
        # The heavy last equation holds the sum at 1.
        system = np.vstack([root, pull * np.eye(count), np.full(count, 100.0)])
        weights = nnls(system, np.concatenate([np.zeros(count), pull * self.prior, [100.0]]), maxiter=1000)[0]
        self.weights = weights / weights.sum()
