"""CPU time without the loading and compiling of kernels, which a long run pays only once."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from numba.core import event

T = TypeVar("T")


class Stopwatch(event.Listener):
    def __init__(self) -> None:
        self.seconds = 0.0
        self._holds = 1
        """It runs while this is 0."""
        self._started = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        # Numba has this lock, at some depth, for as long as it compiles or reads its cache.
        with event.install_listener("numba:compiler_lock", self):
            self._release()
            try:
                yield
            finally:
                self._hold()

    def untimed(self, items: Iterable[T]) -> Iterator[T]:
        """The items, without the time that it takes to make them."""
        self._hold()
        for item in items:
            self._release()
            yield item
            self._hold()
        self._release()

    def on_start(self, _: event.Event) -> None:
        self._hold()

    def on_end(self, _: event.Event) -> None:
        self._release()

    def _hold(self) -> None:
        if not self._holds:
            self.seconds += time.process_time() - self._started
        self._holds += 1

    def _release(self) -> None:
        self._holds -= 1
        self._started = time.process_time()
