"""Opens the samples of release 0.1.0. `log` is what v1/*.entry hold, and what the folds in v1 had read."""

from pathlib import Path

import msgspec
import numpy as np

from driftmill.config import Fields
from driftmill.entries import Asked, Labelled, Labels, Records, Tick
from driftmill.models import load_state
from driftmill.records.decoder import RecordDecoder
from driftmill.wire.saved import unpack
from tests.pipeline import blob_label, blobs

HERE = Path(__file__).parent


def load(path):
    return load_state(unpack(path.read_bytes()))


def nodes(tree):
    """Every list in a stored state that has been decoded as plain MessagePack."""
    if isinstance(tree, list):
        yield tree
    for child in tree.values() if isinstance(tree, dict) else tree:
        if isinstance(child, list | dict):
            yield from nodes(child)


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
