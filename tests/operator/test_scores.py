import numpy as np
import pytest
from sklearn import metrics

from driftmill.scores import NAMED_CLASSES, OTHER, RECENT_LABELS, Scores
from tests.streams import accuracy, as_batch, operator, played, points, swapped


def scored(truth, guess, chunk=100):
    scores = Scores()
    for start in range(0, len(truth), chunk):
        part = truth[start : start + chunk]
        scores.add(part, guess[start : start + chunk], np.ones(len(part), bool), truth.max() + 1)
    return scores


def test_total_and_recent_scores_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    truth = rng.choice(3, 2550, p=[0.7, 0.25, 0.05])
    guess = np.where(rng.random(2550) < np.linspace(0.2, 0.9, 2550), truth, rng.integers(3, size=2550))
    scores, names = scored(truth, guess), ["a", "b", "c"]
    for score, start in ((scores.total(names), 0), (scores.lately(names), -RECENT_LABELS)):
        pair = truth[start:], guess[start:]
        recall = metrics.recall_score(*pair, average=None)
        assert score.scored == len(pair[0])
        assert score.accuracy == pytest.approx(metrics.accuracy_score(*pair))
        assert score.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(*pair))
        assert score.kappa == pytest.approx(metrics.cohen_kappa_score(*pair))
        assert score.g_mean == pytest.approx(recall.prod() ** (1 / 3))
        assert score.recall == pytest.approx(dict(zip(names, recall, strict=True)))


def test_the_baselines_know_only_earlier_chunks():
    truth = np.array([0, 0, 1, 1, 1, 1, 0, 1, 1])
    total = scored(truth, np.array([-1] * 3 + [0] * 6), chunk=3).total(["a", "b"])
    assert (total.scored, total.majority_accuracy, total.last_label_accuracy) == (6, 2 / 6, 5 / 6)


def test_nothing_scored_is_no_score():
    assert Scores().lately([]).accuracy is Scores().total([]).accuracy is None


def test_classes_past_the_named_ones_share_a_row_of_the_confusion_matrix():
    classes = np.arange(NAMED_CLASSES + 5)
    assert scored(classes, classes).named_confusion(list(map(str, classes)))[OTHER] == {OTHER: 5}


def test_the_live_estimate_is_fair_although_most_requests_are_hard_rows():
    batch, op = as_batch(*points(12_000, spread=2.0)), operator(label_budget=0.2)
    output = played(op, batch, all_labels=False)
    right = np.array(output.predictions, object) == batch.labels
    assert right[[request.id for request in output.requests if request.id >= 100]].mean() < right.mean() - 0.1
    total = op.status().total
    assert total.scored == sum(
        request.reason == "random" and request.id >= 100 for request in output.requests
    )
    assert total.accuracy == pytest.approx(accuracy(output, batch, 100), abs=0.04)


def test_a_late_answer_is_held_against_the_prediction_that_was_sent():
    x, classes = points(5000)
    batch, op = as_batch(x, swapped(classes, (2500, 5000))), operator(label_budget=0.3, label_policy="random")
    output = played(op, batch, all_labels=False, delay=1000)
    answered = [request.id for request in output.requests if 1100 <= request.id < 4000]
    assert op.status().counts["correct"] == sum(output.predictions[i] == batch.labels[i] for i in answered)
