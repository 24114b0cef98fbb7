"""The anomaly learner's label policy: the oddest rows of kinds that nobody has been asked about."""

import numpy as np

from driftmill.active.policy import AT_RANDOM, Allowance, Choice, Policy
from driftmill.errors import UserError
from driftmill.learners.anomaly.detector import COVER, FINAL, Detector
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
_SURE = 99.0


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
        if not isinstance(model, Detector):
            raise UserError("the label policy top is for the anomaly learner")
        if not model.is_fitted:
            return []
        turns = np.arange(self.requests + 1, self.requests + allowance.steady + 1)
        self.requests += allowance.steady
        drawn = rng.permutation(len(batch))[: np.count_nonzero(turns % _AT_RANDOM == 0)]
        wanted = allowance.steady - len(drawn)

        order = np.argsort(-_values(inference), kind="stable")
        best = order[~np.isin(order, drawn)][: max(_CANDIDATES, wanted)]
        pool, values, ages = batch[best], _values(inference)[best], np.zeros(len(best), np.int64)
        if self.candidates is not None and (is_young := self.ages < _OLDEST_CANDIDATE).any():
            older = self.candidates[is_young]
            pool, ages = Batch.join([pool, older]), np.append(ages, self.ages[is_young] + len(batch))
            values = np.append(values, _values(model.infer(older.rows)))
        picked = self._pick(pool.rows, values, wanted, model) if wanted else np.empty(0, np.int64)

        order = np.argsort(-values, kind="stable")
        left = order[~np.isin(order, picked)][:_CANDIDATES]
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

    def _pick(self, rows: Rows, values: np.ndarray, wanted: int, model: Detector) -> np.ndarray:
        """The best rows, each making those of its kind less attractive, as do the open requests."""
        if wanted >= len(rows) or (wanted == 1 and not self.unanswered):
            return np.argsort(-values, kind="stable")[:wanted]
        if wanted > _REMEMBERED:
            return np.argsort(-values, kind="stable")[:wanted]
        others = Rows.join([rows, self.unanswered.rows]) if self.unanswered else rows
        is_alike = model.nearness(rows, others) < _SAME_KIND
        is_covered, values, picked = is_alike[:, len(rows) :].any(axis=1), values.copy(), []
        for _ in range(wanted):
            picked.append(int(np.argmax(np.where(is_covered, values / 4 - _KNOWN_PENALTY, values))))
            is_covered |= is_alike[:, picked[-1]]
            values[picked[-1]] = -np.inf
        return np.array(picked, np.int64)


def _values(inference: Inference) -> np.ndarray:
    oddness = inference.work[:, FINAL]
    return np.minimum(oddness, 2 * _SURE - oddness) - _KNOWN_PENALTY * inference.work[:, COVER]
