"""The columns of an export, and its three file formats."""

import csv
import functools
import io
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, BinaryIO

import msgspec
import pyarrow as pa
import pyarrow.parquet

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


def _write_parquet(file: BinaryIO, schema: pa.Schema, rows: list[Row]) -> None:
    columns = [
        list(map(_text, column)) if field.type == pa.string() else column
        for field, column in zip(schema, zip(*rows, strict=True), strict=True)
    ]
    pyarrow.parquet.write_table(pa.table(columns, schema), file, compression="zstd")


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
