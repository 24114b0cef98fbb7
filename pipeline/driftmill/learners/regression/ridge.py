"""The networks' output layer, for a number in both of its views."""

import numpy as np

from driftmill.learners.networks.output import OutputLayer


class NumberLayer(OutputLayer, stored_as="number-layer"):
    def add_numbers(self, hidden: np.ndarray, targets: np.ndarray) -> None:
        self._add_products(hidden, targets.shape[1])
        self.new_sums += targets.T @ hidden
        self.new_counts += len(hidden) / targets.shape[1]


def with_constant(x: np.ndarray) -> np.ndarray:
    return np.concatenate([x, np.ones((len(x), 1), x.dtype)], axis=1)
