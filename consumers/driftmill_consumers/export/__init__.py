"""Copies predictions, drift events and alerts from their topics into files."""

import contextlib
import functools
import time
from collections import Counter
from pathlib import Path

import msgspec
from confluent_kafka import KafkaException, Message, TopicCollection

from driftmill.config import Config
from driftmill.errors import UserError
from driftmill.events import Alert, DriftEvent
from driftmill.kafka.connection import REACH_SECONDS
from driftmill.wire.predictions import decode_predictions
from driftmill_consumers.export.files import Row, prediction_row
from driftmill_consumers.export.folder import Folder, Source
from driftmill_consumers.reader import Place, Reader, decode
from driftmill_consumers.stopping import Stop

PART_ROWS = 200_000
PART_SECONDS = 60.0
_ARROW_MESSAGES = 50
"""To read at a time. Each holds a block of predictions."""


def export(config: Config, path: Path, file_format: str | None, follow: bool, stop: Stop) -> Counter[str]:
    """Counts what it added: "predictions", "drift", "alerts", and "unreadable" for other messages."""
    names = config.topic_names()
    kinds = {names.predictions: "predictions", names.drift: "drift"}
    with Reader(config, refuse_gaps=True) as reader:
        reader.require(*kinds)
        # Only some pipelines have it.
        with contextlib.suppress(UserError):
            reader.require(names.alerts)
            kinds[names.alerts] = "alerts"
        sources = {kind: Source(topic, _topic_id(reader, topic)) for topic, kind in kinds.items()}
        with Folder(path, file_format, sources) as folder:
            for source in folder.state.sources.values():
                reader.join(source.topic, functools.partial(_resume, source))
            added: Counter[str] = Counter()
            while True:
                rows = _gather(reader, kinds, follow, stop, added)
                offsets: dict[str, dict[int, int]] = {kind: {} for kind in rows}
                for (topic, partition), offset in reader.positions.items():
                    offsets[kinds[topic]][partition] = offset
                folder.commit(rows, offsets)
                if stop.is_wanted or (reader.caught_up and not follow):
                    return added


def _gather(
    reader: Reader, kinds: dict[str, str], follow: bool, stop: Stop, added: Counter[str]
) -> dict[str, list[Row]]:
    """The rows of the next parts."""
    rows: dict[str, list[Row]] = {kind: [] for kind in kinds.values()}
    due = time.monotonic() + PART_SECONDS
    most = _ARROW_MESSAGES if reader.config.prediction_format == "arrow" else 5000
    while sum(map(len, rows.values())) < PART_ROWS and time.monotonic() < due:
        if stop.is_wanted or (reader.caught_up and not follow):
            break
        for message in reader.poll(0.2, most):
            kind = kinds[message.topic() or ""]
            found = _READERS[kind](message)
            if found is None:
                added["unreadable"] += 1
            else:
                rows[kind] += found
                added[kind] += len(found)
    return rows


def _predictions(message: Message) -> list[Row] | None:
    try:
        block = decode_predictions(message.value() or b"")
    except (ValueError, KeyError, OSError, RecursionError):  # Arrow reports a cut stream as OSError.
        return None
    _, sent = message.timestamp()
    return [prediction_row(sent, each) for each in block]


def _drift(message: Message) -> list[Row] | None:
    if (event := decode(message, DriftEvent)) is None:
        return None
    when = round(event.time * 1000)
    return [(when, event.operator, event.partition, event.row, event.kind, event.features, event.detail)]


def _alert(message: Message) -> list[Row] | None:
    alert = decode(message, Alert)
    return None if alert is None else [(message.timestamp()[1], *msgspec.structs.astuple(alert))]


_READERS = {"predictions": _predictions, "drift": _drift, "alerts": _alert}


def _resume(source: Source, place: Place, low: int, high: int) -> int:
    offset = source.offsets.get(place[1], low)
    if not low <= offset <= high:
        raise UserError(
            f"the export stopped at offset {offset} of {source.topic} [{place[1]}], but Kafka now holds "
            f"{low} to {high}, so going on would leave a gap; export to a new directory"
        )
    return offset


def _topic_id(reader: Reader, topic: str) -> str:
    try:
        answers = reader.admin.describe_topics(TopicCollection([topic]), request_timeout=REACH_SECONDS)
        return str(answers[topic].result().topic_id)
    except KafkaException as error:
        raise UserError(f"cannot describe the topic {topic}: {error.args[0].str()}") from error
