"""One of everything that driftmill stores. `python -m tests.stored.samples v2` writes a new version's."""

import sys
from pathlib import Path

import msgspec
import numpy as np

from driftmill import state
from driftmill.config import Fields, OperatorConfig
from driftmill.entries import Asked, Labelled, Labels, Records, Tick
from driftmill.join.joiner import Joiner
from driftmill.learners.registry import learner_names
from driftmill.models import save_model
from driftmill.operator import Operator
from driftmill.records.decoder import RecordDecoder
from driftmill.wire.log import encode_entry
from driftmill.wire.saved import Description, pack
from tests.pipeline import blob_label, blobs

HERE = Path(__file__).parent
SMALL = {"randpg": {"nodes": 24}, "pg": {"nodes": 24}, "elm": {"nodes": 24}}


def batch(count, start=0, labelled=True):
    messages = list(map(msgspec.json.encode, blobs(count, start, labelled)))
    return RecordDecoder(Fields()).decode(messages, str).batches[0]


def log():
    """It ends in the middle of a chunk, with requests open."""
    return [
        Records(1.0, batch(200)),
        Records(2.0, batch(100, 200, labelled=False)),
        Asked(2.0, batch(2, 200, labelled=False).with_labels(None), np.array([True, False])),
        Labels(3.0, [200, "late"], [blob_label(200), "web"]),
        Labelled(3.0, batch(1, 200), np.array([True]), 0, 3 << 20),
        Tick(4.0, True),
        Records(5.0, batch(20, 300)),
        Records(5.0, batch(20, 320, labelled=False)),
    ]


def folds():
    """Yields the name, the config and the state after that log, of each learner's operator and the joiner."""
    for name in learner_names():
        config = OperatorConfig(learner=name, name=name, settings=SMALL.get(name, {}), label_budget=0.05)
        operator = Operator(config)
        for entry in log():
            operator.step(entry)
        yield name, config, operator
    joiner = Joiner(0, 1000)
    for offset, entry in enumerate(log()):
        joiner.step(entry, offset)
    yield "joiner", None, joiner


if __name__ == "__main__":
    folder = HERE / sys.argv[1]
    folder.mkdir()
    for name, config, fold in folds():
        description = Description(operator=config, fields=Fields(), time=5.0, offset=len(log()))
        (folder / f"{name}.snapshot").write_bytes(pack(description, state.dumps(fold)))
        if name == "auto":
            save_model(folder / "auto.model", fold, Fields())
    for offset, entry in enumerate(log()):
        (folder / f"{offset}.entry").write_bytes(*encode_entry(entry))
