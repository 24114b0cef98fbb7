"""The general way from JSON to columns: any object, one at a time."""

import contextlib
import functools
import json
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from driftmill import limits
from driftmill.config import Fields
from driftmill.records import formats
from driftmill.records.columns import Columns
from driftmill.records.rejects import (
    Refused,
    check_container,
    check_depth,
    check_name,
    check_size,
    check_width,
)
from driftmill.records.roles import fold
from driftmill.rows import objects

Flat = dict[str, str | int | float | bool]

_SPARSEST = 16
"""Cells of a table for each value in it."""
_SMALL_TABLE = 16_384


def parse_object(message: bytes | None) -> tuple[dict[str, Any], bytes]:
    """The object, and its spelling in strict JSON."""
    if message is None:
        raise Refused("not-an-object", "the message has no value")
    check_size(message)
    try:
        try:
            parsed = msgspec.json.decode(message)
        except msgspec.DecodeError:
            # Python's own json.dumps writes NaN and Infinity. They become null.
            message = msgspec.json.encode(json.loads(message.decode("utf-8-sig")))
            parsed = msgspec.json.decode(message)
    except RecursionError:
        raise Refused("too-deep", f"nested more than {limits.NESTING} deep") from None
    except (ValueError, msgspec.MsgspecError) as error:
        raise Refused("broken-json", error) from None
    if not isinstance(parsed, dict):
        raise Refused("not-an-object", "the message is JSON, but not an object")
    return parsed, message


def flatten(record: dict[str, Any], fields: Fields) -> Flat:
    """The record's values by dotted name, an array's by position. A null is a missing field."""
    flat: Flat = {}
    _descend(record, "", 1, flat, fields)
    return flat


def _descend(inner: dict | list, prefix: str, depth: int, flat: Flat, fields: Fields) -> None:
    check_depth(depth)
    check_width(len(inner))
    for key, value in inner.items() if isinstance(inner, dict) else enumerate(inner):
        check_name(name := f"{prefix}{key}")
        if type(value) is dict or type(value) is list:
            check_container(name, value if type(value) is dict else (), fields)
            _descend(value, f"{name}.", depth + 1, flat, fields)
        elif value is not None:
            flat[name] = value
    check_width(len(flat))


class ExactFields:
    """Ids, labels, entities and carried fields. Their numbers keep their JSON type; others become floats."""

    def __init__(self, fields: Fields) -> None:
        known = [name for each in (*formats.FORMATS, formats.PLAIN) for name in each.id + each.labels]
        self._keys = {
            _key(name) for name in (fields.id, fields.label, *fields.entities, *fields.carry, *known)
        }

    def __contains__(self, name: object) -> bool:
        return _key(name) in self._keys


@functools.lru_cache(maxsize=2 * limits.COLUMNS)
def _key(name: str) -> str:
    return formats.key(fold(name))


def dense_runs(records: list[Flat]) -> Iterator[slice]:
    """Cuts the records where their differing fields would make one table too wide or nearly empty."""
    names: set[str] = set()
    start = values = 0
    for row, record in enumerate(records):
        names.update(record)
        values += len(record)
        cells = len(names) * (row + 1 - start)
        if len(names) > limits.COLUMNS or cells > max(_SMALL_TABLE, _SPARSEST * values):
            yield slice(start, row)
            names, start, values = set(record), row, len(record)
    if records:
        yield slice(start, len(records))


def to_columns(records: list[Flat], exact: ExactFields) -> Columns:
    columns = {}
    for name in dict.fromkeys(name for record in records for name in record):
        values = [record.get(name) for record in records]
        columns[name] = objects(values) if name in exact else to_column(values)
    return columns


def to_column(values: Sequence[Any]) -> np.ndarray:
    if type(values[0]) is not str and {str, bool}.isdisjoint(map(type, values)):
        # An integer past a float's range is left for `build_batch`, which takes it as missing.
        with contextlib.suppress(OverflowError):
            return np.array(values, np.float64)
    return objects(values)
