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
from driftmill.learners.anomaly.reasons import reasons
from driftmill.learners.anomaly.reference import Reference
from driftmill.learners.anomaly.surge import ODD_SHARE, Surge
from driftmill.learners.anomaly.threshold import Threshold
from driftmill.model.fields import join_common
from driftmill.model.inference import Inference
from driftmill.model.model import Model
from driftmill.rows import Rows

if TYPE_CHECKING:
    from driftmill.learners.anomaly.learner import Anomaly

WARM_UP_ROWS = 200
_PERIOD = 200
"""Rows that are looked at together for a surge, and then learned."""
_LONGEST_FIT = 1000
_GATE_MARGIN = 0.0
_HALF_SCORE = 5.0
_SLICE_ROWS = 2000
_KNOWN_ANOMALY = 8.0
OWN, UNANSWERED, FINAL, COVER = range(4)
"""The columns of an inference's `work`: the oddness of the row's own fields; that with its context; that
in the light of answers; and how well an answer covers the row."""


class Detector(Model, stored_as="anomaly-detector"):
    """An inference's `choice` is 1 for a flagged row, and its `confidence` is the score."""

    def __init__(self, learner: "Anomaly") -> None:
        super().__init__(learner)
        self.hold_seconds = learner.hold_hours * 3600
        self.threshold = Threshold(learner.share, learner.alerts_per_hour)
        self.reference = Reference()
        self.answers = Answers()
        self.outliers: OutlierModel | None = None
        self.sample = self.reference.rows
        """The reference rows as they were when `outliers` was fitted."""
        self.feedback: Feedback | None = None
        self.context_names: tuple[str, ...] = ()
        self.surge: Surge | None = None
        self.gate = self.floor = self.level = np.inf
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
            work[:, FINAL], work[:, COVER] = self.feedback.adjust(self._kinds(rows, measured, oddness))
        is_flagged = work[:, FINAL] > np.where(
            _is_alerting(work), min(self.level, _KNOWN_ANOMALY), self.level
        )
        nothing = np.empty((len(rows), 0), np.float32)
        return Inference(nothing, is_flagged.astype(np.int64), as_score(work[:, FINAL]), work, nothing)

    def reasons(self, rows: Rows, inference: Inference) -> list[list[dict[str, Any]]]:
        assert self.outliers is not None
        return reasons(self.outliers, self.sample, rows, inference.work[:, OWN])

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
        if not count or (count < (_PERIOD if self.outliers else WARM_UP_ROWS) and not is_forced):
            return
        rows, seconds = join_common([rows for rows, _ in self.noted]), self.noted_seconds
        work = np.concatenate([work for _, work in self.noted])
        self.noted, self.noted_seconds = [], 0.0
        if self.outliers is None:
            self.reference.add(rows, self.learner.rng_)
            self._fit()
            self.threshold.add(self.outliers.sample_oddness, seconds * len(self.sample) / count)
        else:
            self._follow(rows, work, seconds)
        self.level = max(self.threshold.level(), self.floor)

    def learn(self, rows: Rows, targets: np.ndarray, inference: Inference) -> None:
        """Learns answers: 1 for an anomaly, 0 for a normal row."""
        for start in range(0, len(rows), MOST_ANSWERS):
            self.answers.add(rows[start : start + MOST_ANSWERS], targets[start : start + MOST_ANSWERS] > 0)
            if self.outliers and len(self.answers) > MOST_ANSWERS:
                answered, mismatch = self._kinds_of(self.answers.rows), self.outliers.profile.mismatch
                self.answers.keep(least_redundant(answered, self.answers.is_anomaly, mismatch))
        self.answers.keep(np.arange(len(self.answers))[-MOST_ANSWERS:])
        self._fit_feedback()

    def _follow(self, rows: Rows, work: np.ndarray, seconds: float) -> None:
        assert self.outliers is not None
        shift = work[:, FINAL] - work[:, UNANSWERED]
        is_odd = work[:, OWN] + np.minimum(shift, 0) > self.gate
        is_usual = (work[:, FINAL] < _KNOWN_ANOMALY) | (shift < 1)
        if not Surge.shows_in(is_odd):
            self.surge = None
        elif self.reference.seen >= _LONGEST_FIT // 2:
            self.surge = self.surge or Surge()
            self.surge.add(rows[is_usual], is_odd[is_usual], seconds)
            if self.surge.can_be_judged and self._follow_move(self.surge, self.outliers):
                return
            if self.surge.seconds < self.hold_seconds:
                is_usual &= ~is_odd
        self.reference.add(rows[is_usual], self.learner.rng_)
        counted = work[is_usual & ~_is_alerting(work)]
        self.threshold.add(counted[:, [UNANSWERED, FINAL]].min(axis=1), seconds)
        self.unfitted_rows += len(rows)
        if self.unfitted_rows >= min(self.reference.seen // 4, _LONGEST_FIT):
            self._fit()

    def _follow_move(self, surge: Surge, outliers: OutlierModel) -> bool:
        recent, remains = surge.judge(outliers, self.sample)
        if remains is None:
            return False
        self.reference.restart(self.sample[remains], recent, self.learner.rng_)
        self.surge = None
        self._fit()
        return True

    def _fit(self) -> None:
        self.sample, self.unfitted_rows = self.reference.rows, 0
        self.outliers = OutlierModel(context.own_fields(self.sample), self.learner.rng_)
        # The floor keeps a refit from lifting a common row, and all its twins, past the threshold.
        shares = [ODD_SHARE, min(3 * max(self.threshold.share, ODD_SHARE), 1)]
        quantiles = np.quantile(self.outliers.sample_oddness, 1 - np.array(shares), method="higher")
        self.gate, self.floor = (quantiles + np.array([_GATE_MARGIN, 0]) + 1e-3).tolist()
        self._fit_feedback()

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
        sides = np.log1p(np.maximum(np.hstack([signed, -signed]), 0) * _SIDE)
        rarity = self.outliers.field_departures(seen)[:, numbers:]
        return Kinds(
            np.hstack([surprises, np.nan_to_num(seen.x)]),
            np.hstack([surprises, sides, rarity]),
            np.sqrt(measured.distance**2 + (surprises**2).sum(axis=1)),
            oddness,
        )


_SIDE = 2.0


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
