"""Private. Saves and restores object graphs without pickle, and migrates those of earlier releases."""

from driftmill.state.codec import dumps
from driftmill.state.loading import loads
from driftmill.state.stateful import Stateful

__all__ = ["Stateful", "dumps", "loads"]
