"""Adaptive resonance networks, which cluster a stream without labels."""

from driftmill.learners.art.learners import DVFA, FuzzyART

__all__ = ["DVFA", "FuzzyART"]
