"""Avro schemas as a Schema Registry hands them out, and the messages written with them."""

import graphlib
import io
import json
from collections.abc import Callable, Iterator
from typing import Any

import fastavro
import msgspec
from fastavro import _read_py

from driftmill.records.rejects import Refused

_MOST_REFERENCES = 200
_to_json = msgspec.json.Encoder(decimal_format="number").encode


class RegisteredAvro:
    def __init__(self, schema: Any, fetch: Callable[[Any], Any]) -> None:
        """`fetch` gives the schema that a reference names."""
        self._fetch = fetch
        self._named: dict[str, Any] = {}
        self._fetched: set[tuple[str, int]] = set()
        self._schema = self._parse(schema)
        parts = [part for top in (self._schema, *self._named.values()) for part in _parts(top)]
        # A few bytes could claim more such items than can ever be read.
        if any(_kind(part) == "array" and self._is_empty(part["items"]) for part in parts):
            raise Refused("bad-schema", "its schema has an array of items that hold nothing")
        # The compiled reader overflows the stack on a deep message. Python's raises an error.
        self._read = (_read_py if self._is_recursive() else fastavro).schemaless_reader

    def to_json(self, payload: bytes) -> bytes:
        return _to_json(self._read(io.BytesIO(payload), self._schema))

    def _parse(self, schema: Any) -> Any:
        for reference in schema.references or ():
            if (place := (reference.subject, reference.version)) not in self._fetched:
                self._fetched.add(place)
                if len(self._fetched) > _MOST_REFERENCES:
                    raise Refused("bad-schema", f"its schema refers to more than {_MOST_REFERENCES} others")
                self._parse(self._fetch(reference))
        return fastavro.parse_schema(json.loads(schema.schema_str), self._named)

    def _is_empty(self, kind: Any) -> bool:
        """Whether a value of this type takes no bytes."""
        kind = self._named.get(kind, kind) if isinstance(kind, str) else kind
        if _kind(kind) == "record":
            return all(self._is_empty(field["type"]) for field in kind["fields"])
        return _kind(kind) == "null" or (_kind(kind) == "fixed" and not kind["size"])

    def _is_recursive(self) -> bool:
        holds = {
            name: {_name(part) for part in _parts(kind) if part is not kind} & self._named.keys()
            for name, kind in self._named.items()
        }
        try:
            graphlib.TopologicalSorter(holds).prepare()
        except graphlib.CycleError:
            return True
        return False


def _kind(part: Any) -> Any:
    return part["type"] if isinstance(part, dict) else part


def _name(part: Any) -> str | None:
    return part.get("name") if isinstance(part, dict) else part


def _parts(kind: Any) -> Iterator[Any]:
    """A type and all those spelled inside it. A union is its members."""
    if isinstance(kind, list):
        inner = kind
    else:
        yield kind
        if not isinstance(kind, dict):
            return
        inner = [field["type"] for field in kind.get("fields", ())]
        inner += [kind[key] for key in ("items", "values") if key in kind]
    for each in inner:
        yield from _parts(each)
