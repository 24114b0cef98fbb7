"""Follows the tails of a pipeline's topics, so that a screen is answered from memory."""

import contextlib
import logging
import threading
import time
from collections.abc import Iterable

from confluent_kafka import Message

from driftmill.config import Config
from driftmill.errors import UserError
from driftmill.events import Alert, DriftEvent, Status
from driftmill.kafka.topics import ensure_topics
from driftmill_consumers.board import Board
from driftmill_consumers.console.background import Background
from driftmill_consumers.console.reviews import REVIEWS_KEPT, Review, Reviews
from driftmill_consumers.dead_letters import DeadLetter
from driftmill_consumers.following import Follower
from driftmill_consumers.reader import Reader, decode, last
from driftmill_consumers.summary import Summary

_POLL_SECONDS = 0.25
_CUT_OFF_SECONDS = 3.0

log = logging.getLogger(__name__)


class _Board(Board):
    """Also knows what the newest status says of the whole pipeline."""

    newest: Status | None = None

    def add(self, event: Status | DriftEvent | Alert) -> None:
        super().add(event)
        if isinstance(event, Status) and (self.newest is None or event.time >= self.newest.time):
            self.newest = event


class Feed(Background):
    """Safe to share among threads. While Kafka is away it keeps what it last read."""

    def __init__(self, config: Config) -> None:
        self.reviews = Reviews(config)
        self._config = config
        self._lock = threading.Lock()
        self._board = _Board()
        self._reader: Reader
        self._follower: Follower | None = None
        self._summaries: list[Summary] | None = None
        super().__init__()

    @property
    def champion(self) -> str:
        return self._board.newest.champion if self._board.newest else self._config.champion or ""

    @property
    def operators(self) -> list[str]:
        """In the order of the workers' config. Empty if that is not known."""
        return self._board.newest.operators if self._board.newest else []

    def count_partitions(self, topic: str) -> int:
        self.require_kafka()
        return self._reader.require(topic)[topic]

    def summaries(self) -> list[Summary]:
        """Without operators that have left the config."""
        with self._lock:
            if self._summaries is None:
                by_name = {summary.operator: summary for summary in self._board.summaries()}
                self._summaries = [by_name[name] for name in self.operators or by_name if name in by_name]
            return self._summaries

    def drifts(self) -> list[DriftEvent]:
        with self._lock:
            return sorted(self._board.drifts, key=lambda event: event.time)

    def alerts(self) -> dict[str, Alert]:
        with self._lock:
            return dict(self._board.alerts)

    def dead_letters(self) -> tuple[list[tuple[str, int, list[DeadLetter]]], bool]:
        """Each cause with its count and examples, and whether the counts are of all that Kafka has."""
        with self._lock:
            if not (self._follower and (letters := self._follower.dead_letters)):
                return [], True
            causes = letters.by_cause().items()
            return [(cause, n, list(letters.examples.get(cause, ()))) for cause, n in causes], letters.are_all

    def _follow(self) -> None:
        with Reader(self._config) as reader:
            self._reader, board = reader, _Board(whole=True)
            follower = Follower(reader, dead_letters=True, board=board)
            # One who may only read still gets to see the pipeline.
            with contextlib.suppress(UserError):
                ensure_topics(self._config, ["reviews"])
                reader.join(self.reviews.topic, last(REVIEWS_KEPT))
            follower.take(self._without_reviews(reader.backlog()))
            with self._lock:
                self._board, self._follower, self._summaries = board, follower, None
            reached = time.monotonic()
            while not self._closing.is_set():
                reached = reached if reader.is_cut_off else time.monotonic()
                is_away = time.monotonic() - reached > _CUT_OFF_SECONDS
                self._report(f"Kafka at {self._config.broker} has stopped answering" if is_away else None)
                if messages := self._without_reviews(reader.poll(_POLL_SECONDS)):
                    with self._lock:
                        follower.take(messages)
                        self._summaries = None

    def _report(self, problem: str | None) -> None:
        if problem and problem != self.problem:
            log.warning("Waiting: %s.", problem)
        super()._report(problem)

    def _without_reviews(self, messages: Iterable[Message]) -> list[Message]:
        others = []
        for message in messages:
            if message.topic() != self.reviews.topic:
                others.append(message)
            elif review := decode(message, Review):
                self.reviews.add(review)
        return others
