"""The default learner: several cheap experts, pooled by how well each has lately predicted."""

from driftmill.learners.auto.auto import Auto

__all__ = ["Auto"]
