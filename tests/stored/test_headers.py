"""The description of a snapshot or model file, as other versions of driftmill write it."""

import hashlib
import json

import pytest

from driftmill.errors import UserError
from driftmill.models import load_model
from driftmill.wire.saved import Damaged, pack, unpack
from driftmill.wire.snapshots import assemble, snapshot_messages
from tests.stored.stories import FOLDER, STORIES

MODEL = (FOLDER / "elm.model").read_bytes()


def rewritten(change):
    header, _, state = MODEL[43:].partition(b"\n")
    change(description := json.loads(header))
    body = json.dumps(description).encode() + b"\n" + state
    return MODEL[:11] + hashlib.sha256(body).digest() + body


def add_keys(description):
    for section in description, description["operator"], description["fields"]:
        section["from_the_future"] = {"on": True}


def drop_keys(description):
    del description["sequence"], description["operator"]["chunk"], description["fields"]["ignore"]


@pytest.mark.parametrize("change", [add_keys, drop_keys])
def test_a_key_more_or_fewer_changes_nothing(change, tmp_path):
    (path := tmp_path / "other.model").write_bytes(rewritten(change))
    assert unpack(path.read_bytes()).description == unpack(MODEL).description
    records = STORIES["elm"].records(range(20))
    assert load_model(path).predict(records) == load_model(FOLDER / "elm.model").predict(records)


def test_a_learners_own_settings_are_all_kept():
    data = rewritten(lambda description: description["operator"].update(settings={"any": {"key": 1}}))
    assert unpack(data).description.operator.settings == {"any": {"key": 1}}


@pytest.mark.parametrize(
    "newer",
    [
        dict(snapshot_messages("op", 1, rewritten(lambda header: header["operator"].update(chunk="auto")))),
        {"op/1/manifest": b'{"parts": 1, "version": 99}'},
    ],
    ids=["setting", "manifest"],
)
def test_a_snapshot_that_only_a_newer_version_reads_does_not_give_way_to_an_older_one(newer):
    with pytest.raises(UserError, match="upgrade") as raised:
        assemble("op", dict(snapshot_messages("op", 0, MODEL)) | newer)
    assert not isinstance(raised.value, Damaged)


def test_the_version_is_kept():
    saved = unpack(MODEL)
    assert (saved.version, saved.is_outdated) == (1, True)
    assert not unpack(pack(saved.description, b"state")).is_outdated
