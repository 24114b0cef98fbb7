"""A batch as an operator sees it that uses context."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from driftmill.rows import SURPRISE, USUAL, Batch, Rows


def columns_of_kind(context: Rows, surprises: bool) -> Rows:
    """Either the columns that come with a surprise, or all the others."""
    names, places = _chosen(context.number_names, surprises)
    return replace(context, number_names=names, numbers=context.numbers.take(places, axis=1))


def with_context(batch: Batch, surprises: bool) -> Batch:
    """Adds one kind of context column to the features."""
    if batch.context is None:
        return batch
    rows, added = batch.rows, columns_of_kind(batch.context, surprises)
    names, numbers = rows.number_names + added.number_names, np.hstack([rows.numbers, added.numbers])
    return replace(batch, rows=replace(rows, number_names=names, numbers=numbers))


def without_context(batch: Batch) -> Batch:
    """Undoes `with_context`."""
    if batch.context is None:
        return batch
    rows, (names, places) = batch.rows, _others(batch.rows.number_names, batch.context.number_names)
    return replace(batch, rows=replace(rows, number_names=names, numbers=rows.numbers.take(places, axis=1)))


@lru_cache(maxsize=64)
def _chosen(names: tuple[str, ...], surprises: bool) -> tuple[tuple[str, ...], np.ndarray]:
    in_threes = {name for name in names if name.endswith((USUAL, SURPRISE)) or name + SURPRISE in names}
    return _others(names, frozenset(names) - in_threes if surprises else frozenset(in_threes))


@lru_cache(maxsize=64)
def _others(
    names: tuple[str, ...], unwanted: tuple[str, ...] | frozenset[str]
) -> tuple[tuple[str, ...], np.ndarray]:
    places = [place for place, name in enumerate(names) if name not in unwanted]
    return tuple(names[place] for place in places), np.array(places, np.intp)
