import numpy as np
import pytest

from benchmarks.reproduce.ranking import hommel, rank


def test_hommel_matches_values_worked_by_hand():
    # Hochberg's method would leave the first at 0.06; the subset of all three is what lowers it.
    assert hommel(np.array([0.02, 0.03, 0.06])) == pytest.approx([0.045, 0.06, 0.06])


def test_a_learner_that_is_always_best_is_found():
    ranking = rank(np.tile([0.1, 0.2, 0.3], (10, 1)))
    assert ranking.mean_ranks.tolist() == [1, 2, 3]
    assert ranking.friedman_p == pytest.approx(np.exp(-10))
    assert ranking.hommel_p == pytest.approx([0.025347, 1.5488e-5], rel=1e-3)
