"""A task that driftmill does not have, whole in this file: predicting a number by its mean."""

import numpy as np
import pytest

from driftmill import state
from driftmill.config import OperatorConfig
from driftmill.learners.base import SupervisedLearner
from driftmill.model.inference import Inference
from driftmill.operator import Operator
from driftmill.tasks.base import Predictions, Predictor, Task
from tests.streams import as_batch, played, points


class Mean(SupervisedLearner):
    task_name = "level"

    def rebuild(self, x, y):
        self.mean_ = float(y.mean())

    def update(self, x, y, work):
        self.mean_ += 0.5 * (float(y.mean()) - self.mean_)

    def infer_encoded(self, x):
        return Inference(x, np.full(len(x), self.mean_), np.ones(len(x), np.float32), x[:, :0], x[:, :0])


class Level(Task):
    name = "level"

    def start_stream(self):
        self.errors = []

    def predict(self, model, rows, inference):
        levels = inference.choice.tolist() if model.is_fitted else [None] * len(rows)
        return Predictions(levels, inference.confidence.tolist(), {"unit": ["m"] * len(rows)})

    def read_labels(self, labels):
        targets = labels.astype(float)
        return targets, targets >= 0

    def guesses(self, inference, said):
        return inference.choice[:, None]

    def score(self, targets, guesses):
        self.errors += np.abs(targets - guesses[:, 0]).tolist()

    def is_wrong(self, targets, inference):
        return np.abs(targets - inference.choice) > 1

    def report(self, status, model):
        status.counts["scored"] = len(self.errors)


@pytest.mark.parametrize("all_labels", [True, False])
def test_a_new_task_runs_in_the_operator_as_it_is(all_labels):
    config = OperatorConfig(learner="mean", label_budget=0.2)
    operator = Operator(config, 0, 1, Predictor.untrained(Mean()))
    batch = as_batch(*points(2000)).with_labels([7.0] * 2000)
    output = played(operator, batch, all_labels=all_labels, delay=200)
    assert (output.predictions[0], output.predictions[-1]) == (None, 7.0)
    restored = state.loads(state.dumps(operator))
    assert restored.status().counts["scored"] > 100
    assert set(restored.task.errors) == {0.0}
    assert restored.predictor.predict(batch.rows[:2]).columns == {"unit": ["m", "m"]}
