"""An evolving hypernetwork: many small weighted patterns that vote."""

from driftmill.learners.hypernetwork.model import Hypernetwork

__all__ = ["Hypernetwork"]
