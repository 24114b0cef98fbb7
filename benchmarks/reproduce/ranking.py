"""Compares learners over several data sets: Friedman's test, then Hommel's against one control."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.stats import friedmanchisquare, norm, rankdata


class Ranking(NamedTuple):
    mean_ranks: np.ndarray
    friedman_p: float
    hommel_p: np.ndarray
    """Of each learner after the first, against the first."""


def rank(errors: np.ndarray) -> Ranking:
    """`errors` has a row for each data set and a column for each learner, the control first."""
    sets, learners = errors.shape
    ranks = rankdata(errors, axis=1).mean(axis=0)
    z = (ranks[1:] - ranks[0]) / np.sqrt(learners * (learners + 1) / (6 * sets))
    return Ranking(ranks, float(friedmanchisquare(*errors.T).pvalue), hommel(2 * norm.sf(np.abs(z))))


def hommel(p: np.ndarray) -> np.ndarray:
    """Adjusted p-values by the definition: the worst Simes test of any subset that holds the hypothesis."""
    adjusted = np.zeros(len(p))
    for size in range(1, len(p) + 1):
        for subset in map(list, combinations(range(len(p)), size)):
            simes = (size * np.sort(p[subset]) / np.arange(1, size + 1)).min()
            adjusted[subset] = np.maximum(adjusted[subset], simes)
    return adjusted
