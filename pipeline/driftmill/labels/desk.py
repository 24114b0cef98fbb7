"""An operator's label requests: the budget, the policy, and the requests that await an answer."""

import numpy as np

from driftmill.labels.policies import make_policy
from driftmill.labels.policy import Allowance, Choice
from driftmill.learners.base import Assessment
from driftmill.learners.classifier import Classifier
from driftmill.rows import Batch, as_text
from driftmill.state import Stateful

REQUEST_SECONDS = 24 * 3600.0
MAX_PENDING = 50_000


class Desk(Stateful):
    def __init__(self, policy: str, share: float, head_start: float, seed: int) -> None:
        self.policy = make_policy(policy)
        self.share = share
        self.credit = head_start
        self.most_credit = 5 * head_start + 1
        self.rng = np.random.default_rng(seed)
        self.pending: dict[str, float] = {}
        """When each open request was made, oldest first."""

    def ask(self, batch: Batch, seen: Assessment, learner: Classifier, rows: int, now: float) -> list[Choice]:
        earned = self.share * rows
        self.credit = min(self.credit + earned, self.most_credit + earned)
        left = int(self.credit + 1e-9)
        granted = []
        for choice in self.policy.choose(batch, seen, learner, Allowance(int(earned), left), self.rng):
            if len(chosen := choice.batch[:left]):
                granted.append(Choice(chosen, choice.reason))
                self.pending.update(dict.fromkeys(map(as_text, chosen.ids.tolist()), now))
                self.credit -= len(chosen)
                left -= len(chosen)
        return granted

    def settle(self, ids: np.ndarray, now: float) -> list[float]:
        """Closes the requests that these labels answer, and returns how long each took."""
        asked = (self.pending.pop(as_text(row_id), None) for row_id in ids.tolist())
        return [max(now - time, 0.0) for time in asked if time is not None]

    def expire(self, now: float) -> int:
        stale = []
        for key, time in self.pending.items():
            if now - time < REQUEST_SECONDS and len(self.pending) - len(stale) <= MAX_PENDING:
                break
            stale.append(key)
        for key in stale:
            del self.pending[key]
        return len(stale)
