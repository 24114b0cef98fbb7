"""Plain tables for the terminal."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import click

from driftmill.text import printable


def echo_table(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    lines = [columns, *([printable(str(row.get(column, ""))) for column in columns] for row in rows)]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    for line in lines:
        click.echo("  ".join(map(str.ljust, line, widths)).rstrip())


def moment(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="seconds")
