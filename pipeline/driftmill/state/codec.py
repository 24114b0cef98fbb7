"""Object graphs as MessagePack. Each object is stored with its class's declared name and version."""

from collections import deque
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from driftmill.errors import UserError
from driftmill.state.old_names import declared_name
from driftmill.state.parts import Holder, ObjectArray, Part
from driftmill.state.stateful import Stateful, stored_identity

PLAIN = frozenset({type(None), bool, int, float, str, bytes})
_NUMERIC_KINDS = "biuf"

_Holders = tuple[Stateful, ...]
"""The objects around a value, outermost first."""


def dumps(value: object) -> bytes:
    return msgspec.msgpack.encode(_flatten(value, ()))


def parse(data: bytes | memoryview) -> Any:
    """Undoes `dumps`, but leaves each object as a `Part`."""
    return _parse(msgspec.msgpack.decode(data))


def _flatten(value: Any, holders: _Holders) -> Any:
    """A plain value, or a list that starts with the name of its kind."""
    if type(value) in PLAIN:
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
        if PLAIN.issuperset(map(type, value)):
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
    if type(value) in PLAIN:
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
            return ObjectArray(_parse(items), shape)
        case ["scalar", dtype, data]:
            return np.frombuffer(data, _numeric(dtype))[0]
        case ["generator", text]:
            generator = np.random.default_rng(0)
            generator.bit_generator.state = msgspec.json.decode(text)
            return generator
        case ["holder", int(levels_up)]:
            return Holder(levels_up)
        case ["part", str(name), int(version), dict(attributes)]:
            return Part(name, version, {key: _parse(item) for key, item in attributes.items()})
        case ["object", str(name), attributes]:
            return _parse(["part", declared_name(name), 1, attributes])
    raise ValueError("a value is of no known kind")
