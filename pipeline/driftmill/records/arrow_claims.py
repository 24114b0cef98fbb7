"""What an Arrow stream says that it will unpack to, read before anything is unpacked.

pyarrow allocates whatever a compressed buffer claims and exposes no claim, so this reads the few
fields that matter from each message's FlatBuffer (Message.fbs in Arrow's format specification).
"""

import struct
from collections.abc import Iterator

import pyarrow as pa

_MESSAGE_HEADER, _DICTIONARY_DATA = 2, 1
_NODES, _BUFFERS, _COMPRESSION = 1, 2, 3


def claims(stream: bytes) -> Iterator[tuple[int, int]]:
    """Each message's number of values and of unpacked bytes. Garbage raises ValueError or struct.error."""
    for message in pa.ipc.MessageReader.open_stream(stream):
        if message.metadata_version != pa.ipc.MetadataVersion.V5:
            raise ValueError("the stream is older than Arrow 1.0")
        if message.type == "schema":
            continue
        metadata = message.metadata.to_pybytes()
        batch = _child(metadata, _follow(metadata, 0), _MESSAGE_HEADER)
        if message.type == "dictionary":
            batch = _child(metadata, batch, _DICTIONARY_DATA)
        body, compressed = message.body or b"", _child(metadata, batch, _COMPRESSION)
        size = 0
        for offset, length in _pairs(metadata, _child(metadata, batch, _BUFFERS)):
            # A compressed buffer starts with its unpacked length, or with -1 if it was left as it is.
            size += max(length, struct.unpack_from("<q", body, offset)[0] if compressed and length else 0)
        yield sum(length for length, _ in _pairs(metadata, _child(metadata, batch, _NODES))), size


def _follow(metadata: bytes, at: int) -> int:
    return at + struct.unpack_from("<I", metadata, at)[0]


def _child(metadata: bytes, table: int, field: int) -> int:
    """Where a table's field points, or 0 if the field is absent."""
    layout = table - struct.unpack_from("<i", metadata, table)[0]
    entry = 4 + 2 * field
    if entry >= struct.unpack_from("<H", metadata, layout)[0]:
        return 0
    offset = struct.unpack_from("<H", metadata, layout + entry)[0]
    return _follow(metadata, table + offset) if offset else 0


def _pairs(metadata: bytes, vector: int) -> Iterator[tuple[int, ...]]:
    # Unsigned, so that a negative length counts as a huge one instead of cancelling another.
    count = struct.unpack_from("<I", metadata, vector)[0] if vector else 0
    return struct.iter_unpack("<QQ", metadata[vector + 4 : vector + 4 + 16 * count])
