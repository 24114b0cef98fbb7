"""How a stored state finds the classes of other packages."""

import pytest

from driftmill import state
from driftmill.errors import UserError
from driftmill.state import stateful


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    monkeypatch.setattr(stateful, "_CLASSES", classes := {})
    return classes


def define(module, name, **options):
    return type(name, (state.Stateful,), {"__module__": module}, **options)


@pytest.mark.parametrize("options", [{}, {"stored_as": "leaf"}])
def test_two_packages_cannot_take_each_others_names(options):
    classes = [define(module, "Leaf", **options) for module in ("oak.tree", "elm.tree", "driftmill.tree")]
    assert [type(state.loads(state.dumps(cls()))) for cls in classes] == classes


def test_a_missing_package_is_named_and_no_other_stands_in(installed):
    stored = state.dumps(define("oak.tree", "Leaf", stored_as="leaf")())
    installed.clear()
    define("elm.tree", "Leaf", stored_as="leaf")
    with pytest.raises(UserError, match=r"needs oak\.leaf; install"):
        state.loads(stored)


def test_a_class_may_move_within_its_package(installed):
    stored = state.dumps(define("oak.tree", "Leaf")())
    installed.clear()
    moved = define("oak.parts.leaf", "Leaf", stored_as="oak.leaf")
    assert type(state.loads(stored)) is moved


def test_a_class_with_a_declared_name_may_be_renamed(installed):
    stored = state.dumps(define("oak.tree", "Leaf", stored_as="oak.leaf")())
    installed.clear()
    renamed = define("oak.parts", "Blade", stored_as="oak.leaf")
    assert type(state.loads(stored)) is renamed


def test_a_name_cannot_be_declared_twice():
    define("oak.tree", "Leaf", stored_as="oak.leaf")
    with pytest.raises(TypeError, match="already"):
        define("oak.tree", "Blade", stored_as="oak.leaf")
