"""The anomaly learner's label policy: the oddest rows of kinds that nobody has been asked about."""

import numpy as np

from driftmill.active.policy import AT_RANDOM, Allowance, Choice, Policy
from driftmill.learners.anomaly.detector import FINAL, VERDICT, Detector
from driftmill.model.inference import Inference
from driftmill.model.model import Model
from driftmill.rows import Batch, Rows, texts

TOP = "top"
_CANDIDATES = 32
_OLDEST_CANDIDATE = 2000
"""In rows."""
_REMEMBERED = 64
_SAME_KIND = 0.6
_KNOWN_PENALTY = 4.0
_AT_RANDOM = 10
"""One request in this many. An attack that is most of the traffic is never among the top rows."""


class TopPolicy(Policy, stored_as="top-policy"):
    """Keeps the best rows of the last few chunks, as a chunk's own best may be quite ordinary."""

    def __init__(self) -> None:
        self.candidates: Batch | None = None
        self.ages = np.empty(0, np.int64)
        self.unanswered: Batch | None = None
        self.requests = 0

    def choose(
        self, batch: Batch, inference: Inference, model: Model, allowance: Allowance, rng: np.random.Generator
    ) -> list[Choice]:
        assert isinstance(model, Detector)
        if not model.is_fitted:
            return []
        # Savings stay unspent: a flood's worth of requests at a drift alarm would all be about the flood.
        earned = allowance.steady - allowance.released
        turns, self.requests = self.requests + 1 + np.arange(earned), self.requests + earned
        drawn = rng.permutation(len(batch))[: np.count_nonzero(turns % _AT_RANDOM == 0)]
        wanted = earned - len(drawn)

        values = self._values(batch.rows, inference, model)
        best = _best(values, max(_CANDIDATES, wanted), drawn)
        pool, values, ages = batch[best], values[best], np.zeros(len(best), np.int64)
        if self.candidates is not None and (is_young := self.ages < _OLDEST_CANDIDATE).any():
            older = self.candidates[is_young]
            pool, ages = Batch.join([pool, older]), np.append(ages, self.ages[is_young] + len(batch))
            values = np.append(values, self._values(older.rows, model.infer(older.rows), model))
        picked = _pick(pool.rows, values, wanted, model)

        left = _best(values, _CANDIDATES, picked)
        self.candidates, self.ages = pool[left], ages[left]
        if len(picked):
            asked = pool[picked[-_REMEMBERED:]].with_labels(None)
            waiting = Batch.join([self.unanswered, asked]) if self.unanswered else asked
            self.unanswered = waiting[np.arange(len(waiting))[-_REMEMBERED:]]
        return [Choice(pool[picked], TOP), Choice(batch[drawn], AT_RANDOM, drawn)]

    def hear(self, batch: Batch, classes: np.ndarray, guesses: np.ndarray, model: Model) -> None:
        if self.unanswered:
            answered = set(texts(batch.ids.tolist()))
            waits = [key not in answered for key in texts(self.unanswered.ids.tolist())]
            self.unanswered = self.unanswered[np.array(waits)]

    def _values(self, rows: Rows, inference: Inference, model: Detector) -> np.ndarray:
        values = inference.work[:, FINAL] - _KNOWN_PENALTY * np.abs(inference.work[:, VERDICT])
        if not self.unanswered:
            return values
        is_asked = model.nearness(rows, self.unanswered.rows).min(axis=1) < _SAME_KIND
        return np.where(is_asked, _demoted(values), values)


def _demoted(values: np.ndarray) -> np.ndarray:
    return values / 4 - _KNOWN_PENALTY


def _best(values: np.ndarray, count: int, taken: np.ndarray) -> np.ndarray:
    is_free = np.ones(len(values), bool)
    is_free[taken] = False
    order = np.argsort(-values, kind="stable")
    return order[is_free[order]][:count]


def _pick(rows: Rows, values: np.ndarray, wanted: int, model: Detector) -> np.ndarray:
    """The best rows, each of which demotes those of its kind."""
    if not 1 < wanted < min(len(rows), _REMEMBERED):
        return np.argsort(-values, kind="stable")[:wanted]
    is_alike = model.nearness(rows, rows) < _SAME_KIND
    is_covered, values, picked = np.zeros(len(rows), bool), values.copy(), []
    for _ in range(wanted):
        picked.append(int(np.argmax(np.where(is_covered, _demoted(values), values))))
        is_covered |= is_alike[:, picked[-1]]
        values[picked[-1]] = -np.inf
    return np.array(picked, np.int64)
