"""River's Hoeffding tree as a driftmill learner."""

from functools import cached_property

import numpy as np
from river.tree import HoeffdingTreeClassifier

from driftmill.learners import Classifier


class RiverTree(Classifier):
    """A River model cannot be stored without pickle, so this stores the rows that it has learned."""

    def __init__(self, window: int = 5000) -> None:
        self.window = window

    @cached_property
    def tree(self) -> HoeffdingTreeClassifier:
        """Left out of snapshots, and so grown again on first use after a restore."""
        tree = HoeffdingTreeClassifier()
        _teach(tree, self.x_, self.y_)
        return tree

    def rebuild(self, x: np.ndarray, y: np.ndarray) -> None:
        self.x_, self.y_ = x[-self.window :].copy(), y[-self.window :].copy()
        vars(self).pop("tree", None)

    def update(self, x: np.ndarray, y: np.ndarray, work: np.ndarray) -> None:
        _teach(self.tree, x, y)
        self.x_, self.y_ = np.concatenate([self.x_, x]), np.concatenate([self.y_, y])
        if len(self.y_) >= 2 * self.window:
            self.rebuild(self.x_, self.y_)

    def estimate(self, x: np.ndarray) -> tuple[np.ndarray, None]:
        proba = np.zeros((len(x), self.n_classes_))
        for out, row in zip(proba, x.tolist(), strict=True):
            for index, share in self.tree.predict_proba_one(dict(enumerate(row))).items():
                out[index] = share
        return proba, None


def _teach(tree: HoeffdingTreeClassifier, x: np.ndarray, y: np.ndarray) -> None:
    for row, index in zip(x.tolist(), y.tolist(), strict=True):
        tree.learn_one(dict(enumerate(row)), index)
