"""Label policies by name."""

from importlib import import_module

import numpy as np

from driftmill.errors import UserError
from driftmill.labels import paper_policies, selective  # noqa: F401
from driftmill.labels.policy import AT_RANDOM, Allowance, Choice, Policy
from driftmill.learners.base import Assessment
from driftmill.learners.classifier import Classifier
from driftmill.rows import Batch

DEFAULT_POLICY = "mixed"


class RandomPolicy(Policy):
    def choose(
        self,
        batch: Batch,
        seen: Assessment,
        learner: Classifier,
        allowance: Allowance,
        rng: np.random.Generator,
    ) -> list[Choice]:
        return [Choice(batch[np.sort(rng.permutation(len(batch))[: allowance.most])], AT_RANDOM)]


class UncertaintyPolicy(Policy):
    def choose(
        self,
        batch: Batch,
        seen: Assessment,
        learner: Classifier,
        allowance: Allowance,
        rng: np.random.Generator,
    ) -> list[Choice]:
        return [Choice(batch[np.argsort(seen.confidence, kind="stable")[: allowance.most]], "uncertain")]


_POLICIES = {
    "mixed": "driftmill.labels.selective:MixedPolicy",
    "random": "driftmill.labels.policies:RandomPolicy",
    "uncertainty": "driftmill.labels.policies:UncertaintyPolicy",
    "nearest": "driftmill.labels.paper_policies:NearestPolicy",
    "som": "driftmill.labels.paper_policies:SomPolicy",
    "feature-samples": "driftmill.labels.paper_policies:FeatureSamplesPolicy",
}


def make_policy(name: str) -> Policy:
    if name not in _POLICIES:
        raise UserError(f"there is no label policy {name!r}; choose from {', '.join(_POLICIES)}")
    module, _, cls = _POLICIES[name].partition(":")
    return getattr(import_module(module), cls)()
