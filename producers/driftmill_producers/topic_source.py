"""The newest messages of a topic, read as a worker would read them, in no group and committing nothing."""

import math
from collections import Counter
from collections.abc import Iterator

from confluent_kafka import Message

from driftmill.config import Config, Fields
from driftmill.errors import UserError
from driftmill.kafka.reader import Reader, last, place_of
from driftmill.kafka.sampler import TopicSampler
from driftmill.records.decoder import RegistryUnavailable
from driftmill.records.formats import PLAIN
from driftmill.records.roles import assign_roles
from driftmill.records.topic_decoder import NO_CONNECTIONS, TopicDecoder
from driftmill.rows import Batch
from driftmill_producers.files.reading import REJECTS_SHOWN

_MESSAGES_AT_ONCE = 100
_MOST_ROWS = 200_000
"""One message may be a block of many rows."""


class TopicSource:
    """Its attributes mean what those of a file's `Source` do."""

    file_type = "topic"
    guessed_from = ()

    def __init__(self, config: Config, topic: str, fields: Fields, limit: int) -> None:
        self.name, self.fields = topic, fields
        self.format = PLAIN.name
        self.label: str | None = None
        self.label_reason = f"no record has the field {fields.label!r}"
        self.label_columns: tuple[str, ...] = ()
        self.notes: list[str] = []
        self.rejected = self.passed_over = 0
        self.passed_kinds: Counter[str] = Counter()
        self.first_rejects: list[dict[str, int | str]] = []
        self._config, self._limit = config, limit
        self._decoder = TopicDecoder(fields, config.schema_registry)
        self._sampler = TopicSampler(config, topic)

    def named_batches(self) -> Iterator[tuple[list[str], Batch]]:
        messages = rows = 0
        with Reader(self._config) as reader:
            partitions = reader.require(self.name, hint="check --topic and --broker")[self.name]
            reader.join(self.name, last(math.ceil(self._limit / partitions)))
            while not reader.caught_up and rows < max(self._limit, _MOST_ROWS):
                polled = reader.poll(0.05, _MESSAGES_AT_ONCE)
                messages += len(polled)
                for names, batch in self._decode(polled):
                    rows += len(batch)
                    yield names, batch
        if not messages:
            raise UserError(f"the topic {self.name} holds no messages")
        self.notes.append(f"{messages:,} recent messages of {self.name}, which has {partitions} partition(s)")
        self.notes += self._decoder.notes() + [NO_CONNECTIONS] * self._decoder.reads_other_logs

    def _decode(self, messages: list[Message]) -> Iterator[tuple[list[str], Batch]]:
        values = [message.value() for message in messages]
        try:
            decoded = self._decoder.decode(values, str)
            if self._sampler.inform(self._decoder):
                decoded = self._decoder.decode(values, str)
        except RegistryUnavailable as error:
            raise UserError(str(error)) from error
        self.passed_over += decoded.passed_over
        self.passed_kinds += decoded.passed_kinds
        self.rejected += len(decoded.rejects)
        for reject in decoded.rejects[: REJECTS_SHOWN - len(self.first_rejects)]:
            message = messages[reject.index]
            place = {"partition": place_of(message)[1], "offset": message.offset() or 0}
            self.first_rejects.append({**place, "cause": f"{reject.cause}: {reject.detail}"})
        for names, batch in zip(decoded.names, decoded.batches, strict=True):
            self._note_roles(names)
            yield list(names), batch

    def _note_roles(self, names: tuple[str, ...]) -> None:
        roles = assign_roles(names, self.fields)
        self.label_columns = tuple(dict.fromkeys(self.label_columns + roles.label_columns))
        if roles.format is not PLAIN:
            self.format = roles.format.name
        if roles.labels and self.label is None:
            self.label, self.label_reason = roles.labels[0], "by its name"
