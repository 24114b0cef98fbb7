"""Awkward streams that every registered learner must cope with, through an operator."""

import numpy as np
import pytest

from driftmill import state
from driftmill.entries import Records, Tick
from driftmill.rows import Batch
from tests.learners.harness import (
    COLUMNS,
    batch_of,
    blobs,
    every_learner,
    operator_for,
    outputs,
    predictions,
    restored,
    score,
)

pytestmark = [every_learner, pytest.mark.filterwarnings("error::RuntimeWarning")]


@pytest.mark.parametrize("row", [50, 650], ids=["first-chunk", "later"])
def test_one_wild_value_poisons_nothing(name, row):
    x, y = blobs(1200)
    start = row // 100 * 100 + 100
    trained = operator_for(name)
    outputs(trained, batch_of(x, y)[: start - 100])

    def score_after(value):
        x[row, 0] = value
        return score(restored(trained), batch_of(x, y)[start - 100 : start + 500])

    clean = score_after(x[row, 0])
    for wild in (np.nan, np.inf, 1e300, -1e300):
        assert score_after(wild) >= clean - 0.01, wild


def test_rows_far_outside_the_first_range_are_learned(name):
    x, y = blobs(3000)
    x[600:] = 50 * x[600:] + 1000
    y[600:] += 3
    assert score(operator_for(name), batch_of(x, y)) >= 0.9


def test_a_constant_column_that_starts_to_vary_counts(name):
    x, y = blobs(3000, [0, 1])
    x[:, 1] = 7 + 0.001 * x[:, 1]
    x[:600, 1], y[:600] = 7, 0
    x[:, 0] = 1
    assert score(operator_for(name), batch_of(x[:, :2], y)) >= 0.9


def test_a_field_vanishes_and_a_new_one_carries_the_signal(name):
    x, y = blobs(3000, [0, 1])
    before = batch_of(x[:600, [0, 2]], y[:600], ["old", "noise"])
    after = batch_of(x[600:, [2, 1]], y[600:], ["noise", "new"])
    operator = operator_for(name)
    outputs(operator, before)
    assert score(operator, after) >= 0.9


def test_a_category_gains_a_value_that_marks_a_new_class(name):
    stages = [blobs(600, [0, 1]), blobs(2000, [0, 1, 2], seed=1)]
    words = np.array(["tcp", "udp", "icmp"])
    stream = Batch.join([batch_of(np.empty((len(y), 0)), y, proto=words[y].tolist()) for _, y in stages])
    assert score(operator_for(name), stream) >= 0.9


@pytest.mark.parametrize("columns", [0, 3], ids=["no-fields", "constant-fields"])
def test_rows_that_say_nothing_still_get_an_answer(name, columns):
    _, y = blobs(600)
    assert None not in predictions(operator_for(name), batch_of(np.ones((600, columns)), y))[-300:]


def repeated_rows(count, _):
    x, y = blobs(100)
    return batch_of(np.tile(x, (count // 100, 1)), np.tile(y, count // 100))


def uniform_noise(count, seed):
    rng = np.random.default_rng(seed)
    return batch_of(rng.random((count, COLUMNS)), rng.integers(3, size=count))


def ever_new_words(count, seed):
    return batch_of(*blobs(count, seed=seed), session=[f"{seed:03}-{row:04}" for row in range(count)])


@pytest.mark.parametrize("stream", [repeated_rows, uniform_noise, ever_new_words])
def test_the_snapshot_levels_off(name, stream, monkeypatch):
    # The window of `auto` grows on a steady stream, and would reach its own bound only after this one.
    monkeypatch.setattr("driftmill.learners.auto.window._MOST_ROWS", 5200)
    operator, sizes = operator_for(name, chunk=1000), []
    for seed in range(30):
        predictions(operator, stream(1000, seed))
        sizes.append(len(state.dumps(operator)))
    # Peaks, since buffers fill and are then trimmed. Steady growth would make this ratio 1.5.
    assert max(sizes[20:]) <= 1.1 * max(sizes[:20])


def test_ten_records_then_silence(name):
    batch, operator = batch_of(*blobs(10)), operator_for(name)
    assert operator.step(Records(0.0, batch)).ids == list(range(10))
    operator.step(Tick(1.0, quiet=True))
    assert None not in operator.step(Records(2.0, batch.with_labels(None))).predictions
