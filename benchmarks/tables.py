"""The public tables that benchmarks run on: NAME.csv.gz, with a header and the label in `class`."""

import argparse
import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from driftmill.rows import Batch, Rows

TWELVE = (
    "biodeg",
    "cicids2017_sample",
    "covertype",
    "elec2",
    "insects_gradual_balanced",
    "iscx_nonvpn_15s",
    "nsl_kdd_train20",
    "optdigits",
    "penbased",
    "ring",
    "spambase",
    "weather",
)
SHUFFLED = frozenset(
    {
        "biodeg",
        "iscx_nonvpn_15s",
        "isolet1",
        "madelon",
        "optdigits",
        "penbased",
        "ring",
        "semeion",
        "spambase",
    }
)
"""Tables whose order means nothing, or is by class. They are read as `evaluate --shuffle 0` reads them."""
ROWS = 30_000
DEFAULT_DATA = Path(os.environ.get("DRIFTMILL_DATA", ""))


def parser(description: str | None) -> argparse.ArgumentParser:
    """A command line with `--data`, whose value is for `load`."""
    made = argparse.ArgumentParser(description=description)
    made.add_argument("--data", type=Path, default=DEFAULT_DATA, help="the folder of NAME.csv.gz tables")
    return made


def load(name: str, limit: int | None = ROWS, data: Path = DEFAULT_DATA) -> Batch:
    """The first `limit` rows of a table as a stream, with row numbers as ids and labels as text."""
    path = data / f"{name}.csv.gz"
    if not path.exists():
        raise SystemExit(f"{path} is missing; name the folder of tables with --data or DRIFTMILL_DATA")
    options = pyarrow.csv.ConvertOptions(column_types={"class": pa.string()})
    table = pyarrow.csv.read_csv(path, convert_options=options)
    if name in SHUFFLED:
        table = table.take(np.random.default_rng(0).permutation(len(table)))
    table = table.slice(0, limit)
    fields = [field for field in table.schema if field.name != "class"]
    words = tuple(field.name for field in fields if pa.types.is_string(field.type))
    numbers = tuple(field.name for field in fields if field.name not in words)
    matrix = Rows.from_numbers(np.column_stack([table[column].to_numpy() for column in numbers])).numbers
    categories = np.array([table[column].to_pylist() for column in words], object).reshape(-1, len(table))
    rows = Rows(numbers, matrix, words, categories.T.copy())
    return Batch.of(rows, range(len(table)), table["class"].to_pylist())
