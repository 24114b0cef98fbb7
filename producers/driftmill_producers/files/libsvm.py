"""LIBSVM and SVMlight files: a label, then `index:value` for each number that is not 0."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from driftmill import limits
from driftmill.errors import UserError
from driftmill_producers.files.lines import Lines
from driftmill_producers.files.reading import Block, Reading, Rejects

LABEL = "label"
_NUMBER = r"[-+]?(?:\d+\.?\d*+|\.\d+|nan|inf)(?:e[-+]?\d+)?"
_ROW = re.compile(
    rf"\s*({_NUMBER})(?:\s+qid:\d+)?((?:\s+\d{{1,9}}:{_NUMBER})*+)\s*(?:#.*)?", re.ASCII | re.IGNORECASE
)
_LIKE_A_ROW = re.compile(
    rf"([-+]?[\d.,]+|\w+)(\s+qid:\d+)?(\s+\d+:(\d+,\d+|{_NUMBER})(?!\S))++\s*(#.*)?", re.IGNORECASE
)
_CELLS = 512 * 1024


def is_libsvm(head: list[str]) -> bool:
    """By its first lines. A line of only a label says nothing, and one `12:30` could be a time of day."""
    rows = [line for line in head[:100] if len(line.split(None, 1)) > 1 and not line.startswith("#")]
    alike = [line for line in rows if _LIKE_A_ROW.fullmatch(line)]
    is_clock = all(re.fullmatch(r"\S+(\s+\d\d:[0-5]\d(,\d+)?)+", line) for line in alike)
    return 2 * len(alike) > len(rows) and not is_clock


def read_libsvm(lines: Lines, rejects: Rejects) -> Reading:
    notes = ["index N is the column fN, and is 0 where a row leaves it out"]
    return Reading("libsvm", _blocks(lines, rejects), label=LABEL, notes=notes)


def _blocks(lines: Lines, rejects: Rejects) -> Iterator[Block]:
    known = np.empty(0, np.int64)
    while text := lines.peek():
        rows = [
            row for number, line in enumerate(text, lines.number) if (row := _parse(number, line, rejects))
        ]
        lines.skip(len(text))
        if not rows:
            continue
        known = np.union1d(known, np.concatenate([pairs[:, 0] for _, _, pairs in rows]).astype(np.int64))
        if len(known) >= limits.COLUMNS:
            raise UserError(f"it uses more than {limits.COLUMNS - 1} indexes, which is the limit")
        step = _CELLS // (len(known) + 1)
        for start in range(0, len(rows), step):
            numbers, labels, all_pairs = zip(*rows[start : start + step], strict=True)
            matrix = np.zeros((len(known), len(labels)))
            places = np.repeat(np.arange(len(labels)), list(map(len, all_pairs)))
            indexes, values = np.concatenate(all_pairs).T
            matrix[np.searchsorted(known, indexes), places] = values
            columns = {
                f"f{index}": pa.array(column, mask=~np.isfinite(column))
                for index, column in zip(known, matrix, strict=True)
            }
            yield Block(pa.table({LABEL: labels} | columns), np.array(numbers))


def _parse(number: int, line: str, rejects: Rejects) -> tuple[int, str, np.ndarray] | None:
    """The line's number, its label, and its indexes beside their values."""
    if line.lstrip()[:1] in ("", "#"):
        return None
    if len(line) > limits.RECORD_BYTES:
        rejects.add(number, f"longer than {limits.RECORD_BYTES} bytes")
    elif not (match := _ROW.fullmatch(line)):
        rejects.add(number, "not LIBSVM: one number as the label, then index:value, with a decimal point")
    else:
        pairs = np.array(match[2].replace(":", " ").split(), np.float64).reshape(-1, 2)
        if len(set(pairs[:, 0].tolist())) == len(pairs):
            return number, match[1], pairs
        rejects.add(number, "an index is given twice")
    return None
