"""Whoever changes a stored class must declare it, and write its migration."""

import importlib
import pkgutil
from collections import defaultdict

import msgspec
import pytest

import driftmill
from driftmill import state
from driftmill.entries import Labels, Records
from driftmill.join.joiner import Joiner
from driftmill.state.parts import MIGRATIONS
from driftmill.state.stateful import Stateful, migration_steps, stored_identity
from tests.stored.samples import load, nodes
from tests.stored.stories import FOLDER, STORIES


def attributes(fold):
    """The attribute names of each class in a state."""
    found = defaultdict(set)
    for node in nodes(msgspec.msgpack.decode(state.dumps(fold))):
        match node:
            case ["part", name, _, dict(values)]:
                found[name] |= values.keys()
    return found


def assert_same_attributes(loaded, fresh):
    loaded, fresh = attributes(loaded), attributes(fresh)
    shared = loaded.keys() & fresh.keys()
    assert {name: loaded[name] for name in shared} == {name: fresh[name] for name in shared}
    assert not [name for name in loaded | fresh if name.startswith("driftmill.")], "declare `stored_as`"


def descendants(cls):
    for child in cls.__subclasses__():
        yield child
        yield from descendants(child)


@pytest.fixture(scope="module")
def our_classes():
    for module in pkgutil.walk_packages(driftmill.__path__, "driftmill."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    return {cls for cls in descendants(Stateful) if cls.__module__.startswith("driftmill.")}


@pytest.mark.usefixtures("plugin")
@pytest.mark.parametrize("name", STORIES)
def test_no_attribute_comes_or_goes_without_a_migration(name):
    assert_same_attributes(load(FOLDER / f"{name}.snapshot"), STORIES[name].operator()[0])


def test_nor_does_one_of_the_joiner():
    joiner = Joiner(0, 50)
    joiner.step(Records(1.0, STORIES["elm"].batch(range(10))), 0)
    joiner.step(Labels(2.0, [9, 10], ["web", "dns"]), 1)
    assert_same_attributes(load(FOLDER / "joiner.snapshot"), joiner)


def test_every_stored_class_declares_its_name(our_classes):
    # A base is stored under its subclasses' names.
    concrete = {cls for cls in our_classes if not cls.__subclasses__()}
    assert len(concrete) > 50
    assert [name for name, _ in map(stored_identity, concrete) if ":" in name] == []


def test_every_version_has_its_migration(our_classes):
    steps = {step for cls in our_classes for step in migration_steps(cls, 1)}
    assert steps - MIGRATIONS.keys() == set()
