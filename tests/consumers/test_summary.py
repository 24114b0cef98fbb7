import numpy as np
import pytest
from msgspec.structs import replace

from driftmill_consumers.board import STATUSES_KEPT, Board
from driftmill_consumers.summary import summarise
from tests.consumers.samples import ROWS, history


def status(rows, correct=0):
    counts = {"predictions": rows, "scored": rows, "correct": correct}
    return replace(history()[0], time=float(rows), counts=counts)


def test_partitions_add_up_in_whatever_order_they_are_read():
    parts = history(), history(partition=1, budget=0.2)
    summary = summarise([*parts[1], *parts[0]])
    scored, correct = (sum(part[-1].counts[name] for part in parts) for name in ("scored", "correct"))
    assert summary.counts["predictions"] == summary.curves["predictions"][-1] == 2 * ROWS
    assert (np.diff(summary.curves["predictions"]) >= 0).all()
    assert summary.total.accuracy == pytest.approx(correct / scored)
    assert sum(row.total() for row in summary.confusion.values()) == scored


def test_scores_from_pooled_confusion_are_the_operators_own():
    last = history()[-1]
    pooled = summarise([last, replace(last, partition=1)]).total
    for score in ("accuracy", "balanced_accuracy", "g_mean", "kappa", "majority_accuracy"):
        assert getattr(pooled, score) == pytest.approx(getattr(last.total, score))


def test_the_accuracy_curve_covers_a_window_of_labels():
    summary = summarise([status(0), status(1000, 1000), status(2000, 1500)])
    shares = summary.share("correct", np.array([10, 1000, 1050, 2000]), 100)
    np.testing.assert_allclose(shares, [np.nan, 1, 0.75, 0.5])


@pytest.mark.parametrize("whole", [False, True])
def test_a_board_is_bounded_and_keeps_the_newest(whole):
    board = Board(whole)
    for rows in range(5000):
        board.add(status(rows))
        assert board.histories()["first"][-1].time == rows
    times = [kept.time for kept in board.histories()["first"]]
    assert STATUSES_KEPT / 2 <= len(times) <= STATUSES_KEPT
    assert times[0] == (0 if whole else 5000 - STATUSES_KEPT)
    assert np.diff(times).max() == (16 if whole else 1)


def test_an_operator_that_starts_over_replaces_its_history():
    board = Board()
    for rows in (100, 200, 300, 150):
        board.add(status(rows))
    assert [kept.time for kept in board.histories()["first"]] == [100, 150]
