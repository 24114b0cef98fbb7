"""Small generated streams, and operators to play them to."""

import numpy as np

from driftmill.config import OperatorConfig
from driftmill.events import ALARM_KINDS
from driftmill.offline import play
from driftmill.operator import Operator, Output
from driftmill.rows import Batch, Rows

NAMES = np.array(["web", "dns", "mail"])


def points(count, seed=0, spread=4.0):
    """Six fields, of which x0, x1 and x2 each mark one of three classes."""
    rng = np.random.default_rng(seed)
    classes = rng.integers(3, size=count)
    return rng.normal(size=(count, 6)) + spread * np.eye(6)[classes], classes


def as_batch(x, classes=None, start=0):
    labels = None if classes is None else NAMES[classes].tolist()
    return Batch.of(Rows.from_numbers(x), range(start, start + len(x)), labels)


def swapped(classes, *spans):
    """The first two classes exchange names in these spans of rows."""
    classes = classes.copy()
    for start, stop in spans:
        classes[start:stop] = np.array([1, 0, 2])[classes[start:stop]]
    return classes


def operator(learner="randpg", partition=0, partitions=1, **settings):
    return Operator(OperatorConfig(learner=learner, **settings), partition, partitions)


def merged(outputs):
    outputs = list(outputs)
    names = vars(Output()).keys() - {"result"}
    return Output(**{name: [x for each in outputs for x in getattr(each, name)] for name in names})


def played(op, batch, all_labels=True, delay=0):
    return merged(output for _, output in play(op, [batch], all_labels, delay))


def alarms(output):
    return [event for event in output.drifts if event.kind in ALARM_KINDS]


def accuracy(output, batch, start=0, stop=None):
    return (np.array(output.predictions, object) == batch.labels)[start:stop].mean()
