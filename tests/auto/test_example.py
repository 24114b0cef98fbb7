"""The learner in examples/, found and hosted as another package's would be."""

from pathlib import Path

import pytest

from driftmill.learners.registry import learner_names
from tests.learners.harness import batch_of, blobs, operator_for, outputs, restored, score

pytest.importorskip("river")


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    info = tmp_path / "river_tree-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: river-tree\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[driftmill.learners]\nriver-tree = river_tree:RiverTree\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")


def test_it_is_found_by_its_entry_point_and_learns():
    assert "river-tree" in learner_names()
    assert score(operator_for("river-tree"), batch_of(*blobs(1000))) > 0.95


def test_it_continues_exactly_after_a_restore_and_stays_bounded():
    x, y = blobs(1600)
    batch = batch_of(x + 0.8 * blobs(1600, seed=1)[0], y)
    original = operator_for("river-tree", window=200)
    outputs(original, batch[:950])
    expected, got = (
        [o.confidences for o in outputs(one, batch[950:])] for one in (restored(original), original)
    )
    assert got == expected
    assert len(original.learner.y_) < 400
