"""Model files. `load_model` and `Model` are public."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from driftmill import state
from driftmill.config import Fields, OperatorConfig
from driftmill.errors import UserError
from driftmill.learners.base import Inference, Learner
from driftmill.learners.classifier import Classifier
from driftmill.learners.registry import learner_class
from driftmill.operator import Operator
from driftmill.records.decoder import RecordDecoder
from driftmill.rows import Label
from driftmill.wire.saved import Damaged, Description, Saved, pack, unpack

__all__ = ["Model", "load_model"]


class Model:
    """A trained learner that reads records as the pipeline does."""

    def __init__(self, learner: Learner, description: Description) -> None:
        self._learner = learner
        self._decoder = RecordDecoder(description.fields)

    def predict(self, records: Iterable[Mapping[str, Any]]) -> list[Label | None]:
        """Each record's class, or its cluster's number; None from a model that has learned nothing."""
        choices = [choice for seen in self._assess(records) for choice in seen.choice.tolist()]
        labels = self._learner._classes.labels if isinstance(self._learner, Classifier) else None
        return [None if choice < 0 else labels[choice] if labels else choice for choice in choices]

    def predict_proba(self, records: Iterable[Mapping[str, Any]]) -> list[dict[Label, float]]:
        """Each record's probability of each class."""
        if not isinstance(self._learner, Classifier):
            raise UserError("a clusterer has no class probabilities")
        labels = self._learner._classes.labels
        return [
            dict(zip(labels, row, strict=False))
            for seen in self._assess(records)
            for row in seen.proba.tolist()
        ]

    def _assess(self, records: Iterable[Mapping[str, Any]]) -> Iterator[Inference]:
        # The hook turns NumPy's numbers into Python's.
        encode = msgspec.json.Encoder(enc_hook=lambda value: value.tolist()).encode
        decoded = self._decoder.decode([encode(dict(record)) for record in records], str)
        for reject in decoded.rejects:
            raise UserError(f"record {reject.index} cannot be read: {reject.detail}")
        if decoded.passed_over:
            raise UserError(
                f"{decoded.passed_over} of the records are events that their format does not count as flows"
            )
        return (self._learner._assess(batch.rows) for batch in decoded.batches)


def load_model(path: str | os.PathLike[str]) -> Model:
    """Opens a file from `evaluate --save-model` or `model export`. No code in it runs."""
    return Model(*read_learner(Path(path)))


def load_state(saved: Saved) -> Any:
    if saved.description.operator:
        learner_class(saved.description.operator.learner)  # Its import declares the classes that it stores.
    return state.loads(saved.state())


def read_learner(path: Path) -> tuple[Learner, Description]:
    try:
        saved = unpack(path.read_bytes())
        learner = load_state(saved)
        if saved.description.operator is None or not isinstance(learner, Learner):
            raise Damaged("it holds no learner")
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error
    except UserError as error:
        raise UserError(f"cannot load {path}: {error}") from error
    return learner, saved.description


def save_model(path: Path | str, operator: Operator, fields: Fields) -> None:
    write_learner(path, operator.learner, operator.learner_name, fields)


def write_learner(path: Path | str, learner: Learner, name: str, fields: Fields) -> None:
    description = Description(
        operator=OperatorConfig(learner=name, name=name), fields=fields, time=time.time()
    )
    data = pack(description, state.dumps(learner))
    # A crash must not leave half a file in place of the last good one.
    partial = Path(f"{path}.partial")
    partial.write_bytes(data)
    partial.replace(path)


def fitting_learner(path: Path, operator: OperatorConfig) -> Learner:
    """The file's learner, if it is what the operator is configured to be."""
    learner, description = read_learner(path)
    assert description.operator is not None
    if description.operator.learner != operator.learner:
        raise UserError(f"{path} holds a {description.operator.learner} model, not {operator.learner}")
    for key, wanted in operator.settings.items():
        if (had := getattr(learner, key, None)) != wanted:
            raise UserError(
                f"{path} was trained with {key} = {had!r}, but {operator.name} is set to {wanted!r}"
            )
    return learner


def first_learner(operator: OperatorConfig) -> Learner | None:
    return fitting_learner(Path(operator.start_from), operator) if operator.start_from else None
