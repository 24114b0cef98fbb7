"""A learner with the encoder that feeds it and the rows from which both can be rebuilt."""

import copy
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from driftmill import state
from driftmill.model.encoder import Encoder
from driftmill.model.fields import join_common
from driftmill.model.inference import Inference
from driftmill.model.refit import RefitPolicy
from driftmill.model.sparse.fields import SparseFields
from driftmill.model.sparse.models import SparseModel
from driftmill.rows import Rows

if TYPE_CHECKING:
    from driftmill.learners.base import Learner

BUFFER_ROWS = 5000


class Model(state.Stateful, stored_as="model"):
    """Its parts fit only each other, so they are replaced together."""

    label_capacity: ClassVar[int] = BUFFER_ROWS
    """About how many labelled rows it holds."""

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

    @property
    def sparse(self) -> SparseModel | None:
        """The model of text, many-valued categories and sparse flags, where the rows have such fields."""
        return self.encoder.sparse if self.encoder else None

    @property
    def field_names(self) -> list[str]:
        """The fields that it reads, each once."""
        strings = self.sparse.fields.strings if self.sparse else ()
        return list(dict.fromkeys(filter(None, [*self.fields, *strings])))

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
        encoder = self.encoder
        self.learner.learn_labelled(self, rows, targets, inference)
        # A refit has taught it these rows already.
        if self.sparse is not None and self.encoder is encoder:
            self.sparse.learn(rows, targets)

    def forget(self, keep: int) -> None:
        """After a change of concept: gives up what was learned before the newest `keep` labelled rows."""
        if self.is_fitted:
            self.learner.forget_labelled(self, max(keep, 1))

    def remembered(self) -> tuple[Rows, np.ndarray] | None:
        """The labelled rows that it holds, oldest first, and their targets."""
        return self.buffer.recall() if self.buffer.parts else None

    def drop_labels(self) -> None:
        """Leaves it unfitted, to learn its labelled rows again."""
        self.learner.restart_learning()
        self.encoder, self.refit = None, RefitPolicy(BUFFER_ROWS)
        self.buffer = self.learner.make_replay_buffer()
        self.encoding_version += 1

    def needs_refit(self, rows: Rows, x: np.ndarray) -> bool:
        """Takes note of rows about to be learned, and says whether to refit the encoder on them first."""
        return self.encoder is None or self.refit.is_due(self.encoder, rows, x)

    def lacks_room(self, rows: Rows, targets: np.ndarray) -> bool:
        """Whether a refit cannot wait: a class has no column, or a category was declared to be text."""
        if self.encoder and any(name in self.encoder.value_columns for name in rows.text_names):
            return True
        return self.sparse is not None and not self.sparse.has_room(targets)

    def refit_encoder(self, rows: Rows, new_rows: int) -> np.ndarray:
        """Returns the rows in the new encoding. The last `new_rows` of them are not yet in the buffer."""
        self._take_encoder(Encoder(rows), new_rows)
        return self.encode(rows)

    def refit_labelled(self, rows: Rows, targets: np.ndarray, new_rows: int) -> np.ndarray:
        """As `refit_encoder`, with a sparse model if the rows call for one."""
        if (fields := SparseFields.find(rows)) is None:
            return self.refit_encoder(rows, new_rows)
        replayed = kept = self.learner.make_sparse_model(fields, targets)
        old = self.sparse
        if old is not None and old.rows + new_rows > len(rows) and old.fields.covers(fields):
            # It remembers more than the buffer does, and needs no encoding.
            kept, old.fields = old, old.fields.with_flags_of(fields)
            kept.make_room(targets)
            if new_rows:
                kept.learn(rows[-new_rows:], targets[-new_rows:])
            replayed.width = kept.width
        self._take_encoder(encoder := Encoder(rows, kept), new_rows)
        return encoder.transform(rows, replayed.replay(rows, targets))

    def encode_labelled(self, rows: Rows, targets: np.ndarray, *, afresh: bool = False) -> np.ndarray:
        """Encodes learned rows to be learned again, with no row's own target in its columns.

        With `afresh`, the sparse model forgets all but these rows.
        """
        if self.encoder is None or (old := self.sparse) is None:
            return self.encode(rows)
        replayed = self.learner.make_sparse_model(old.fields, targets)
        replayed.width = old.width
        if afresh:
            self.encoder.sparse = replayed
            self.encoding_version += 1
        return self.encoder.transform(rows, replayed.replay(rows, targets))

    def _take_encoder(self, encoder: Encoder, new_rows: int) -> None:
        self.encoder = encoder
        self.encoding_version += 1
        self.refit.note_refit(new_rows)
        self.learner.note_encoder(encoder)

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
