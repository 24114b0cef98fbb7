"""Notices when Numba compiles a kernel, which can take a minute where its cache is empty."""

import math
import time

from numba.core import event

_PAUSE_SECONDS = 1.0
"""Kernels are compiled in runs, with a little work between them."""


class Compiling(event.Listener):
    def __init__(self) -> None:
        self._depth, self._ended = 0, -math.inf
        event.register("numba:compile", self)

    @property
    def is_active(self) -> bool:
        return self._depth > 0 or time.monotonic() - self._ended < _PAUSE_SECONDS

    def on_start(self, _: event.Event) -> None:
        self._depth += 1

    def on_end(self, _: event.Event) -> None:
        self._ended = time.monotonic()
        self._depth -= 1
