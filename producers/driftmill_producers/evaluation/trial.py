"""One operator's way through a stream, and all that is noted of it."""

from collections import deque
from collections.abc import Iterable
from typing import Any

from driftmill import state
from driftmill.config import OperatorConfig
from driftmill.entries import Tick
from driftmill.events import ALARM_KINDS, DriftEvent, Status
from driftmill.learners.clusterer import Clusterer
from driftmill.offline import play
from driftmill.operator import Operator
from driftmill.rows import Batch, Label
from driftmill_producers.evaluation.marks import ClassMarks, ClassNumbers, ClusterMarks
from driftmill_producers.evaluation.stopwatch import Stopwatch

HISTORY_LENGTH = 400
ALARMS_KEPT = 10_000


class Trial:
    def __init__(
        self,
        config: OperatorConfig,
        batches: Iterable[Batch],
        delay: int,
        classes: ClassNumbers,
        keep_history: bool,
    ) -> None:
        self.operator = Operator(config)
        self.is_clusterer = isinstance(self.operator.learner, Clusterer)
        self.rows = 0
        self.alarms: deque[DriftEvent] = deque(maxlen=ALARMS_KEPT)
        self.history: list[Status] = []
        """Evenly spaced: when it is full, every other sample goes."""
        self._rows_a_sample = self.operator.chunk if keep_history else 0
        self._marks = ClusterMarks() if self.is_clusterer else ClassMarks(classes)
        self._stopwatch = Stopwatch()
        self._classes = classes
        self._pieces = play(
            self.operator, self._stopwatch.untimed(batches), config.label_budget is None, delay
        )

    def advance(self) -> list[Label | None]:
        """Plays a chunk or less, and returns its predictions. There are none once the stream has ended."""
        with self._stopwatch.running():
            played = next(self._pieces, None)
        if played is None:
            return []
        (piece, output), chunk = played, self.operator.chunk
        self._marks.add(self._classes.of(piece.labels.tolist()), output.predictions, self.rows >= chunk)
        self._note_alarms(output.drifts)
        self.rows += len(piece)
        if self.rows % chunk == 0:
            self._marks.close_chunk()
        if self._rows_a_sample and self.rows % self._rows_a_sample == 0:
            self._sample()
        return output.predictions

    def finish(self) -> None:
        """Closes the last chunk, as a quiet stream would."""
        with self._stopwatch.running():
            output = self.operator.step(Tick(self.operator.time, quiet=True))
        self._note_alarms(output.drifts)
        # Whoever tries out a new learner should hear now if a worker could not save it.
        state.dumps(self.operator.learner)
        if self._rows_a_sample:
            self.history = [status for status in self.history if status.counts["predictions"] < self.rows]
            self.history.append(self.operator.status())

    def result(self) -> dict[str, Any]:
        status, seconds = self.operator.status(), self._stopwatch.seconds
        return {
            "learner": self.operator.learner_name,
            "rows": self.rows,
            **self._marks.result(),
            **({"clusters": int(status.clusters or 0)} if self.is_clusterer else {}),
            "labels_used": int(status.counts["labels_learned"]),
            "drifts": sorted({alarm.row for alarm in self.alarms}),
            "rows_per_cpu_second": self.rows / seconds if seconds > 0 else None,
        }

    def _note_alarms(self, events: list[DriftEvent]) -> None:
        self.alarms += [event for event in events if event.kind in ALARM_KINDS]

    def _sample(self) -> None:
        self.history.append(self.operator.status())
        if len(self.history) == HISTORY_LENGTH:
            self.history = self.history[1::2]
            self._rows_a_sample *= 2
