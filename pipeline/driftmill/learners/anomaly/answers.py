"""What people's answers change: "normal" quiets a kind of row, and anything else lifts it."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit

from driftmill.learners.anomaly.outliers import distances
from driftmill.rows import Rows
from driftmill.state import Stateful

MOST_ANSWERS = 256
BACKGROUND_ROWS = 128
_BACKGROUND_WEIGHT = 0.3
_TRUSTED_ODDNESS = 3.0
"""An unanswered row that is odder than this may well be an anomaly."""
_EVEN_ODDS = 5.0
"""The oddness at which a row is as likely an anomaly as not, before any answer."""
_FIELD_PRIOR, _KIND_PRIOR = 1.0, 3.0
_KIND_REACH, _BULK_REACH = 0.5, 1.1
"""An answer bears as far as these shares of its distance from ordinary rows and of a typical row's."""
_TWIN_REACH = 0.4
_NOVEL_RATIO = 0.5
_SUSPECT_REACH = 2.0
_VERY_ODD = 10.0
_QUIET, _LIFTED = 3.0, 9.0
_STEPS = 5
_MOST_FIELDS = 64


@dataclass(eq=False)
class Kinds:
    """Rows as answers see them."""

    x: np.ndarray
    """Context, numbers, then category codes."""
    traits: np.ndarray
    """How far each field is above usual, or below, or rare."""
    distance: np.ndarray
    """From ordinary rows, which is the measure of what is near."""
    oddness: np.ndarray

    def __getitem__(self, which: slice | np.ndarray) -> "Kinds":
        return Kinds(self.x[which], self.traits[which], self.distance[which], self.oddness[which])


class Answers(Stateful, stored_as="anomaly-answers"):
    """Raw rows, oldest first, so that they outlive any one scaling."""

    def __init__(self) -> None:
        self.rows = Rows.from_numbers(np.empty((0, 0)))
        self.is_anomaly = np.empty(0, bool)

    def __len__(self) -> int:
        return len(self.is_anomaly)

    def add(self, rows: Rows, is_anomaly: np.ndarray) -> None:
        self.rows = Rows.join([self.rows, rows]) if len(self) else rows.copy()
        self.is_anomaly = np.concatenate([self.is_anomaly, is_anomaly])

    def keep(self, which: np.ndarray) -> None:
        self.rows, self.is_anomaly = self.rows[which], self.is_anomaly[which]


def least_redundant(answered: Kinds, is_anomaly: np.ndarray, mismatch: np.ndarray) -> np.ndarray:
    """The answers to keep: first to go are those of the commoner verdict that a newer one stands in for."""
    ratios = distances(answered.x, answered.x, mismatch) / _reach(answered)[:, None]
    ratios[np.tril_indices(len(ratios))] = np.inf
    ratios[is_anomaly[:, None] != is_anomaly] *= 2
    peers = np.where(is_anomaly, is_anomaly.sum(), (~is_anomaly).sum())
    return np.sort(np.argsort((ratios.min(axis=1) + 0.01) / peers, kind="stable")[-MOST_ANSWERS:])


class Feedback(Stateful, stored_as="anomaly-feedback"):
    """A logistic regression that starts from the oddness, on fields' traits and nearness to each answer.

    Unanswered rows count faintly as normal. A row much nearer to an answer than that is to the ordinary
    rows takes its verdict outright, so that one answer is enough for a distinct kind.
    """

    def __init__(
        self, answered: Kinds, is_anomaly: np.ndarray, background: Kinds, mismatch: np.ndarray
    ) -> None:
        # Newest first, so that of two verdicts on one row the later stands.
        answered, is_anomaly = answered[::-1], is_anomaly[::-1].copy()
        self.x, self.reach, self.is_anomaly = answered.x.copy(), _reach(answered), is_anomaly
        self.mismatch = mismatch
        self.widths = _KIND_REACH + _BULK_REACH * np.median(_reach(background)) / self.reach
        self.centre = background.traits.mean(axis=0)
        self.trait_scale = _FIELD_PRIOR * min(1.0, np.sqrt(_MOST_FIELDS / max(len(self.centre), 1)))
        ratios = self._ratios(background)
        features = np.vstack(
            [self._features(answered, self._ratios(answered)), self._features(background, ratios)]
        )
        # A row among whose own neighbours an anomaly is the nearest answer is no evidence of what is normal.
        gaps = ratios * self.reach
        is_suspect = is_anomaly[gaps.argmin(axis=1)] & (
            gaps.min(axis=1) < _SUSPECT_REACH * _reach(background)
        )
        trust = _BACKGROUND_WEIGHT * expit(_TRUSTED_ODDNESS - background.oddness)
        self.weights = _fit_logistic(
            features.astype(np.float64),
            np.concatenate([answered.oddness, background.oddness]) - _EVEN_ODDS,
            np.append(is_anomaly, np.zeros(len(background.x))),
            np.append(np.ones(len(is_anomaly)), np.where(is_suspect, 0, trust) + 1e-3),
        )

    def adjust(self, kinds: Kinds) -> tuple[np.ndarray, np.ndarray]:
        """The oddness in the light of the answers, and the nearest one's verdict on each row.

        That is from -1, for the twin of a normal row, through 0, to 1 for the twin of an anomaly.
        """
        ratios = self._ratios(kinds)
        shift, least = self._features(kinds, ratios) @ self.weights, ratios.min(axis=1).astype(np.float64)
        # What "normal" has taught must not hide a very odd kind of row that nobody has seen.
        novelty = expit(kinds.oddness - _VERY_ODD) * (1 - 1 / (1 + (least / _NOVEL_RATIO) ** 4))
        oddness = kinds.oddness + shift - novelty * np.minimum(shift, 0)
        nearest = ratios.argmin(axis=1)
        cover = 1 / (1 + (least / _TWIN_REACH) ** 6)
        lift, quiet = np.logaddexp(0, _LIFTED - oddness), -np.logaddexp(0, oddness - _QUIET)
        is_anomaly = self.is_anomaly[nearest]
        return oddness + cover * np.where(is_anomaly, lift, quiet), np.where(is_anomaly, cover, -cover)

    def _ratios(self, kinds: Kinds) -> np.ndarray:
        return distances(kinds.x, self.x, self.mismatch) / self.reach

    def _features(self, kinds: Kinds, ratios: np.ndarray) -> np.ndarray:
        nearness = _KIND_PRIOR * np.exp(-(np.minimum(ratios / self.widths, 6) ** 2))
        return np.hstack([self.trait_scale * (kinds.traits - self.centre), nearness])


def _reach(answered: Kinds) -> np.ndarray:
    return (answered.distance + 0.02).astype(np.float32)


def _fit_logistic(x: np.ndarray, offset: np.ndarray, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Newton's method under a unit normal prior, solved over rows, whose number is bounded."""
    gram, dual, shift = x @ x.T, np.zeros(len(x)), np.zeros(len(x))

    def loss(dual: np.ndarray, shift: np.ndarray) -> float:
        return float(weight @ np.logaddexp(0, (1 - 2 * y) * (offset + shift)) + dual @ shift / 2)

    for _ in range(_STEPS):
        chance = expit(offset + shift)
        curve = weight * np.maximum(chance * (1 - chance), 0.02 * abs(y - chance) + 1e-6)
        target = shift + weight * (y - chance) / curve
        factor = cho_factor(gram + np.diag(1 / curve), overwrite_a=True, check_finite=False)
        step = cho_solve(factor, target, check_finite=False) - dual
        move, size = gram @ step, 1.0
        while size > 1e-3 and loss(dual + size * step, shift + size * move) > loss(dual, shift):
            size /= 2
        dual, shift = dual + size * step, shift + size * move
    return x.T @ dual
