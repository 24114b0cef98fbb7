"""A model of release 0.1.0 takes corrections of what it learns later, and reports the others."""

import pytest

from driftmill.entries import Corrected, Records, Tick
from tests.stored.samples import load
from tests.stored.stories import FOLDER, STORIES

pytestmark = pytest.mark.usefixtures("plugin")


@pytest.mark.parametrize("name", ["paper", "trial-auto", "archive-acme"])
def test_only_later_labels_are_within_reach(name):
    story, operator = STORIES[name], load(FOLDER / f"{name}.snapshot")
    old, new = story.batch(range(1)), story.batch(range(3900, 4000), labelled=True)
    operator.step(Records(operator.time, new.with_labels([*new.labels[:90], *["tpyo"] * 10])))
    operator.step(Tick(operator.time, True))
    ids, labels = [*old.ids, *new.ids[90:]], [None, *new.labels[90:]]
    operator.step(Corrected(operator.time, ids, labels, [True] * 11, operator.partition))
    assert operator.step(Tick(operator.time, True)).missed == [(old.ids[0], None)]
    assert operator.counts["labels_corrected"] == 10
    assert "tpyo" not in operator.task.describe(operator.model)["classes"]
    assert len(operator.model.remembered()[1]) > 100
