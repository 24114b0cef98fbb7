"""An operator: one learner as a pure fold over one partition of the log."""

from dataclasses import dataclass, field

import msgspec
import numpy as np

from driftmill.config import DEFAULT_CHUNK, OperatorConfig
from driftmill.entries import Asked, Entry, Labelled, Records, Tick
from driftmill.events import COUNTS, DriftEvent, LabelRequest, Status
from driftmill.labels.desk import REQUEST_SECONDS, Desk
from driftmill.labels.policies import DEFAULT_POLICY
from driftmill.labels.policy import AT_RANDOM
from driftmill.learners.base import Assessment, Learner
from driftmill.learners.classifier import Classifier
from driftmill.learners.clusterer import Clusterer
from driftmill.learners.registry import make_learner
from driftmill.rows import Batch, Id, Label, objects
from driftmill.scores import NAMED_CLASSES, Scores, named_counts
from driftmill.state import Stateful

OLDEST_CHUNK_SECONDS = 10.0


@dataclass(eq=False)
class Output:
    """All that one entry led to. The first three hold one value for each record of the entry, in order."""

    ids: list[Id] = field(default_factory=list)
    predictions: list[Label | None] = field(default_factory=list)
    confidences: list[float] = field(default_factory=list)
    requests: list[LabelRequest] = field(default_factory=list)
    drifts: list[DriftEvent] = field(default_factory=list)
    asked: list[Asked] = field(default_factory=list)
    """To be appended to this partition of the log."""
    refused: list[tuple[Id, Label]] = field(default_factory=list)
    """Labels of classes past the limit."""


@dataclass(eq=False)
class Piece(Stateful):
    """Some rows of the open chunk."""

    batch: Batch
    seen: Assessment
    classes: np.ndarray
    fair: np.ndarray
    is_record: bool
    is_home: bool


class Operator(Stateful):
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
        self.pieces: list[Piece] = []
        self.open_records = 0
        self.open_late = 0
        self.opened = 0.0
        self.desk: Desk | None = None
        self.configure(config, partitions)

    def configure(self, config: OperatorConfig, partitions: int) -> None:
        """Takes the settings that can change under a trained model: chunk size, budget and policy."""
        self.chunk = config.chunk or DEFAULT_CHUNK
        self.desk = None
        if config.label_budget and isinstance(self.learner, Classifier):
            policy = config.label_policy or self.learner._label_policy or DEFAULT_POLICY
            self.desk = Desk(policy, config.label_budget, self.chunk / partitions, self.partition)

    def step(self, entry: Entry) -> Output:
        output = Output()
        self.time = max(self.time, entry.time)
        if isinstance(entry, Records):
            self._take_records(entry.batch, output)
        elif isinstance(entry, Labelled):
            self._take_labelled(entry, output)
        elif isinstance(entry, Tick):
            if entry.quiet or self.time - self.opened >= OLDEST_CHUNK_SECONDS:
                self._close_chunk(output)
            if self.desk:
                self.counts["labels_expired"] += self.desk.expire(self.time)
        return output

    def status(self) -> Status:
        names = list(self.learner._classes.index) if isinstance(self.learner, Classifier) else []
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
            pending=len(self.desk.pending) if self.desk else 0,
            label_credit=self.desk.credit if self.desk else 0.0,
            clusters=getattr(self.learner, "n_clusters_", 0) if isinstance(self.learner, Clusterer) else None,
        )

    def _take_records(self, batch: Batch, output: Output) -> None:
        start = 0
        while start < len(batch):
            part = batch[start : start + max(self.chunk - self.open_records, 1)]
            seen = self._open_piece(part, np.ones(len(part), bool), output, is_record=True, is_home=True)
            output.ids += part.ids.tolist()
            output.predictions += self._spell(seen.choice)
            output.confidences += seen.confidence.tolist()
            self._count_predictions(seen)
            start += len(part)
            self.open_records += len(part)
            if self.open_records >= self.chunk:
                self._close_chunk(output)

    def _take_labelled(self, entry: Labelled, output: Output) -> None:
        if entry.source_offset is not None:
            if entry.source_offset <= self.source_offsets.get(entry.home, -1):
                return
            self.source_offsets[entry.home] = entry.source_offset
        if not isinstance(self.learner, Classifier):
            return
        is_home = entry.home == self.partition
        if self.desk and is_home:
            delays = self.desk.settle(entry.batch.ids, self.time)
            self.counts["labels_answered"] += len(delays)
            self.counts["answer_delay_seconds"] += sum(delays)
        for start in range(0, len(entry.batch), self.chunk):
            which = slice(start, start + self.chunk)
            self._open_piece(entry.batch[which], entry.fair[which], output, is_record=False, is_home=is_home)
            self.open_late += len(entry.fair[which])
            # Between two chunks of records there is nothing to wait for.
            if self.open_late >= self.chunk or not self.open_records:
                self._close_chunk(output)

    def _open_piece(
        self, batch: Batch, fair: np.ndarray, output: Output, is_record: bool, is_home: bool
    ) -> Assessment:
        seen = self.learner._assess(batch.rows)
        classes = np.full(len(batch), -1)
        if isinstance(self.learner, Classifier):
            classes = self.learner._classes.number(batch.labels)
            if is_home and classes.min() < 0:
                refused = batch[(classes < 0) & batch.is_labelled()]
                output.refused += zip(refused.ids.tolist(), refused.labels.tolist(), strict=True)
                self.counts["labels_refused"] += len(refused)
        if not self.pieces:
            self.opened = self.time
        self.pieces.append(Piece(batch, seen, classes, fair, is_record, is_home))
        return seen

    def _spell(self, choice: np.ndarray) -> list[Label | None]:
        if isinstance(self.learner, Classifier):
            return objects([*self.learner._classes.labels, None])[choice].tolist()
        return [None if cluster < 0 else cluster for cluster in choice.tolist()]

    def _count_predictions(self, seen: Assessment) -> None:
        self.counts["predictions"] += len(seen.choice)
        self.counts["confidence"] += float(seen.confidence.sum())
        if seen.choice[0] < 0:
            return
        if isinstance(self.learner, Classifier):
            self.predicted += np.bincount(
                np.minimum(seen.choice, NAMED_CLASSES), minlength=len(self.predicted)
            )
        else:
            self.counts["novel_rows"] += int(np.count_nonzero(seen.confidence == 0))

    def _close_chunk(self, output: Output) -> None:
        if not self.pieces:
            return
        pieces, records = self.pieces, self.open_records
        self.pieces, self.open_records, self.open_late = [], 0, 0
        self.counts["chunks"] += 1
        batch = Batch.join([piece.batch for piece in pieces])
        seen = Assessment.join([piece.seen for piece in pieces])
        if isinstance(self.learner, Classifier):
            classes = np.concatenate([piece.classes for piece in pieces])
            known = classes >= 0
            home = np.concatenate([np.full(len(piece.classes), piece.is_home) for piece in pieces]) & known
            fair = np.concatenate([piece.fair for piece in pieces]) & home
            if fair.any():
                self.scores.add(classes[fair], seen.choice[fair], len(self.learner._classes))
            if self.desk and known.any():
                self.desk.policy.hear(batch[known], classes[known], seen.choice[known], self.learner)
            if self.desk and records:
                unlabelled = ~batch.is_labelled()
                self._ask(self.desk, self.learner, batch[unlabelled], seen[unlabelled], records, output)
            if known.any():
                self.learner._learn(batch.rows[known], classes[known], seen[known])
                self.counts["labels_learned"] += int(home.sum())
        elif isinstance(self.learner, Clusterer):
            self.learner._learn(batch.rows, seen)
        row = int(self.counts["predictions"])
        for notice in self.learner._take_notices():
            output.drifts.append(
                DriftEvent(self.name, self.partition, notice.kind, [], row, self.time, notice.detail)
            )

    def _ask(
        self, desk: Desk, learner: Classifier, batch: Batch, seen: Assessment, records: int, output: Output
    ) -> None:
        for choice in desk.ask(batch, seen, learner, records, self.time):
            chosen = choice.batch
            output.asked.append(
                Asked(self.time, chosen.with_labels(None), np.full(len(chosen), choice.reason == AT_RANDOM))
            )
            for row_id, original in zip(chosen.ids.tolist(), chosen.originals.tolist(), strict=True):
                record = msgspec.Raw(original or b"{}")
                output.requests.append(
                    LabelRequest(
                        row_id, self.name, choice.reason, record, expires=self.time + REQUEST_SECONDS
                    )
                )
            self.counts["labels_requested"] += len(chosen)
        self.counts["labels_expired"] += desk.expire(self.time)
