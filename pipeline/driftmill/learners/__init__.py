"""The learners, as scikit-learn estimators, and the base classes for writing another.

The names in `__all__` are public; the modules behind them are private.
"""

from importlib import import_module
from typing import Any

_MODULES = {
    "Anomaly": "anomaly",
    "Auto": "auto",
    "AutoRegressor": "regression",
    "Classifier": "classifier",
    "Clusterer": "clusterer",
    "DVFA": "art",
    "ELM": "networks",
    "ELMRegressor": "regression",
    "FeatureSamples": "feature_samples",
    "FuzzyART": "art",
    "Hypernetwork": "hypernetwork",
    "PlaneGaussian": "networks",
    "PlaneGaussianRegressor": "regression",
    "RandPG": "networks",
    "RandPGRegressor": "regression",
    "Regressor": "regressor",
    "Stateful": "base",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    # On demand, so that using one learner does not load the kernels of all.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
