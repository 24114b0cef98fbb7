"""A failure that is being tried again."""

import logging
import time

from confluent_kafka import KafkaException

_REPEAT_SECONDS = 60.0
_LASTING_SECONDS = 5.0

log = logging.getLogger(__name__)


class Trouble:
    """It stands until the work that failed is done: an attempt that merely begins well proves nothing."""

    def __init__(self) -> None:
        self.text: str | None = None
        self._began = self._logged = 0.0

    @property
    def lasting(self) -> str | None:
        """The text, unless this may be the brief failure that a rebalance brings."""
        return self.text if time.monotonic() - self._began > _LASTING_SECONDS else None

    def note(self, what: str, error: Exception) -> None:
        cause = error.args[0].str() if isinstance(error, KafkaException) else error
        text, now = f"{what}: {cause}", time.monotonic()
        if self.text is None:
            self._began = now
        if text != self.text or now - self._logged > _REPEAT_SECONDS:
            log.warning("%s%s", text[0].upper(), text[1:])
            self._logged = now
        self.text = text

    def clear(self) -> None:
        self.text = None
