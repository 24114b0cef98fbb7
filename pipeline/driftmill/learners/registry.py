"""Finds learners by name. Ours and other packages' alike are entry points of `driftmill.learners`."""

from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any

from driftmill.errors import UserError

if TYPE_CHECKING:
    from driftmill.learners.base import Learner

GROUP = "driftmill.learners"


def learner_names() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


def learner_class(name: str) -> type["Learner"]:
    for point in entry_points(group=GROUP, name=name):
        return point.load()
    raise UserError(f"there is no learner {name!r}; choose from {', '.join(learner_names())}")


def make_learner(name: str, settings: Mapping[str, Any]) -> "Learner":
    """A wrong setting is named."""
    cls = learner_class(name)
    known = cls().get_params()
    for key in sorted(settings.keys() - known.keys()):
        raise UserError(f"{name} has no setting {key!r}; it has {', '.join(known) or 'none'}")
    learner = cls(**settings)
    try:
        learner.start_learning()
    except ValueError as error:
        raise UserError(f"wrong setting of {name}: {error}") from error
    return learner
