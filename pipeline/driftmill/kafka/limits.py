"""How large a message each topic takes.

The broker measures a message compressed, so only it can say that one is too large. Messages go out as they
are until it refuses one, and from then on those for that topic are made to fit uncompressed.
"""

import logging
import threading

from driftmill.config import Config
from driftmill.kafka.topics import MESSAGE_BYTES, USUAL_MESSAGE_BYTES, message_limit

_FRAME_BYTES = 200
_LEAST_ROOM = 256

log = logging.getLogger(__name__)


class MessageLimits:
    """One for all the threads of a worker."""

    def __init__(self) -> None:
        self.rooms: dict[str, int] = {}
        """Bytes for a key, a value and headers, on each topic that has refused a message."""
        self._stated: dict[str, int | None] = {}
        self._lock = threading.Lock()

    def learn(self, config: Config, topic: str, refused_room: int | None = None) -> None:
        """`refused_room` is the room to which a refused message had been fitted."""
        stated = message_limit(config, topic)
        limit = stated or USUAL_MESSAGE_BYTES
        # Compression makes random bytes a little longer.
        room = limit - limit // 200 - _FRAME_BYTES
        with self._lock:
            if refused_room is not None and refused_room == self.rooms.get(topic) and refused_room <= room:
                room = refused_room // 2
            room = max(min(room, self.rooms.get(topic, MESSAGE_BYTES)), _LEAST_ROOM)
            self._stated[topic], self.rooms = stated, self.rooms | {topic: room}

    def anticipate(self, config: Config, topic: str) -> None:
        """Learns a limit below the usual one ahead of any refusal, where splitting costs nothing."""
        if (message_limit(config, topic) or USUAL_MESSAGE_BYTES) < USUAL_MESSAGE_BYTES:
            self.learn(config, topic)

    def refresh(self, config: Config) -> None:
        """Forgets the limits that have been changed."""
        for topic in self.rooms:
            if message_limit(config, topic) not in (None, self._stated[topic]):
                log.info("The size limit of %s has changed.", topic)
                with self._lock:
                    self.rooms = {name: room for name, room in self.rooms.items() if name != topic}
