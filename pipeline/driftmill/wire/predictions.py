"""Predictions as bytes: one JSON object a message, or an Arrow block of many."""

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import repeat
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from driftmill.events import Prediction
from driftmill.rows import Id, Label, as_text

Columns = Mapping[str, list[Any]]
"""Further fields by name, with a value for each prediction."""

_ARROW_START = b"\xff\xff\xff\xff"
_BLOCK_BYTES = 900_000
"""Under Kafka's default message limit."""
_DIGITS = 4
_ENCODER = msgspec.json.Encoder()
_DECODER = msgspec.json.Decoder(Prediction)
_ALWAYS = ("id", "operator", "prediction", "confidence")
_ARROW_TYPES = {
    "score": pa.float64(),
    "interval": pa.list_(pa.float64()),
    "probabilities": pa.map_(pa.string(), pa.float64()),
}


def encode_json(
    operator: str,
    ids: list[Id],
    labels: list[Label | None],
    confidences: list[float],
    columns: Columns | None = None,
) -> list[bytes]:
    rounded, columns = np.round(confidences, _DIGITS).tolist(), columns or {}
    messages = map(_message(*columns), ids, repeat(operator), labels, rounded, *columns.values())
    return _ENCODER.encode_lines(messages).splitlines()


@cache
def _message(*further: str) -> type[msgspec.Struct]:
    """With just the fields that are sent, so that those which are not cost nothing."""
    return msgspec.defstruct("Message", (*_ALWAYS, *further), gc=False)


def encode_arrow(
    operator: str,
    ids: list[Id],
    labels: list[Label | None],
    confidences: list[float],
    columns: Columns | None = None,
) -> bytes:
    always = _column(ids), pa.repeat(operator, len(ids)), _column(labels), np.round(confidences, _DIGITS)
    further = {name: _further_column(name, values) for name, values in (columns or {}).items()}
    return _stream(pa.record_batch(dict(zip(_ALWAYS, always, strict=True)) | further))


def within_message_limit(block: bytes, limit: int = _BLOCK_BYTES) -> Iterator[bytes]:
    """An Arrow block, as several where it is too large for one message."""
    if len(block) <= limit or len(rows := pa.ipc.open_stream(block).read_next_batch()) == 1:
        yield block
        return
    for half in rows[: len(rows) // 2], rows[len(rows) // 2 :]:
        yield from within_message_limit(_stream(half), limit)


def _stream(block: pa.RecordBatch) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, block.schema) as writer:
        writer.write_batch(block)
    return sink.getvalue().to_pybytes()


def _further_column(name: str, values: list[Any]) -> pa.Array:
    if name == "because":
        # As JSON, since one row's reasons mix numbers and words.
        return pa.array([_ENCODER.encode(each) if each else None for each in values], pa.string())
    if name == "fields":
        names = list(values[0])
        return pa.StructArray.from_arrays([_column([row[key] for row in values]) for key in names], names)
    return pa.array(values, _ARROW_TYPES.get(name))


def _column(values: list[Any]) -> pa.Array:
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError):
        # An Arrow column has one type, so a mixture becomes text.
        return pa.array([None if value is None else as_text(value) for value in values])


def is_arrow(value: bytes) -> bool:
    return value.startswith(_ARROW_START)


def decode_predictions(value: bytes) -> list[Prediction]:
    if not is_arrow(value):
        return [_DECODER.decode(value)]
    columns = pa.ipc.open_stream(value).read_all().to_pydict()
    if "because" in columns:
        columns["because"] = [text and msgspec.json.decode(text) for text in columns["because"]]
    if "probabilities" in columns:
        columns["probabilities"] = [dict(pairs or ()) for pairs in columns["probabilities"]]
    further = (
        columns.get(name, repeat(msgspec.UNSET)) for name in Prediction.__struct_fields__[len(_ALWAYS) :]
    )
    return list(map(Prediction, *(columns[name] for name in _ALWAYS), *further))
