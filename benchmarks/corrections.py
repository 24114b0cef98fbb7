"""How fully corrections undo 500 wrong labels, and what a stream without any pays for them."""

import copy
import time
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np

from benchmarks import tables
from benchmarks.report import publish, table
from driftmill import state
from driftmill.config import DEFAULT_PENDING_ROWS, OperatorConfig
from driftmill.corrections.corrector import Corrector
from driftmill.corrections.false_alarms import FalseAlarms
from driftmill.corrections.scored import ScoredLabels
from driftmill.entries import CORRECTS, Entry, Labels, Records
from driftmill.join.corrections import CorrectionRouter
from driftmill.join.joiner import Joiner
from driftmill.operator import Operator
from driftmill.rows import Batch

LEARNERS = ("auto", "randpg")
STREAMS = ("covertype", "elec2", "insects_gradual_balanced", "nsl_kdd_train20", "penbased", "weather")
WRONG, TESTED = 500, 1000
_PLACES = range(3000, 9001, 1500)
_CASES = {"No mistake": (0, False), "500 wrong": (WRONG, False), "500 corrected": (WRONG, True)}
_TIMED_ROWS, _BLOCK, _REPEATS = 25_000, 1000, 3
_BOOKKEEPING = [
    (Corrector, "note_labels"),
    (Corrector, "is_due"),
    (ScoredLabels, "add"),
    (ScoredLabels, "trim"),
    (FalseAlarms, "note_response"),
    (CorrectionRouter, "note_labelled"),
]


class _Partition:
    def __init__(self, learner: str) -> None:
        self.joiner, self.operator = (
            Joiner(0, DEFAULT_PENDING_ROWS),
            Operator(OperatorConfig(learner=learner)),
        )
        self.offset, self.seconds = 0, 0.0

    def copy(self) -> "_Partition":
        twin = copy.copy(self)
        twin.joiner, twin.operator = state.loads(state.dumps([self.joiner, self.operator]))
        return twin

    def step(self, entry: Entry) -> list[object]:
        began, self.offset = time.process_time(), self.offset + 1
        joined, output = self.joiner.step(entry, self.offset), self.operator.step(entry)
        for each in joined.entries:
            self.operator.step(each)
        self.seconds += time.process_time() - began
        return list(output.predictions)


def _accuracy(start: _Partition, stream: Batch, place: int, wrong: int, corrects: bool) -> float:
    """On the rows after `place`, given with their labels. The last `wrong` before it are mistakes."""
    partition, given, tested = start.copy(), stream[place - WRONG : place], stream[place : place + TESTED]
    classes, labels, first = sorted(set(stream.labels)), given.labels.tolist(), WRONG - wrong
    mistakes = [classes[classes.index(label) - 1] for label in labels[first:]]
    partition.step(Records(0.0, given.with_labels(labels[:first] + mistakes)))
    if corrects:
        partition.step(Labels(0.0, given.ids[first:].tolist(), labels[first:], [CORRECTS] * wrong))
    return float(np.mean(np.array(partition.step(Records(0.0, tested)), object) == tested.labels))


def _accuracies(stream: Batch, learner: str) -> np.ndarray:
    partition, played, found = _Partition(learner), 0, []
    for place in _PLACES:
        partition.step(Records(0.0, stream[played : place - WRONG]))
        played = place - WRONG
        found.append([_accuracy(partition, stream, place, *case) for case in _CASES.values()])
    return 100 * np.mean(found, axis=0)


def accuracy_table(streams: dict[str, Batch]) -> str:
    rows = [
        [f"`{learner}`, {name}", *(f"{each:.1f}" for each in _accuracies(stream, learner))]
        for learner in LEARNERS
        for name, stream in streams.items()
    ]
    return table(["Learner, stream", *_CASES], rows)


def _costs(stream: Batch, learner: str) -> tuple[float, float]:
    """CPU time and snapshot size with the bookkeeping over those without. The two take turns."""
    seconds = np.zeros((_REPEATS, len(starts := range(0, len(stream), _BLOCK)), 2))
    for repeat in range(_REPEATS):
        pair = _Partition(learner), _Partition(learner)
        for block, start in enumerate(starts):
            for side in (0, 1) if (block + repeat) % 2 else (1, 0):
                with ExitStack() as stack:
                    for owner, name in _BOOKKEEPING if side else ():
                        stack.enter_context(patch.object(owner, name, lambda *_: None))
                    if side:
                        stack.enter_context(patch.object(Batch, "identified", lambda batch: batch))
                    pair[side].seconds = 0.0
                    pair[side].step(Records(0.0, stream[start : start + _BLOCK]))
                    seconds[repeat, block, side] = pair[side].seconds
    kept, bare = seconds.min(axis=0).sum(axis=0)
    sizes = [len(state.dumps([each.joiner, each.operator])) for each in pair]
    return kept / bare, sizes[0] / sizes[1]


def cost_table(streams: dict[str, Batch]) -> str:
    rows = [
        [f"`{learner}`, {name}", *(f"{ratio:.3f}" for ratio in _costs(streams[name], learner))]
        for learner in LEARNERS
        for name in ("covertype", "elec2", "nsl_kdd_train20")
    ]
    return table(["Learner, stream", "CPU time", "Snapshot size"], rows)


def main() -> None:
    parser = tables.parser(__doc__)
    parser.add_argument("--only", choices=["accuracy", "cost"])
    arguments = parser.parse_args()
    streams = {name: tables.load(name, _TIMED_ROWS, arguments.data) for name in STREAMS}
    if arguments.only != "cost":
        publish("corrections", "accuracy", accuracy_table(streams))
    if arguments.only != "accuracy":
        publish("corrections", "cost", cost_table(streams))


if __name__ == "__main__":
    main()
