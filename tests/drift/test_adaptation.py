import numpy as np
import pytest

from driftmill import state
from driftmill.drift import adaptation
from driftmill.entries import Records
from tests.streams import accuracy, as_batch, operator, played, points, swapped


def kinds(output):
    return [event.kind for event in output.drifts]


def test_a_model_that_never_forgets_is_made_to():
    x, classes = points(6000)
    batch, op = as_batch(x, swapped(classes, (5000, None))), operator()
    output = played(op, batch)
    assert kinds(output) == ["concept", "model-forgot"]
    assert accuracy(output, batch, 5300) > 0.95


def test_an_earlier_model_comes_back_with_its_concept_and_learns_classes_it_never_saw():
    x, classes = points(7000)
    batch = as_batch(x, swapped(classes, (2000, 4000)))
    for row in [*range(3000, 3600, 100), *range(5000, 7000, 20)]:
        batch.rows.numbers[row, 5], batch.labels[row] = 9, "scan"
    output = played(operator(), batch)
    assert kinds(output)[:4] == ["concept", "model-forgot", "concept", "model-recalled"]
    assert accuracy(output, batch, 4100, 4300) > 0.97
    assert output.predictions[6000::20].count("scan") >= 45


def test_an_earlier_model_stays_away_from_a_third_concept():
    x, classes = points(5000)
    changed = swapped(classes, (1500, 3000))
    changed[3000:] = np.array([0, 2, 1])[classes[3000:]]
    assert kinds(played(operator(), as_batch(x, changed))) == ["concept", "model-forgot"] * 2


def test_a_burst_of_wrong_labels_does_not_cost_the_model():
    x, classes = points(5000, spread=2.5)
    noisy = classes.copy()
    noisy[3000:3100] = (classes[3000:3100] + 1) % 3
    output = played(operator(), as_batch(x, noisy))
    assert "concept" in kinds(output)
    truth = as_batch(x, classes)
    assert accuracy(output, truth, 3200, 4000) > accuracy(output, truth, 2000, 3000) - 0.03


@pytest.mark.parametrize(("burst", "ordinary"), [(100, 0), (100, 3), (700, 0)])
@pytest.mark.parametrize("learner", ["auto", "randpg", "pg", "elm", "hypernetwork", "feature-samples"])
def test_a_burst_of_a_new_class_does_not_cost_the_old_ones(learner, burst, ordinary):
    x, classes = points(2500 + burst)
    scans = 2000 + np.random.default_rng(0).permutation(burst)[ordinary:]
    x[scans, 5] += 6
    batch, op = as_batch(x, classes), operator(learner)
    batch.labels[scans] = "scan"
    played(op, batch[:-500])
    assert accuracy(op.step(Records(99.0, batch[-500:].with_labels(None))), batch[-500:]) > 0.85


@pytest.mark.parametrize("learner", ["auto", "pg", "elm", "hypernetwork", "feature-samples"])
def test_every_classifier_recovers_under_a_budget(learner):
    x, classes = points(4500)
    batch = as_batch(x, swapped(classes, (2000, None)))
    output = played(operator(learner, label_budget=0.2, label_policy="mixed"), batch, all_labels=False)
    assert "concept" in kinds(output)
    assert accuracy(output, batch, 4000) > 0.9


def test_a_class_first_seen_during_a_trial_leaves_a_restored_operator_identical():
    x, classes = points(1100)
    played(op := operator(), as_batch(x, swapped(classes, (1000, None))))
    assert op.adaptation.test is not None
    restored, entry = state.loads(state.dumps(op)), Records(9.0, as_batch(x[:1]).with_labels(["scan"]))
    op.step(entry)
    restored.step(entry)
    assert state.dumps(restored) == state.dumps(op)


def test_a_stream_that_never_settles_gets_only_the_trials_it_has_earned(monkeypatch):
    monkeypatch.setattr(adaptation, "_SAVED_RESPONSES", 1.0)
    monkeypatch.setattr(adaptation, "_RUIN_PRICE", 1.0)
    x, classes = points(5000)
    output = played(operator(), as_batch(x, swapped(classes, (1500, 3000))))
    assert kinds(output) == ["concept", "model-forgot", "concept"]


def test_the_archive_is_bounded_in_models_and_bytes(monkeypatch):
    x, classes = points(4500)
    changed = swapped(classes, (1500, 3000))
    changed[3000:] = np.array([0, 2, 1])[classes[3000:]]
    for name, value, kept in (("ARCHIVE_MODELS", 9, 2), ("ARCHIVE_MODELS", 1, 1), ("ARCHIVE_BYTES", 1000, 0)):
        monkeypatch.setattr(adaptation, name, value)
        played(op := operator(), as_batch(x, changed))
        assert len(op.adaptation.archive) == kept
        assert op.adaptation.test is None


def test_adaptation_can_be_switched_off_and_alarms_stay():
    x, classes = points(6000)
    batch = as_batch(x, swapped(classes, (3000, 6000)))
    kinds = [
        {event.kind for event in played(operator(adapt_to_drift=on), batch).drifts} for on in (True, False)
    ]
    assert kinds == [{"concept", "model-forgot"}, {"concept"}]
