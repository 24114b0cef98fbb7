"""Model versions as messages of the snapshots topic, and which of them are kept.

Keys are _history.OPERATOR/SLOT/PART and _history.OPERATOR/SLOT/manifest. A version's number alone decides its
slot, so every partition keeps the same versions, and compaction bounds them with no index to maintain.
"""

from collections.abc import Iterator, Mapping

import msgspec

from driftmill.errors import UserError
from driftmill.wire.saved import Saved, unpack
from driftmill.wire.snapshots import part_messages

SCHEDULE = "schedule"
"""Who saved a version that nobody asked for."""

_TIERS = ((64, 2), (8, 3), (1, 8))
"""Every 64th version takes turns in 2 slots, every other 8th in 3, and the rest in 8."""
_FIRST_GAP_SECONDS, _GAP_GROWTH, _EVEN_GAPS = 5.0, 1.5, 3


class ModelVersion(msgspec.Struct, kw_only=True):
    operator: str
    version: int
    time: float
    who: str
    why: str
    is_fitted: bool
    parts: int = 0
    bytes: int = 0
    format: int = 1


def seconds_to_next(last_version: int, longest: float) -> float:
    """A young pipeline saves often, so that it soon has versions to go back to."""
    return min(_FIRST_GAP_SECONDS * _GAP_GROWTH ** min(max(last_version - _EVEN_GAPS, 0), 100), longest)


def slot_of(version: int) -> str:
    every, slots = next(tier for tier in _TIERS if version % tier[0] == 0)
    return f"{every}.{version // every % slots}"


def is_kept(version: int, last_version: int) -> bool:
    return version <= last_version and slot_of(version) not in map(
        slot_of, range(version + 1, last_version + 1)
    )


def history_name(operator: str) -> str:
    return f"_history.{operator}"


def version_messages(facts: ModelVersion, data: bytes, room: int | None) -> Iterator[tuple[str, bytes]]:
    prefix = f"{history_name(facts.operator)}/{slot_of(facts.version)}"
    yield from (parts := part_messages(prefix, data, room))
    yield (
        f"{prefix}/manifest",
        msgspec.json.encode(msgspec.structs.replace(facts, parts=len(parts), bytes=len(data))),
    )


def read_facts(manifest: bytes) -> ModelVersion:
    facts = msgspec.json.decode(manifest, type=ModelVersion)
    if facts.format > 1:
        raise UserError("a newer driftmill saved this model version; upgrade to read it")
    return facts


def assemble_version(operator: str, version: int, messages: Mapping[str, bytes]) -> Saved:
    """From each key's last value."""
    prefix = f"{history_name(operator)}/{slot_of(version)}"
    try:
        facts = read_facts(messages[f"{prefix}/manifest"])
        parts = [messages[f"{prefix}/{part}"] for part in range(facts.parts)]
    except (KeyError, msgspec.DecodeError):
        facts = None
    if facts is None or facts.version != version:
        raise UserError(f"{operator} has no version {version}")
    return unpack(b"".join(parts))
