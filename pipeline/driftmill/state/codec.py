"""Object graphs as MessagePack.

Loading runs no constructor and imports nothing: it only fills in the attributes of `Stateful` classes. Each
object is stored with its class's declared name and version, and is migrated if the class has moved on.
"""

from collections import deque
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from driftmill.errors import UserError
from driftmill.state.migrations.names import declared_name
from driftmill.state.parts import MIGRATIONS, Part
from driftmill.state.stateful import Stateful, find_class, stored_identity

_PLAIN = frozenset({type(None), bool, int, float, str, bytes})
_NUMERIC_KINDS = "biuf"

_Holders = tuple[Stateful, ...]
"""The objects around a value, outermost first."""


@dataclass
class _Holder:
    """A reference back to an enclosing object."""

    levels_up: int


def dumps(value: object) -> bytes:
    return msgspec.msgpack.encode(_flatten(value, ()))


def loads(data: bytes | memoryview, near: str = "") -> Any:
    """`near` is the module of the plug-in whose state this is, if any."""
    try:
        return _build(_parse(msgspec.msgpack.decode(data)), (), near)
    except UserError:
        raise
    except (msgspec.DecodeError, ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise UserError(f"the stored state is damaged: {error}") from error


def _flatten(value: Any, holders: _Holders) -> Any:
    """A plain value, or a list that starts with the name of its kind."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in _NUMERIC_KINDS:
            return ["objects", value.shape, _flatten(value.ravel().tolist(), ())]
        # BLAS rounds differently on the two layouts, so the layout is state too.
        order: Any = "F" if value.flags.f_contiguous and not value.flags.c_contiguous else "C"
        return ["array", value.dtype.str, value.shape, order, value.ravel(order).view(np.uint8).data]
    if isinstance(value, np.generic):
        return ["scalar", value.dtype.str, value.tobytes()] if value.dtype.kind != "U" else str(value)
    if isinstance(value, Stateful):
        for levels_up, holder in enumerate(reversed(holders), 1):
            if holder is value:
                return ["holder", levels_up]
        return ["part", *stored_identity(type(value)), _flatten_attributes((*holders, value))]
    if isinstance(value, np.random.Generator):
        # As JSON because its 128-bit integers do not fit MessagePack.
        return ["generator", msgspec.json.encode(value.bit_generator.state)]
    if isinstance(value, deque):
        return ["deque", value.maxlen, _flatten(list(value), holders)]
    if type(value) is dict:
        return ["dict", _flatten(list(value), holders), _flatten(list(value.values()), holders)]
    if type(value) is tuple:
        return ["tuple", _flatten(list(value), holders)]
    if type(value) is list:
        if _PLAIN.issuperset(map(type, value)):
            return ["plain", value]
        return ["list", [_flatten(item, holders) for item in value]]
    raise TypeError(f"{type(value).__name__} cannot be stored")


def _flatten_attributes(holders: _Holders) -> dict[str, Any]:
    cls, flat = type(holders[-1]), {}
    for name, value in sorted(vars(holders[-1]).items()):
        if not isinstance(getattr(cls, name, None), cached_property):
            try:
                flat[name] = _flatten(value, holders)
            except TypeError as error:
                raise UserError(
                    f"{cls.__name__}.{name}: {error}; use plain values, arrays, lists, dicts or Stateful"
                ) from error
    return flat


def _numeric(name: str) -> np.dtype:
    dtype = np.dtype(name)
    if dtype.kind not in _NUMERIC_KINDS:
        raise ValueError(f"{name} is not a numeric type")
    return dtype


def _parse(value: Any) -> Any:
    """Undoes `_flatten`, but leaves each object as a `Part`."""
    if type(value) in _PLAIN:
        return value
    match value:
        case ["plain", list(items)]:
            return items
        case ["list", items]:
            return [_parse(item) for item in items]
        case ["tuple", items]:
            return tuple(_parse(items))
        case ["dict", keys, values]:
            return dict(zip(_parse(keys), _parse(values), strict=True))
        case ["deque", maxlen, items]:
            return deque(_parse(items), maxlen)
        case ["array", dtype, shape, order, data]:
            # The copy is aligned and writable; a view of the message is neither.
            return np.frombuffer(data, _numeric(dtype)).reshape(shape, order=order).copy(order)
        case ["objects", shape, ["plain", list(items)]]:
            return np.fromiter(items, object).reshape(shape)
        case ["objects", shape, items]:
            return np.fromiter(_build(_parse(items), (), ""), object).reshape(shape)
        case ["scalar", dtype, data]:
            return np.frombuffer(data, _numeric(dtype))[0]
        case ["generator", text]:
            generator = np.random.default_rng(0)
            generator.bit_generator.state = msgspec.json.decode(text)
            return generator
        case ["holder", int(levels_up)]:
            return _Holder(levels_up)
        case ["part", str(name), int(version), dict(attributes)]:
            return Part(name, version, {key: _parse(item) for key, item in attributes.items()})
        case ["object", str(name), attributes]:
            return _parse(["part", declared_name(name), 1, attributes])
    raise ValueError("a value is of no known kind")


def _build(value: Any, holders: _Holders, near: str) -> Any:
    """Turns every `Part` into an object of its class."""
    kind = type(value)
    if kind is Part:
        return _build_object(value, holders, near)
    if kind is _Holder:
        return holders[-value.levels_up]
    if kind is dict and not _PLAIN.issuperset(map(type, value.values())):
        return {key: _build(item, holders, near) for key, item in value.items()}
    if kind in (list, tuple, deque) and not _PLAIN.issuperset(map(type, value)):
        items = [_build(item, holders, near) for item in value]
        return deque(items, value.maxlen) if kind is deque else kind(items)
    return value


def _build_object(part: Part, holders: _Holders, near: str) -> Stateful:
    cls = find_class(part.name, near)
    name, current = stored_identity(cls)
    if part.version > current:
        raise UserError(f"a newer version stored {name}; upgrade to read it")
    for version in range(part.version + 1, current + 1):
        if (name, version) not in MIGRATIONS:
            raise UserError(f"{name} has no migration to its version {version}")
        MIGRATIONS[name, version](part)
    built = object.__new__(cls)
    near = near if cls.__module__.startswith("driftmill.") else cls.__module__
    vars(built).update({key: _build(item, (*holders, built), near) for key, item in part.attributes.items()})
    return built
