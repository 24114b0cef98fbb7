"""A classifier that streams in float32 and answers scikit-learn's `predict` in float64."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted, validate_data

from driftmill.learners.base import ARRAY_CHECKS, Assessment
from driftmill.learners.classifier import Classifier


class PreciseClassifier(Classifier):
    """Its `estimate` must also take a float64 `x`, and then multiply in float64.

    BLAS rounds a row differently in each shape of matrix. In float32 that shows in the sixth digit, and
    scikit-learn promises that a row's answer does not depend on its neighbours to the seventh.
    """

    def _assess_array(self, X: Any) -> Assessment:
        check_is_fitted(self)
        assert self._encoder is not None
        x = self._encoder.transform(self._rows(validate_data(self, X, reset=False, **ARRAY_CHECKS)))
        proba, _ = self.estimate(x.astype(np.float64))
        return Assessment(x, proba.argmax(axis=1), proba.max(axis=1), x[:, :0], proba)
