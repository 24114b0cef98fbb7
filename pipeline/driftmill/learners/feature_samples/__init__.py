"""A support vector machine for imbalanced, drifting streams with few labels."""

from driftmill.learners.feature_samples.learner import FeatureSamples

__all__ = ["FeatureSamples"]
