"""Opens a file and picks its reader by what it holds, never by its name."""

import gzip
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from driftmill.config import Fields
from driftmill.errors import UserError
from driftmill.records.opening import Opener
from driftmill_producers.files.declared import read_arff, read_zeek
from driftmill_producers.files.layout import read_csv
from driftmill_producers.files.libsvm import is_libsvm, read_libsvm
from driftmill_producers.files.lines import Lines
from driftmill_producers.files.reading import Dialect, Reading, Rejects
from driftmill_producers.files.typed import read_json_lines, read_parquet, read_protobuf

_GZIP = b"\x1f\x8b"
_PARQUET = b"PAR1\x15"
_SNIFFED = 4096
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x19]")
_UNREAD = {
    b"PK\x03\x04": "a zip archive or an Excel workbook; unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook; save it as CSV",
    b"\xfd7zXZ": "packed with xz; pipe it in through xzcat",
    b"BZh91": "packed with bzip2; pipe it in through bzcat",
    b"\x28\xb5\x2f\xfd": "packed with zstd; pipe it in through zstdcat",
    b"\xd4\xc3\xb2\xa1": "a packet capture; make flows of it with Zeek, Suricata or Argus",
    b"\x0a\x0d\x0d\x0a": "a packet capture; make flows of it with Zeek, Suricata or Argus",
}


@contextmanager
def open_file(path: Path | None, fields: Fields, dialect: Dialect, rejects: Rejects) -> Iterator[Reading]:
    """With no path, standard input. Any fault met inside the context is reported under the file's name."""
    name = path or "standard input"
    try:
        with ExitStack() as stack:
            stream: Any = stack.enter_context(open(path or sys.stdin.fileno(), "rb", closefd=bool(path)))
            can_seek = stream.seekable()
            if stream.peek(2).startswith(_GZIP):
                stream, can_seek = stack.enter_context(gzip.open(stream)), False
            yield _read(stream, can_seek, fields, dialect, rejects)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"cannot read {name}: the gzip data is damaged or cut short ({error})") from error
    except (UserError, OSError, pa.ArrowException) as error:
        raise UserError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from error


def _read(stream: Any, can_seek: bool, fields: Fields, dialect: Dialect, rejects: Rejects) -> Reading:
    start = stream.peek(_SNIFFED)
    if start.startswith(_PARQUET):
        if not can_seek:
            raise UserError("Parquet can be read only from a plain file, not through a pipe or gzip")
        return read_parquet(stream)
    for magic, what in _UNREAD.items():
        if start.startswith(magic):
            raise UserError(f"it is {what}")
    opener = Opener(fields)
    if (
        opener.protobuf
        and _CONTROL_BYTE.search(start[:_SNIFFED])
        and not dialect.encoding.startswith("utf-16")
    ):
        return read_protobuf(stream, opener, fields, rejects)
    _refuse_goflow2(start)
    lines = Lines(stream, dialect.encoding)
    head = [line for line in map(str.strip, lines.peek()[:1000]) if line and not line.startswith("%")]
    if not head:
        raise UserError("it has no rows")
    if head[0].startswith(("#separator", "#fields")):
        return read_zeek(lines, rejects)
    if head[0].lower().startswith(("@relation", "@attribute")):
        return read_arff(lines, rejects)
    if "".join(head[:2]).replace(" ", "").startswith("[{") or head[0] in ("{", "["):
        raise UserError("it is one JSON document, not an object on each line; convert it with jq -c '.[]'")
    if 2 * sum(line.startswith("{") for line in head[:10]) >= len(head[:10]) or head[0].startswith('{"'):
        return read_json_lines(lines, opener, fields, rejects)
    if dialect.separator is None and is_libsvm(head):
        return read_libsvm(lines, rejects)
    return read_csv(lines, dialect, rejects)


def _refuse_goflow2(start: bytes) -> None:
    if _CONTROL_BYTE.search(start):
        from driftmill.records.protobuf import goflow2_type, read_varint

        length, place = read_varint(start)
        if length > 0 and goflow2_type().is_flow(start[place : place + length]):
            raise UserError("it looks like goflow2's Protobuf; pass --format goflow2")
