"""A saved state as bytes, in a snapshot or a model file alike.

The magic, a version byte, the SHA-256 of all that follows, one line of JSON that describes the state, then
the state itself under Zstandard.
"""

import hashlib
from dataclasses import dataclass
from typing import Any

import msgspec
import pyarrow as pa

from driftmill.config import Fields, OperatorConfig
from driftmill.errors import UserError

_MAGIC = b"driftmill\0"
_VERSION = 2
_DIGEST_START = len(_MAGIC) + 1
_BODY_START = _DIGEST_START + hashlib.sha256().digest_size
_MOST_BYTES = 4 * 1024**3


class Damaged(UserError):
    pass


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
    if data[len(_MAGIC)] > _VERSION:
        raise UserError("a newer driftmill saved this state; upgrade to read it")
    view = memoryview(data)
    if hashlib.sha256(view[_BODY_START:]).digest() != data[_DIGEST_START:_BODY_START]:
        raise Damaged("its checksum is wrong")
    end = data.find(b"\n", _BODY_START)
    try:
        description = msgspec.json.decode(view[_BODY_START:end], type=Description)
    except msgspec.DecodeError as error:
        raise Damaged(f"its description is wrong: {error}") from error
    if not 0 <= description.state_bytes <= _MOST_BYTES:
        raise Damaged(f"it claims a state of more than {_MOST_BYTES} bytes")
    return Saved(description, view[end + 1 :])
