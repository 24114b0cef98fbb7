"""Restores stored objects, migrating each to its class's version.

Loading runs no constructor and imports nothing: it only fills in the attributes of `Stateful` classes.
"""

from collections import deque
from typing import Any

import msgspec
import numpy as np

from driftmill.errors import UserError
from driftmill.state.codec import PLAIN, parse
from driftmill.state.migrations.core import bare_learner
from driftmill.state.parts import MIGRATIONS, Holder, ObjectArray, Part
from driftmill.state.stateful import Stateful, find_class, migration_steps, stored_identity


def loads(data: bytes | memoryview, near: str = "") -> Any:
    """`near` is the module of the plug-in whose state this is, if any."""
    try:
        return _build(bare_learner(parse(data)), (), near)
    except UserError:
        raise
    except (msgspec.DecodeError, ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise UserError(f"the stored state is damaged: {error}") from error


def _build(value: Any, holders: tuple[Stateful, ...], near: str) -> Any:
    """Turns every `Part` into an object of its class."""
    kind = type(value)
    if kind is Part:
        return _build_object(value, holders, near)
    if kind is Holder:
        return holders[-value.levels_up]
    if kind is ObjectArray:
        return np.fromiter(_build(value.items, (), near), object).reshape(value.shape)
    if kind is dict and not PLAIN.issuperset(map(type, value.values())):
        return {key: _build(item, holders, near) for key, item in value.items()}
    if kind in (list, tuple, deque) and not PLAIN.issuperset(map(type, value)):
        items = [_build(item, holders, near) for item in value]
        return deque(items, value.maxlen) if kind is deque else kind(items)
    return value


def _build_object(part: Part, holders: tuple[Stateful, ...], near: str) -> Stateful:
    cls = find_class(part.name, near)
    name, current = stored_identity(cls)
    if part.version > current:
        raise UserError(f"a newer version stored {name}; upgrade to read it")
    for step in migration_steps(cls, part.version):
        if step not in MIGRATIONS:
            raise UserError(f"{name} has no migration to its version {step[1]}")
        MIGRATIONS[step](part)
    built = object.__new__(cls)
    near = near if cls.__module__.startswith("driftmill.") else cls.__module__
    vars(built).update({key: _build(item, (*holders, built), near) for key, item in part.attributes.items()})
    return built
