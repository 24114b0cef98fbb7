"""The element-wise work between a network's matrix products, fused and in float32."""

import numpy as np
from numba import njit

_ZERO, _ONE = np.float32(0), np.float32(1)
_FAINTEST = np.float32(16)
"""exp(-16) is the smallest result, which also keeps slow subnormal numbers out of BLAS."""
_STEP = np.float32(-1 / 32)
_TAYLOR = tuple(np.float32(1 / factorial) for factorial in (2, 6, 24, 120))


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _fade(t: np.float32) -> np.float32:
    """exp(-t) for t >= 0, within 1e-5. Unlike a call to `exp`, a series and five squarings vectorise."""
    u = min(t, _FAINTEST) * _STEP
    value = _ONE + u * (_ONE + u * (_TAYLOR[0] + u * (_TAYLOR[1] + u * (_TAYLOR[2] + u * _TAYLOR[3]))))
    for _ in range(5):
        value *= value
    return value


@njit(cache=True, nogil=True, fastmath=True)
def gaussian(projected: np.ndarray, offsets: np.ndarray) -> None:
    """In place: exp(-(projected - offsets)²)."""
    for row in range(len(projected)):
        values = projected[row]
        for node in range(len(offsets)):
            distance = values[node] - offsets[node]
            values[node] = _fade(distance * distance)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def sigmoid(projected: np.ndarray, offsets: np.ndarray) -> None:
    """In place: 1 / (1 + exp(-(projected - offsets)))."""
    for row in range(len(projected)):
        values = projected[row]
        for node in range(len(offsets)):
            value = values[node] - offsets[node]
            faded = _fade(abs(value))
            values[node] = (_ONE if value >= _ZERO else faded) / (_ONE + faded)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def softmax(scores: np.ndarray, sharpness: float) -> None:
    """In place: each row's softmax of `sharpness * scores`."""
    rows, classes = scores.shape
    for row in range(rows):
        best = scores[row, 0]
        for column in range(1, classes):
            best = max(best, scores[row, column])
        for column in range(classes):
            scores[row, column] = best - scores[row, column]
    flat, gain = scores.reshape(-1), np.float32(sharpness)
    for cell in range(len(flat)):
        flat[cell] = _fade(gain * flat[cell])
    for row in range(rows):
        total = _ZERO
        for column in range(classes):
            total += scores[row, column]
        for column in range(classes):
            scores[row, column] /= total


@njit(cache=True, nogil=True, fastmath=True)
def add_by_class(hidden: np.ndarray, y: np.ndarray, sums: np.ndarray, counts: np.ndarray) -> None:
    """Adds YᵀH to `sums` and the class sizes to `counts`, for the one-hot labels Y."""
    for row in range(len(y)):
        target, values = sums[y[row]], hidden[row]
        for node in range(len(values)):
            target[node] += values[node]
        counts[y[row]] += 1


@njit(cache=True, nogil=True)
def has_grown(old: np.ndarray, new: np.ndarray, rows: int, share: float, class_share: float) -> bool:
    """Whether the new class counts reach `rows` or `share` of the old in all, or `class_share` in one."""
    old_rows = new_rows = 0.0
    for index in range(len(old)):
        if new[index] > class_share * old[index]:
            return True
        old_rows += old[index]
        new_rows += new[index]
    return new_rows >= min(rows, share * old_rows)


@njit(cache=True, nogil=True, fastmath=True)
def fold_triangle(total: np.ndarray, recent: np.ndarray, decay: float) -> None:
    """Over the upper triangle: total = decay * total + recent, and recent = 0."""
    for row in range(len(total)):
        kept, added = total[row, row:], recent[row, row:]
        for column in range(len(kept)):
            kept[column] = decay * kept[column] + added[column]
            added[column] = 0


@njit(cache=True, nogil=True, fastmath=True)
def log_loss_slopes(scores: np.ndarray, proba: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """The first and second derivative of the summed log loss by the softmax's sharpness."""
    first = second = 0.0
    for row in range(len(y)):
        mean = square = 0.0
        for column in range(scores.shape[1]):
            mean += proba[row, column] * scores[row, column]
            square += proba[row, column] * scores[row, column] ** 2
        if y[row] < scores.shape[1]:
            first += mean - scores[row, y[row]]
            second += square - mean * mean
    return first, second
