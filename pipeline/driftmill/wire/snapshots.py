"""Snapshots as messages of a compacted topic.

Keys are OPERATOR/SLOT/PART and, written last, OPERATOR/SLOT/manifest. An operator alternates between two
slots, so compaction keeps its newest snapshot and the one before.
"""

from collections.abc import Iterator, Mapping

import msgspec

from driftmill.errors import UserError
from driftmill.wire.saved import Damaged, Saved, unpack

_PART_BYTES = 900_000
_KEY_BYTES = 130
_VERSION = 1
SLOTS = 2


class _Manifest(msgspec.Struct):
    parts: int
    version: int = _VERSION


def snapshot_messages(
    operator: str, sequence: int, data: bytes, room: int | None = None
) -> Iterator[tuple[str, bytes]]:
    """`room` is what the topic takes of a key and a value, where that is known."""
    prefix = f"{operator}/{sequence % SLOTS}"
    yield from (parts := part_messages(prefix, data, room))
    yield f"{prefix}/manifest", msgspec.json.encode(_Manifest(len(parts)))


def part_messages(prefix: str, data: bytes, room: int | None) -> list[tuple[str, bytes]]:
    size = min(_PART_BYTES, room - _KEY_BYTES) if room else _PART_BYTES
    return [
        (f"{prefix}/{part}", data[start : start + size])
        for part, start in enumerate(range(0, len(data), size))
    ]


def operator_of(key: str) -> str:
    return key.partition("/")[0]


def assemble(operator: str, messages: Mapping[str, bytes]) -> tuple[Saved | None, list[str]]:
    """The operator's newest whole snapshot among each key's last value, and what is wrong with any other."""
    whole, faults = [], []
    for slot in range(SLOTS):
        if (manifest := messages.get(f"{operator}/{slot}/manifest")) is None:
            continue
        try:
            parts = _part_count(manifest)
            whole.append(unpack(b"".join(messages[f"{operator}/{slot}/{part}"] for part in range(parts))))
        except KeyError:
            faults.append("a part is missing")
        except (Damaged, msgspec.DecodeError) as error:
            faults.append(str(error))
    return max(whole, key=lambda saved: saved.description.sequence, default=None), faults


def _part_count(data: bytes) -> int:
    manifest = msgspec.json.decode(data, type=_Manifest)
    if manifest.version > _VERSION:
        raise UserError("a newer driftmill saved this snapshot; upgrade to read it")
    return manifest.parts
