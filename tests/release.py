"""Runs release 0.1.0 from the project's own history, on today's libraries."""

import io
import os
import subprocess
import tarfile
import tempfile
import tomllib
from pathlib import Path

import pytest

from driftmill.cache import cache_directory
from tests.pipeline import Worker, driftmill

COMMIT = "8877e60"
_ROOT = Path(__file__).parents[1]


def source():
    """The release's files. They are kept between runs, and so are the kernels compiled from them."""
    folder = cache_directory() / f"release-{COMMIT}"
    if not folder.exists():
        _extract(folder)
    return folder


def environment():
    """The variables under which `python -m driftmill` is the release."""
    folders = [source() / name for name in ("pipeline", "producers", "consumers", "installed")]
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}


def command(*arguments):
    return driftmill(*arguments, env=environment())


def worker(config, *arguments):
    """A `Worker` of the release. The config may set only keys that the release had."""
    return Worker(config, *arguments, env=environment())


def trapped_worker(config, traps):
    """The same, but "PLACE SIGNAL" in the file `traps`/PID stops it within that place's next transaction."""
    program = [source() / "tests/chaos/trapped_worker.py"]
    return Worker(config, env=environment() | {"TRAP_DIRECTORY": str(traps)}, program=program)


def _extract(folder):
    try:
        archive = subprocess.run(["git", "archive", COMMIT], cwd=_ROOT, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip(f"the release's commit {COMMIT} is not here; a full git clone has it")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, "release")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(draft, filter="data")
        _declare_entry_points(draft)
        try:
            draft.rename(folder)
        except OSError:
            assert folder.exists()  # Another test process was first.


def _declare_entry_points(folder):
    """Otherwise the release would find today's commands and learners."""
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    info = folder / "installed" / f"driftmill-{project['version']}.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Name: driftmill\nVersion: {project['version']}\n")
    with (info / "entry_points.txt").open("w") as file:
        for group, points in project["entry-points"].items():
            print(f"[{group}]", *map(" = ".join, points.items()), sep="\n", file=file)
