"""Counts a pipeline's newest dead letters by cause, and keeps a few of each."""

from collections import Counter, deque
from dataclasses import dataclass

from confluent_kafka import Message

from driftmill.errors import UserError
from driftmill_consumers.reader import Place, Reader

_COUNTED = 10_000
_CAUSE_LENGTH = 40
_EXAMPLES, _CAUSES_WITH_EXAMPLES, _EXAMPLE_BYTES = 10, 50, 600


@dataclass(frozen=True)
class DeadLetter:
    time: float
    headers: dict[str, str]
    start: str
    """Of its value."""
    bytes: int


class DeadLetters:
    def __init__(self, reader: Reader) -> None:
        """Adds their topic to the reader, if it exists and may be seen."""
        self._topic = reader.config.topic_names().dead_letters
        self._causes: deque[str] = deque(maxlen=_COUNTED)
        self.examples: dict[str, deque[DeadLetter]] = {}
        """The newest, by cause."""
        self.are_all = True
        """False where older ones are left out."""
        try:
            self._share = max(_COUNTED // reader.require(self._topic)[self._topic], 1)
        except UserError:
            return
        reader.join(self._topic, self._start)

    def add(self, message: Message) -> None:
        headers = {name: _start_of(value) for name, value in dict(message.headers() or ()).items()}
        cause, value = headers.get("cause", "")[:_CAUSE_LENGTH] or "unknown", message.value() or b""
        self.are_all &= len(self._causes) < _COUNTED
        self._causes.append(cause)
        if cause in self.examples or len(self.examples) < _CAUSES_WITH_EXAMPLES:
            letter = DeadLetter(message.timestamp()[1] / 1000, headers, _start_of(value), len(value))
            self.examples.setdefault(cause, deque(maxlen=_EXAMPLES)).append(letter)

    def by_cause(self) -> dict[str, int]:
        """The commonest first."""
        return dict(Counter(self._causes).most_common())

    def _start(self, place: Place, low: int, high: int) -> int:
        self.are_all &= high - low <= self._share
        return max(low, high - self._share)


def _start_of(value: bytes | str | None) -> str:
    return value[:_EXAMPLE_BYTES].decode(errors="replace") if isinstance(value, bytes) else ""
