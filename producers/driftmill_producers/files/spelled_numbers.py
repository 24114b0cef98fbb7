"""Reads the numbers of a text table, however its country or its spreadsheet spells them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from driftmill.errors import UserError
from driftmill.records.cells import MISSING
from driftmill_producers.files.reading import Block

_MISSING = pa.array(sorted(MISSING))
_SPACE = " \xa0\u202f\u2009"
_GAP = f"{_SPACE}'\u2019"
_UNIT = f"[{_SPACE}]?[%$€£¥][{_SPACE}]?"
_SIGN = "[-+\u2212]"


def _spelling(mark: str) -> str:
    """A number with that decimal mark, and perhaps grouped thousands, a currency or a percent sign."""
    group = "," if mark == "." else "."
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:(?:[{group}]\d\d)*[{group}]\d{{3}}|(?:[{group}{_GAP}]\d{{3}})+))"
    digits = rf"(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    amount = f"(?:{_UNIT})?{_SIGN}?{digits}(?:{_UNIT})?"
    return rf"^(?:{_SIGN}?{amount}|\({amount}\)|{amount}-)$"


_SPELLINGS = {mark: _spelling(mark) for mark in ".,"}
_DECORATED = (
    rf"^[-+.\deE]*[,{_GAP}%$€£¥(\x{{2212}}][^a-df-zA-DF-Z]*$|^[\d.]+-$"
    r"|^-?\d+((\.\d{3}){2}|(\.\d{3}){4,})$"
)
"""Text that may be a number, though not as a program writes one."""
_ADDRESS = r"^\d+(\.\d+){3}$"
"""10.100.100.200 would pass for a number with its thousands grouped."""


class Numbers:
    """Remembers each column's decimal mark, once a value has shown it."""

    def __init__(self, decimal: str | None) -> None:
        self._given = decimal
        self._marks: dict[str, str] = {}

    @property
    def has_commas(self) -> bool:
        return "," in (self._given, *self._marks.values())

    def read(self, block: Block, names: list[str]) -> dict[str, pa.ChunkedArray]:
        """Each named column as numbers or, if it holds a word, as text with its numbers spelled plainly."""
        read: dict[str, pa.ChunkedArray] = {name: _cast(block.table[name]) for name in names}
        text = {name: _tidy(block.table[name]) for name in names if read[name] is None}
        odd = [name for name, column in text.items() if _matches(pc.unique(column), _DECORATED).any()]
        if odd or self.has_commas:
            # Here 1.234 may be over a thousand, so no column is taken at face value.
            text |= {name: _tidy(block.table[name]) for name in names if name not in text}
            for name, column in text.items():
                self._learn_mark(name, column)
            for name, column in text.items():
                text[name] = self._respell(name, column, block.lines)
        for name, column in text.items():
            numbers = _cast(column)
            read[name] = column if numbers is None else numbers
        # What has been read with a point stays so, whatever comes later.
        if not self.has_commas:
            self._marks |= {name: "." for name in names if read[name].type == pa.float64()}
        return read

    def _learn_mark(self, name: str, column: pa.ChunkedArray) -> None:
        if name not in self._marks and not self._given:
            values = pc.unique(column)
            point, comma = (_matches(values, _SPELLINGS[mark]) for mark in ".,")
            comma_only = comma & ~point & ~_matches(values, _ADDRESS)
            if (lead := int((point & ~comma).sum()) - int(comma_only.sum())) != 0:
                self._marks[name] = "." if lead > 0 else ","

    def _respell(self, name: str, column: pa.ChunkedArray, lines: np.ndarray) -> pa.ChunkedArray:
        shown = set(self._marks.values())
        mark = self._given or self._marks.get(name) or (shown.pop() if len(shown) == 1 else None)
        if mark is None:
            both = _matches(column, _SPELLINGS["."]) & _matches(column, _SPELLINGS[","])
            for row in np.flatnonzero(both & _matches(column, ","))[:1]:
                raise UserError(
                    f"line {lines[row]}: the comma in {column[row].as_py()!r} may mark decimals or "
                    "thousands; pass --decimal , or --decimal ."
                )
        mark = mark or "."
        plain = pc.replace_substring_regex(column, r"^\((.*)\)$|^(.*)-$", r"-\1\2")
        plain = pc.replace_substring(plain, "\u2212", "-")
        plain = pc.replace_substring_regex(plain, rf"[^-+\deE{mark}]", "")
        plain = pc.replace_substring(plain, ",", ".")
        is_number = _matches(column, _SPELLINGS[mark]) & ~_matches(column, _ADDRESS)
        return pc.if_else(is_number, plain, column)


def _matches(column: pa.ChunkedArray, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(column, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def _tidy(column: pa.ChunkedArray) -> pa.ChunkedArray:
    column = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.is_in(pc.utf8_lower(column), _MISSING), None, column)


def _cast(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """Integers if all are whole, else floats; null where not finite. None if any is not a number."""
    try:
        # Failing is slow on a long column, and most that fail do so at once.
        column[:8].cast(pa.float64())
        numbers = column.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    missing = ~np.isfinite(numbers)
    numbers = np.where(missing, 0, numbers)
    if (numbers == np.floor(numbers)).all() and (np.abs(numbers) < 2**53).all():
        numbers = numbers.astype(np.int64)
    return pa.chunked_array([pa.array(numbers, mask=missing if missing.any() else None)])
