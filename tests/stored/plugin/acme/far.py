"""The class mean that lies furthest along a row. Its classes have the same names as those in `near`."""

import numpy as np

from driftmill.learners import Classifier
from driftmill.state import Stateful


class Means(Stateful):
    def __init__(self, x, y, classes):
        self.directions = np.eye(classes)[y].T @ x / len(x)

    def along(self, x):
        return x @ self.directions.T


class Model(Classifier):
    def rebuild(self, x, y):
        self.means_ = Means(x, y, self.n_classes_)

    def update(self, x, y, work):
        self.rebuild(x, y)

    def estimate(self, x):
        weights = np.exp(self.means_.along(x))
        return weights / weights.sum(axis=1, keepdims=True), None
