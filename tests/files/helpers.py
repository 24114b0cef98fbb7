"""Shorthand for the tests of files."""

from pathlib import Path

import numpy as np

from driftmill.config import Fields
from driftmill.rows import Batch
from driftmill_producers.sources import open_source
from driftmill_producers.survey import Survey

INPUTS = Path(__file__).parent / "inputs"


def write(folder, content, name="data.txt"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def source(path, label=None, fields=None, **options):
    return open_source(str(path), fields or Fields(), label, **options)


def inspect(path, label=None, fields=None, **options):
    return Survey(source(path, label, fields, **options)).as_json()


def features(batch):
    """Each row's values by name, without those that are missing."""
    rows = batch.rows
    return [
        {name: value for name, value in zip(rows.number_names, numbers, strict=True) if not np.isnan(value)}
        | {name: word for name, word in zip(rows.category_names, words, strict=True) if word is not None}
        for numbers, words in zip(rows.numbers.tolist(), rows.categories.tolist(), strict=True)
    ]


def read(path, label=None, fields=None, **options):
    """The features and the labels of a whole file."""
    batch = Batch.join(list(source(path, label, fields, **options).batches()))
    return features(batch), batch.labels.tolist()
