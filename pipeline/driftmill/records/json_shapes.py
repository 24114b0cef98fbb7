"""The fast way from JSON to columns: a typed decoder, built from the fields seen so far.

It accepts only records that `json_objects` accepts, and gives the same columns.
"""

import math
import struct
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec.structs import astuple

from driftmill import limits
from driftmill.records.columns import Columns
from driftmill.records.json_objects import ExactFields, to_column
from driftmill.rows import objects

CELLS_AT_ONCE = 1024 * 1024
_Scalar = str | int | float | bool | None


def is_plain_key(key: str) -> bool:
    """Whether a struct can have it as a field: msgspec takes no key that JSON must escape."""
    return bool(key) and '"' not in key and "\\" not in key and min(key) >= " "


class Shape:
    """The keys of an object, each with the kind of value that it has held. A key not given is missing."""

    def __init__(self, exact: ExactFields, prefix: str = "") -> None:
        self._exact, self._prefix = exact, prefix
        self._numbers: dict[str, None] = {}
        self._scalars: dict[str, None] = {}
        self._arrays: dict[str, int] = {}
        """The longest seen, for each key."""
        self._children: dict[str, Shape] = {}
        self._nulls: dict[str, None] = {}

    def widen(self, record: dict[str, Any]) -> None:
        """Leaves out what no struct can hold, so that such a record stays a misfit."""
        for key, value in record.items():
            if not is_plain_key(key):
                continue
            if isinstance(value, dict):
                self._children.setdefault(key, Shape(self._exact, f"{self._prefix}{key}.")).widen(value)
            elif isinstance(value, list):
                if not any(isinstance(item, dict | list) for item in value):
                    self._arrays[key] = max(self._arrays.get(key, 0), len(value))
            elif value is None:
                self._nulls[key] = None
            elif isinstance(value, str | bool) or self._prefix + key in self._exact:
                self._numbers.pop(key, None)
                self._scalars[key] = None
            elif key not in self._scalars:
                self._numbers[key] = None

    def names(self) -> Iterator[str]:
        """The dotted name of every key and of every place in an array."""
        yield from (self._prefix + key for key in self._keys())
        for key, longest in self._arrays.items():
            yield from (f"{self._prefix}{key}.{place}" for place in range(longest))
        for child in self._children.values():
            yield from child.names()

    def _keys(self) -> list[str]:
        valued = dict.fromkeys(keys := [*self._numbers, *self._scalars, *self._arrays, *self._children])
        return keys + [key for key in self._nulls if key not in valued]

    def compile(self) -> type[msgspec.Struct]:
        """A struct whose fields follow `_keys`."""
        kinds: list[tuple[Any, Any]] = [(float | None, math.nan)] * len(self._numbers)
        kinds += [(_Scalar, None)] * len(self._scalars)
        for longest in self._arrays.values():
            kinds.append((Annotated[list[_Scalar], msgspec.Meta(max_length=longest)] | None, None))
        kinds += [(child.compile() | None, None) for child in self._children.values()]
        keys = self._keys()
        kinds += [(None, None)] * (len(keys) - len(kinds))
        self._struct = msgspec.defstruct(
            "Record",
            [(f"f{place}", *kind) for place, kind in enumerate(kinds)],
            rename={f"f{place}": key for place, key in enumerate(keys)},
            forbid_unknown_fields=True,
            gc=False,
        )
        return self._struct

    def columns(self, structs: Iterable[Any]) -> Columns:
        """Without the columns in which every value is missing."""
        count, other_count = len(self._numbers), len(self._struct.__struct_fields__) - len(self._numbers)
        pack, packed, rows = struct.Struct(f"{count}d").pack, bytearray(), 0
        other_values: list[Any] = []
        # Each struct is dropped before the next is made, so its floats are reused while still in cache.
        for row in map(astuple, structs):
            try:
                packed += pack(*row[:count])
            except struct.error:
                packed += pack(*[math.nan if number is None else number for number in row[:count]])
            other_values += row[count:]
            rows += 1
        if not rows:
            return {}
        matrix = np.frombuffer(packed).reshape(rows, count)
        present: Any = ~np.isnan(matrix).all(axis=0)
        columns = {
            self._prefix + key: column
            for key, column, keep in zip(self._numbers, matrix.T, present, strict=True)
            if keep
        }
        others = (other_values[place::other_count] for place in range(other_count))
        for key in self._scalars:
            self._add(columns, self._prefix + key, next(others))
        for key in self._arrays:
            for place, values in enumerate(zip_longest(*[array or () for array in next(others)])):
                self._add(columns, f"{self._prefix}{key}.{place}", values)
        for child in self._children.values():
            empty = child._struct()
            columns |= child.columns([empty if inner is None else inner for inner in next(others)])
        return columns

    def _add(self, columns: Columns, name: str, values: Sequence[Any]) -> None:
        if values[0] is not None or values.count(None) < len(values):
            columns[name] = objects(values) if name in self._exact else to_column(values)


class ShapedDecoder:
    """Learns one shape that covers the stream's records, and forgets it when most of it lies unused."""

    def __init__(self, exact: ExactFields) -> None:
        self._exact = exact
        self._widest = 0
        self._is_stale = False
        self._forget()
        self.names = self._names
        """The dotted names that the last `decode` accepted."""

    def decode(self, messages: Sequence[Any]) -> tuple[Columns, list[int]]:
        """The columns of the messages that fit the shape, and the places of those that do not."""
        if self._is_stale:
            self._settle()
        self.names = self._names
        if len(messages) * self.width > CELLS_AT_ONCE:
            return {}, list(range(len(messages)))
        misfits: list[int] = []
        columns = self._shape.columns(self._structs(messages, misfits))
        if not misfits and _too_wide(self.width, len(columns)):
            self._forget()
        return columns, misfits

    def fits(self, message: Any) -> bool:
        return bool(list(self._structs([message], [])))

    def _structs(self, messages: Sequence[Any], misfits: list[int]) -> Iterator[Any]:
        decode = self._decode
        for place, message in enumerate(messages):
            try:
                if message and len(message) <= limits.RECORD_BYTES:
                    yield decode(message)
                    continue
            except (msgspec.DecodeError, UnicodeDecodeError):
                pass
            misfits.append(place)

    def learn(self, record: dict[str, Any], values: int) -> None:
        """Notes the fields of a sound record with that many values. For the next `decode`."""
        self._widest, self._is_stale = max(self._widest, values), True
        self._shape.widen(record)

    def _settle(self) -> None:
        names = list(self._shape.names())
        # A name met twice is a key that is now an object and now a value, or "a.b" beside {"a": {"b": 1}}.
        if len(set(names)) == len(names) and not _too_wide(len(names), self._widest):
            self._compile(tuple(names))
        else:
            self._forget()

    def _forget(self) -> None:
        self._shape, self._widest = Shape(self._exact), 0
        self._compile(())

    def _compile(self, names: tuple[str, ...]) -> None:
        self._names, self.width, self._is_stale = names, len(names), False
        self._decode = msgspec.json.Decoder(self._shape.compile()).decode


def _too_wide(width: int, used: int) -> bool:
    return width > min(limits.COLUMNS, 256 + 4 * used)
