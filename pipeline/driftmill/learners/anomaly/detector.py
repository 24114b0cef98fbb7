"""The model behind the anomaly learner. It reads raw rows, and so has no use for an encoder."""

from typing import TYPE_CHECKING, Any

import numpy as np

from driftmill.learners.anomaly import context_columns as context
from driftmill.learners.anomaly.answers import (
    BACKGROUND_ROWS,
    MOST_ANSWERS,
    Answers,
    Feedback,
    Kinds,
    least_redundant,
)
from driftmill.learners.anomaly.outliers import Measured, OutlierModel, distances
from driftmill.learners.anomaly.profile import Departures
from driftmill.learners.anomaly.reasons import reasons
from driftmill.learners.anomaly.reference import Reference
from driftmill.learners.anomaly.surge import Gates, Surge, Unrest
from driftmill.learners.anomaly.threshold import Threshold, higher_quantiles
from driftmill.learners.anomaly.trends import Trends
from driftmill.model.fields import join_common
from driftmill.model.inference import Inference
from driftmill.model.model import Model
from driftmill.rows import Rows

if TYPE_CHECKING:
    from driftmill.learners.anomaly.learner import Anomaly

_WARM_UP_ROWS, _LEAST_WARM_UP_ROWS, _PIPELINE_WARM_UP_ROWS = 200, 100, 400
"""Of one partition, and of all together."""
_PERIOD = 200
"""Rows that are looked at together for a surge, and then learned."""
_LONGEST_FIT = 3000
_SETTLED_ROWS = 500
"""A smaller sample is too poor a likeness of the stream to tell a surge by."""
_FLOOR_SHARE = 0.06
_HALF_SCORE = 5.0
_SLICE_ROWS = 2000
_KNOWN_ANOMALY = 8.0
OWN, UNANSWERED, FINAL, VERDICT = range(4)
"""The columns of an inference's `work`: the oddness of the row's own fields; that with its context; that
in the light of answers; and the nearest answer's verdict, from -1 to 1."""


class Detector(Model, stored_as="anomaly-detector"):
    """An inference's `choice` is 1 for a flagged row, and its `confidence` is the score.

    Its `x` and `proba` are the rows' `Departures`.
    """

    label_capacity = MOST_ANSWERS

    def __init__(self, learner: "Anomaly") -> None:
        super().__init__(learner)
        self.hold_seconds = learner.hold_hours * 3600
        self.threshold = Threshold(learner.share, learner.alerts_per_hour)
        self.reference = Reference()
        self.trends = Trends()
        self.answers = Answers()
        self.outliers: OutlierModel | None = None
        self.sample = self.reference.rows
        """The reference rows as they were when `outliers` was fitted."""
        self.feedback: Feedback | None = None
        self.context_names: tuple[str, ...] = ()
        self.surge: Surge | None = None
        self.gates: Gates | None = None
        self.unrest = Unrest()
        self.floor = self.steady_level = self.level = np.inf
        self.noted: list[tuple[Rows, np.ndarray]] = []
        self.noted_seconds = 0.0
        self.unfitted_rows = 0

    @property
    def is_fitted(self) -> bool:
        return self.outliers is not None

    @property
    def fields(self) -> list[str]:
        return list(self.outliers.profile.fields) if self.outliers else []

    def infer(self, rows: Rows) -> Inference:
        if self.outliers is None:
            return Inference.blank(len(rows))
        if len(rows) > _SLICE_ROWS:
            starts = range(0, len(rows), _SLICE_ROWS)
            return Inference.join([self.infer(rows[start : start + _SLICE_ROWS]) for start in starts])
        measured = self.outliers.measure(rows)
        work = np.zeros((len(rows), 4))
        work[:, OWN] = measured.oddness
        work[:, UNANSWERED] = work[:, FINAL] = oddness = _with_context(rows, measured)
        if self.feedback:
            work[:, FINAL], work[:, VERDICT] = self.feedback.adjust(self._kinds(rows, measured, oddness))
        is_urgent = (_is_alerting(work) & (work[:, FINAL] > _KNOWN_ANOMALY)) | (work[:, VERDICT] > 0.5)
        is_flagged, seen = is_urgent | (work[:, FINAL] > self.level), measured.departures
        return Inference(seen.x, is_flagged.astype(np.int64), as_score(work[:, FINAL]), work, seen.surprises)

    def reasons(self, rows: Rows, inference: Inference) -> list[list[dict[str, Any]]]:
        assert self.outliers is not None
        seen = Departures(inference.x, inference.proba)
        return reasons(self.outliers, self.sample, rows, seen, inference.work[:, OWN])

    def nearness(self, rows: Rows, others: Rows) -> np.ndarray:
        """The distance of each row from each other, as a share of the other's from ordinary rows."""
        assert self.outliers is not None
        kinds = self._kinds_of(Rows.join([rows, others]))
        own, theirs = kinds[: len(rows)], kinds[len(rows) :]
        return distances(own.x, theirs.x, self.outliers.profile.mismatch) / (theirs.distance + 0.02)

    def describe(self) -> dict[str, Any]:
        anomalies = int(self.answers.is_anomaly.sum())
        return {
            "threshold": round(float(as_score(self.level)), 4) if self.is_fitted else None,
            "answers": {"normal": len(self.answers) - anomalies, "anomaly": anomalies},
        }

    def note(self, rows: Rows, inference: Inference, seconds: float) -> None:
        """Keeps rows of the stream, and the time that they took, for `learn_noted`. Changes no score."""
        self.noted.append((rows.copy(), inference.work))
        self.noted_seconds += seconds

    def learn_noted(self, is_forced: bool = False) -> None:
        """Waits for enough rows, unless forced."""
        count = sum(len(rows) for rows, _ in self.noted)
        wanted = _PERIOD if self.outliers else warm_up_rows(self.threshold.partitions)
        if not count or (count < wanted and not is_forced):
            return
        rows, seconds = join_common([rows for rows, _ in self.noted]), self.noted_seconds
        work = np.concatenate([work for _, work in self.noted])
        self.noted, self.noted_seconds = [], 0.0
        self.trends.add(rows)
        if self.outliers is None:
            self.reference.add(rows, self.learner.rng_)
            oddness = self._fit().sample_oddness
            self.threshold.add(oddness, seconds * len(oddness) / count)
        else:
            self._follow(rows, work, seconds)
        self.steady_level = max(self.threshold.level(), self.floor)
        self.level = max(self.steady_level, self.unrest.level)

    def learn(self, rows: Rows, targets: np.ndarray, inference: Inference) -> None:
        """Learns answers: 1 for an anomaly, 0 for a normal row."""
        for start in range(0, len(rows), MOST_ANSWERS):
            self.answers.add(rows[start : start + MOST_ANSWERS], targets[start : start + MOST_ANSWERS] > 0)
            if self.outliers and len(self.answers) > MOST_ANSWERS:
                answered, mismatch = self._kinds_of(self.answers.rows), self.outliers.profile.mismatch
                self.answers.keep(least_redundant(answered, self.answers.is_anomaly, mismatch))
        self.answers.keep(np.arange(len(self.answers))[-MOST_ANSWERS:])
        self._fit_feedback()

    def remembered(self) -> tuple[Rows, np.ndarray] | None:
        return (self.answers.rows, self.answers.is_anomaly.astype(np.int64)) if len(self.answers) else None

    def drop_labels(self) -> None:
        self.answers, self.feedback = Answers(), None

    def _follow(self, rows: Rows, work: np.ndarray, seconds: float) -> None:
        assert self.outliers is not None and self.gates is not None
        gates, shift = self.gates, work[:, FINAL] - work[:, UNANSWERED]
        # Rows that answers have shown to be anomalies are never learned.
        is_usual = (work[:, VERDICT] < 0.5) & ((work[:, FINAL] < _KNOWN_ANOMALY) | (shift < 1))
        oddness = work[:, OWN] + np.minimum(shift, 0)
        is_drifting = gates.has_bulk_moved(oddness)
        is_counted = ~_is_alerting(work)
        self.unrest.note(
            is_drifting,
            gates.is_bulk_gone(oddness),
            work[is_usual & is_counted, FINAL],
            self.steady_level,
            self.threshold.share,
        )
        if surge := self._note_surge(gates, oddness, seconds):
            surge.add(rows[is_usual], oddness[is_usual] > gates.odd)
            if surge.can_be_judged and self._follow_move(surge, self.outliers):
                return
            if surge.seconds < self.hold_seconds:
                # To learn all but a surge's odd rows would narrow the sample, and take in its milder rows.
                is_usual &= (oddness <= gates.far) & (is_drifting or not gates.are_many_odd(oddness))
        if is_drifting:
            self.reference.hurry()
        self.reference.add(rows if is_usual.all() else rows[is_usual], self.learner.rng_)
        counted = work[is_usual & is_counted]
        self.threshold.add(np.minimum(counted[:, UNANSWERED], counted[:, FINAL]), seconds)
        self.unfitted_rows += int(is_usual.sum())
        if self.unfitted_rows >= min(self.reference.weight // 3, _LONGEST_FIT):
            self._fit()

    def _note_surge(self, gates: Gates, oddness: np.ndarray, seconds: float) -> Surge | None:
        is_surging = gates.are_many_far(oddness)
        if self.surge is None and is_surging and self.reference.weight >= _SETTLED_ROWS:
            self.surge = Surge()
        if surge := self.surge:
            surge.seconds += seconds
            surge.calm_periods = 0 if is_surging else surge.calm_periods + 1
            self.surge = None if surge.is_over else surge
        return self.surge

    def _follow_move(self, surge: Surge, outliers: OutlierModel) -> bool:
        recent, remains = surge.judge(outliers, self.sample)
        if remains is not None:
            self.reference.restart(self.sample[remains], recent)
            self.surge = None
            self._fit()
        return remains is not None

    def _fit(self) -> OutlierModel:
        self.sample, self.unfitted_rows = self.reference.sample(self.learner.rng_), 0
        self.outliers = OutlierModel(self.trends.without(context.own_fields(self.sample)), self.learner.rng_)
        oddness = self.outliers.sample_oddness
        self.gates = Gates(oddness)
        # The floor keeps a refit from lifting a common row, and all its twins, past the threshold.
        share = min(max(2 * self.threshold.share, _FLOOR_SHARE), 1)
        self.floor = float(higher_quantiles(oddness, 1 - share)) + 1e-3
        self._fit_feedback()
        return self.outliers

    def _fit_feedback(self) -> None:
        if self.outliers is None or not len(self.answers):
            self.feedback = None
            return
        self.context_names = context.surprise_names(self.answers.rows)
        background = self.sample[:: -(-len(self.sample) // BACKGROUND_ROWS)]
        self.feedback = Feedback(
            self._kinds_of(self.answers.rows),
            self.answers.is_anomaly,
            self._kinds_of(background),
            self.outliers.profile.mismatch,
        )

    def _kinds_of(self, rows: Rows) -> Kinds:
        assert self.outliers is not None
        measured = self.outliers.measure(rows)
        return self._kinds(rows, measured, _with_context(rows, measured))

    def _kinds(self, rows: Rows, measured: Measured, oddness: np.ndarray) -> Kinds:
        assert self.outliers is not None
        numbers, seen = len(self.outliers.profile.number_names), measured.departures
        surprises = context.kind_coordinates(context.surprises(rows, self.context_names))
        signed = np.nan_to_num(seen.x[:, :numbers])
        sides = np.log1p(np.maximum(np.hstack([signed, -signed]), 0) * 2)
        rarity = np.maximum(seen.surprises[:, numbers:] - 2, 0) / 3
        return Kinds(
            np.hstack([surprises, np.nan_to_num(seen.x)]),
            np.hstack([surprises, sides, rarity]),
            np.sqrt(measured.distance**2 + (surprises**2).sum(axis=1)),
            oddness,
        )


def warm_up_rows(partitions: int) -> int:
    return min(max(_PIPELINE_WARM_UP_ROWS // partitions, _LEAST_WARM_UP_ROWS), _WARM_UP_ROWS)


def as_score(oddness: Any) -> Any:
    """From 0 to 1, which it approaches so slowly that the oddest rows stay apart."""
    positive = np.logaddexp(0, oddness)
    return positive / (positive + _HALF_SCORE)


def _with_context(rows: Rows, measured: Measured) -> np.ndarray:
    if names := context.surprise_names(rows):
        return context.with_surprises(measured.oddness, context.surprises(rows, names))
    return measured.oddness


def _is_alerting(work: np.ndarray) -> np.ndarray:
    return (work[:, UNANSWERED] > context.ALERTING_SURPRISE) & (work[:, OWN] < work[:, UNANSWERED] - 0.01)
