"""The feature-samples learner and its parts. Its requests are tested in tests/labels."""

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.metrics.pairwise import rbf_kernel

from driftmill.learners import FeatureSamples
from driftmill.learners.feature_samples.drift_type import CONDITIONAL, FEATURE, STEADY, DriftTypeTest, Rarity
from driftmill.learners.feature_samples.pseudo_labels import SeededClusters, regularity
from driftmill.learners.feature_samples.samples import TRAINING_ROWS, newest_of_each
from driftmill.learners.feature_samples.svm import SupportVectorMachine
from tests.learners.harness import batch_of, blobs, operator_for, outputs, score


def skewed(count, seed):
    rng = np.random.default_rng(seed)
    y = rng.choice(3, count, p=[0.7, 0.2, 0.1])
    return (rng.standard_normal((count, 3)) + 2.5 * np.eye(3)[y] + seed).astype(np.float32), y


def exact_decisions(svm, label):
    """The same dual problem, given to a general optimiser."""
    member = svm.y == label
    signs, gram = np.where(member, 1.0, -1.0), rbf_kernel((svm.x * svm.gain).astype(float), gamma=1)
    limits = svm.cost * len(signs) / (2 * np.where(member, member.sum(), (~member).sum()))

    def dual(weights):
        margins = signs * (gram @ (signs * weights))
        return weights @ margins / 2 - weights.sum(), margins - 1

    best = minimize(dual, 0 * signs, jac=True, bounds=[(0, limit) for limit in limits])
    return gram @ (signs * best.x)


def test_the_solver_reaches_the_optimum_from_cold_and_after_rows_are_replaced():
    svm = SupportVectorMachine(3, cost=2.0)
    for seed in range(3):
        x, y = skewed(200, seed)
        svm.train(x, y, newest_of_each(np.concatenate([svm.y, y]), 60))
        for label in range(3):
            assert np.abs(svm.decide(svm.x)[:, label] - exact_decisions(svm, label)).max() < 0.15


def test_memory_keeps_the_newest_of_each_class_within_its_total():
    assert newest_of_each(np.array([0, 1, 0, 0, 2, 1, 1]), 2).tolist() == [0, 0, 1, 1, 1, 1, 1]
    y = np.repeat(np.arange(11), [7] + [900] * 10)
    counts = np.bincount(y[newest_of_each(y, 500)])
    assert counts.tolist() == [7] + [(TRAINING_ROWS - 7) // 10] * 10


def test_a_minority_outlives_a_long_absence_and_forgetting():
    learner = FeatureSamples().fit(*blobs(200, [0, 1]))
    for seed in range(8):
        learner.partial_fit(*blobs(1000, [0], seed))
    learner._array_model.forget(50)
    x, y = blobs(100, [0, 1], seed=9)
    assert np.array_equal(learner.predict(x), y)
    assert np.count_nonzero(learner.svm_.y == learner._classes.index["0"]) == 50


def test_minorities_are_the_classes_below_an_even_share():
    rarity = Rarity()
    rarity.add(np.repeat([0, 1, 2, 3], [50, 3, 40, 7]))
    assert rarity.is_rare(np.arange(6)).tolist() == [False, True, False, True, True, True]


def test_verdicts():
    judge = DriftTypeTest(alpha=0.05)

    def hear(correct, rare, labels=100):
        verdict = judge.hear(np.arange(labels) < correct, np.arange(labels) < rare)
        return verdict and (verdict.kind, verdict.is_significant)

    assert hear(10, 5, labels=10) is None
    assert hear(87, 35, labels=90) == (STEADY, False)
    assert hear(90, 40) == (CONDITIONAL, False)
    assert hear(40, 40) == (CONDITIONAL, True)
    assert hear(100, 0) == (FEATURE, True)
    assert hear(100, 0) == (FEATURE, False)


def test_regularity_is_one_when_pure_and_zero_when_mixed_or_unlabelled():
    assert regularity(np.array([[8.0, 0], [1, 1], [0, 0]])).tolist() == [1, 0, 0]


def test_seeded_clusters_label_the_next_chunk():
    x, y = blobs(900)
    x = x.astype(np.float32)
    assert np.array_equal(SeededClusters(x[:20], y[:20], x[20:500]).label(x[500:]), y[500:])


@pytest.mark.parametrize("budget", [None, 0.3])
@pytest.mark.parametrize("method", ["memory", "paper"])
def test_swapped_classes_are_called_conditional_drift_and_relearned(method, budget):
    x, y = blobs(6000)
    y[3000:] = (y[3000:] + 1) % 3
    operator, stream = operator_for("feature-samples", 200, budget, method=method), batch_of(x, y)
    said = outputs(operator, stream[:5500], budget is None)
    rows = [event.row for output in said for event in output.drifts if event.kind == CONDITIONAL]
    assert 3000 < rows[0] <= 3400
    assert score(operator, stream[5500:]) >= 0.95


def test_the_papers_method_keeps_its_model_while_nothing_drifts():
    learner = FeatureSamples("paper").fit(*blobs(3000))
    before = learner.svm_.x
    learner.partial_fit(*blobs(200, seed=1))
    assert learner.svm_.x is before


def test_a_steady_stream_raises_no_verdict():
    x, y = skewed(8000, seed=0)
    said = outputs(operator_for("feature-samples", budget=0.2), batch_of(x, y), all_labels=False)
    assert not {CONDITIONAL, FEATURE} & {event.kind for output in said for event in output.drifts}
