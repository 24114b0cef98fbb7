"""Two ways for a command to end in good order on Ctrl-C, SIGTERM or a closed terminal."""

import signal
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@dataclass
class Stop:
    is_wanted: bool = False


def stop_when_convenient() -> Stop:
    """A flag that a signal sets."""
    stop = Stop()
    _handle(lambda number, frame: setattr(stop, "is_wanted", True))
    return stop


def stop_at_once() -> None:
    """The first signal raises KeyboardInterrupt. Later ones leave the cleaning up alone."""

    def interrupt(number: int, frame: FrameType | None) -> None:
        _handle(lambda number, frame: None)
        raise KeyboardInterrupt

    _handle(interrupt)


def _handle(handler: Callable[[int, FrameType | None], None]) -> None:
    for number in _SIGNALS:
        # `nohup` asks that a closed terminal be ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, handler)
