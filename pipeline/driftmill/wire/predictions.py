"""Predictions as bytes: one JSON object a message, or an Arrow block of many."""

from itertools import repeat
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from driftmill.events import Prediction
from driftmill.rows import Id, Label, as_text

_ARROW_START = b"\xff\xff\xff\xff"
_DIGITS = 4
_ENCODER = msgspec.json.Encoder()
_DECODER = msgspec.json.Decoder(Prediction)


def encode_json(
    operator: str, ids: list[Id], labels: list[Label | None], confidences: list[float]
) -> list[bytes]:
    rounded = np.round(confidences, _DIGITS).tolist()
    return _ENCODER.encode_lines(map(Prediction, ids, repeat(operator), labels, rounded)).splitlines()


def encode_arrow(operator: str, ids: list[Id], labels: list[Label | None], confidences: list[float]) -> bytes:
    block = pa.record_batch(
        {
            "id": _column(ids),
            "operator": pa.repeat(operator, len(ids)),
            "prediction": _column(labels),
            "confidence": np.round(confidences, _DIGITS),
        }
    )
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, block.schema) as writer:
        writer.write_batch(block)
    return sink.getvalue().to_pybytes()


def _column(values: list[Any]) -> pa.Array:
    try:
        return pa.array(values)
    except (pa.ArrowException, OverflowError):
        # An Arrow column has one type, so a mixture becomes text.
        return pa.array([None if value is None else as_text(value) for value in values])


def decode_predictions(value: bytes) -> list[Prediction]:
    if value.startswith(_ARROW_START):
        columns = pa.ipc.open_stream(value).read_all().to_pydict()
        return list(map(Prediction, *(columns[name] for name in Prediction.__struct_fields__)))
    return [_DECODER.decode(value)]
