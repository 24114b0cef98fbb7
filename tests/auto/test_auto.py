"""What Auto promises beyond the contract of every learner."""

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.metrics import balanced_accuracy_score

from driftmill import state
from driftmill.learners import Auto


def stream(model, x, y, chunk=100):
    """Test, then train. Returns whether each row after the first chunk was right, and the confidence."""
    right, confidence = [], []
    model.partial_fit(x[:chunk], y[:chunk])
    for start in range(chunk, len(x), chunk):
        part = slice(start, start + chunk)
        proba = model.predict_proba(x[part])
        right.append(model.classes_[proba.argmax(axis=1)] == y[part])
        confidence.append(proba.max(axis=1))
        model.partial_fit(x[part], y[part])
    return np.concatenate(right), np.concatenate(confidence)


def noise(count, width):
    return np.random.default_rng(0).normal(size=(count, width))


def test_classes_that_differ_only_in_spread_go_to_the_gaussians():
    y = np.arange(3000) % 2
    model = Auto()
    assert stream(model, noise(3000, 20) * (1 + y[:, None]), y)[0][-1000:].mean() > 0.96
    weights = model.expert_weights()
    assert max(weights, key=weights.get) == "gaussians"


def test_a_turning_boundary_is_followed():
    x, angle = noise(5000, 4), np.arange(5000) / 1000
    y = x[:, 0] * np.cos(angle) + x[:, 1] * np.sin(angle) > 0
    assert stream(Auto(), x, y)[0][-2000:].mean() > 0.9


def test_confidence_is_calibrated_under_label_noise():
    x = noise(5000, 3)
    y = 2 * x[:, 0] + np.random.default_rng(1).logistic(size=5000) > 0
    right, confidence = stream(Auto(), x, y)
    assert np.abs(np.bincount((10 * confidence).astype(int), right - confidence)).sum() / len(right) < 0.03


@pytest.mark.parametrize("forgets", [False, True])
def test_a_class_is_recognised_after_a_long_absence(forgets):
    y = np.arange(9000) % 2
    y[:300:10] = y[-100:] = 2
    x = noise(9000, 3) + 6 * np.eye(3)[y]
    model = Auto()
    stream(model, x[:-100], y[:-100], chunk=250)
    if forgets:
        model._array_model.forget(100)
    assert (model.predict(x[-100:]) == 2).mean() > 0.9


def test_forgetting_gives_up_a_reversed_concept_at_once():
    x = noise(2400, 4)
    y = (x[:, 0] * x[:, 1] > 0) ^ (np.arange(2400) >= 2000)
    model = Auto()
    stream(model, x[:2100], y[:2100])
    before = model.score(x[2100:], y[2100:])
    model._array_model.forget(100)
    assert model.score(x[2100:], y[2100:]) > max(before + 0.2, 0.75)


def test_balanced_favours_the_rare_class():
    def score(seed, balanced):
        rng = np.random.default_rng(seed)
        y = rng.random(6000) < 0.04
        x = rng.normal(size=(6000, 3)) + y[:, None]
        return balanced_accuracy_score(y[3000:], Auto(balanced).fit(x[:3000], y[:3000]).predict(x[3000:]))

    # With 120 rare rows to learn from, one draw's score is anywhere from 0.69 to 0.79.
    plain, balanced = (np.mean([score(seed, setting) for seed in range(4)]) for setting in (False, True))
    assert balanced > max(plain + 0.1, 0.73)


def test_fit_is_accurate_on_a_table_sorted_by_class():
    x, y = load_digits(return_X_y=True)
    train = np.flatnonzero(np.arange(len(y)) % 3)
    train = train[np.argsort(y[train], kind="stable")]
    assert Auto().fit(x[train], y[train]).score(x[::3], y[::3]) > 0.96


def test_a_thousand_classes_are_learned_in_a_modest_state():
    rng = np.random.default_rng(0)
    y = np.concatenate([np.arange(3000) % 1000, rng.integers(1000, size=200)])
    x = 8 * rng.normal(size=(1000, 8))[y] + noise(len(y), 8) / 2
    model = Auto().fit(x[:3000], y[:3000])
    assert model.score(x[3000:], y[3000:]) > 0.9
    assert len(state.dumps(model)) < 10e6


def checkerboard(count, seed=0):
    x = np.random.default_rng(seed).random((count, 3))
    return x, np.floor(9 * x[:, :2]).sum(axis=1).astype(int) % 2


def streamed(model, x, y):
    for start in range(0, len(y), 250):
        model.partial_fit(x[start : start + 250], y[start : start + 250])
    return model


def test_it_goes_on_improving_on_a_steady_stream_in_a_bounded_window():
    (x, y), test = checkerboard(36_000), checkerboard(4000, seed=1)
    early = (model := streamed(Auto(), x[:6000], y[:6000])).score(*test)
    late = streamed(model, x[6000:], y[6000:]).score(*test)
    assert 1 - late < 0.6 * (1 - early)
    assert 15_000 < model.window_.count < 24_000


def test_the_window_does_not_grow_while_the_boundary_moves():
    x = np.random.default_rng(0).normal(size=(12_000, 2))
    angle = np.arange(len(x)) / 6000
    model = streamed(Auto(), x, x[:, 0] * np.cos(angle) > x[:, 1] * np.sin(angle))
    assert model.window_.size == 5000
