"""Keeps text from records as text, in a terminal and in a spreadsheet."""

import re
from typing import Any

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_HARMLESS = re.compile(r"[+-](([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?)?")


def spreadsheet_cell(value: Any) -> Any:
    """Puts an apostrophe before text that a spreadsheet would run. All else, such as "-1", is unchanged."""
    if isinstance(value, str) and _FORMULA.match(value) and not _HARMLESS.fullmatch(value):
        return f"'{value}"
    return value


def printable(text: str) -> str:
    """One line with control and invisible characters spelled out, as in `\\x1b`."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)
