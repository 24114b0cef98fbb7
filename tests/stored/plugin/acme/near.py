"""The nearest class mean. Its classes have the same names as those in `far`."""

import numpy as np

from driftmill.learners import Classifier
from driftmill.state import Stateful


class Means(Stateful):
    def __init__(self):
        self.sums, self.counts = {}, {}

    def add(self, x, y):
        for each in np.unique(y).tolist():
            self.sums[each] = self.sums.get(each, 0) + x[y == each].sum(axis=0)
            self.counts[each] = self.counts.get(each, 0) + int((y == each).sum())


class Model(Classifier):
    def __init__(self, sharpness=1.0):
        self.sharpness = sharpness

    def rebuild(self, x, y):
        self.means_ = Means()
        self.update(x, y, None)

    def update(self, x, y, work):
        self.means_.add(x, y)
        self.draw_ = self.rng_.random()

    def estimate(self, x):
        proba = np.zeros((len(x), self.n_classes_))
        for each, total in self.means_.sums.items():
            distance = ((x - total / self.means_.counts[each]) ** 2).sum(axis=1)
            proba[:, each] = (1 + distance) ** -self.sharpness
        return proba / proba.sum(axis=1, keepdims=True), None
