import numpy as np
import pytest

from driftmill import limits, state
from driftmill.drift.class_means import have_moved
from driftmill.drift.errors import ErrorDriftDetector
from driftmill.drift.inputs import InputDriftDetector
from driftmill.entries import Records
from driftmill.rows import Batch, Rows
from tests.streams import alarms, as_batch, merged, operator, played, points, swapped

CHANGE = 2050


def only_alarm(output, kind, within=500):
    (alarm,) = alarms(output)
    assert alarm.kind == kind
    assert CHANGE < alarm.row <= CHANGE + within
    return alarm


def shifts(rows, size=100):
    watch = InputDriftDetector()
    seen = {start + size: watch.observe(rows[start : start + size]) for start in range(0, len(rows), size)}
    return {row: shift for row, shift in seen.items() if shift}


@pytest.mark.parametrize("chunk", [7, 100, 400])
def test_a_change_of_concept_is_one_alarm_that_names_its_fields(chunk):
    x, classes = points(4000)
    op = operator(chunk=chunk)
    alarm = only_alarm(played(op, as_batch(x, swapped(classes, (CHANGE, None)))), "concept")
    assert set(alarm.features) == {"x0", "x1"}
    assert alarm.detail["error_before"] < 0.05 < 0.3 < alarm.detail["error_after"]
    assert op.status().counts["drifts"] == 1


def test_a_brief_rise_in_errors_is_an_alarm_only_if_the_classes_moved():
    x, classes = points(1500)
    assert not have_moved(x, classes, 200)
    x[-200:, 4] += classes[-200:] - 1
    assert have_moved(x, classes, 200)


def test_a_turning_boundary_is_seen_although_auto_soon_follows_it():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (3000, 10))
    side = np.where(np.arange(3000) < CHANGE, x[:, :8].sum(axis=1), x[:, 2:].sum(axis=1)) > 0
    classes = (side ^ (rng.random(3000) < 0.1)).astype(int)
    assert set(only_alarm(played(operator("auto"), as_batch(x, classes)), "concept").features) & {"x0", "x9"}


def test_a_change_of_concept_is_seen_through_requested_labels_alone():
    x, classes = points(6000)
    batch = as_batch(x, swapped(classes, (CHANGE, None)))
    only_alarm(played(operator(label_budget=0.1), batch, all_labels=False), "concept", within=1000)


@pytest.mark.parametrize("all_labels", [True, False])
def test_a_steady_noisy_stream_raises_no_alarm(all_labels):
    batch = as_batch(*points(15_000, spread=1.5))
    assert not alarms(played(operator(label_budget=0.1), batch, all_labels))


@pytest.mark.parametrize("learner", ["randpg", "fuzzy-art"])
def test_moved_inputs_are_seen_with_no_label_ever(learner):
    x, _ = points(4000)
    x[CHANGE:, 4] += 3
    x[CHANGE:, 5] += 1.5
    alarm = only_alarm(operator(learner).step(Records(0.0, as_batch(x))), "inputs")
    assert alarm.features[0] == "x4"
    assert set(alarm.features) <= {"x4", "x5"}


@pytest.mark.parametrize("delay", [0, 1000])
def test_a_change_of_inputs_and_concept_together_is_one_alarm(delay):
    x, classes = points(5000)
    x[CHANGE:, 4] += 3
    only_alarm(played(operator(), as_batch(x, swapped(classes, (CHANGE, None))), delay=delay), "inputs")


@pytest.mark.parametrize("comes", [True, False])
def test_a_field_that_comes_or_goes_is_named(comes):
    x, _ = points(4000)
    before, after = (x[:CHANGE, :5], x[CHANGE:]) if comes else (x[:CHANGE], x[CHANGE:, :5])
    op = operator()
    output = merged(op.step(Records(0.0, as_batch(part))) for part in (before, after))
    assert only_alarm(output, "fields").features == ["x5"]


def test_a_new_category_is_named_and_identifiers_are_not():
    rng = np.random.default_rng(0)
    proto = rng.choice(["tcp", "udp"], 4000).astype(object)
    proto[CHANGE::4] = "quic"
    words = np.column_stack([proto, rng.integers(2**60, size=4000).astype(str).astype(object)])
    batch = Batch.of(Rows((), np.empty((4000, 0)), ("proto", "session"), words), range(4000))
    assert only_alarm(operator().step(Records(0.0, batch)), "inputs").features == ["proto"]


@pytest.mark.parametrize("size", [1, 30, 100, 1000])
def test_a_constant_that_changes_is_seen_at_any_size_of_batch(size):
    x = np.where(np.arange(4000) < CHANGE, 5.0, 3.0)[:, None]
    (row,) = shifts(Rows.from_numbers(x), size)
    assert CHANGE < row <= CHANGE + max(size, 200)


def test_clocks_and_cycles_raise_no_alarm_and_hide_none():
    row, noise = np.arange(30_000), np.random.default_rng(0).normal(size=(3, 30_000))
    x = np.column_stack(
        [row, row + 20 * noise[0], np.sin(row / 60) + 0.3 * noise[1], noise[2] + (row > 25_000)]
    )
    ((at, shift),) = shifts(Rows.from_numbers(x)).items()
    assert 25_000 < at <= 25_500
    assert list(shift.heights) == ["x3"]


def test_a_slow_slide_is_seen():
    x = np.random.default_rng(0).normal(size=(10_000, 3))
    x[:, 1] += np.linspace(0, 1, len(x))
    assert [list(shift.heights) for shift in shifts(Rows.from_numbers(x)).values()][:1] == [["x1"]]


def test_ever_new_field_names_do_not_grow_the_watch(monkeypatch):
    monkeypatch.setattr(limits, "COLUMNS", 20)
    watch, sizes = InputDriftDetector(), []
    for index in range(1000, 1400):
        watch.observe(Rows.from_numbers(np.ones((5, 1)), [f"key{index}"]))
        sizes.append(len(state.dumps(watch)))
    assert max(sizes[200:]) <= max(sizes[:200])


def rises(wrong, fair=True):
    watch, zeros = ErrorDriftDetector(), np.zeros(100, np.int64)
    seen = [
        watch.observe(chunk.astype(bool), zeros, np.ones(100, np.float32), np.full(100, fair), 100 * index)
        for index, chunk in enumerate(wrong.reshape(-1, 100), 1)
    ]
    return [rise for rise in seen if rise and rise.is_certain]


def test_errors_that_always_come_in_bursts_are_no_storm():
    """Four hundred bursts, each of which a test for independent errors would report."""
    rng = np.random.default_rng(0)
    assert len(rises(np.repeat(rng.random(2000) < 0.2, 25))) <= 5


def test_harder_chosen_rows_are_no_change_but_a_ruined_model_is():
    chance = np.random.default_rng(0).random(4000)
    assert not rises(chance < np.repeat([0.05, 0.5], 2000), fair=False)
    assert len(rises(chance < np.repeat([0.05, 0.5], 2000), fair=True)) == 1
    assert len(rises(chance < np.repeat([0.4, 0.95], 2000), fair=False)) == 1
