"""Generated streams with known anomalies, and a way to play them to the anomaly learner."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_auc_score

from driftmill.config import OperatorConfig
from driftmill.offline import play
from driftmill.operator import Operator
from tests.learners.harness import batch_of


def planted(count, columns=6, share=0.01, seed=0):
    """Normal noise, with some rows 9 standard deviations out in one field."""
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(count, columns)), rng.random(count) < share
    x[y, rng.integers(columns, size=y.sum())] = 9 * rng.choice([-1, 1], y.sum())
    return x, y


def with_kind(x, share, start, shift, seed=1):
    """From `start` on, moves this share of the rows by `shift`, and returns which."""
    moved = (np.random.default_rng(seed).random(len(x)) < share) & (np.arange(len(x)) >= start)
    x[moved] += shift
    return moved


@dataclass
class Run:
    operator: Operator
    scores: np.ndarray
    flags: np.ndarray
    because: list
    requests: list

    def auc(self, y, start=500):
        return roc_auc_score(y[start:], self.scores[start:])


def run(x, y=None, budget=None, delay=0, names=None, words=None, chunk=100, **settings):
    operator = Operator(
        OperatorConfig(learner="anomaly", label_budget=budget, chunk=chunk, settings=settings)
    )
    outputs = [said for _, said in play(operator, [batch_of(x, y, names, **words or {})], False, delay)]
    return Run(
        operator,
        np.array([score for said in outputs for score in said.columns["score"]], float),
        np.array([flag for said in outputs for flag in said.predictions]),
        [reasons for said in outputs for reasons in said.columns["because"]],
        [request for said in outputs for request in said.requests],
    )
