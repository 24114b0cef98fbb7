"""A small network of two hidden layers, trained by Adam on rows drawn again from the window."""

from typing import Any

import numpy as np
from numba import njit

from driftmill.learners.regression.window import RingWindow
from driftmill.state import Stateful

_HIDDEN = 48
"""The last node of each hidden layer is a constant 1, as is the last input."""
_BATCH = 48
_REPLAYS, _MOST_REPLAYS = 16, 64
"""Rows drawn for each new one. With fewer than `_EARLY_ROWS` in the window, more are drawn."""
_EARLY_ROWS = 2000
_RATE = 0.01
_DECAY = 0.06
"""Of the weights, at `_EARLY_ROWS`. It falls as rows come, as a prior's say does."""
_AVERAGING = 0.06
_HUBER = np.float32(3)
_MOST_COLUMNS = 128
_WEIGHTS, _MOMENTUM, _SQUARES, _MEAN = range(4)
_FAINT = np.float32(1e-12)
"""Keeps slow subnormal numbers out."""
_ZERO, _TENTH, _HUNDREDTH = np.float32(0), np.float32(0.1), np.float32(0.01)
_INNER: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_inner: Any = njit(nogil=True, fastmath=False, **_INNER)


@_inner
def _layers(flat: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    third = len(flat) - 2 * _HIDDEN
    second = third - _HIDDEN * _HIDDEN
    return (
        flat[:second].reshape(-1, _HIDDEN),
        flat[second:third].reshape(-1, _HIDDEN),
        flat[third:].reshape(-1, 2),
    )


@_inner
def _activate(nodes: np.ndarray) -> None:
    for row in range(len(nodes)):
        for node in range(_HIDDEN):
            nodes[row, node] = max(nodes[row, node], _ZERO)
        nodes[row, _HIDDEN - 1] = 1


@_inner
def _pass_where_active(errors: np.ndarray, nodes: np.ndarray) -> None:
    for row in range(len(nodes)):
        for node in range(_HIDDEN):
            errors[row, node] = errors[row, node] if nodes[row, node] > 0 else _ZERO
        errors[row, _HIDDEN - 1] = 0


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _train(
    state: np.ndarray,
    columns: np.ndarray,
    used: np.ndarray,
    targets: np.ndarray,
    batches: np.ndarray,
    steps_before: int,
    decay: float,
) -> None:
    """A step for each row of `batches`, which holds places in the window."""
    weights, momentum, squares, mean = state[_WEIGHTS], state[_MOMENTUM], state[_SQUARES], state[_MEAN]
    slopes, x = np.empty(len(weights), np.float32), np.empty((_BATCH, len(used) + 1), np.float32)
    (first, second, third), (first_slopes, second_slopes, third_slopes) = _layers(weights), _layers(slopes)
    for step in range(len(batches)):
        for row in range(_BATCH):
            for column in range(len(used)):
                x[row, column] = columns[used[column], batches[step, row]]
            x[row, len(used)] = 1
        lower = np.dot(x, first)
        _activate(lower)
        upper = np.dot(lower, second)
        _activate(upper)
        errors = np.dot(upper, third)
        for row in range(_BATCH):
            for view in range(2):
                error = errors[row, view] - targets[batches[step, row], view]
                errors[row, view] = min(max(error, -_HUBER), _HUBER)
        np.dot(upper.T, errors, third_slopes)
        upper_errors = np.dot(errors, third.T)
        _pass_where_active(upper_errors, upper)
        np.dot(lower.T, upper_errors, second_slopes)
        lower_errors = np.dot(upper_errors, second.T)
        _pass_where_active(lower_errors, lower)
        np.dot(x.T, lower_errors, first_slopes)

        steps = steps_before + step + 1.0
        rate = np.float32(_RATE * np.sqrt(1 - 0.99**steps))
        kept, share = np.float32(1 - np.minimum(rate * decay, 0.05)), np.float32(max(_AVERAGING, 1 / steps))
        for at in range(len(weights)):
            momentum[at] += _TENTH * (slopes[at] + _FAINT - momentum[at])
            squares[at] += _HUNDREDTH * (slopes[at] * slopes[at] + _FAINT - squares[at])
            weights[at] = kept * weights[at] - rate * momentum[at] / np.sqrt(squares[at])
            mean[at] += share * (weights[at] - mean[at])


class Perceptron(Stateful, stored_as="perceptron"):
    """It predicts with a running mean of its weights, which is far steadier than the latest."""

    def __init__(self, relevance: np.ndarray, rng: np.random.Generator) -> None:
        self.used = np.sort(np.argsort(-relevance, kind="stable")[:_MOST_COLUMNS])
        self.state = np.zeros((4, (len(self.used) + 1 + _HIDDEN + 2) * _HIDDEN), np.float32)
        first, second, _ = _layers.py_func(self.state[_WEIGHTS])
        emphasis = relevance[self.used] / relevance[self.used].mean() / np.sqrt(len(self.used))
        first[:] = rng.standard_normal(first.shape) * np.append(emphasis, 0.5)[:, None]
        second[:] = rng.standard_normal(second.shape) / np.sqrt(_HIDDEN)
        self.state[_MEAN] = self.state[_WEIGHTS]
        self.steps = 0
        self.owed = 0.0
        """Rows to be drawn that did not fill a batch."""

    def estimate(self, x: np.ndarray) -> np.ndarray:
        """A column for each view of the target."""
        first, second, third = _layers.py_func(self.state[_MEAN])
        lower = np.maximum(x.take(self.used, axis=1) @ first[:-1] + first[-1], 0)
        upper = np.maximum(lower[:, :-1] @ second[:-1] + second[-1], 0)
        return upper[:, :-1] @ third[:-1] + third[-1]

    def learn(self, window: RingWindow, new_rows: int, rng: np.random.Generator) -> None:
        scarcity = _EARLY_ROWS / len(window)
        self.owed += new_rows * min(_REPLAYS * max(scarcity, 1.0), _MOST_REPLAYS)
        steps, self.owed = divmod(self.owed, _BATCH)
        # The square favours new rows.
        ages = (len(window) * rng.random((int(steps), _BATCH)) ** 2).astype(np.int64)
        batches = window.places(ages)
        _train(self.state, window.columns, self.used, window.targets, batches, self.steps, _DECAY * scarcity)
        self.steps += len(batches)
