"""A whole pipeline with no broker: the real decoders, dealing, joiner, rule book and operators."""

from collections import deque

import msgspec
import numpy as np

from driftmill import state
from driftmill.config import Config, OperatorConfig
from driftmill.entries import Control, Labels, Records, Tick
from driftmill.join.joiner import Joiner
from driftmill.join.rule_book import RuleBook
from driftmill.operator import Operator
from driftmill.records.decoder import LabelDecoder, RecordDecoder

NAMES = ("web", "dns", "mail")


def stream(count, seed=0, spread=2.5):
    """Records of three classes that overlap a little, and their right labels."""
    rng = np.random.default_rng(seed)
    classes = rng.integers(3, size=count)
    x = (rng.normal(size=(count, 5)) + spread * np.eye(5)[classes]).round(3)
    records = [{"id": i} | dict(zip("abcde", row, strict=True)) for i, row in enumerate(x.tolist())]
    return records, [NAMES[each] for each in classes]


def with_labels(records, labels):
    return [record | {"label": labels[record["id"]]} for record in records]


def mistaken(labels, rows):
    return [NAMES[(NAMES.index(label) + 1) % 3] if i in rows else label for i, label in enumerate(labels)]


def replacing(labels, rows):
    return [{"id": i, "label": labels[i], "replace": True} for i in rows]


def retracting(rows):
    return [{"id": i, "retract": True} for i in rows]


class Folds:
    def __init__(self, learner="randpg", **settings):
        self.operator = Operator(OperatorConfig(learner=learner, **settings))
        self.joiner, self.book = Joiner(0, 20_000), RuleBook(0, 1)
        self.time, self.offset, self.recent = 1000.0, 0, []
        self.said, self.drifts, self.missed, self.refused, self.unused, self.requests = {}, [], [], [], [], []

    def records(self, records, step=100):
        for start in range(0, len(records), step):
            messages = list(map(msgspec.json.encode, records[start : start + step]))
            for batch in RecordDecoder(Config().fields).decode(messages, str).batches:
                self.recent.append(batch)
                self.step(Records(self.time, batch))
        return self

    def labels(self, messages):
        decoded = LabelDecoder(Config().fields).decode(list(map(msgspec.json.encode, messages)))
        assert not decoded.rejects
        self.step(
            Labels(self.time, decoded.ids, decoded.labels, decoded.flags if any(decoded.flags) else None)
        )
        return self

    def command(self, command):
        return self.step(Control(self.time, msgspec.json.encode(command).decode()))

    def quiet(self):
        self.step(Tick(self.time, True))
        return self

    def restart(self):
        self.operator, self.joiner, self.book = state.loads(
            state.dumps([self.operator, self.joiner, self.book])
        )
        return self

    def step(self, first):
        log, result = deque([first]), None
        while log:
            entry = state.loads(state.dumps(log.popleft()))
            self.time, self.offset = self.time + 0.001, self.offset + 1
            joined, ruling = self.joiner.step(entry, self.offset), self.book.step(entry, self.recent)
            output = self.operator.step(entry)
            log += [*joined.entries, *ruling.labels, *output.asked]
            self.said |= zip(output.ids, output.predictions, strict=True)
            for name in ("drifts", "missed", "refused", "requests"):
                getattr(self, name).extend(getattr(output, name))
            self.unused += joined.unused
            result = result or ruling.result or output.result
        return result

    @property
    def status(self):
        return self.operator.status()

    @property
    def classes(self):
        return self.operator.task.describe(self.operator.model)["classes"]

    def held(self, model=None):
        """The target that the model holds for each id."""
        rows, targets = (model or self.operator.model).remembered()
        return dict(zip(rows.ids.tolist(), targets.tolist(), strict=True))

    def held_labels(self, model=None):
        return {key: self.operator.task.classes.labels[each] for key, each in self.held(model).items()}

    def accuracy(self, records, labels):
        """On these records, given with no labels."""
        self.records(records)
        return np.mean([self.said[record["id"]] == labels[record["id"]] for record in records])
