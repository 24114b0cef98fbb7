"""Label policies by name."""

import numpy as np

from driftmill.errors import UserError
from driftmill.labels.paper_policies import FeatureSamplesPolicy, NearestPolicy, SomPolicy
from driftmill.labels.policy import AT_RANDOM, Allowance, Choice, Policy
from driftmill.labels.selective import MixedPolicy, NoveltyPolicy, UncertaintyPolicy
from driftmill.learners.base import Assessment
from driftmill.learners.classifier import Classifier
from driftmill.rows import Batch

DEFAULT_POLICY = "mixed"


class RandomPolicy(Policy):
    """The baseline: spends every label as soon as the budget allows it."""

    def choose(
        self,
        batch: Batch,
        seen: Assessment,
        learner: Classifier,
        allowance: Allowance,
        rng: np.random.Generator,
    ) -> list[Choice]:
        rows = sorted(rng.permutation(len(batch))[: allowance.most].tolist())
        return [Choice.among(batch, rows, [AT_RANDOM] * len(rows))]


POLICIES: dict[str, type[Policy]] = {
    "mixed": MixedPolicy,
    "uncertainty": UncertaintyPolicy,
    "novelty": NoveltyPolicy,
    "random": RandomPolicy,
    "nearest": NearestPolicy,
    "som": SomPolicy,
    "feature-samples": FeatureSamplesPolicy,
}


def make_policy(name: str) -> Policy:
    if name not in POLICIES:
        raise UserError(f"there is no label policy {name!r}; choose from {', '.join(POLICIES)}")
    return POLICIES[name]()
