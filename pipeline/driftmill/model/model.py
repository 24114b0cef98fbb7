"""A learner with the encoder that feeds it and the rows from which both can be rebuilt."""

import copy
from typing import TYPE_CHECKING

import numpy as np

from driftmill import state
from driftmill.model.encoder import Encoder
from driftmill.model.fields import join_common
from driftmill.model.inference import Inference
from driftmill.model.refit import RefitPolicy
from driftmill.rows import Rows

if TYPE_CHECKING:
    from driftmill.learners.base import Learner

BUFFER_ROWS = 5000


class Model(state.Stateful, stored_as="model"):
    """Its parts fit only each other, so they are replaced together."""

    def __init__(self, learner: "Learner") -> None:
        learner.start_learning()
        self.learner = learner
        self.encoder: Encoder | None = None
        self.encoding_version = 0
        """Changes whenever what others derived from the encoding is void."""
        self.buffer = learner.make_replay_buffer()
        self.refit = RefitPolicy(BUFFER_ROWS)

    @property
    def is_fitted(self) -> bool:
        return self.encoder is not None

    @property
    def fields(self) -> list[str]:
        """The field behind each encoded column."""
        return self.encoder.fields if self.encoder else []

    def encode(self, rows: Rows) -> np.ndarray:
        assert self.encoder is not None
        return self.learner.encode_rows(self.encoder, rows)

    def infer(self, rows: Rows) -> Inference:
        """Predicts, and changes nothing."""
        if self.encoder is None:
            return Inference.blank(len(rows))
        return self.learner.infer_encoded(self.learner.encode_rows(self.encoder, rows))

    def learn(self, rows: Rows, targets: np.ndarray, inference: Inference) -> None:
        """Learns labelled rows, of which `inference` is the model's present opinion."""
        self.learner.learn_labelled(self, rows, targets, inference)

    def forget(self, keep: int) -> None:
        """After a change of concept: gives up what was learned before the newest `keep` labelled rows."""
        if self.is_fitted:
            self.learner.forget_labelled(self, max(keep, 1))

    def needs_refit(self, rows: Rows, x: np.ndarray) -> bool:
        """Takes note of rows about to be learned, and says whether to refit the encoder on them first."""
        return self.encoder is None or self.refit.is_due(self.encoder, rows, x)

    def refit_encoder(self, rows: Rows, new_rows: int) -> np.ndarray:
        """Returns the rows in the new encoding. The last `new_rows` of them are not yet in the buffer."""
        self.encoder = Encoder(rows)
        self.encoding_version += 1
        self.refit.note_refit(new_rows)
        return self.encode(rows)

    def newest_labelled(self, count: int) -> tuple[Rows, np.ndarray]:
        """The last rows learned, and their targets."""
        parts: list[Rows] = []
        targets: list[np.ndarray] = []
        for rows, part_targets in reversed(self.buffer.parts):
            if count > 0:
                parts.insert(0, rows[-count:])
                targets.insert(0, part_targets[-count:])
                count -= len(rows)
        return join_common(parts), np.concatenate(targets)

    def copy(self) -> "Model":
        """The buffer's rows are most of a model and are never changed in place, so they are shared."""
        twin: Model = state.loads(self._dump_without_buffer())
        twin.buffer = self.buffer.copy()
        return twin

    def stored_bytes(self) -> int:
        return len(self._dump_without_buffer()) + self.buffer.size

    def succeed(self, other: "Model") -> None:
        """Called as it takes another's place."""
        self.encoding_version = max(self.encoding_version, other.encoding_version) + 1

    def _dump_without_buffer(self) -> bytes:
        bare = copy.copy(self)
        del bare.buffer
        return state.dumps(bare)
