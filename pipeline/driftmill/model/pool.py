"""Pools the experts' opinions log-linearly, with weights fitted online to the log loss."""

import numpy as np
from numba import njit
from scipy.linalg.lapack import dposv

from driftmill.state import Stateful

_STIFFNESS = 20.0
"""The precision of the prior on each weight."""
_SPAN = 3000
_STEP = 250
_DOUBT = 0.01
"""Added to every probability, so that no expert can veto a class."""


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def add_derivatives(
    evidence: np.ndarray, proba: np.ndarray, y: np.ndarray, gradient: np.ndarray, curvature: np.ndarray
) -> None:
    """Of the log likelihood. The curvature leans a little to the true class, which tempers a surprise."""
    _, classes, experts = evidence.shape
    mean, away = np.zeros(experts), np.zeros(experts)
    for row in range(len(y)):
        if y[row] >= classes:
            continue
        for expert in range(experts):
            mean[expert] = 0
            for kind in range(classes):
                mean[expert] += proba[row, kind] * evidence[row, kind, expert]
            gradient[expert] += evidence[row, y[row], expert] - mean[expert]
        for kind in range(classes):
            weight = 0.8 * proba[row, kind] + 0.2 * (kind == y[row])
            if weight > 1e-4:
                for expert in range(experts):
                    away[expert] = evidence[row, kind, expert] - mean[expert]
                for expert in range(experts):
                    for other in range(experts):
                        curvature[expert, other] += weight * away[expert] * away[other]


class Pool(Stateful, stored_as="pool"):
    """A Newton step for each chunk, on a curvature that fades. Fitting the log loss also calibrates."""

    def __init__(self, prior: np.ndarray) -> None:
        self.prior = prior
        self.weights = prior.copy()
        self.curvature = np.zeros((len(prior), len(prior)))

    @staticmethod
    def evidence(votes: np.ndarray) -> np.ndarray:
        """Turns votes by expert, class and row into a row each of log probabilities, class after class."""
        shares = votes / (votes.sum(axis=1, keepdims=True) + 1e-20)
        shares += min(_DOUBT, 10 * _DOUBT / votes.shape[1])
        return np.log(shares, out=shares).T.reshape(votes.shape[2], -1)

    def combine(self, evidence: np.ndarray) -> np.ndarray:
        scores = evidence.reshape(-1, len(self.weights)) @ self.weights.astype(np.float32)
        scores = scores.reshape(len(evidence), -1).T.copy()
        odds = np.exp(np.maximum(scores - scores.max(axis=0), -60))
        return (odds / odds.sum(axis=0)).T.copy()

    def learn(self, evidence: np.ndarray, y: np.ndarray, stiffness: float = _STIFFNESS) -> None:
        experts = len(self.weights)
        for start in range(0, len(y), _STEP):
            part, classes = np.ascontiguousarray(evidence[start : start + _STEP]), y[start : start + _STEP]
            fading = 1 - np.exp(-len(part) / _SPAN)
            gradient = fading * stiffness * (self.prior - self.weights)
            self.curvature *= 1 - fading
            proba = self.combine(part)
            add_derivatives(part.reshape(len(part), -1, experts), proba, classes, gradient, self.curvature)
            self.weights += dposv(self.curvature + stiffness * np.eye(experts), gradient)[1]
