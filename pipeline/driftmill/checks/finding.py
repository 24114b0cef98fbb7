"""A warning, and the words for settling it on a command line or in a config file."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

MOST_NAMED = 40
_FLAGS = {"ignore": "--ignore", "categories": "--category", "numbers": "--number", "trust": "--trust"}


@dataclass(frozen=True)
class Finding:
    kind: str
    columns: tuple[str, ...]
    text: str


@dataclass(frozen=True)
class Wording:
    label: str
    """The label's column."""
    is_live: bool
    """Whether the reader has a config file to edit, rather than flags to pass."""

    def setting(self, key: str, columns: Sequence[str]) -> str:
        """How to put the columns into a list of `[fields]`."""
        columns = columns[:MOST_NAMED]
        if self.is_live:
            return (
                f"add {', '.join(json.dumps(name, ensure_ascii=False) for name in columns)} to `fields.{key}`"
            )
        return f"pass {' '.join(f'{_FLAGS[key]} {shlex.quote(name)}' for name in columns)}"

    @property
    def other_label(self) -> str:
        return f"{'`fields.label`' if self.is_live else '--label'} chooses another column"


def listed(names: Sequence[str]) -> str:
    *first, last = (
        names if len(names) <= MOST_NAMED else [*names[:MOST_NAMED], f"{len(names) - MOST_NAMED} more"]
    )
    return f"{', '.join(first)} and {last}" if first else last
