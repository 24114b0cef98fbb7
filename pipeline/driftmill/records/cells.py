"""What one value means. No rule looks at a neighbour, so a row reads the same in any block."""

import contextlib
import functools
import ipaddress
import math
import re
import unicodedata
import zlib
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import numpy as np

from driftmill import limits
from driftmill.rows import as_text, objects

CATEGORY_LENGTH = 64
"""Longer text is never a missing value or an identifier, and as a category it goes by a short name."""
MISSING = frozenset(
    ["", "?", "-", "na", "n/a", "#n/a", "nan", "-nan", "null", "<null>", "none", "\\n", "(empty)", "#div/0!"]
    + ["#value!", "#ref!", "#num!", "#name?", "#null!"]
    + [sign + infinity for sign in ("", "+", "-") for infinity in ("inf", "infinity", "∞")]
)
EARLIEST_EPOCH = 5e8
"""Seconds to 1985. A smaller number in a field called `time` is taken for a measurement."""

_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?", re.ASCII)
_HEXADECIMAL = re.compile(r"0x[0-9a-f]{1,8}")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)? ?(z|utc|gmt|[+-]\d\d(:?\d\d)?)?"
_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d"
    rf"|\d\d?\.?[ /-]{_MONTH}[ /-]\d\d(\d\d)?|{_MONTH} \d\d?,? \d{{4}}"
)
_IDENTIFIER = re.compile(
    rf"([a-z]{{3,9}}, )?({_DATE})(,?[t :]{_CLOCK})?"
    r"|\d\d:\d\d:\d\d(\.\d+)?"
    r"|\d{1,3}(\.\d{1,3}){3}([:/]\d+)?"
    r"|[0-9a-f]{2}([:-][0-9a-f]{2}){5}"
    r"|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
)
_Reading = tuple[float, str | None]
_NOTHING: _Reading = (math.nan, None)


def is_identifier(text: str) -> bool:
    """Whether lower-case text is plainly a timestamp, a network address or a UUID."""
    if _IDENTIFIER.fullmatch(text):
        return True
    if text.count(":") >= 2:
        with contextlib.suppress(ValueError):
            return ipaddress.ip_address(text).version == 6
    return False


def read_cell(value: Any, keep_identifiers: bool = False) -> _Reading:
    """A value as (number, None) or (NaN, category), or as (NaN, None) where it is missing."""
    if isinstance(value, str):
        read = _read_short_text if len(value) <= CATEGORY_LENGTH else _read_text
        return read(value, keep_identifiers)
    if isinstance(value, bool):
        return math.nan, as_text(value)
    try:
        return (float(value), None) if math.isfinite(value) else _NOTHING
    except (TypeError, OverflowError):
        return _NOTHING


def _read_text(text: str, keep_identifiers: bool) -> _Reading:
    text = unicodedata.normalize("NFC", text.strip())
    lower = unicodedata.normalize("NFKC", text).lower().replace("\N{MINUS SIGN}", "-")
    if _NUMBER.fullmatch(lower):
        return read_cell(float(lower))
    if len(text) > CATEGORY_LENGTH:
        return math.nan, _shortened(text, limits.TEXT_LENGTH)
    if _HEXADECIMAL.fullmatch(lower):
        return float(int(lower, 16)), None
    if lower in MISSING or (not keep_identifiers and is_identifier(lower)):
        return _NOTHING
    return math.nan, lower if lower in ("true", "false") else text


_read_short_text = functools.lru_cache(maxsize=16_384)(_read_text)


def short_name(value: str | None) -> str | None:
    """What a category is called where it is kept for look-up or shown as a column's name."""
    if value is not None and len(value) == limits.TEXT_LENGTH and value[-9] == "~":
        # It has the checksum of the whole already.
        return value[: CATEGORY_LENGTH - 9] + value[-9:]
    return value and _shortened(value, CATEGORY_LENGTH)


def distinct(column: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """The distinct values of an object column, and each row's place among them."""
    values = column.tolist()
    found = dict.fromkeys(values)
    # To a dict, True is 1.
    if (0 in found or 1 in found) and bool in set(map(type, values)):
        values = [as_text(value) if isinstance(value, bool) else value for value in values]
        found = dict.fromkeys(values)
    place = dict(zip(found, range(len(found)), strict=True))
    return list(found), np.fromiter(map(place.__getitem__, values), np.intp, len(values))


def split(column: np.ndarray) -> tuple[np.ndarray | None, np.ndarray | None]:
    """A column's numbers and its categories, each None if it has none. Numbers may still be infinite."""
    if column.dtype != object:
        return column, None
    values, places = distinct(column)
    readings = [read_cell(value) for value in values]
    numbers = np.array([number for number, _ in readings], np.float64)
    words = [word for _, word in readings]
    if not any(words):
        return numbers[places], None
    return None if np.isnan(numbers).all() else numbers[places], objects(words)[places]


def as_numbers(column: np.ndarray) -> np.ndarray:
    if column.dtype != object:
        return column.astype(np.float64, copy=False)
    return _each_distinct(column, lambda value: read_cell(value)[0]).astype(np.float64)


def as_categories(column: np.ndarray) -> np.ndarray:
    """Every value as text, with one spelling for 6, 6.0 and "6"."""

    def category(value: Any) -> str | None:
        number, word = read_cell(value, keep_identifiers=True)
        return word if math.isnan(number) else repr(number + 0.0).removesuffix(".0")

    return _each_distinct(column, category)


def own_values(column: np.ndarray) -> np.ndarray:
    """Objects, each in the type that its record gave it."""
    values = column.astype(object)
    if column.dtype.kind == "f":
        # Whole numbers become floats when their column has a gap.
        whole = (column == np.floor(column)) & (np.abs(column) <= 2**53)
        values[whole] = column[whole].astype(np.int64).astype(object)
        values[~np.isfinite(column)] = None
    return values


def as_names(column: np.ndarray) -> np.ndarray:
    """Every value as text that names a thing. It is never read as a number, which would round a long one."""

    def name(value: Any) -> str | None:
        text = "" if value is None else as_text(value).strip()
        return None if text.lower() in MISSING else _shortened(text, limits.NAME_LENGTH)

    return _each_distinct(column, name)


def _shortened(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    return f"{text[: length - 9]}~{zlib.crc32(text.encode(errors='replace')):08x}"


def as_texts(column: np.ndarray) -> np.ndarray:
    """Every value as it was written. Only a blank one is missing."""

    def written(value: Any) -> str | None:
        if value is None or value != value:
            return None
        text = unicodedata.normalize("NFC", as_text(value).strip())
        return _shortened(text, limits.TEXT_LENGTH) or None

    return _each_distinct(column, written)


def as_seconds(column: np.ndarray) -> np.ndarray:
    """Timestamps as Unix seconds, NaN where unreadable.

    Text is ISO 8601, or has slashes for its dashes, and is UTC unless it says otherwise.
    A number's size tells whether it counts seconds, milliseconds, microseconds or nanoseconds.
    """
    numbers = _each_distinct(column, _read_time) if column.dtype == object else column
    numbers = numbers.astype(np.float64)
    return numbers / np.array([1, 1e3, 1e6, 1e9])[np.searchsorted([1e11, 1e14, 1e17], numbers)]


def _read_time(value: Any) -> float:
    if isinstance(value, str) and not _NUMBER.fullmatch(value):
        with contextlib.suppress(ValueError, OverflowError):
            time = datetime.fromisoformat(value.strip().replace("/", "-"))
            return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    return read_cell(value)[0]


def _each_distinct(column: np.ndarray, read: Callable[[Any], Any]) -> np.ndarray:
    if column.dtype == object:
        values, places = distinct(column)
    else:
        unique, places = np.unique(column, return_inverse=True)
        values = unique.tolist()
    return objects([read(value) for value in values])[places]
