"""Shorthand for the tests of context."""

import numpy as np

from driftmill.config import Fields
from driftmill.records.columns import build_batch, table_columns
from driftmill.rows import objects

FLOWS = Fields(find_entities=True)


def from_table(table, fields=FLOWS):
    return build_batch(table_columns(table), len(table), fields, int)[0]


def from_columns(fields=FLOWS, **columns):
    arrays = {name: np.asarray(values) for name, values in columns.items()}
    arrays = {
        name: objects(each.tolist()) if each.dtype.kind == "U" else each for name, each in arrays.items()
    }
    return build_batch(arrays, len(next(iter(arrays.values()))), fields, int)[0]


def columns(batch):
    return dict(zip(batch.context.number_names, batch.context.numbers.T, strict=True))
