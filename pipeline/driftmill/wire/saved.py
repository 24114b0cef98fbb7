"""A saved state as bytes, in a snapshot or a model file alike.

The magic, a version byte, the SHA-256 of all that follows, one line of JSON that describes the state, then
the state itself under Zstandard.

A reader passes over keys of the description that it does not know. So a key that a reader must not pass over
comes with a new version.
"""

import hashlib
from dataclasses import dataclass
from functools import reduce
from typing import Any

import msgspec
import pyarrow as pa
from msgspec import inspect

from driftmill.config import Fields, OperatorConfig
from driftmill.errors import UserError

_MAGIC = b"driftmill\0"
_VERSION = 2
_DIGEST_START = len(_MAGIC) + 1
_BODY_START = _DIGEST_START + hashlib.sha256().digest_size
_MOST_BYTES = 4 * 1024**3


class Damaged(UserError):
    """The bytes are not those that were written, so another copy may serve."""


class Description(msgspec.Struct, kw_only=True):
    operator: OperatorConfig | None
    """None for the joiner."""
    fields: Fields
    time: float
    offset: int = 0
    """The first log offset that the state has not seen."""
    partitions: int = 1
    sequence: int = 0
    """Counts an operator's snapshots on one partition."""
    state_bytes: int = 0


@dataclass(frozen=True)
class Saved:
    description: Description
    compressed: memoryview
    version: int = _VERSION

    @property
    def is_outdated(self) -> bool:
        """Whether an earlier release wrote it, so that every load migrates it until it is saved again."""
        return self.version < _VERSION

    def state(self) -> Any:
        """The bytes to give `state.loads`."""
        try:
            return memoryview(pa.Codec("zstd").decompress(self.compressed, self.description.state_bytes))
        except OSError as error:
            raise Damaged(f"its state cannot be unpacked: {error}") from error


def pack(description: Description, state: bytes) -> bytes:
    header = msgspec.json.encode(msgspec.structs.replace(description, state_bytes=len(state)))
    body = b"\n".join([header, pa.Codec("zstd", 1).compress(state)])
    return b"".join([_MAGIC, bytes([_VERSION]), hashlib.sha256(body).digest(), body])


def unpack(data: bytes) -> Saved:
    if not data.startswith(_MAGIC) or len(data) < _BODY_START:
        raise Damaged("it is not a driftmill model")
    if (version := data[len(_MAGIC)]) > _VERSION:
        raise UserError(f"a newer driftmill saved this state, in format {version}; upgrade to read it")
    view = memoryview(data)
    if not version or hashlib.sha256(view[_BODY_START:]).digest() != data[_DIGEST_START:_BODY_START]:
        raise Damaged("its checksum is wrong")
    end = data.find(b"\n", _BODY_START)
    description = _read_description(view[_BODY_START:end])
    if not 0 <= description.state_bytes <= _MOST_BYTES:
        raise Damaged(f"it claims a state of more than {_MOST_BYTES} bytes")
    return Saved(description, view[end + 1 :], version)


def _read_description(header: memoryview) -> Description:
    try:
        written = msgspec.json.decode(header)
    except (ValueError, RecursionError) as error:
        raise Damaged(f"its description is not JSON: {error}") from error
    try:
        return msgspec.convert(_known_keys(written, inspect.type_info(Description)), Description)
    except msgspec.ValidationError as error:
        # The checksum holds. Were this called damage, an older snapshot would be used in its place.
        raise UserError(f"this driftmill cannot read the state's settings ({error}); upgrade it") from error


def _known_keys(value: Any, kind: inspect.Type) -> Any:
    """The config's sections refuse unknown keys, which is right only for a file that a person typed."""
    match kind, value:
        case inspect.UnionType(types=options), _:
            return reduce(_known_keys, options, value)
        case inspect.StructType(fields=fields), dict():
            known = {field.encode_name: field.type for field in fields}
            return {key: _known_keys(item, known[key]) for key, item in value.items() if key in known}
        case inspect.CollectionType(item_type=item_kind), list():
            return [_known_keys(item, item_kind) for item in value]
    return value
