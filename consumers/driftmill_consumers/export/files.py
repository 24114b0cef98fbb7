"""The columns of an export, and its three file formats."""

import csv
import functools
import io
from collections.abc import Callable
from datetime import UTC, datetime
from operator import attrgetter, itemgetter
from typing import Any, BinaryIO

import msgspec
import pyarrow as pa
import pyarrow.parquet

from driftmill.events import Prediction
from driftmill.rows import as_text
from driftmill.text import spreadsheet_cell

Row = tuple[Any, ...]
"""Values in the order of the schema. The first is Unix time in milliseconds."""

_TIME = pa.timestamp("ms", "UTC")
SCHEMAS = {
    "predictions": pa.schema(
        {
            "time": _TIME,
            "id": pa.string(),
            "operator": pa.string(),
            "prediction": pa.string(),
            "confidence": pa.float64(),
        }
    ),
    "alerts": pa.schema(
        {
            "time": _TIME,
            "alert": pa.string(),
            "operator": pa.string(),
            "entity": pa.string(),
            "count": pa.int64(),
            "first": pa.float64(),
            "last": pa.float64(),
            "score": pa.float64(),
            "because": pa.string(),
            "ids": pa.string(),
            "urgent": pa.bool_(),
        }
    ),
    "drift": pa.schema(
        {
            "time": _TIME,
            "operator": pa.string(),
            "partition": pa.int64(),
            "row": pa.int64(),
            "kind": pa.string(),
            "features": pa.list_(pa.string()),
            "detail": pa.string(),
        }
    ),
}


_FURTHER = pa.schema(
    {
        "score": pa.float64(),
        "because": pa.string(),
        "interval": pa.list_(pa.float64()),
        "probabilities": pa.string(),
        "fields": pa.string(),
    }
)
"""The columns that a part of predictions has if any of its messages has one of them."""
_get_further = attrgetter(*_FURTHER.names)
_NO_FURTHER = (msgspec.UNSET,) * len(_FURTHER)


def prediction_row(time: int, prediction: Prediction) -> Row:
    row = time, prediction.id, prediction.operator, prediction.prediction, prediction.confidence
    if (further := _get_further(prediction)) == _NO_FURTHER:
        return row
    return *row, *(None if value is msgspec.UNSET else value for value in further)


def write_part(file: BinaryIO, file_format: str, kind: str, rows: list[Row]) -> None:
    schema = SCHEMAS[kind]
    if (width := max(map(len, rows))) > len(schema):
        schema = pa.unify_schemas([schema, _FURTHER])
        rows = [row + (None,) * (width - len(row)) for row in rows]
    WRITERS[file_format](file, schema, rows)


def _write_parquet(file: BinaryIO, schema: pa.Schema, rows: list[Row]) -> None:
    columns = [
        list(map(_text, column)) if field.type == pa.string() else column
        for field, column in zip(schema, zip(*rows, strict=True), strict=True)
    ]
    table = pa.table(columns, schema)
    if "interval" in schema.names:
        # `prediction` is text, as one file may hold classes too.
        pairs = map(itemgetter(*map(schema.names.index, ("prediction", "interval"))), rows)
        numbers = [said if interval and type(said) in (int, float) else None for said, interval in pairs]
        table = table.append_column("estimate", pa.array(numbers, pa.float64()))
    pyarrow.parquet.write_table(table, file, compression="zstd")


def _write_csv(file: BinaryIO, schema: pa.Schema, rows: list[Row]) -> None:
    text = io.TextIOWrapper(file, "utf-8", newline="")
    writer = csv.writer(text)
    writer.writerow(schema.names)
    writer.writerows([_iso(time), *(spreadsheet_cell(_text(cell)) for cell in rest)] for time, *rest in rows)
    text.detach()


def _write_jsonl(file: BinaryIO, schema: pa.Schema, rows: list[Row]) -> None:
    names = schema.names
    for time, *rest in rows:
        file.write(msgspec.json.encode(dict(zip(names, (_iso(time), *rest), strict=True))) + b"\n")


def _text(value: Any) -> str | None:
    if value is None:
        return None
    return msgspec.json.encode(value).decode() if isinstance(value, list | dict) else as_text(value)


@functools.lru_cache(1024)
def _iso(milliseconds: int) -> str:
    return datetime.fromtimestamp(milliseconds / 1000, UTC).isoformat(timespec="milliseconds")


WRITERS: dict[str, Callable[[BinaryIO, pa.Schema, list[Row]], None]] = {
    "parquet": _write_parquet,
    "csv": _write_csv,
    "jsonl": _write_jsonl,
}
