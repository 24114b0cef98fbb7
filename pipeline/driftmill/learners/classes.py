"""Numbers the classes in order of first sight."""

import numpy as np

from driftmill import limits
from driftmill.rows import Label, as_text
from driftmill.state import Stateful


class ClassTable(Stateful, stored_as="class-table"):
    def __init__(self) -> None:
        self.labels: list[Label] = []
        """Each class as it was first spelled."""
        self.index: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self.labels)

    def number(self, labels: np.ndarray) -> np.ndarray:
        """Each label's class, admitting new ones; -1 for None and for classes past the limit."""
        values = labels.tolist()
        try:
            return np.fromiter(map(self.index.__getitem__, values), np.int64, len(values))
        except KeyError:
            return np.array([-1 if label is None else self._admit(label) for label in values], np.int64)

    def _admit(self, label: Label) -> int:
        text = as_text(label)
        if text not in self.index and len(self.labels) < limits.CLASSES:
            self.index[text] = len(self.labels)
            self.labels.append(label)
        return self.index.get(text, -1)
