"""A small network of two hidden layers, trained by Adam on rows drawn again from the window."""

from itertools import pairwise

import numpy as np
from numba import njit

from driftmill.learners.regression.window import RingWindow
from driftmill.state import Stateful

_HIDDEN = 48
_BATCH = 48
_REPLAYS = 16
"""Rows drawn for each new one."""
_EARLY_ROWS = 2000
"""With fewer rows than this, more are drawn, up to `_MOST_REPLAYS`."""
_MOST_REPLAYS = 64
_RATE = 0.01
_DECAY = 0.03
_AVERAGING = 0.06
_RECENCY = 2.0
"""A drawn row's age is the window's length times a uniform draw to this power."""
_HUBER = 3.0
_MOST_COLUMNS = 128


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _adam(state: np.ndarray, slopes: np.ndarray, rate: float, decay: float, averaging: float) -> None:
    """One step. The rows of `state` are the weights, Adam's two moments and the weights' running mean."""
    weights, first, second, mean = state[0], state[1], state[2], state[3]
    step, kept, share = np.float32(rate), np.float32(1 - decay), np.float32(averaging)
    # The faint terms keep slow subnormal numbers out.
    faint = np.float32(1e-12)
    for at in range(len(weights)):
        first[at] += np.float32(0.1) * (slopes[at] + faint - first[at])
        second[at] += np.float32(0.01) * (slopes[at] * slopes[at] + faint - second[at])
        weights[at] = kept * weights[at] - step * first[at] / np.sqrt(second[at])
        mean[at] += share * (weights[at] - mean[at])


class Perceptron(Stateful, stored_as="perceptron"):
    """It predicts with a running mean of its weights, which is far steadier than the latest."""

    def __init__(self, relevance: np.ndarray, rng: np.random.Generator) -> None:
        self.used = np.sort(np.argsort(-relevance, kind="stable")[:_MOST_COLUMNS])
        self.sizes = [len(self.used), _HIDDEN, _HIDDEN, 2]
        self.state = np.zeros((4, sum((a + 1) * b for a, b in pairwise(self.sizes))), np.float32)
        for weights, _ in self._layers(self.state[0])[:-1]:
            weights[:] = rng.standard_normal(weights.shape) / np.sqrt(len(weights))
        first, offsets = self._layers(self.state[0])[0]
        first *= (relevance[self.used] / relevance[self.used].mean())[:, None]
        offsets[:] = rng.standard_normal(_HIDDEN) / 2
        self.state[3] = self.state[0]
        self.steps = 0
        self.owed = 0.0
        """Rows to be drawn that did not fill a batch."""

    def estimate(self, x: np.ndarray) -> np.ndarray:
        """A column for each view of the target."""
        return _forward(self._layers(self.state[3]), x.take(self.used, axis=1))[-1]

    def learn(self, window: RingWindow, new_rows: int, rng: np.random.Generator, recency: float = 0) -> None:
        self.owed += new_rows * min(_REPLAYS * max(_EARLY_ROWS / len(window), 1.0), _MOST_REPLAYS)
        steps, self.owed = divmod(self.owed, _BATCH)
        ages = (len(window) * rng.random((int(steps), _BATCH)) ** (recency or _RECENCY)).astype(np.int64)
        slopes = np.empty_like(self.state[0])
        layers, layer_slopes = self._layers(self.state[0]), self._layers(slopes)
        decay = _DECAY * (_EARLY_ROWS / len(window)) ** _DPOW
        columns = window.columns if len(self.used) == len(window.columns) else None
        for places in window.places(ages):
            x = (
                window.columns[self.used[:, None], places]
                if columns is None
                else columns.take(places, axis=1)
            )
            values = _forward(layers, x.T)
            error = values.pop() - window.targets.take(places, axis=0)
            np.minimum(np.maximum(error, -_HUBER, out=error), _HUBER, out=error)
            for depth in (2, 1, 0):
                np.dot(values[depth].T, error, out=layer_slopes[depth][0])
                np.add.reduce(error, axis=0, out=layer_slopes[depth][1])
                if depth:
                    error = np.dot(error, layers[depth][0].T)
                    error *= values[depth] > 0
            self.steps += 1
            rate = _RATE * (1 - 0.99**self.steps) ** 0.5
            _adam(self.state, slopes, rate, min(rate * decay, 0.05), max(_AVERAGING, 1 / self.steps))

    def _layers(self, flat: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Views of each layer's weights and offsets."""
        layers, start = [], 0
        for inputs, outputs in pairwise(self.sizes):
            block = flat[start : (start := start + (inputs + 1) * outputs)].reshape(inputs + 1, outputs)
            layers.append((block[:-1], block[-1]))
        return layers


_DPOW = 1.0


def _forward(layers: list[tuple[np.ndarray, np.ndarray]], x: np.ndarray) -> list[np.ndarray]:
    """The inputs, then each layer's outputs."""
    values = [x]
    for weights, offsets in layers:
        x = np.dot(x, weights)
        x += offsets
        values.append(x if len(values) == len(layers) else np.maximum(x, 0, out=x))
    return values
