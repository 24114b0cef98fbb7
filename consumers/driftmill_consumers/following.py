"""Fills a board from a live pipeline's status, drift and alerts topics."""

from collections.abc import Iterable

from confluent_kafka import Message

from driftmill.events import Alert, DriftEvent, Status
from driftmill_consumers.board import ALERTS_KEPT, DRIFTS_KEPT, Board
from driftmill_consumers.dead_letters import DeadLetters
from driftmill_consumers.reader import Reader, decode, from_start, last

_RECENT_STATUSES = 5000
_MESSAGES_AN_ALERT = 10


class Follower:
    def __init__(
        self, reader: Reader, whole: bool = False, dead_letters: bool = False, board: Board | None = None
    ) -> None:
        """Reads what has been said so far: the latest part, or with `whole` all that Kafka has kept."""
        self.board = board or Board(whole)
        self._topics = topics = reader.config.topic_names()
        reader.require(topics.status, topics.drift)
        reader.join(topics.status, from_start if whole else last(_RECENT_STATUSES))
        # Every other offset may be a transaction marker.
        reader.join(topics.drift, last(2 * DRIFTS_KEPT))
        self._reader, self._follows_alerts = reader, False
        self.dead_letters = DeadLetters(reader) if dead_letters else None
        self.take(reader.backlog())

    def take(self, messages: Iterable[Message]) -> None:
        for message in messages:
            event: Status | DriftEvent | Alert | None = None
            if message.topic() == self._topics.status:
                event = decode(message, Status)
            elif message.topic() == self._topics.drift:
                event = decode(message, DriftEvent)
            elif message.topic() == self._topics.alerts:
                event = decode(message, Alert)
            elif self.dead_letters:
                self.dead_letters.add(message)
            if event:
                self.board.add(event)
            # Only now is it known that the pipeline has the topic.
            if isinstance(event, Status) and event.flagged is not None and not self._follows_alerts:
                self._follows_alerts = True
                self._reader.join(self._topics.alerts, last(_MESSAGES_AN_ALERT * ALERTS_KEPT))
