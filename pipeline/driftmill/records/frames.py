"""Data frames and Python records as columns. Narwhals speaks to pandas and Polars, so neither is needed."""

from collections.abc import Mapping
from itertools import chain
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow as pa

from driftmill.records import cells
from driftmill.records.columns import table_columns
from driftmill.rows import objects

Frame = nw.DataFrame[Any]
Column: TypeAlias = pa.ChunkedArray | np.ndarray
"""Objects, where the values have no one type."""


def as_frame(data: Any) -> Frame | None:
    # Asking Narwhals takes a tenth of the time of one record's prediction.
    if type(data) in (list, dict):
        return None
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        return frame.collect()
    return frame if isinstance(frame, nw.DataFrame) else None


def as_records(data: Any) -> list[Mapping[str, Any]] | None:
    """Of one mapping, or a sequence of them."""
    # One of SciPy's sparse formats is a dict.
    if isinstance(data, Mapping) and not hasattr(data, "shape"):
        return [data]
    return list(data) if isinstance(data, list | tuple) and data and isinstance(data[0], Mapping) else None


def frame_columns(frame: Frame) -> dict[str, Column]:
    """Columns with no text for a name are called as an array's are."""
    columns: dict[str, Column] = {}
    for place, series in enumerate(frame.iter_columns()):
        name = series.name if isinstance(series.name, str) else f"x{place}"
        try:
            columns[name] = pa.chunked_array([_in_arrow(series)])
        except (pa.ArrowException, OverflowError, TypeError):
            columns[name] = _mixed(series.to_list())
    return columns


def record_columns(records: list[Mapping[str, Any]]) -> dict[str, Column]:
    columns: dict[str, Column] = {}
    for name in dict.fromkeys(chain.from_iterable(records)):
        values = [record.get(name) for record in records]
        try:
            columns[str(name)] = pa.chunked_array([pa.array(values, from_pandas=True)])
        except (pa.ArrowException, OverflowError, TypeError):
            columns[str(name)] = _mixed(values)
    return columns


def flattened(name: str, column: Column) -> dict[str, np.ndarray]:
    """As a file's column is read: nested fields get dotted names."""
    return {name: column} if isinstance(column, np.ndarray) else table_columns(pa.table({name: column}))


def frame_records(frame: Frame) -> list[dict[str, Any]]:
    """The messages that `replay` would make of its rows."""
    records: list[dict[str, Any]] = [{} for _ in range(len(frame))]
    for whole in frame_columns(frame).items():
        for name, column in flattened(*whole).items():
            for record, value in zip(records, cells.own_values(column).tolist(), strict=True):
                if value is not None:
                    record[name] = value
    return records


def plain_value(value: Any) -> Any:
    """For JSON: one of NumPy's or pandas' values as Python's own, or None for their marks of a gap."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return pa.scalar(value, from_pandas=True).cast(pa.string()).as_py()


def _in_arrow(series: Any) -> pa.Array:
    """Values of a library's own type, such as the intervals of `pandas.cut`, go by their text."""
    values = series.to_arrow()
    if not isinstance(getattr(values.type, "value_type", values.type), pa.BaseExtensionType):
        return values
    return pa.array(list(map(str, series.to_list())), mask=series.is_null().to_numpy())


def _mixed(values: list[Any]) -> np.ndarray:
    """Text, numbers and booleans stay. Any other thing is missing."""
    plain = (value.item() if isinstance(value, np.generic) else value for value in values)
    return objects([value if isinstance(value, str | int | float) else None for value in plain])
