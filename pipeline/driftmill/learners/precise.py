"""A classifier that streams in float32 and answers scikit-learn's `predict` in float64."""

from typing import Any

import numpy as np

from driftmill.learners.classifier import Classifier
from driftmill.model.inference import Inference

_SLICE_ROWS = 2000
"""Rows estimated at once, so that the work's memory does not grow with the table."""


class PreciseClassifier(Classifier):
    """Its `estimate` must also take a float64 `x`, and then multiply in float64.

    BLAS rounds a row differently in each shape of matrix. In float32 that shows in the sixth digit, and
    scikit-learn promises that a row's answer does not depend on its neighbours to the seventh.
    """

    def _infer_array(self, X: Any) -> Inference:
        rows = self._checked_rows(X)
        x = self._array_model.encode(rows)
        parts = np.split(x, range(_SLICE_ROWS, len(x), _SLICE_ROWS))
        proba = np.concatenate([self.estimate(part.astype(np.float64))[0] for part in parts])
        return Inference(x, proba.argmax(axis=1), proba.max(axis=1), x[:, :0], proba)
