"""The champion of one partition, as a pure fold over the log.

Only a promotion in the log, or a change of the config, moves the title. Every partition sends its paired
losses to the first, which tests them and proposes promotions as anyone else does: on the control topic.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from driftmill.champion.paired_test import PairedTest
from driftmill.commands import Promote, Result, Rollback
from driftmill.entries import Control, Entry, PairedLosses, Tick
from driftmill.events import Comparison
from driftmill.state import Stateful

JUDGING_PARTITION = 0
_SENT_ROWS = 500

Losses = tuple[list[str], np.ndarray]
"""The ids of the rows on which an operator was scored, and its loss on each."""


@dataclass(eq=False)
class Ruling:
    """All that one entry led to."""

    paired: list[PairedLosses] = field(default_factory=list)
    """To be appended to the judging partition."""
    proposal: Promote | None = None
    result: Result | None = None


class Championship(Stateful, stored_as="championship"):
    def __init__(self, partition: int) -> None:
        self.partition = partition
        self.champion = self.configured = self.last_promotion = ""
        self.tasks: dict[str, str] = {}
        """Of every operator, in the config's order."""
        self.promotes = self.is_unannounced = False
        self.has_proposed = False
        """Whether an automatic promotion is on its way through the control topic."""
        self.unsent: dict[str, np.ndarray] = {}
        self.tests: dict[str, PairedTest] = {}

    def is_configured_as(self, champion: str, tasks: Mapping[str, str], promotes: bool) -> bool:
        return (self.configured, list(self.tasks.items()), self.promotes) == (
            champion,
            list(tasks.items()),
            promotes,
        )

    def configure(self, champion: str, tasks: Mapping[str, str], promotes: bool) -> None:
        """A promotion stands until the config names another champion, or drops the promoted operator."""
        if champion != self.configured or self.champion not in tasks:
            self._crown(champion)
            self.is_unannounced = self.partition == JUDGING_PARTITION
        self.configured, self.tasks, self.promotes = champion, dict(tasks), promotes
        self.has_proposed = False

    @property
    def deciders(self) -> list[str]:
        """The champion, then those who may stand in for it: those of its task, the config's first."""
        # A worker with an older config may see a promotion of an operator that it does not have.
        task = self.tasks.get(self.champion, self.tasks[self.configured])
        names = dict.fromkeys([self.champion, self.configured, *self.tasks])
        return [name for name in names if self.tasks.get(name) == task]

    @property
    def challengers(self) -> list[str]:
        return [name for name in self.deciders if name != self.champion]

    def step(self, entry: Entry, losses: Mapping[str, Losses]) -> Ruling:
        """`losses` has what the entry led each operator to be scored on."""
        ruling = Ruling()
        if isinstance(entry, Control):
            self._obey(entry, ruling)
        elif isinstance(entry, PairedLosses):
            self._judge(entry, ruling)
        if self.champion in losses:
            self._pair(losses)
        for name in [
            name for name, rows in self.unsent.items() if len(rows) >= _SENT_ROWS or isinstance(entry, Tick)
        ]:
            ruling.paired.append(PairedLosses(entry.time, self.champion, name, self.unsent.pop(name)))
        if self.is_unannounced:
            # For the record, and for partitions that stood elsewhere among the promotions at the restart.
            self.is_unannounced = False
            ruling.proposal = self._propose(self.champion, "config", "the config names it")
        return ruling

    def comparison(self, name: str) -> Comparison | None:
        return (
            self.tests[name].comparison(len(self.challengers))
            if name in self.tests and name in self.challengers
            else None
        )

    def _obey(self, entry: Control, ruling: Ruling) -> None:
        match entry.command:
            case Promote(after=after) if after not in (None, self.last_promotion):
                ruling.result = Result(False, "another promotion came first")
            case Promote(operator=name, id=promotion):
                ruling.result = Result(
                    detail=f"{name} was the champion already"
                    if name == self.champion
                    else f"{name} took over from {self.champion}"
                )
                self._crown(name)
                self.last_promotion, self.is_unannounced, self.has_proposed = promotion, False, False
            case Rollback(operator=name):
                for each in list(self.tests) if name == self.champion else [name]:
                    self.tests.pop(each, None)

    def _crown(self, name: str) -> None:
        if name != self.champion:
            self.champion, self.unsent, self.tests = name, {}, {}

    def _pair(self, losses: Mapping[str, Losses]) -> None:
        for name in self.challengers:
            if name in losses and len(rows := _on_same_rows(losses[self.champion], losses[name])):
                self.unsent[name] = np.concatenate([self.unsent[name], rows]) if name in self.unsent else rows

    def _judge(self, entry: PairedLosses, ruling: Ruling) -> None:
        name = entry.challenger
        if entry.champion != self.champion or name not in self.challengers:
            return
        test = self.tests.setdefault(name, PairedTest())
        test.add(entry.losses)
        seen = test.comparison(len(self.challengers))
        if self.promotes and seen.evidence >= 1 and not self.has_proposed:
            self.has_proposed = True
            why = f"mean loss {seen.loss:.4g} against {seen.champion_loss:.4g} on the same {seen.rows:,} rows"
            ruling.proposal = self._propose(name, "automatic", why)

    def _propose(self, name: str, who: str, why: str) -> Promote:
        return Promote(operator=name, who=who, why=why, after=self.last_promotion)


def _on_same_rows(champion: Losses, challenger: Losses) -> np.ndarray:
    (keys, losses), (other_keys, others) = champion, challenger
    if keys == other_keys:
        return np.column_stack([losses, others])
    places = {key: place for place, key in enumerate(other_keys)}
    own = [place for place, key in enumerate(keys) if key in places]
    return np.column_stack([losses[own], others[[places[keys[place]] for place in own]]])
