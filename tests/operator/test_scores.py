import numpy as np
import pytest
from sklearn import metrics

from driftmill import state
from driftmill.entries import Labels, Records, Tick
from driftmill.join.joiner import Joiner
from driftmill.scores import NAMED_CLASSES, OTHER, RECENT_LABELS, Scores
from driftmill.tasks import sent
from tests.streams import accuracy, as_batch, operator, played, points, swapped


def scored(truth, guess, chunk=100):
    scores = Scores()
    for start in range(0, len(truth), chunk):
        part = truth[start : start + chunk]
        if guess[start] >= 0:
            scores.add(
                part.astype(float), scores.beside_baselines(guess[start : start + chunk]), truth.max() + 1
            )
        scores.move_baselines(part, np.ones(len(part), bool))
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


def with_late_labels(operators, batch, given, delay=1000):
    """Folds a log on which every request is answered, and the `given` rows get a label in any case."""
    joiner, said, asked, offsets = Joiner(0, 100_000), [[] for _ in operators], set(), iter(range(10**6))

    def append(entry):
        outputs = [op.step(entry) for op in operators]
        for predictions, output in zip(said, outputs, strict=True):
            predictions += output.predictions
            asked.update(request.id for request in output.requests)
        joined = joiner.step(entry, next(offsets)).labelled
        for later in [*(each for output in outputs for each in output.asked), *filter(None, [joined])]:
            append(later)

    for start in range(0, len(batch) + delay, 100):
        if start < len(batch):
            append(Records(0.0, batch[start : start + 100].with_labels(None)))
        if rows := [
            row for row in range(max(start - delay, 0), start - delay + 100) if given[row] or row in asked
        ]:
            append(Labels(0.0, rows, batch.labels[rows].tolist()))
    append(Tick(0.0, quiet=True))
    return [np.array(predictions, object) for predictions in said]


def test_live_accuracy_is_that_of_the_sent_predictions_and_equal_for_twins():
    x, classes = points(6000, spread=1.5)
    batch = as_batch(x, swapped(classes, (3000, 6000)))
    twins = [operator(label_budget=0.1), operator()]
    first, _ = with_late_labels(twins, batch, np.ones(6000, bool))
    was_sent = np.not_equal(first, None)
    total = twins[0].status().total
    assert (total.scored, total.accuracy) == (was_sent.sum(), (first == batch.labels)[was_sent].mean())
    assert twins[1].status().total == total


@pytest.mark.parametrize("share", [0.0, 0.3])
def test_chosen_rows_are_scored_as_often_as_their_neighbours(share):
    batch, twins = as_batch(*points(12_000, spread=2.0)), [operator(label_budget=0.2), operator()]
    first, _ = with_late_labels(twins, batch, np.random.default_rng(0).random(12_000) < share)
    right = (first == batch.labels)[np.not_equal(first, None)]
    assert twins[0].status().total.accuracy == pytest.approx(right.mean(), abs=0.015 if share else 0.04)
    assert twins[1].status().total == twins[0].status().total


def test_sent_predictions_are_bounded_but_outlast_a_random_request(monkeypatch):
    monkeypatch.setattr(sent, "_SEGMENT_ROWS", 128)
    kept = sent.SentPredictions()
    kept.capacity = 256
    for start in range(0, 5000, 100):
        kept.add([str(row) for row in range(start, start + 100)], np.arange(start, start + 100.0)[:, None])
        kept.note_requests(["7"], np.array([True]), np.array([False]))
    assert sum(len(segment.keys) for segment in kept.segments) < 600
    for each in (state.loads(state.dumps(kept)), kept):
        _, targets, guesses, _ = each.settle(["7", "8", "4990"], np.array([1, 2, 3]), np.ones(3, bool))
        assert (targets.tolist(), guesses.tolist()) == ([1, 3], [[7], [4990]])


def test_a_model_that_knows_one_class_is_not_sure():
    x, classes = points(300)
    output = played(operator(), as_batch(x, np.zeros_like(classes)))
    assert set(output.confidences[100:]) == {0.5}
