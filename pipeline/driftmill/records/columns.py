"""Turns the columns of a block of records into a batch. Files and topics both come through here."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftmill import limits
from driftmill.config import Fields
from driftmill.errors import UserError
from driftmill.records import cells
from driftmill.records.beside import beside
from driftmill.records.derived import derive
from driftmill.records.other_events import other_kinds
from driftmill.records.roles import Role, Roles, assign_roles, covered
from driftmill.rows import Batch, Id, Rows, is_present, objects

Columns = dict[str, np.ndarray]
"""Each is numeric (NaN where missing) or holds objects: text, numbers, booleans and None."""
_MOST_CELLS = 2**25
"""One long list among many rows must not unfold into a vast, empty table."""


def build_batch(
    columns: Columns, count: int, fields: Fields, default_ids: Callable[[int], Id]
) -> tuple[Batch, np.ndarray]:
    """The batch, and the positions of its rows in the block. The rest are not flows, and are passed over.

    `default_ids` is given the position of each row that has no id of its own.
    """
    roles = assign_roles(tuple(columns), fields)
    kinds = other_kinds(columns, count, roles)
    kept = np.arange(count) if kinds is None else np.flatnonzero(~is_present(kinds))
    if kinds is not None:
        columns, count = {name: column[kept] for name, column in columns.items()}, len(kept)
    ids, unnamed = _first_given([columns[name] for name in roles.ids], count, ())
    ids[unnamed] = objects(list(map(default_ids, kept[unnamed].tolist())))
    labels, _ = _first_given([columns[name] for name in roles.labels], count, roles.format.no_label)
    rows = _features(columns, count, roles, fields)
    if kinds is not None:
        rows = rows.without_empty_fields()
    return Batch(rows, ids, labels, np.full(count, None), **beside(columns, count, roles, fields)), kept


def _first_given(
    candidates: list[np.ndarray], count: int, blanks: Collection[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's first id or label among the candidates, in its own type, and which rows have none."""
    chosen, lacking = np.full(count, None), np.ones(count, bool)
    for column in reversed(candidates):
        values = cells.own_values(column)
        unusable = set() if column.dtype.kind in "iu" else _unusable(values.tolist(), blanks)
        if not unusable:
            chosen, lacking = values, np.zeros(count, bool)
        else:
            usable = ~np.fromiter(map(unusable.__contains__, values.tolist()), bool, count)
            chosen[usable], lacking[usable] = values[usable], False
    return chosen, lacking


def _unusable(values: list[Any], blanks: Collection[str]) -> set[Any]:
    kinds = set(map(type, values))
    # Ids are all different, so they are judged in bulk.
    if kinds == {int} or (kinds == {str} and all(map(str.strip, values))):
        return {blank for blank in blanks if blank in values}
    return {value for value in set(values) if _is_unusable(value, blanks)}


def _is_unusable(value: Any, blanks: Collection[str]) -> bool:
    if isinstance(value, str):
        return not value.strip() or value in blanks
    return value is None or (isinstance(value, float) and not np.isfinite(value))


def _features(columns: Columns, count: int, roles: Roles, fields: Fields) -> Rows:
    numbers: Columns = {}
    categories: Columns = {}
    for name, role in roles.of.items():
        if role is Role.CATEGORY:
            categories[name] = cells.as_categories(columns[name])
        elif role is Role.TEXT:
            categories[name] = cells.as_texts(columns[name])
        elif role is Role.NUMBER:
            numbers[name] = cells.as_numbers(columns[name])
        elif role is not Role.IGNORED:
            values, words = cells.split(columns[name])
            if values is not None:
                is_time = role is Role.MAYBE_TIME
                numbers[name] = np.where(values < cells.EARLIEST_EPOCH, values, np.nan) if is_time else values
            if words is not None:
                categories[name] = words
    derived = derive(columns, roles)
    for name in covered(fields.ignore, tuple(derived)):
        del derived[name]
    for name, column in derived.items():
        if name not in columns:
            (categories if column.dtype == object else numbers)[name] = column
    matrix = _matrix(numbers, count, np.float64)
    matrix[np.isinf(matrix)] = np.nan
    texts = tuple(name for name in categories if roles.of.get(name) is Role.TEXT)
    return Rows(tuple(numbers), matrix, tuple(categories), _matrix(categories, count, object), texts)


def _matrix(columns: Columns, count: int, dtype: type) -> np.ndarray:
    matrix: np.ndarray = np.empty((count, len(columns)), dtype)
    if count == 1 and columns:
        # Far quicker than stacking, for a record that is predicted on request.
        np.concatenate(list(columns.values()), out=matrix[0])
        return matrix
    return np.stack(list(columns.values()), axis=1, out=matrix) if columns else matrix


def table_columns(table: pa.Table) -> Columns:
    """An Arrow table's columns, under the dotted names that the same records would get as JSON.

    Whole numbers with no gap stay integers, so that no id is rounded.
    """
    columns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        for leaf_name, leaf in _leaves(name, column):
            columns[leaf_name] = _to_numpy(leaf)
            if len(columns) > limits.COLUMNS or len(columns) * len(table) > _MOST_CELLS:
                raise UserError(f"{name!r} unfolds into too many fields; the limit is {limits.COLUMNS}")
    return columns


def _leaves(name: str, column: pa.ChunkedArray) -> Iterator[tuple[str, pa.ChunkedArray]]:
    if isinstance(column.type, pa.StructType):
        for field, inner in zip(column.type, column.flatten(), strict=True):
            yield from _leaves(f"{name}.{field.name}", inner)
    elif type(column.type) in (pa.ListType, pa.LargeListType, pa.FixedSizeListType):
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        items, starts = pc.list_flatten(column), np.cumsum(lengths) - lengths
        for place in range(lengths.max(initial=0)):
            yield from _leaves(f"{name}.{place}", items.take(pa.array(starts + place, mask=lengths <= place)))
    else:
        yield name, column


def _to_numpy(column: pa.ChunkedArray) -> np.ndarray:
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _to_numpy(column.cast(kind.value_type))
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return column.cast(pa.float64(), safe=False).to_numpy()
    if pa.types.is_integer(kind):
        values = column.to_numpy()
        is_exact = not column.null_count or not (np.abs(values) >= 2**53).any()
        return values if is_exact else objects(column.to_pylist())
    if pa.types.is_duration(kind):
        return column.to_numpy() / np.timedelta64(1, "s")
    if pa.types.is_temporal(kind) and not pa.types.is_interval(kind):
        return _to_numpy(column.cast(pa.string()))
    if kind in (pa.string(), pa.large_string(), pa.string_view(), pa.bool_()):
        # One Python object for each distinct value.
        coded = column.combine_chunks().dictionary_encode()
        return objects([*coded.dictionary.to_pylist(), None])[coded.indices.fill_null(-1).to_numpy()]
    return np.full(len(column), np.nan)
