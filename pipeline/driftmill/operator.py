"""An operator: one learner as a pure fold over one partition of the log."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from driftmill.active.policies import DEFAULT_POLICY
from driftmill.active.requester import UNASKED, LabelRequester
from driftmill.chunks import LabelledBatch, OpenChunk
from driftmill.config import DEFAULT_CHUNK, OperatorConfig
from driftmill.drift.monitor import Alarm, Monitor
from driftmill.drift.recovery import Recovery
from driftmill.entries import Asked, Entry, Labelled, Records, Tick
from driftmill.events import COUNTS, DriftEvent, LabelRequest, Status
from driftmill.learners.base import Inference, Learner, Notice
from driftmill.learners.classifier import Classifier
from driftmill.learners.clusterer import Clusterer
from driftmill.learners.registry import make_learner
from driftmill.rows import Batch, Id, Label, objects
from driftmill.scores import NAMED_CLASSES, Scores, named_counts
from driftmill.state import Stateful

OLDEST_CHUNK_SECONDS = 10.0
_SHORTEST_CHUNK = 10


@dataclass(eq=False)
class Output:
    """All that one entry led to. The first three hold one value for each record of the entry, in order."""

    ids: list[Id] = field(default_factory=list)
    predictions: list[Label | None] = field(default_factory=list)
    confidences: list[float] = field(default_factory=list)
    requests: list[LabelRequest] = field(default_factory=list)
    drifts: list[DriftEvent] = field(default_factory=list)
    """Alarms, whose kinds are `events.ALARM_KINDS`, and notices."""
    asked: list[Asked] = field(default_factory=list)
    """To be appended to this partition of the log."""
    refused: list[tuple[Id, Label]] = field(default_factory=list)
    """Labels of classes past the limit."""


class Operator(Stateful, stored_as="operator"):
    def __init__(
        self, config: OperatorConfig, partition: int = 0, partitions: int = 1, learner: Learner | None = None
    ) -> None:
        self.name = config.name or config.learner
        self.learner_name = config.learner
        self.partition = partition
        self.learner = make_learner(config.learner, config.settings) if learner is None else learner
        self.scores = Scores()
        self.counts: dict[str, float] = dict.fromkeys(COUNTS, 0)
        self.predicted = np.zeros(NAMED_CLASSES + 1, np.int64)
        self.time = 0.0
        self.source_offsets: dict[int, int] = {}
        self.open = OpenChunk()
        self.monitor = Monitor()
        self.recovery = Recovery()
        self.desk = LabelRequester(seed=partition)
        self.configure(config, partitions)

    def configure(self, config: OperatorConfig, partitions: int) -> None:
        """Takes the settings that can change under a trained model: chunk size, budget and policy."""
        policy = config.label_policy or self.learner._label_policy or DEFAULT_POLICY
        self.desk.configure(config, policy, partitions)
        self.chunk = config.chunk or DEFAULT_CHUNK
        self.short_chunk = min(max(self.chunk // partitions, _SHORTEST_CHUNK), self.chunk)

    @property
    def room(self) -> int:
        """How many more records close the open chunk."""
        return max(self._closing_size - self.open.records, 1)

    @property
    def _closing_size(self) -> int:
        """A partition's chunks fill slowly. Answers, and the first requests, wait no longer for that."""
        is_awaited = self.open.late_labels or (self.desk.budget.is_open and self.learner._encoder is None)
        return self.short_chunk if is_awaited else self.chunk

    def step(self, entry: Entry) -> Output:
        output = Output()
        self.time = max(self.time, entry.time)
        if isinstance(entry, Records):
            self._take_records(entry.batch, output)
        elif isinstance(entry, Labelled):
            self._take_labelled(entry, output)
        elif isinstance(entry, Tick) and self._is_chunk_due(entry):
            self._close_chunk(output)
        self.counts["labels_expired"] += self.desk.expire(self.time)
        return output

    def status(self) -> Status:
        learner = self.learner
        names = list(learner._classes.index) if isinstance(learner, Classifier) else []
        return Status(
            operator=self.name,
            learner=self.learner_name,
            partition=self.partition,
            time=self.time,
            counts=self.counts | self.scores.counts(),
            predicted=named_counts(self.predicted, names),
            confusion=self.scores.named_confusion(names),
            recent=self.scores.lately(names),
            total=self.scores.total(names),
            pending=len(self.desk.pending),
            label_credit=self.desk.budget.credit if isinstance(learner, Classifier) else 0.0,
            clusters=getattr(learner, "n_clusters_", 0) if isinstance(learner, Clusterer) else None,
        )

    def _take_records(self, batch: Batch, output: Output) -> None:
        start, size = 0, len(batch)
        while start < size:
            part = batch if size <= self.room and not start else batch[start : start + self.room]
            seen = self.learner._assess(part.rows)
            self._predict(part, seen, output)
            self._open_chunk().records += len(part)
            self._sort_records(part, seen, output)
            if alarm := self.monitor.watch_inputs(part.rows, self._row):
                self._raise(alarm, output)
            start += len(part)
            if self.open.records >= self._closing_size:
                self._close_chunk(output)

    def _predict(self, batch: Batch, seen: Inference, output: Output) -> None:
        output.ids += batch.ids.tolist()
        output.confidences += (confidences := seen.confidence.tolist())
        self.counts["predictions"] += len(confidences)
        self.counts["confidence"] += sum(confidences)
        if self.learner._encoder is None:
            output.predictions += [None] * len(confidences)
        elif isinstance(self.learner, Classifier):
            output.predictions += objects(self.learner._classes.labels)[seen.choice].tolist()
            self.predicted += np.bincount(np.minimum(seen.choice, NAMED_CLASSES), minlength=NAMED_CLASSES + 1)
        else:
            output.predictions += [None if cluster < 0 else cluster for cluster in seen.choice.tolist()]
            self.counts["novel_rows"] += confidences.count(0.0)

    def _sort_records(self, batch: Batch, seen: Inference, output: Output) -> None:
        """Files records as lessons or as unlabelled. Most batches are all one or all the other."""
        unlabelled = batch.labels.tolist().count(None)
        if unlabelled == len(batch) or not isinstance(self.learner, Classifier):
            self.open.unlabelled.append((batch, seen))
            return
        if unlabelled:
            known = batch.is_labelled()
            self.open.unlabelled.append((batch[~known], seen[~known]))
            batch, seen = batch[known], seen[known]
        self._add_lesson(self.learner, batch, seen, np.ones(len(batch), bool), seen.choice, output)

    def _take_labelled(self, entry: Labelled, output: Output) -> None:
        if entry.source_offset is not None:
            if entry.source_offset <= self.source_offsets.get(entry.home, -1):
                return
            self.source_offsets[entry.home] = entry.source_offset
        if not isinstance(learner := self.learner, Classifier):
            return
        for start in range(0, len(entry.batch), self.chunk):
            batch, fair = entry.batch[start : start + self.chunk], entry.fair[start : start + self.chunk]
            seen = learner._assess(batch.rows)
            guess = None
            if entry.home == self.partition:
                answers = self.desk.settle(batch.ids, self.time)
                self.counts["labels_answered"] += answers.count
                self.counts["answer_delay_seconds"] += answers.delay_seconds
                sent = np.where(answers.predicted == UNASKED, seen.choice, answers.predicted)
                guess = np.where(fair, sent, -1)
                fair = fair | answers.is_check
            self._open_chunk().late_labels += len(batch)
            self._add_lesson(learner, batch, seen, fair, guess, output)
            # Between two chunks of records there is nothing to wait for.
            if self.open.late_labels >= self.chunk or not 0 < self.open.records < self.short_chunk:
                self._close_chunk(output)

    def _add_lesson(
        self,
        learner: Classifier,
        batch: Batch,
        seen: Inference,
        fair: np.ndarray,
        guess: np.ndarray | None,
        output: Output,
    ) -> None:
        """`guess` is None for the rows of another partition, which scores and counts them itself."""
        classes = learner._classes.number(batch.labels)
        lesson = LabelledBatch(
            batch, seen, classes, fair, np.full(len(batch), -1) if guess is None else guess
        )
        if classes.min() < 0:
            lesson = lesson[classes >= 0]
            if guess is not None:
                refused = batch[(classes < 0) & batch.is_labelled()]
                output.refused += zip(refused.ids.tolist(), refused.labels.tolist(), strict=True)
                self.counts["labels_refused"] += len(refused)
        if guess is not None:
            self.open.own_labels += len(lesson.classes)
        if len(lesson.classes):
            self.open.lessons.append(lesson)

    def _open_chunk(self) -> OpenChunk:
        if self.open.opened is None:
            self.open.opened = self.time
        return self.open

    def _is_chunk_due(self, tick: Tick) -> bool:
        opened = self.open.opened
        return opened is not None and (tick.quiet or self.time - opened >= OLDEST_CHUNK_SECONDS)

    def _close_chunk(self, output: Output) -> None:
        chunk, self.open = self.open, OpenChunk()
        self.counts["chunks"] += 1
        if isinstance(self.learner, Classifier):
            self._close_for_classifier(self.learner, chunk, output)
        elif isinstance(self.learner, Clusterer):
            batch, seen = chunk.join_unlabelled()
            self.learner._learn(batch.rows, seen)
        self._announce(self.learner._take_notices(), output)

    def _close_for_classifier(self, learner: Classifier, chunk: OpenChunk, output: Output) -> None:
        lesson = LabelledBatch.join(chunk.lessons) if chunk.lessons else None
        if lesson:
            self.scores.add(lesson.classes, lesson.scored_guess, lesson.fair, len(learner._classes))
            self.desk.hear(lesson, learner)
        if chunk.records:
            self._ask(learner, chunk.join_unlabelled() if chunk.unlabelled else None, chunk.records, output)
        if lesson:
            self._learn(learner, lesson, chunk.late_labels > 0, output)
            self.counts["labels_learned"] += chunk.own_labels
            if not chunk.records:
                self._ask(learner, None, 0, output)

    def _ask(
        self, learner: Classifier, rows: tuple[Batch, Inference] | None, records: int, output: Output
    ) -> None:
        requests, asked = self.desk.ask(rows, learner, records, self.time)
        output.requests += requests
        output.asked += asked
        self.counts["labels_requested"] += len(requests)

    def _learn(self, learner: Classifier, lesson: LabelledBatch, is_late: bool, output: Output) -> None:
        rows, classes, seen = lesson.batch.rows, lesson.classes, lesson.seen
        rise = self.monitor.watch_errors(lesson, learner, self._row)
        responds = rise is not None and self.recovery.prepare(learner, rise, self._row)
        learner._learn(rows, classes, seen)
        if rise and (alarm := self.monitor.explain_rise(rise, learner, self._row, is_late)):
            self._raise(alarm, output)
        if rise and responds:
            self._announce(self.recovery.respond(learner, rise), output)
        else:
            self._announce(self.recovery.judge(learner, rows, classes, seen.choice), output)

    @property
    def _row(self) -> int:
        return int(self.counts["predictions"])

    def _raise(self, alarm: Alarm, output: Output) -> None:
        self.counts["drifts"] += 1
        self.desk.budget.hurry()
        output.drifts.append(self._event(alarm.kind, alarm.features, alarm.detail))

    def _announce(self, notices: list[Notice], output: Output) -> None:
        output.drifts += [self._event(notice.kind, [], notice.detail) for notice in notices]

    def _event(self, kind: str, features: list[str], detail: dict[str, Any]) -> DriftEvent:
        return DriftEvent(self.name, self.partition, kind, features, self._row, self.time, detail)
