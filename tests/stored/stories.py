"""The logs behind the samples in v1-whole. This runs on release 0.1.0 and on today's code alike."""

from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np

from driftmill.config import Fields, OperatorConfig
from driftmill.entries import Labelled, Records
from driftmill.operator import Operator
from driftmill.records.decoder import RecordDecoder

FOLDER = Path(__file__).parent / "v1-whole"
PLUGIN = Path(__file__).parent / "plugin"
CLASSES = ("web", "dns", "mail")
_NOISE = np.random.RandomState(0).normal(size=(4000, 5))  # The legacy generator never changes its stream.
_CLASS = np.random.RandomState(1).choice(3, size=4000, p=[0.5, 0.3, 0.2])
_ENDLESS = 10**9


@dataclass(frozen=True)
class Story:
    """An operator learns some rows, asks about others, hears a few answers, and stops within a chunk."""

    learner: str
    settings: dict = field(default_factory=dict)
    policy: str | None = None
    learned: int = 300
    swapped: range = range(0)
    """The rows in which two classes have exchanged names."""

    @property
    def config(self):
        asking = {"label_budget": 0.1, "label_policy": self.policy}
        return OperatorConfig(learner=self.learner, name=self.learner, settings=self.settings, **asking)

    @property
    def end(self):
        """The first row that the sample has not seen."""
        return self.learned + 240

    def label(self, row):
        return CLASSES[(1, 0, 2)[_CLASS[row]] if row in self.swapped else _CLASS[row]]

    def records(self, rows, labelled=False):
        records = []
        for row in rows:
            a, b, c, d, e = (_NOISE[row] + 4 * np.eye(5)[_CLASS[row]]).round(2).tolist()
            record = {"id": row, "a": a, "b": b, "c": c, "proto": "tcp" if e + a > 0 else "udp"}
            record |= {"size": round(1000 * 3**d)} if row % 20 else {}
            records.append(record | ({"label": self.label(row)} if labelled else {}))
        return records

    def batch(self, rows, labelled=False):
        messages = list(map(msgspec.json.encode, self.records(rows, labelled)))
        (batch,) = RecordDecoder(Fields()).decode(messages, str).batches
        return batch

    def answers(self, rows, time):
        return Labelled(time, self.batch(rows, labelled=True), np.zeros(len(rows), bool), 0)

    def operator(self):
        """The operator at the point where the sample is taken, and the ids that await an answer."""
        operator, learned = Operator(self.config), self.learned
        operator.step(Records(1.0, self.batch(range(learned), labelled=True)))
        requests = operator.step(Records(2.0, self.batch(range(learned, learned + 200)))).requests
        asked = [request.id for request in requests]
        if asked[:3]:
            operator.step(self.answers(asked[:3], 3.0))
        operator.step(Records(4.0, self.batch(range(learned + 200, learned + 220), labelled=True)))
        operator.step(Records(4.0, self.batch(range(learned + 220, self.end))))
        return operator, asked[3:]

    @property
    def first_rows(self):
        """Too few to close the chunk, so they meet the model as it was stored."""
        return range(self.end, self.end + 50)

    @property
    def last_rows(self):
        return range(self.end + 550, self.end + 750)

    def go_on(self, operator, awaited):
        """What the operator says at once, and again after the awaited answers and 500 labelled rows."""
        status = msgspec.to_builtins(operator.status())
        first = operator.step(Records(5.0, self.batch(self.first_rows)))
        if awaited:
            operator.step(self.answers(awaited, 6.0))
        more = self.batch(range(self.first_rows.stop, self.last_rows.start), labelled=True)
        drifts = operator.step(Records(7.0, more)).drifts
        last = operator.step(Records(8.0, self.batch(self.last_rows)))
        return {
            "status": status,
            "predictions": first.predictions,
            "confidences": [round(each, 5) for each in first.confidences],
            "events": [event.kind for event in drifts],
            "later_predictions": last.predictions,
            "later_requests": len(last.requests),
            "later_counts": operator.status().counts,
        }


_SMALL = {"nodes": 16}
_POLICIES = ("uncertainty", "novelty", "random", "nearest", "som", "feature-samples")

MODELS = {
    **{name: Story(name) for name in ("auto", "dvfa", "fuzzy-art", "feature-samples", "hypernetwork")},
    **{name: Story(name, _SMALL) for name in ("elm", "pg", "randpg")},
    **{name: Story(name) for name in ("acme-near", "acme-far", "acme-cells", "acme-elm")},
    "paper": Story("feature-samples", {"method": "paper"}),
}
"""These have a model file as well as a snapshot."""

STORIES = {
    **MODELS,
    **{f"policy-{name}": Story("elm", _SMALL, name) for name in _POLICIES},
    "hypernetwork-raw": Story("hypernetwork", {"mode": "raw", "edges": 200}),
    # These stop while a changed model is tested beside the unchanged one.
    "trial": Story("randpg", _SMALL, learned=900, swapped=range(800, _ENDLESS)),
    "trial-auto": Story("auto", learned=700, swapped=range(600, _ENDLESS)),
    # These stop with the first concept in the archive, just before it returns.
    "archive": Story("randpg", _SMALL, learned=1600, swapped=range(800, 1890)),
    "archive-acme": Story("acme-near", learned=1600, swapped=range(800, 1890)),
}
