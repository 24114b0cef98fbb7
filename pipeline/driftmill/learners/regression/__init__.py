"""The learners of a numeric target."""

from driftmill.learners.regression.auto import AutoRegressor
from driftmill.learners.regression.networks import ELMRegressor, PlaneGaussianRegressor, RandPGRegressor

__all__ = ["AutoRegressor", "ELMRegressor", "PlaneGaussianRegressor", "RandPGRegressor"]
