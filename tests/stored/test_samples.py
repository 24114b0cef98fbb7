"""The log, config, export and label claims of release 0.1.0 open whole. Never rewrite one to pass these."""

import json
import shutil

import msgspec
import pyarrow.parquet
import pytest

from driftmill import state
from driftmill.config import load_config
from driftmill.entries import Labels, Records
from driftmill.errors import UserError
from driftmill.models import load_model
from driftmill.wire.log import decode_entry
from driftmill_consumers.export.folder import Folder, Source
from driftmill_consumers.labelling.queue import Claim, Queue
from tests.pipeline import blob_label, blobs
from tests.stored.samples import HERE, batch, load, log
from tests.stored.stories import FOLDER
from tests.stored.test_models import assert_holds


def test_the_log_reads_as_it_was_written():
    stored = [decode_entry(path.read_bytes()) for path in sorted(HERE.glob("v1/*.entry"))]
    assert list(map(state.dumps, stored)) == list(map(state.dumps, log()))


@pytest.mark.parametrize("learner", ["auto", "elm", "feature-samples", "hypernetwork", "pg", "randpg"])
def test_a_classifier_that_read_that_log_knows_its_classes(learner):
    operator = load(HERE / "v1" / f"{learner}.snapshot")
    predictions = operator.step(Records(6.0, batch(300, 340, labelled=False))).predictions
    assert sum(map(str.__eq__, predictions, map(blob_label, range(340, 640)))) > 270
    assert operator.status().counts["predictions"] == 640


def test_the_joiner_that_read_it_still_has_its_rows():
    joined = load(HERE / "v1/joiner.snapshot").step(Labels(6.0, [200, 201, 330], ["mail", "web", "web"]), 8)
    assert joined.labelled.batch.ids.tolist() == [201, 330]


def test_a_model_file_predicts():
    model, records = load_model(HERE / "v1/auto.model"), blobs(6, 1000, labelled=False)
    assert model.predict(records) == [blob_label(each["id"]) for each in records]


def test_a_cut_model_file_is_refused(tmp_path):
    (tmp_path / "cut").write_bytes((HERE / "v1/auto.model").read_bytes()[:-10])
    with pytest.raises(UserError, match="checksum"):
        load_model(tmp_path / "cut")


def test_a_config_with_every_key_gives_the_same_settings_and_operators():
    config, then = load_config(FOLDER / "pipeline.toml"), json.loads((FOLDER / "pipeline.json").read_text())
    now, operators = json.loads(msgspec.json.encode([config, config.resolved_operators()]))
    operators, released = (
        now.pop("operators") + operators,
        then["config"].pop("operators") + then["operators"],
    )
    assert_holds(now, then["config"])
    for operator, was in zip(operators, released, strict=True):
        assert_holds(operator, was)


def test_an_export_goes_on_from_its_offsets(tmp_path):
    path = shutil.copytree(FOLDER / "export", tmp_path / "export")
    sources = {kind: Source(f"flows.{kind}", f"id-of-{kind}") for kind in ("predictions", "drift")}
    with Folder(path, None, sources) as export:
        offsets = {kind: source.offsets for kind, source in export.state.sources.items()}
        assert offsets == {"predictions": {0: 12, 1: 3}, "drift": {0: 2}}
        export.commit({"predictions": [(2000, 8, "auto", "dns", 0.5)], "drift": []}, offsets)
    assert pyarrow.parquet.read_table(path / "predictions")["prediction"].to_pylist() == ["web", "dns"]


def test_label_claims_still_say_who_holds_which_request():
    queue = Queue("second", "session-2")
    for claim in msgspec.json.Decoder(Claim).decode_lines((FOLDER / "claims.jsonl").read_bytes()):
        queue.add_claim(claim)
    assert [queue.holder(row, 101.0) for row in "123"] == ["session-1", None, None]
