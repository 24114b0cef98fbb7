"""The anomaly learner."""

from driftmill.learners.anomaly.learner import Anomaly

__all__ = ["Anomaly"]
