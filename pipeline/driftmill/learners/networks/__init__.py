"""Networks of one hidden layer whose output weights are a least-squares solution."""

from driftmill.learners.networks.randpg import RandPG

__all__ = ["RandPG"]
