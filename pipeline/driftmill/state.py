"""Saves and restores object graphs as MessagePack, without pickle.

Loading runs no constructor and imports nothing: it only fills in the attributes of classes that have
declared themselves `Stateful`. Attribute names are therefore part of the stored format.
"""

from collections import deque
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from driftmill.errors import UserError

_CLASSES: dict[str, type["Stateful"]] = {}
_PLAIN = frozenset({type(None), bool, int, float, str, bytes})
_NUMERIC_KINDS = "biuf"


def _stored_name(cls: type) -> str:
    # The package but not the module, so that moving a class between files keeps old snapshots readable.
    return f"{cls.__module__.partition('.')[0]}.{cls.__name__}"


class Stateful:
    """An object whose attributes are its whole state.

    Attributes may hold plain values, arrays, NumPy generators, lists, tuples, deques, dicts and other
    `Stateful` objects. An object held twice is restored as two. A `cached_property` is not stored.
    """

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        taken = _CLASSES.get(_stored_name(cls))
        if (
            taken is not None
            and taken.__module__ != cls.__module__
            and cls.__module__.startswith("driftmill")
        ):
            raise TypeError(f"{cls.__name__} is already the stored name of a class in {taken.__module__}")
        _CLASSES[_stored_name(cls)] = cls


def dumps(value: object) -> bytes:
    return msgspec.msgpack.encode(_flatten(value))


def loads(data: bytes | memoryview) -> Any:
    try:
        return _restore(msgspec.msgpack.decode(data))
    except UserError:
        raise
    except (msgspec.DecodeError, ValueError, TypeError, KeyError, RecursionError) as error:
        raise UserError(f"the stored state is damaged: {error}") from error


def _flatten(value: Any) -> Any:
    """A plain value, or a list that starts with the name of its kind."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in _NUMERIC_KINDS:
            return ["objects", value.shape, _flatten(value.ravel().tolist())]
        # BLAS rounds differently on the two layouts, so the layout is state too.
        order: Any = "F" if value.flags.f_contiguous and not value.flags.c_contiguous else "C"
        return ["array", value.dtype.str, value.shape, order, value.ravel(order).view(np.uint8).data]
    if isinstance(value, np.generic):
        return ["scalar", value.dtype.str, value.tobytes()] if value.dtype.kind != "U" else str(value)
    if isinstance(value, Stateful):
        return ["object", _stored_name(type(value)), _flatten_attributes(value)]
    if isinstance(value, np.random.Generator):
        # As JSON because its 128-bit integers do not fit MessagePack.
        return ["generator", msgspec.json.encode(value.bit_generator.state)]
    if isinstance(value, deque):
        return ["deque", value.maxlen, _flatten(list(value))]
    if type(value) is dict:
        return ["dict", _flatten(list(value)), _flatten(list(value.values()))]
    if type(value) is tuple:
        return ["tuple", _flatten(list(value))]
    if type(value) is list:
        if _PLAIN.issuperset(map(type, value)):
            return ["plain", value]
        return ["list", [_flatten(item) for item in value]]
    raise TypeError(f"{type(value).__name__} cannot be stored")


def _flatten_attributes(holder: Stateful) -> dict[str, Any]:
    cls, flat = type(holder), {}
    for name in sorted(vars(holder)):
        if not isinstance(getattr(cls, name, None), cached_property):
            try:
                flat[name] = _flatten(vars(holder)[name])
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


def _restore(value: Any) -> Any:
    if type(value) in _PLAIN:
        return value
    match value:
        case ["plain", list(items)]:
            return items
        case ["list", items]:
            return [_restore(item) for item in items]
        case ["tuple", items]:
            return tuple(_restore(items))
        case ["dict", keys, values]:
            return dict(zip(_restore(keys), _restore(values), strict=True))
        case ["deque", maxlen, items]:
            return deque(_restore(items), maxlen)
        case ["array", dtype, shape, order, data]:
            # The copy is aligned and writable; a view of the message is neither.
            return np.frombuffer(data, _numeric(dtype)).reshape(shape, order=order).copy(order)
        case ["objects", shape, items]:
            return np.fromiter(_restore(items), object).reshape(shape)
        case ["scalar", dtype, data]:
            return np.frombuffer(data, _numeric(dtype))[0]
        case ["generator", text]:
            generator = np.random.default_rng(0)
            generator.bit_generator.state = msgspec.json.decode(text)
            return generator
        case ["object", name, dict(attributes)]:
            if name not in _CLASSES:
                raise UserError(f"the stored state needs {name}; install the package that provides it")
            restored = object.__new__(_CLASSES[name])
            vars(restored).update({key: _restore(item) for key, item in attributes.items()})
            return restored
    raise ValueError("a value is of no known kind")
