"""Public data sets that the project may not ship. A test that needs one skips where it is absent.

DRIFTMILL_DATA names the folder of tables. Files in their publishers' own formats are in `raw`, beside it.
"""

import os
from pathlib import Path

import pytest


def table(name):
    """The path of NAME.csv.gz: a header, then rows with the label last, as `class`."""
    return _present(_tables() / f"{name}.csv.gz")


def raw(name):
    """The path of a file as its publisher or tool wrote it."""
    return _present(_tables().parent / "raw" / name)


def flows(name):
    """The path of a log with times and addresses, whose `label` is 1 for an attack."""
    return _present(_tables().parent / "flows" / f"{name}.csv.gz")


def _tables():
    return Path(
        os.environ.get("DRIFTMILL_DATA") or pytest.skip("DRIFTMILL_DATA names no folder of public data")
    )


def _present(path):
    if not path.is_file():
        pytest.skip(f"the public data file {path.name} is not in {path.parent}")
    return path
