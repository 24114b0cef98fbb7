"""Weighs columns by the signs of groups that they show, so that noise does not drown the distances."""

import numpy as np

_LEAST_WEIGHT = 0.1
"""Not 0, so that a row far out in any column is still novel."""
_FULL_CORRELATION = 0.4
_MOST_PARTNERS = 512
_CELLS = 1_000_000
_MOST_ROWS = 2000
_FAINT_DIP, _CLEAR_DIP = 2.5, 4.0


def column_weights(unit: np.ndarray, fields: list[str]) -> np.ndarray:
    """From `_LEAST_WEIGHT` to 1. `fields` names the field behind each column.

    Groups that differ in several fields correlate them, and groups that differ in one give it several modes.
    """
    count = min(_MOST_ROWS, max(200, _CELLS // unit.shape[1]))
    sample = unit[np.random.default_rng(0).permutation(len(unit))[:count]]
    field = np.unique(fields, return_inverse=True)[1]
    if field.max() < 3:
        return np.ones_like(unit[0])
    # The columns of a category have two modes whatever it holds.
    is_number = np.bincount(field)[field] == 1
    evidence = np.maximum(_correlated(sample, field), _multimodal(sample) * is_number)
    if not evidence.any():
        return np.ones_like(unit[0])
    weights = np.maximum(evidence / evidence.max(), _LEAST_WEIGHT)
    return np.where(np.ptp(sample, axis=0) > 0, weights, 1).astype(unit.dtype)


def _correlated(sample: np.ndarray, field: np.ndarray) -> np.ndarray:
    """How far each column's best correlation with another field lies above chance, from 0 to 1."""
    count, width = sample.shape
    scores = (sample - sample.mean(axis=0)) / np.maximum(sample.std(axis=0), 1e-6)
    partners = np.random.default_rng(0).permutation(width)[:_MOST_PARTNERS]
    correlation = np.abs(scores.T @ scores[:, partners]) / count * (field[:, None] != field[partners])
    chance = np.sqrt(2 * np.log(width) / count)
    return np.clip((correlation.max(axis=1) - chance) / _FULL_CORRELATION, 0, 1)


def _multimodal(sample: np.ndarray) -> np.ndarray:
    """How clearly each column is sparser somewhere than on both sides of that place, from 0 to 1."""
    places = np.linspace(0.02, 0.98, np.clip(len(sample) // 40, 4, 30)) * len(sample)
    spacings = np.diff(np.sort(sample, axis=0)[places.astype(int)], axis=0)
    spacings += 0.02 * spacings.sum(axis=0) + 1e-9
    sides = np.maximum(np.minimum.accumulate(spacings), np.minimum.accumulate(spacings[::-1])[::-1])
    return np.clip(((spacings / sides).max(axis=0) - _FAINT_DIP) / (_CLEAR_DIP - _FAINT_DIP), 0, 1)
