"""Reads records for a saved model, which may date from before envelopes and some formats were known."""

import warnings
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from driftmill.config import Fields
from driftmill.errors import UserError
from driftmill.records.decoder import Decoded, RecordDecoder
from driftmill.records.envelopes import WHOLE_MESSAGE, shows_envelope
from driftmill.records.formats import ONCE_PLAIN
from driftmill.records.other_events import shows_connections
from driftmill.records.topic_decoder import TopicDecoder

_READ_AS_TRAINED = (
    "the reading of these records has changed since the model was trained, so they are read as they were "
    "then; train it again"
)


class TrainedReading:
    def __init__(self, fields: Fields, learned: Iterable[str]) -> None:
        """`learned` is the fields that the model knows."""
        # A model is given its records as objects, and must open where the descriptor file is not.
        self._fields = msgspec.structs.replace(fields, protobuf=None)
        self._learned = set(learned) - {""}
        self._knows_envelope = shows_envelope(self._learned)
        # A model that knows nothing of Zeek's connections may have learned from its other logs.
        self._decoder = (RecordDecoder if shows_connections(self._learned) else TopicDecoder)(self._fields)

    def decode(self, messages: Sequence[bytes]) -> Decoded:
        decoded = self._decoder.decode(messages, str)
        if self._known(decoded) < len(self._learned):
            for fields in self._earlier_readings():
                earlier = RecordDecoder(fields).decode(messages, str)
                if self._known(earlier) > self._known(decoded):
                    warnings.warn(_READ_AS_TRAINED, stacklevel=4)
                    return earlier
        if self._knows_envelope and _fields_of(decoded) and not self._known(decoded):
            raise UserError(
                f"the records have none of the model's fields, such as {min(self._learned)!r}: "
                "it was trained on an envelope's fields; train it again"
            )
        return decoded

    def _known(self, decoded: Decoded) -> int:
        return len(self._learned & _fields_of(decoded))

    def _earlier_readings(self) -> Iterator[Fields]:
        if self._decoder.notes() and self._knows_envelope:
            yield msgspec.structs.replace(self._fields, record=WHOLE_MESSAGE)
        if self._fields.format == "auto" and not ONCE_PLAIN.isdisjoint(self._decoder.formats):
            yield msgspec.structs.replace(self._fields, record=WHOLE_MESSAGE, format="plain")


def _fields_of(decoded: Decoded) -> set[str]:
    return {name for batch in decoded.batches for name in batch.rows.number_names + batch.rows.category_names}
