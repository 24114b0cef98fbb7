"""An export's directory: numbered parts that never change, and the offsets that they reach.

A part is written under a hidden name, the state is replaced to include it, and then the part gets its real
name. A crash before the state is replaced leaves a hidden file to delete; a crash after it, one to rename.
"""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Literal, Self

import msgspec

from driftmill.config import OPTIONAL_TOPICS
from driftmill.errors import UserError
from driftmill_consumers.export.files import Row, write_part

STATE_FILE = "_export.json"


class Source(msgspec.Struct):
    topic: str
    topic_id: str
    """Kafka's own, which differs after a topic is deleted and made again."""
    offsets: dict[int, int] = {}
    """The next to export, by partition."""
    parts: int = 0


class State(msgspec.Struct):
    version: Literal[1]
    format: Literal["parquet", "csv", "jsonl"]
    sources: dict[str, Source]


class Folder:
    def __init__(self, path: Path, file_format: str | None, sources: dict[str, Source]) -> None:
        path.mkdir(parents=True, exist_ok=True)
        self.path = path
        self._lock = os.open(path, os.O_RDONLY)
        try:
            self._open(file_format, sources)
        except BaseException:
            os.close(self._lock)
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        os.close(self._lock)

    def commit(self, rows: dict[str, list[Row]], offsets: dict[str, dict[int, int]]) -> None:
        """Adds a part for each kind that has rows, and records that the export has reached the offsets."""
        for kind, source in self.state.sources.items():
            source.offsets = offsets[kind]
            if rows[kind]:
                source.parts += 1
                with _durable(_hidden(self._part(kind, source.parts))) as file:
                    write_part(file, self.state.format, kind, rows[kind])
        self._save()
        self._settle()

    def _open(self, file_format: str | None, sources: dict[str, Source]) -> None:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"another export is writing to {self.path}") from None
        if (self.path / STATE_FILE).exists():
            self.state = self._load(file_format, sources)
        elif any(next((self.path / kind).glob("part-*"), None) for kind in sources):
            raise UserError(f"{self.path} holds parts but no {STATE_FILE}; export to a new directory")
        else:
            fresh = {"version": 1, "format": file_format or "parquet", "sources": sources}
            self.state = msgspec.convert(fresh, State)
        for kind in sources:
            (self.path / kind).mkdir(exist_ok=True)
        self._settle()

    def _load(self, file_format: str | None, sources: dict[str, Source]) -> State:
        try:
            state = msgspec.json.decode((self.path / STATE_FILE).read_bytes(), type=State)
        except ValueError as error:
            raise UserError(f"{self.path / STATE_FILE} is damaged or of a newer version: {error}") from error
        if file_format not in (None, state.format):
            raise UserError(f"{self.path} holds {state.format}; export {file_format} to a new directory")
        for kind in state.sources.keys() - sources.keys():
            raise UserError(f"{self.path} holds {kind}, whose topic is gone; export to a new directory")
        for kind, source in sources.items():
            # A pipeline may have gained such a topic since.
            if kind in OPTIONAL_TOPICS:
                state.sources.setdefault(kind, source)
            saved = state.sources.get(kind)
            if saved is None or (saved.topic, saved.topic_id) != (source.topic, source.topic_id):
                raise UserError(
                    f"{self.path} holds another pipeline's {kind}, or {source.topic} has been deleted since; "
                    "export to a new directory"
                )
        return state

    def _save(self) -> None:
        with _durable(_hidden(self.path / STATE_FILE)) as file:
            file.write(msgspec.json.encode(self.state))
        _hidden(self.path / STATE_FILE).replace(self.path / STATE_FILE)
        _sync(self.path)

    def _settle(self) -> None:
        for kind, source in self.state.sources.items():
            newest = self._part(kind, source.parts)
            if _hidden(newest).exists():
                _hidden(newest).replace(newest)
                _sync(newest.parent)
            _hidden(self._part(kind, source.parts + 1)).unlink(missing_ok=True)

    def _part(self, kind: str, number: int) -> Path:
        return self.path / kind / f"part-{number:08}.{self.state.format}"


def _hidden(path: Path) -> Path:
    return path.with_name(f".{path.name}.tmp")


@contextlib.contextmanager
def _durable(path: Path) -> Iterator[BinaryIO]:
    with path.open("wb") as file:
        yield file
    _sync(path)
    _sync(path.parent)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
