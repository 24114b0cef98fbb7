"""Makes a transaction's messages fit the topics that have refused one as too large.

What can be split is split, and a status loses its tables. Anything else becomes a dead letter.
"""

from collections.abc import Iterator
from functools import partial

import msgspec

from driftmill.entries import Entry
from driftmill.events import Status
from driftmill.kafka.writes import Writes
from driftmill.records.arrow_blocks import is_block
from driftmill.runtime.context import WorkerContext
from driftmill.wire.log import decode_entry, encode_entry
from driftmill.wire.predictions import within_message_limit

_HEADER_BYTES = 32


def fit(writes: Writes, context: WorkerContext) -> None:
    if not (rooms := context.limits.rooms):
        return
    messages, writes.messages = writes.messages, []
    for topic, values, keys, options in messages:
        if topic not in rooms:
            writes.messages.append((topic, values, keys, options))
            continue
        for value, key in zip(values, keys, strict=True):
            room = rooms[topic] - len((key or "").encode()) - _HEADER_BYTES
            for part in [value] if len(value) <= room else _parts(writes, context, topic, value, room):
                if len(part) <= room:
                    writes.send(topic, part, key, **options)
                elif topic != writes.topics.status:
                    _refuse(writes, context, topic, part, key)


def _parts(writes: Writes, context: WorkerContext, topic: str, value: bytes, room: int) -> Iterator[bytes]:
    if topic == writes.topics.log:
        yield from encode_entry(decode_entry(value), room)
    elif topic == writes.topics.status:
        warning = _warn(context, topic, "lack their figures by class and cluster")
        status = msgspec.json.decode(value, type=Status)
        status.predicted, status.confusion, status.cluster_sizes, status.cluster_profiles = {}, {}, {}, []
        status.recent.recall, status.total.recall = {}, {}
        if len(msgspec.json.encode(status)) > room:
            status.warnings = [warning]
        yield msgspec.json.encode(status)
    elif is_block(value):
        yield from within_message_limit(value, room)
    else:
        yield value


def _name_row(entry: Entry) -> dict[str, object]:
    """An entry of one row, in the form of the labels topic: its own bytes would mean nothing to a person."""
    batch = getattr(entry, "batch", None)
    ids = getattr(entry, "ids", [None]) if batch is None else batch.ids
    labels = getattr(entry, "labels", [None]) if batch is None else batch.labels
    return {"id": ids[0], "label": labels[0]}


def _refuse(writes: Writes, context: WorkerContext, topic: str, value: bytes, key: str | None) -> None:
    detail = f"{len(value)} bytes do not fit {topic}"
    if topic == writes.topics.log:
        value = msgspec.json.encode(_name_row(decode_entry(value)))
    writes.dead_letter(value, key.encode() if key else None, cause="too-large", detail=detail, topic=topic)
    writes.after_commit.append(partial(context.telemetry.count_dead_letter, "too-large"))
    _warn(context, topic, "become dead letters")


def _warn(context: WorkerContext, topic: str, outcome: str) -> str:
    text = f"messages too large for {topic} {outcome}; raise that topic's `max.message.bytes`"
    context.warnings.note(f"too-large/{topic}", text)
    return text
