"""Networks of one hidden layer whose output weights are a least-squares solution."""

from driftmill.learners.networks.models import ELM, PlaneGaussian, RandPG

__all__ = ["ELM", "PlaneGaussian", "RandPG"]
