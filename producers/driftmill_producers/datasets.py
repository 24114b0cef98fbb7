"""Data sets by name: fetched through scikit-learn or generated, then kept as gzipped CSV."""

import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from driftmill.cache import cache_directory
from driftmill.errors import UserError
from driftmill_producers import generators
from driftmill_producers.traffic import Traffic


@dataclass(frozen=True)
class Dataset:
    rows: int
    about: str
    credit: str
    load: Callable[[Path], pa.Table]
    """Given a folder for downloads."""
    synthetic: bool = False


def _table(names: list[str], features: np.ndarray, labels: np.ndarray) -> pa.Table:
    # scikit-learn gives KDD99's text as bytes.
    columns = [pa.array(column) for column in (*features.T, labels)]
    columns = [column.cast(pa.string()) if column.type == pa.binary() else column for column in columns]
    return pa.table(columns, [*names, "label"])


def _from_scikit_learn(loader: str, downloads: Path, **options: object) -> pa.Table:
    import sklearn.datasets

    fetched = getattr(sklearn.datasets, loader)(data_home=downloads, as_frame=False, **options)
    return _table(fetched.feature_names, fetched.data, fetched.target)


def _openml(number: int) -> Callable[[Path], pa.Table]:
    # The other parser needs pandas.
    return partial(_from_scikit_learn, "fetch_openml", data_id=number, parser="liac-arff")


DATASETS = {
    "biodeg": Dataset(1055, "Biodegradable molecules", "Mansouri et al. 2013", _openml(1494)),
    "covertype": Dataset(
        581_012, "Forest cover types", "Blackard and Dean 1999", partial(_from_scikit_learn, "fetch_covtype")
    ),
    "flows": Dataset(
        generators.FLOW_ROWS,
        "Drifting flows with a rare class",
        "driftmill",
        lambda _: pa.concat_tables(generators.flow_tables()),
        synthetic=True,
    ),
    "isolet": Dataset(7797, "Spoken letters", "Cole and Fanty 1991", _openml(300)),
    "kdd99": Dataset(
        494_021,
        "KDD Cup 1999 connections, the 10% file",
        "Stolfo et al. 1999",
        partial(_from_scikit_learn, "fetch_kddcup99"),
    ),
    "madelon": Dataset(
        2600, "Two classes among 480 noise features", "Guyon 2003", _openml(1485), synthetic=True
    ),
    "optdigits": Dataset(5620, "Scanned digits", "Alpaydin and Kaynak 1998", _openml(28)),
    "penbased": Dataset(10_992, "Pen strokes of digits", "Alpaydin and Alimoglu 1998", _openml(32)),
    "planeline": Dataset(
        200, "A line through a plane", "driftmill", lambda _: generators.plane_line_table(), synthetic=True
    ),
    "ring": Dataset(7400, "Two nested Gaussians", "Breiman 1996", _openml(1496), synthetic=True),
    "segment": Dataset(2310, "Image patches", "Vision Group, UMass 1990", _openml(36)),
    "semeion": Dataset(1593, "Handwritten digits", "Semeion Research Center 1994", _openml(1501)),
    "shuttle": Dataset(58_000, "Space shuttle sensors", "Catlett, Statlog", _openml(40685)),
    "spambase": Dataset(4601, "Spam and other mail", "Hopkins et al. 1999", _openml(44)),
    "traffic": Dataset(
        19_804, "A Zeek log with two sweeps and a beacon", "driftmill", lambda _: Traffic().table(), True
    ),
}


def dataset_names() -> list[str]:
    return list(DATASETS)


def cache_path(name: str) -> Path:
    return cache_directory() / "datasets-1" / f"{name}.csv.gz"


def dataset_path(name: str) -> Path:
    """The data set as a CSV file whose last column is `label`, fetched or generated on first use."""
    if name not in DATASETS:
        raise UserError(f"there is no data set {name!r}; choose from {', '.join(DATASETS)}")
    path = cache_path(name)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        table = _load(name, path.parent / "downloads")
        # Renamed into place, so that an interrupted or simultaneous run never sees half a file.
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            with pa.output_stream(Path(scratch, path.name)) as file:
                pyarrow.csv.write_csv(table, file)
            Path(scratch, path.name).replace(path)
    return path


def _load(name: str, downloads: Path) -> pa.Table:
    try:
        # scikit-learn warns at each retry.
        with warnings.catch_warnings(action="ignore"):
            return DATASETS[name].load(downloads)
    except (OSError, ValueError, EOFError) as error:
        raise UserError(f"cannot fetch {name}: {error}; or save it yourself as {cache_path(name)}") from error
