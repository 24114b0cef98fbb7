"""Numbers the classes in order of first sight."""

from collections.abc import Collection, Sequence

import numpy as np

from driftmill import limits
from driftmill.errors import UserError
from driftmill.rows import Label, as_text
from driftmill.state import Stateful

_MOST_NAMES = 10 * limits.CLASSES


def renumbered(classes: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Each class under its new number. What is negative or NaN is no class, and stays."""
    result, is_class = classes.copy(), classes >= 0
    result[is_class] = numbers[classes[is_class].astype(np.int64)]
    return result


class ClassTable(Stateful, stored_as="class-table"):
    def __init__(self) -> None:
        self.labels: list[Label] = []
        """Each class as it was first spelled, or last renamed."""
        self.index: dict[str, int] = {}
        """Earlier names are kept, and lead to the class that took them over."""

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def names(self) -> list[str]:
        return list(map(as_text, self.labels))

    def number(self, labels: np.ndarray) -> np.ndarray:
        """Each label's class, admitting new ones; -1 for None and for classes past the limit."""
        values = labels.tolist()
        try:
            return np.fromiter(map(self.index.__getitem__, values), np.int64, len(values))
        except KeyError:
            return np.array([-1 if label is None else self._admit(label) for label in values], np.int64)

    def rename(self, olds: Sequence[str], new: str, may_join: Collection[str]) -> np.ndarray | None:
        """Returns each class's new number, if several have become one. An unknown name is noted as well."""
        if len(self.index) + len(olds) > _MOST_NAMES:
            raise UserError(f"the classes have had {_MOST_NAMES} names, which is the limit")
        numbers = {self.index[old] for old in olds if old in self.index}
        if new in (names := self.names) and names[self.index[new]] == new:
            if new not in may_join and numbers != {self.index[new]}:
                raise UserError(f"there is a class {new!r} already; merge them to make them one")
            kept = self.index[new]
        elif numbers:
            kept = min(numbers)
            self.labels[kept] = new
        elif (kept := self._admit(new)) < 0:
            raise UserError(f"there are {limits.CLASSES} classes already")
        moved = [kept if number in numbers else number for number in range(len(self))]
        self.index = {name: moved[number] for name, number in self.index.items()}
        self.index |= dict.fromkeys([*olds, new], kept)
        return np.array(moved) if numbers - {kept} else None

    def _admit(self, label: Label) -> int:
        text = as_text(label)
        if text not in self.index and len(self.labels) < limits.CLASSES:
            self.index[text] = len(self.labels)
            self.labels.append(label)
        return self.index.get(text, -1)
