"""Pools the experts' opinions log-linearly, with weights fitted online to the log loss."""

import numpy as np
from numba import njit

from driftmill.state import Stateful

STIFF = 20.0
ROWS = 3000


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _derivatives(evidence, proba, y, gradient, curvature):
    experts = evidence.shape[1]
    mean = np.zeros(experts)
    away = np.zeros(experts)
    for row in range(len(y)):
        if y[row] >= evidence.shape[2]:
            continue
        for expert in range(experts):
            mean[expert] = 0
            for kind in range(evidence.shape[2]):
                mean[expert] += proba[row, kind] * evidence[row, expert, kind]
            gradient[expert] += evidence[row, expert, y[row]] - mean[expert]
        for kind in range(evidence.shape[2]):
            weight = 0.8 * proba[row, kind] + 0.2 * (kind == y[row])
            if weight > 1e-4:
                for expert in range(experts):
                    away[expert] = evidence[row, expert, kind] - mean[expert]
                for expert in range(experts):
                    for other in range(experts):
                        curvature[expert, other] += weight * away[expert] * away[other]


class Pool(Stateful):
    def __init__(self, prior: np.ndarray) -> None:
        self.prior = prior
        self.weights = prior.copy()
        self.curvature = np.zeros((len(prior), len(prior)))

    def combine(self, evidence: np.ndarray) -> np.ndarray:
        score = self.weights.astype(np.float32) @ evidence
        proba = np.exp(score - score.max(axis=1, keepdims=True))
        return proba / proba.sum(axis=1, keepdims=True)

    def learn(self, evidence: np.ndarray, y: np.ndarray) -> None:
        fading = 1 - np.exp(-len(y) / ROWS)
        gradient = fading * STIFF * (self.prior - self.weights)
        self.curvature *= 1 - fading
        _derivatives(evidence, self.combine(evidence), y, gradient, self.curvature)
        self.weights += np.linalg.solve(self.curvature + STIFF * np.eye(len(gradient)), gradient)
