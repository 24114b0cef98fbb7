"""Edits the labels that an operator has learned, and has all that rests on them learn again.

Edits wait until a rebuild has been earned or the stream is quiet, so many of them cost one.
"""

from collections.abc import Callable

import numpy as np

from driftmill.commands import AddRule, Merge, Rename, Result, WithdrawRule
from driftmill.corrections.amendment import Amendment
from driftmill.corrections.false_alarms import FalseAlarms
from driftmill.corrections.parts import Parts, relearn_all
from driftmill.corrections.pending import MOST_PENDING, Correction, PendingCorrections, Waiting
from driftmill.corrections.remembered import Remembered
from driftmill.corrections.rule_labels import RuleLabels
from driftmill.corrections.scored import ScoredLabels
from driftmill.drift.label_order import LabelOrder
from driftmill.entries import Control
from driftmill.errors import UserError
from driftmill.learners.classes import renumbered
from driftmill.rows import Id, Label, objects
from driftmill.state import Stateful
from driftmill.token_bucket import TokenBucket

ROWS_A_REBUILD, SECONDS_A_REBUILD, SAVED_REBUILDS = 5000, 10.0, 8
_UNSETTLING = 20
"""So many wrong labels in the drift detector's memory make it start afresh."""


class Corrector(Stateful, stored_as="corrector"):
    def __init__(self) -> None:
        self.pending = PendingCorrections()
        self.scored = ScoredLabels()
        self.rules = RuleLabels()
        self.false_alarms = FalseAlarms()
        self.rebuilds = TokenBucket(SAVED_REBUILDS)
        self.earned = (0.0, 0.0)
        """The count of records and the time up to which rebuilds have been earned."""
        self.doubts_rules = False
        self.unsettling = 0

    def note_labels(self, ids: np.ndarray) -> None:
        """Takes labels as they are filed in the open chunk."""
        self.pending.note_new_labels(ids)
        if self.rules.held:
            self.doubts_rules = True

    def note_rollback(self) -> None:
        """The earlier model holds its own labels, so what was kept of the later one's is void."""
        self.false_alarms, self.pending.retracted = FalseAlarms(), {}
        self.rules.note_rollback()

    def is_due(self, parts: Parts, is_quiet: bool) -> bool:
        is_wanted = bool(self.pending.waiting or self.rules.arrived or self.rules.ended)
        if not (is_wanted or self.doubts_rules):
            return False
        (rows, time), self.earned = self.earned, (parts.counts["predictions"], parts.time)
        self.rebuilds.earn((self.earned[0] - rows) / ROWS_A_REBUILD + (parts.time - time) / SECONDS_A_REBUILD)
        if is_quiet or len(self.pending.waiting) > MOST_PENDING:
            return True
        # A mere doubt leaves credit for corrections.
        return (is_wanted or self.rebuilds.credit >= SAVED_REBUILDS / 2) and self.rebuilds.try_spend(1)

    def apply(self, parts: Parts, close_chunk: Callable[[], None]) -> list[tuple[Id, Label]]:
        """Returns the labels that the task cannot use."""
        waiting, self.pending.waiting = self.pending.waiting, {}
        targets, refused = _read_targets(parts, waiting)
        again = {key: targets[key] for key in targets.keys() & self.pending.retracted}
        restored = self.pending.restore({key: target for key, target in again.items() if target == target})
        restored = restored._replace(
            targets=restored.targets.astype(parts.task.read_labels(objects([]))[0].dtype)
        )
        amendment = Amendment({key: target for key, target in targets.items() if key not in again})
        amendment.apply_to_chunk(parts.open)
        if amendment.changed:
            parts.order = LabelOrder()
        close_chunk()
        self._edit_models(parts, amendment, restored)
        parts.task.disown_targets(np.array(sorted(amendment.wrong_targets)))
        self.scored.amend(Amendment(targets), parts.task)
        parts.sent.correct(targets)
        self.pending.keep_retracted(amendment.retracted)
        changed = amendment.changed.union(restored.keys())
        for key in targets:
            row_id, label, is_own, is_known = waiting[key]
            if is_own and key in changed:
                _count(parts, "labels_corrected", 1)
            elif is_own and key not in amendment.found and key not in again:
                self.pending.missed[key] = row_id, label, -np.inf if is_known else parts.time
        return refused

    def give_up(self, parts: Parts, is_quiet: bool) -> list[Correction]:
        missed = self.pending.give_up(parts.time, is_quiet)
        _count(parts, "corrections_missed", len(missed))
        return missed

    def obey(self, parts: Parts, entry: Control, close_chunk: Callable[[], None]) -> Result | None:
        command = entry.command
        if isinstance(command, WithdrawRule):
            self.rules.withdraw(command.name, entry.time)
        if isinstance(command, AddRule) and not parts.task.labels_are_classes:
            is_usable = parts.task.read_labels(objects([command.rule.label]))[1].all()
            return None if is_usable else Result(detail=f"{parts.name} cannot use its label")
        if not (isinstance(command, Rename | Merge) and parts.task.labels_are_classes):
            return None
        close_chunk()
        try:
            if isinstance(command, Rename):
                known, numbers = parts.task.rename_classes([command.old], command.new, may_merge=False)
            else:
                known, numbers = parts.task.rename_classes(command.classes, command.into, may_merge=True)
        except UserError as error:
            return Result(False, str(error))
        if numbers is not None:
            self._merge(parts, numbers)
        new = command.new if isinstance(command, Rename) else command.into
        detail = f"now says {new}" if known else f"knew no such class, and will read it as {new}"
        return Result(True, f"{parts.name} {detail}", {"classes": known})

    def _merge(self, parts: Parts, numbers: np.ndarray) -> None:
        def merged(held: Remembered) -> Remembered:
            targets = renumbered(held.targets, numbers)
            return held if np.array_equal(targets, held.targets) else Remembered(held.rows, targets)

        self.scored.merge_classes(numbers, parts.task)
        parts.sent.merge_classes(numbers)
        self.false_alarms.edit(merged)
        relearn_all(parts, merged(Remembered.by(parts.model)), merged, merged)
        parts.monitor.errors.start_afresh()

    def _edit_models(self, parts: Parts, amendment: Amendment, restored: Remembered) -> None:
        task, rules, model = parts.task, self.rules, parts.model
        _count(parts, "rule_labels", rules.own)
        if rules.arrived.keys() - rules.learned.keys():
            # A learner that has come to trust only its newest rows would not heed the new rule.
            model.learner.note_block()
        ruled = rules.take_arrived(task)
        is_ruled = bool(ruled.size or rules.held)

        def past(held: Remembered) -> Remembered:
            return rules.without_ended(amendment.apply(held))

        def present(held: Remembered) -> Remembered:
            held = past(held).then(restored)
            return rules.merged(held, ruled, model.label_capacity)[0] if is_ruled else held

        held = Remembered.by(model)
        edited = past(held).then(restored)
        false_responses = self.false_alarms.withdraw(amendment)
        self.false_alarms.edit(present)
        if false_responses:
            parts.adaptation.end_test()
        if any(response.has_acted for response in false_responses):
            edited = self.false_alarms.unforgotten()
        must_relearn = edited is not held or bool(rules.ended)
        if is_ruled:
            merged, was_wrong = rules.merged(edited, ruled, model.label_capacity)
            if merged is not edited and not (must_relearn or was_wrong) and model.sparse is not None:
                # It remembers more than the buffer does, and nothing has to be unlearned.
                task.learn(model, *ruled, model.infer(ruled.rows))
                model.buffer.parts, parts.order = [(merged.rows, merged.targets)], LabelOrder()
            else:
                must_relearn, edited = must_relearn or merged is not edited, merged
        relearn_all(parts, edited if must_relearn else None, present, past)
        rules.ended, self.doubts_rules = [], False
        self.unsettling += len(amendment.changed)
        if self.unsettling >= _UNSETTLING:
            parts.monitor.errors.start_afresh()
            self.unsettling = 0


def _count(parts: Parts, name: str, count: int) -> None:
    if count:
        parts.counts[name] = parts.counts.get(name, 0) + count


def _read_targets(
    parts: Parts, waiting: dict[str, Waiting]
) -> tuple[dict[str, float], list[tuple[Id, Label]]]:
    """NaN stands for a retraction."""
    read, usable = parts.task.read_labels(objects([each[1] for each in waiting.values()]))
    targets, refused = {}, []
    for (key, (row_id, label, is_own, _)), target, is_usable in zip(
        waiting.items(), read, usable, strict=True
    ):
        if label is None or is_usable:
            targets[key] = np.nan if label is None else float(target)
        elif is_own:
            refused.append((row_id, label))
    _count(parts, "labels_refused", len(refused))
    return targets, refused
