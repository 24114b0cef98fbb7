import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from driftmill.ranking import Ranking


@pytest.mark.parametrize(
    ("digits", "levels", "error"), [(1, 200, 1e-12), (9, 50_000, 1e-12), (9, 1000, 5e-3)]
)
def test_the_measures_are_scikit_learns_and_close_to_them_past_the_limit(digits, levels, error):
    rng = np.random.default_rng(0)
    y = rng.random(30_000) < 0.02
    scores = (rng.normal(size=len(y)) + 2 * y + np.linspace(0, 1, len(y))).round(digits)
    ranking = Ranking(levels)
    for start in range(0, len(y), 100):
        ranking.add(scores[start : start + 100], y[start : start + 100])
    assert ranking.roc_auc() == pytest.approx(roc_auc_score(y, scores), abs=error)
    assert ranking.average_precision() == pytest.approx(average_precision_score(y, scores), abs=error)
    assert len(ranking._counts) <= levels


@pytest.mark.parametrize("y", [[], [True, True], [False]])
def test_there_is_no_measure_without_both_classes(y):
    ranking = Ranking()
    ranking.add(np.ones(len(y)), np.array(y))
    assert (ranking.roc_auc(), ranking.average_precision()) == (None, None)
