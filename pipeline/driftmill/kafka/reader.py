"""Reads whole topics from chosen offsets, in no consumer group and committing nothing."""

import logging
import time
from collections.abc import Callable, Iterator
from typing import Self, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from driftmill.config import Config
from driftmill.errors import UserError
from driftmill.kafka.connection import REACH_SECONDS, connect, consumer_settings
from driftmill.kafka.identity import Identifier, Identity

Place = tuple[str, int]
"""A topic and one of its partitions."""
Start = Callable[[Place, int, int], int]
"""Chooses where to begin, given the first offset that is kept and the end of what is committed."""
T = TypeVar("T")

_SILENCE_SECONDS = 30.0
_REVIEW_SECONDS = 2.0
_NO_PIPELINE = "start the pipeline with `driftmill run`, or name yours with --name or --config"

log = logging.getLogger(__name__)


def from_start(place: Place, low: int, high: int) -> int:
    return low


def last(count: int) -> Start:
    return lambda place, low, high: max(low, high - count)


def place_of(message: Message) -> Place:
    return message.topic() or "", message.partition() or 0


class Reader:
    def __init__(self, config: Config, refuse_gaps: bool = False) -> None:
        self.config = config
        self.admin = connect(config)
        self.positions: dict[Place, int] = {}
        """The offset after all that `poll` has returned."""
        self._goals: dict[Place, int] = {}
        self._heard = time.monotonic()
        self._refuses_gaps = refuse_gaps
        self._topics = Identifier(self.admin)
        self._joined: dict[str, Identity] = {}
        self._reviewed = time.monotonic()
        self.is_cut_off = False
        """Whether the broker left the last look at the topics unanswered."""
        settings = consumer_settings(config, f"{config.name}.readers") | {"enable.partition.eof": True}
        self._consumer = Consumer(settings | ({"auto.offset.reset": "error"} if refuse_gaps else {}))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._consumer.close()

    @property
    def caught_up(self) -> bool:
        """Whether all that was there when each topic was joined has been read."""
        return not self._goals

    def require(self, *topics: str, hint: str = _NO_PIPELINE) -> dict[str, int]:
        """Counts partitions. It lists all topics, since asking about a mistyped one could create it."""
        existing = self._ask(lambda: self.admin.list_topics(timeout=REACH_SECONDS)).topics
        for topic in topics:
            if topic not in existing:
                raise UserError(f"there is no topic {topic} at {self.config.broker}; {hint}")
        return {topic: len(existing[topic].partitions) for topic in topics}

    def join(self, topic: str, start: Start = from_start) -> None:
        self.require(topic)
        self._joined[topic] = found = self._ask(lambda: self._topics.identify(topic, REACH_SECONDS))
        self._assign(topic, range(found.partitions), start)

    def await_message(self, sent: Message) -> None:
        """Extends the backlog to a message that was just delivered."""
        self._goals[place_of(sent)] = (sent.offset() or 0) + 1
        self._heard = time.monotonic()

    def poll(self, seconds: float, most: int = 5000) -> list[Message]:
        messages, received = [], self._consumer.consume(most, seconds)
        # After reading, as what was read may be from the middle of a new topic of the same name.
        if replaced := self._review():
            received = [message for message in received if message.topic() not in replaced]
        for message in received:
            place, offset, error = place_of(message), message.offset() or 0, message.error()
            if error is None:
                messages.append(message)
                self.positions[place] = offset + 1
            elif error.code() == KafkaError._PARTITION_EOF:
                # Transaction markers and aborted messages take offsets but are never returned.
                self.positions[place] = max(offset, self.positions[place])
            elif error.code() == KafkaError._AUTO_OFFSET_RESET:
                raise UserError(
                    f"Kafka no longer holds offset {self.positions[place]} of {place[0]} [{place[1]}], so "
                    "going on would leave a gap; raise that topic's retention"
                )
            elif not error.retriable():
                raise UserError(f"cannot read {place[0]}: {error.str()}")
        self._goals = {place: goal for place, goal in self._goals.items() if self.positions[place] < goal}
        if received:
            self._heard = time.monotonic()
        elif self._goals and time.monotonic() - self._heard > _SILENCE_SECONDS:
            raise self._silence()
        return messages

    def backlog(self) -> Iterator[Message]:
        while not self.caught_up:
            yield from self.poll(0.05)

    def _assign(self, topic: str, partitions: range, start: Start) -> None:
        for partition in partitions:
            place = topic, partition
            low, high = self._watermarks(place)
            self.positions[place] = offset = start(place, low, high)
            if offset < high:
                self._goals[place] = high
            self._consumer.incremental_assign([TopicPartition(topic, partition, offset)])
        self._heard = time.monotonic()

    def _review(self) -> set[str]:
        """Joins added partitions, and returns the topics that have been deleted and made again."""
        replaced: set[str] = set()
        if time.monotonic() - self._reviewed < _REVIEW_SECONDS:
            return replaced
        try:
            for topic, was in self._joined.items():
                now = self._topics.identify(topic, _REVIEW_SECONDS)
                if now.id != was.id:
                    self._leave(topic, was.partitions)
                    replaced.add(topic)
                elif now.partitions <= was.partitions:
                    continue
                # The consumer would not learn of an added partition by itself.
                self._consumer.list_topics(topic, timeout=_REVIEW_SECONDS)
                self._joined[topic] = now
                self._assign(
                    topic, range(0 if topic in replaced else was.partitions, now.partitions), from_start
                )
            self.is_cut_off = False
        except KafkaException as error:
            if not self.is_cut_off:
                log.warning("Nothing new can be read for now: %s", error.args[0].str())
            self.is_cut_off = True
        self._reviewed = time.monotonic()
        return replaced

    def _leave(self, topic: str, partitions: int) -> None:
        if self._refuses_gaps:
            raise UserError(f"{topic} has been deleted and made again, so going on would leave a gap")
        log.warning("%s has been deleted and made again, and is read from its start.", topic)
        for partition in range(partitions):
            self._consumer.incremental_unassign([TopicPartition(topic, partition)])
            self._goals.pop((topic, partition), None)

    def _watermarks(self, place: Place) -> tuple[int, int]:
        partition = TopicPartition(*place)
        marks = self._ask(lambda: self._consumer.get_watermark_offsets(partition, timeout=REACH_SECONDS))
        if marks is None:
            raise self._silence()
        return marks

    def _ask(self, question: Callable[[], T]) -> T:
        # A topic that was made a moment ago may have no leader yet.
        deadline = time.monotonic() + REACH_SECONDS
        while True:
            try:
                return question()
            except KafkaException as error:
                if time.monotonic() > deadline:
                    raise UserError(f"Kafka at {self.config.broker}: {error.args[0].str()}") from error
                time.sleep(0.1)

    def _silence(self) -> UserError:
        return UserError(f"Kafka at {self.config.broker} has stopped answering")
