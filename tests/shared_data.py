"""Public data sets that the project may not ship. A test that needs one skips where it is absent."""

import os
from pathlib import Path

import pytest

TABLES = Path(os.environ.get("DRIFTMILL_DATA", Path(__file__).parents[2] / "shared" / "data" / "tables"))


def table(name):
    """The path of NAME.csv.gz: a header, then rows with the label last, as `class`."""
    return _present(TABLES / f"{name}.csv.gz")


def raw(name):
    """The path of a file as its publisher or tool wrote it."""
    return _present(TABLES.parent / "raw" / name)


def _present(path):
    if not path.is_file():
        pytest.skip(f"the public data file {path.name} is not in {path.parent}")
    return path
