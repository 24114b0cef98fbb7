"""A stored object before it is given its class, which is the form that migrations work on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(eq=False)
class Part:
    name: str
    version: int
    attributes: dict[str, Any]
    """Those that are stored objects are still `Part`s, each at the version in which it was stored."""

    def rename(self, **new_names: str) -> None:
        for old, new in new_names.items():
            if old in self.attributes:
                self.attributes[new] = self.attributes.pop(old)


@dataclass
class Holder:
    """A reference back to an enclosing object."""

    levels_up: int


@dataclass
class ObjectArray:
    items: list[Any]
    shape: list[int]


Migration = Callable[[Part], None]
MIGRATIONS: dict[tuple[str, int], Migration] = {}


def migration(*names: str, to: int) -> Callable[[Migration], Migration]:
    """Registers a function that takes these parts from the version before `to`, in place.

    A holder is migrated before the parts that it holds.
    """

    def register(function: Migration) -> Migration:
        for name in names:
            if MIGRATIONS.setdefault((name, to), function) is not function:
                raise TypeError(f"{name} already has a migration to version {to}")
        return function

    return register
