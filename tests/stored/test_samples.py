"""What an earlier release stored must open whole. Never rewrite a released sample to make these pass."""

from collections import defaultdict

import msgspec
import pytest
from sklearn.metrics import adjusted_rand_score

from driftmill import state
from driftmill.entries import Labels, Records
from driftmill.errors import UserError
from driftmill.models import load_model, load_state
from driftmill.wire.log import decode_entry
from driftmill.wire.saved import unpack
from tests.pipeline import blob_label, blobs
from tests.stored.samples import HERE, batch, folds, log

VERSIONS = sorted({HERE / "v1", *HERE.glob("v*")})
pytestmark = pytest.mark.parametrize("folder", VERSIONS, ids=lambda folder: folder.name)


def load(path):
    return load_state(unpack(path.read_bytes()))


def attributes(fold):
    """The attribute names of each class in a state."""
    found, nodes = defaultdict(set), [msgspec.msgpack.decode(state.dumps(fold))]
    for node in nodes:
        match node:
            case ["part", name, _, dict(values)]:
                found[name] |= values.keys()
                nodes += values.values()
            case list():
                nodes += node
    return found


def test_every_operator_goes_on(folder):
    paths = [path for path in folder.glob("*.snapshot") if path.stem != "joiner"]
    assert len(paths) >= 8
    for path in paths:
        operator = load(path)
        output = operator.step(Records(6.0, batch(300, 340)))
        # A clusterer may as well find the two protocols as the three classes.
        groupings = ([record[field] for record in blobs(300, 340)] for field in ("label", "proto"))
        assert max(adjusted_rand_score(each, output.predictions) for each in groupings) > 0.5, path.stem
        assert operator.status().counts["predictions"] == 640


def test_the_joiner_still_has_its_rows(folder):
    joined = load(folder / "joiner.snapshot").step(Labels(6.0, [200, 201, 330], ["mail", "web", "web"]), 8)
    assert joined.labelled.batch.ids.tolist() == [201, 330]


def test_no_attribute_has_come_or_gone_without_a_migration(folder):
    for name, _, fold in folds():
        if (path := folder / f"{name}.snapshot").exists():
            stored, current = attributes(load(path)), attributes(fold)
            for cls in stored.keys() & current.keys():
                assert stored[cls] == current[cls], cls


def test_the_log_reads_as_it_was_written(folder):
    stored = [decode_entry(path.read_bytes()) for path in sorted(folder.glob("*.entry"))]
    assert list(map(state.dumps, stored)) == list(map(state.dumps, log()))


def test_a_model_file_predicts(folder):
    model, records = load_model(folder / "auto.model"), blobs(6, 1000, labelled=False)
    assert model.predict(records) == [blob_label(each["id"]) for each in records]
    assert sum(model.predict_proba(records)[0].values()) == pytest.approx(1, abs=1e-4)


def test_a_cut_model_file_is_refused(folder, tmp_path):
    (tmp_path / "cut").write_bytes((folder / "auto.model").read_bytes()[:-10])
    with pytest.raises(UserError, match="checksum"):
        load_model(tmp_path / "cut")
