"""Finds learners by name. Ours and other packages' alike are entry points of `driftmill.learners`.

A name that serves a second task has its class for that in `driftmill.learners.TASK`.
"""

from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any

from driftmill.errors import UserError

if TYPE_CHECKING:
    from driftmill.learners.base import Learner

GROUP = "driftmill.learners"


def learner_names() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


def learner_class(name: str, task: str | None = None) -> type["Learner"]:
    """With no task, the class that the name stands for by itself."""
    for point in entry_points(group=f"{GROUP}.{task}", name=name) if task else ():
        return point.load()
    for point in entry_points(group=GROUP, name=name):
        cls = point.load()
        if task in (None, cls.task_name):
            return cls
        if not (others := _names_for(task)):
            raise UserError(f"no learner has the task {task!r}; `auto` has classification and regression")
        raise UserError(f"{name} is for {cls.task_name}, not {task}; choose from {', '.join(others)}")
    raise UserError(f"there is no learner {name!r}; choose from {', '.join(learner_names())}")


def _names_for(task: str | None) -> list[str]:
    names = {point.name for point in entry_points(group=GROUP) if point.load().task_name == task}
    return sorted(names | entry_points(group=f"{GROUP}.{task}").names)


def make_learner(name: str, settings: Mapping[str, Any], task: str | None = None) -> "Learner":
    """A wrong setting is named."""
    cls = learner_class(name, task)
    known = cls().get_params()
    for key in sorted(settings.keys() - known.keys()):
        raise UserError(f"{name} has no setting {key!r}; it has {', '.join(known) or 'none'}")
    learner = cls(**settings)
    try:
        learner.start_learning()
    except ValueError as error:
        raise UserError(f"wrong setting of {name}: {error}") from error
    return learner
