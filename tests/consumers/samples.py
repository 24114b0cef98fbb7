"""Statuses and drift events from real operators, with no broker."""

import functools

import numpy as np

from driftmill.config import OperatorConfig
from driftmill.events import DriftEvent
from driftmill.offline import play
from driftmill.operator import Operator
from driftmill.rows import Batch, Rows

SCRIPT = "<script>document.title='hacked'</script>"
IMAGE = '"><img src=x onerror="document.title=\'hacked\'">'
AWKWARD_CLASSES = (SCRIPT, "$\\frac{1}{$", "[bold red]\x1b[2J")
ROWS = 2000


@functools.cache
def history(name="first", budget=None, partition=0, classes=("web", "dns", "mail")):
    """An operator's status after each chunk of a stream that it gets mostly right."""
    rng = np.random.default_rng(partition)
    which = rng.integers(len(classes), size=ROWS)
    numbers = rng.normal(size=(ROWS, len(classes))) + 2.5 * np.eye(len(classes))[which]
    batch = Batch.of(Rows.from_numbers(numbers), range(ROWS), [classes[each] for each in which])
    config = OperatorConfig(learner="elm", name=name, label_budget=budget, label_policy="random")
    operator = Operator(config, partition)
    return tuple(operator.status() for _ in play(operator, [batch], all_labels=budget is None))


def drift(operator="first", row=1000, kind="concept", features=("bytes", "port")):
    return DriftEvent(operator, 0, kind, list(features), row, row / 1000, {"size": 0.5})
