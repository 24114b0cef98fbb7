"""Counts a pipeline's newest dead letters by cause."""

from collections import Counter, deque

from confluent_kafka import Message

from driftmill.errors import UserError
from driftmill_consumers.reader import Place, Reader

_COUNTED = 10_000
_CAUSE_LENGTH = 40


class DeadLetters:
    def __init__(self, reader: Reader) -> None:
        """Adds their topic to the reader, if it exists and may be seen."""
        self._topic = reader.config.topic_names().dead_letters
        self._causes: deque[str] = deque(maxlen=_COUNTED)
        self.are_all = True
        """False where older ones are left out."""
        try:
            self._share = max(_COUNTED // reader.require(self._topic)[self._topic], 1)
        except UserError:
            return
        reader.join(self._topic, self._start)

    def add(self, message: Message) -> None:
        cause = dict(message.headers() or ()).get("cause")
        self.are_all &= len(self._causes) < _COUNTED
        self._causes.append(
            cause.decode(errors="replace")[:_CAUSE_LENGTH] if isinstance(cause, bytes) else "unknown"
        )

    def by_cause(self) -> dict[str, int]:
        """The commonest first."""
        return dict(Counter(self._causes).most_common())

    def _start(self, place: Place, low: int, high: int) -> int:
        self.are_all &= high - low <= self._share
        return max(low, high - self._share)
