"""A network with one hidden layer. Its memory is its weights, so it goes on learning past any window."""

import numpy as np
from numba import njit

from driftmill.learners.auto.window import Window
from driftmill.state import Stateful

_HIDDEN = 64
_MOST_COLUMNS = 256
_RATE = 0.02
_NEW_ROWS, _OLD_ROWS = 25, 39
"""Of each step: rows that have just come, and rows drawn from the window."""
_LEAST_STEPS = 20
_REFRESHER_ROWS = 600
"""Of a rebuilt window, the rows that a perceptron needs if it has learned before."""
_AVERAGING = 0.3
"""It predicts with a running mean of its weights, which is steadier than the last of them."""


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _train(
    first: np.ndarray,
    second: np.ndarray,
    columns: np.ndarray,
    classes: np.ndarray,
    used: np.ndarray,
    batches: np.ndarray,
    steps_before: int,
) -> None:
    """An RMSprop step down the softmax loss for each row of `batches`, which holds places in the window.

    A layer is its weights, their mean squared gradients, and their running mean.
    """
    x = np.ones((len(used) + 1, batches.shape[1]), np.float32)
    for step in range(len(batches)):
        places = batches[step]
        for column in range(len(used)):
            for row in range(len(places)):
                x[column, row] = columns[used[column], np.uint64(places[row])]
        hidden = np.dot(x.T, first[0])
        nodes = hidden.ravel()
        for at in range(len(nodes)):
            nodes[at] = max(nodes[at], np.float32(0))
        errors = np.dot(hidden, second[0])
        for row in range(len(places)):
            top, total = np.float32(-1e30), np.float32(0)
            for kind in range(errors.shape[1]):
                top = max(top, errors[row, kind])
            for kind in range(errors.shape[1]):
                below = errors[row, kind] - top
                errors[row, kind] = np.exp(below) if below > -12 else np.float32(0)
                total += errors[row, kind]
            for kind in range(errors.shape[1]):
                errors[row, kind] /= total
            errors[row, classes[places[row]]] -= 1
        back = np.dot(errors, second[0].T)
        passed = back.ravel()
        for at in range(len(nodes)):
            passed[at] = passed[at] if nodes[at] > 0 else np.float32(0)
        fading = np.float32(max(1 / (steps_before + step + 1), 0.01))
        for layer, gradient in (first, np.dot(x, back)), (second, np.dot(hidden.T, errors)):
            weights, squares, means = layer[0].ravel(), layer[1].ravel(), layer[2].ravel()
            slopes = gradient.ravel()
            for at in range(len(slopes)):
                squares[at] += (slopes[at] * slopes[at] + np.float32(1e-12) - squares[at]) * fading
                weights[at] -= np.float32(_RATE) * slopes[at] / (np.sqrt(squares[at]) + np.float32(0.01))
                means[at] += (weights[at] - means[at]) * np.float32(_AVERAGING)


class Perceptron(Stateful, stored_as="class-perceptron"):
    def __init__(self, relevance: np.ndarray, rng: np.random.Generator) -> None:
        self.rng = np.random.default_rng(rng.integers(1 << 63))
        self.width = len(relevance)
        self.used = np.sort(np.argsort(-relevance, kind="stable")[:_MOST_COLUMNS])
        self.first = np.zeros((3, len(self.used) + 1, _HIDDEN), np.float32)
        self.first[::2] = self.rng.normal(size=self.first.shape[1:]) / np.sqrt(len(self.used))
        self.second = np.zeros((3, _HIDDEN, 0), np.float32)
        self.steps = 0

    def learn(self, count: int, window: Window, n_classes: int) -> None:
        """Learns the window's newest `count` rows."""
        if extra := n_classes - self.second.shape[2]:
            self.second = np.pad(self.second, ((0, 0), (0, 0), (0, extra)))
        count = min(count, _REFRESHER_ROWS) if self.steps else count
        steps = max(-(-count // _NEW_ROWS), _LEAST_STEPS - self.steps)
        new = window.count - count + np.arange(steps * min(count, _NEW_ROWS)).reshape(steps, -1) % count
        # The square favours new rows.
        old = (window.count * (1 - self.rng.random((steps, _OLD_ROWS)) ** 2)).astype(np.int64)
        batches = np.hstack([new, np.minimum(old, window.count - 1)])
        _train(self.first, self.second, window.columns, window.labels, self.used, batches, self.steps)
        self.steps += steps

    def score(self, x: np.ndarray, out: np.ndarray) -> None:
        """Writes log-odds by class and row."""
        hidden = x.take(self.used, axis=1) @ self.first[2, :-1]
        hidden += self.first[2, -1]
        np.matmul(self.second[2].T, np.maximum(hidden, 0, out=hidden).T, out=out)
