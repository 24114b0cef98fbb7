"""Reads whole topics from chosen offsets, in no consumer group and committing nothing."""

import time
from collections.abc import Callable, Iterator
from typing import Self, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from driftmill.config import Config
from driftmill.errors import UserError
from driftmill.kafka.connection import REACH_SECONDS, connect, consumer_settings

Place = tuple[str, int]
"""A topic and one of its partitions."""
Start = Callable[[Place, int, int], int]
"""Chooses where to begin, given the first offset that is kept and the end of what is committed."""
T = TypeVar("T")

_SILENCE_SECONDS = 30.0
_NO_PIPELINE = "start the pipeline with `driftmill run`, or name yours with --name or --config"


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
        for partition in range(self.require(topic)[topic]):
            place = topic, partition
            low, high = self._watermarks(place)
            self.positions[place] = offset = start(place, low, high)
            if offset < high:
                self._goals[place] = high
            self._consumer.incremental_assign([TopicPartition(topic, partition, offset)])
        self._heard = time.monotonic()

    def await_message(self, sent: Message) -> None:
        """Extends the backlog to a message that was just delivered."""
        self._goals[place_of(sent)] = (sent.offset() or 0) + 1
        self._heard = time.monotonic()

    def poll(self, seconds: float, most: int = 5000) -> list[Message]:
        messages, received = [], self._consumer.consume(most, seconds)
        for message in received:
            place, offset, error = place_of(message), message.offset() or 0, message.error()
            if error is None:
                messages.append(message)
                self.positions[place] = offset + 1
            elif error.code() == KafkaError._PARTITION_EOF:
                # Transaction markers and aborted messages take offsets but are never returned.
                self.positions[place] = max(offset, self.positions[place])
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
