"""CPU time without the loading and compiling of kernels, which a long run pays only once."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event


class Stopwatch(event.Listener):
    def __init__(self) -> None:
        self.seconds = 0.0
        self._compiling = 0

    @contextmanager
    def running(self) -> Iterator[None]:
        # Numba holds this lock, at some depth, for as long as it compiles or reads its cache.
        with event.install_listener("numba:compiler_lock", self):
            self.seconds -= time.process_time()
            try:
                yield
            finally:
                self.seconds += time.process_time()

    def on_start(self, _: event.Event) -> None:
        if not self._compiling:
            self.seconds += time.process_time()
        self._compiling += 1

    def on_end(self, _: event.Event) -> None:
        self._compiling -= 1
        if not self._compiling:
            self.seconds -= time.process_time()
