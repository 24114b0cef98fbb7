"""Version 1 kept the encoder, the replay buffer and the classes inside the learner, and had no task."""

from collections import deque
from typing import Any

import numpy as np

from driftmill.state.codec import parse
from driftmill.state.migrations.corrections import new_corrector
from driftmill.state.parts import Part, migration

_SAMPLED, _CHECK = 1, 3


def token_bucket(credit: float, limit: float) -> Part:
    return Part("token-bucket", 1, {"credit": float(credit), "limit": float(limit), "fraction": 0.0})


def _model(learner: Part) -> Part:
    held = learner.attributes
    held.pop("_classes", None)
    parts = {"encoder": "_encoder", "encoding_version": "_encoding_version"}
    parts |= {"buffer": "_memory", "refit": "_upkeep"}
    return Part("model", 1, {"learner": learner} | {new: held.pop(old) for new, old in parts.items()})


def _task(learner: Part, novel_rows: int = 0, **scoring: Any) -> Part:
    if "_classes" not in learner.attributes:
        return Part("clustering", 1, {"novel_rows": novel_rows})
    return Part(
        "classification",
        1,
        {"retired": [], "classes": learner.attributes["_classes"], "positive": None, **scoring},
    )


def bare_learner(root: Any) -> Any:
    """A model file, and the snapshot that `model import` left, held the learner alone."""
    if isinstance(root, Part) and {"_encoder", "_memory", "_upkeep"} <= root.attributes.keys():
        return Part("predictor", 1, {"task": _task(root), "model": _model(root)})
    return root


@migration("operator", to=2)
def _operator(part: Part) -> None:
    part.rename(desk="requester", recovery="adaptation")
    held = part.attributes
    learner, scores, requester = held.pop("learner"), held.pop("scores"), held["requester"].attributes
    scoring = {"scores": scores, "predicted": held.pop("predicted"), "explainer": requester.pop("explainer")}
    held["task"] = _task(learner, held["counts"]["novel_rows"], **scoring)
    held["model"], held["adapts"], held["sees_context"] = _model(learner), True, False
    held["gives_probabilities"] = False
    order: dict[str, Any] = {"last_numbers": {}}
    order |= {"keys": np.empty(0, np.int64), "strata": np.empty(0, np.int16), "wrong": np.empty(0, bool)}
    order |= {"open": [], "run": (-1, 0, 0, False), "behind": 0, "is_misled": False}
    held["corrector"] = new_corrector(token_bucket(8, 8))
    held["order"] = Part("label-order", 1, order | {"rebuilds": token_bucket(8, 8)})
    baselines = [scores.attributes["majority"], scores.attributes["last_label"]]
    # Only the requested rows' predictions were kept. The joiner knows which of them are a fair sample.
    overdue = {
        key: [_CHECK if is_check else _SAMPLED, float(guess), *map(float, baselines)]
        for key, (_, guess, is_check) in requester["pending"].items()
        if guess >= 0
    }
    held["sent"] = Part("sent-predictions", 1, {"capacity": 100_000, "segments": deque(), "overdue": overdue})
    chunk = held["open"].attributes
    chunk["outcomes"] = []
    for lesson in chunk["lessons"]:
        truth, guess = lesson.attributes["classes"], lesson.attributes["scored_guess"]
        guesses = np.column_stack([guess, np.tile(baselines, (len(guess), 1))]).astype(np.float64)
        chunk["outcomes"].append((truth[guess >= 0].astype(np.float64), guesses[guess >= 0]))


@migration("label-requester", to=2)
def _requester(part: Part) -> None:
    part.attributes["pending"] = {key: time for key, (time, _, _) in part.attributes["pending"].items()}


@migration("open-chunk", to=2)
def _open_chunk(part: Part) -> None:
    part.rename(lessons="labelled")


@migration("labelled-batch", to=2)
def _labelled_batch(part: Part) -> None:
    part.rename(seen="inference", classes="targets")
    del part.attributes["scored_guess"]


@migration("asked", to=2)
def _asked(part: Part) -> None:
    part.attributes["checks"] = None


@migration("monitor", to=2)
def _monitor(part: Part) -> None:
    part.attributes |= {"looks": token_bucket(1000 - part.attributes.pop("next_look"), 13_000), "look_row": 0}
    for name in ("record_copies", "label_copies"):
        part.attributes[name] = Part("copy-filter", 1, {"last": None, "copies": 0, "runs": [], "steps": []})


@migration("adaptation", to=2)
def _adaptation(part: Part) -> None:
    part.rename(trial="test")
    part.attributes["responses"] = token_bucket(part.attributes.pop("credit"), 8)


@migration("archived", to=2)
def _archived(part: Part) -> None:
    held = part.attributes
    learner, buffer = parse(held["model"]), held.pop("memory")
    rows = [rows.attributes for rows, _ in buffer.attributes["parts"]]
    held["size"] = len(held["model"]) + sum(
        each["numbers"].nbytes + each["categories"].nbytes for each in rows
    )
    learner.attributes["_memory"] = buffer
    held["model"] = _model(learner)


@migration("shadow-test", to=2)
def _shadow_test(part: Part) -> None:
    part.attributes["rival"] = _model(part.attributes["rival"])


@migration("cluster-notifier", to=2)
def _cluster_notifier(part: Part) -> None:
    part.attributes["notices"] = token_bucket(part.attributes.pop("credit"), 10)


@migration("feature-samples", to=2)
def _feature_samples(part: Part) -> None:
    part.rename(_wants_search="wants_search_", _from_search="from_search_")
