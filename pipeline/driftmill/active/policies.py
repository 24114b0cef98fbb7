"""Label policies by name."""

import numpy as np

from driftmill.active.paper_policies import FeatureSamplesPolicy, NearestPolicy, SomPolicy
from driftmill.active.policy import AT_RANDOM, Allowance, Choice, Policy
from driftmill.active.selective import MixedPolicy, NoveltyPolicy, UncertaintyPolicy
from driftmill.active.top import TopPolicy
from driftmill.errors import UserError
from driftmill.model.inference import Inference
from driftmill.model.model import Model
from driftmill.rows import Batch


class RandomPolicy(Policy, stored_as="random-policy"):
    """The baseline: spends every label as soon as the budget allows it."""

    def choose(
        self,
        batch: Batch,
        inference: Inference,
        model: Model,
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
    "top": TopPolicy,
    "nearest": NearestPolicy,
    "som": SomPolicy,
    "feature-samples": FeatureSamplesPolicy,
}


def make_policy(name: str) -> Policy:
    if name not in POLICIES:
        raise UserError(f"there is no label policy {name!r}; choose from {', '.join(POLICIES)}")
    return POLICIES[name]()
