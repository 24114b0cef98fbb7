"""The scikit-learn checks that a learner is excused from, each with its reason."""

WAIVED: dict[str, dict[str, str]] = {}
"""By learner name, then by check name."""
