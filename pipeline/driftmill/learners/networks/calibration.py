"""Turns least-squares scores into probabilities."""

import numpy as np

from driftmill.learners.networks import kernels
from driftmill.state import Stateful

_FLATTEST, _SHARPEST = 0.1, 30.0
_MEMORY = 0.95
_CAUTION = 1.0
"""Curvature assumed beforehand, so that a few rows move the sharpness little."""


class Calibration(Stateful, stored_as="calibration"):
    """A softmax whose sharpness takes Newton steps on the log loss of rows not yet learned."""

    def __init__(self) -> None:
        self.sharpness = 5.0
        self.curvature = 0.0

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Overwrites `scores`."""
        kernels.softmax(scores, self.sharpness)
        return scores

    def learn(self, scores: np.ndarray, y: np.ndarray) -> None:
        slope, curvature = kernels.log_loss_slopes(scores, self.probabilities(scores.copy()), y)
        self.curvature = _MEMORY * self.curvature + curvature
        step = min(max(slope / (self.curvature + _CAUTION), -1.0), 0.25 * self.sharpness)
        self.sharpness = min(max(self.sharpness - step, _FLATTEST), _SHARPEST)
