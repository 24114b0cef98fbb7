"""Values as text: to be compared, and to stay text in a terminal and in a spreadsheet."""

import re
from typing import Any

Label = str | int | float | bool

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_HARMLESS = re.compile(r"[+-](([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?)?")


def as_text(value: Label) -> str:
    """The spelling by which ids and labels are compared, so that 3, 3.0 and "3" are one."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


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
