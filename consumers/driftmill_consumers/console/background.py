"""A thread that reads from Kafka for as long as the server runs, and starts over after a failure."""

import logging
import threading

from confluent_kafka import KafkaException

from driftmill.errors import UserError

_RETRY_SECONDS = 1.0
_CLOSE_SECONDS = 2.0
_FIRST_READ_SECONDS = 15.0

log = logging.getLogger(__name__)


class Background:
    def __init__(self) -> None:
        self.problem: str | None = "Kafka is still being read"
        self.has_tried = threading.Event()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def require_kafka(self) -> None:
        self.has_tried.wait(_FIRST_READ_SECONDS)
        if problem := self.problem:
            raise UserError(problem)

    def close(self) -> None:
        self._closing.set()
        self._thread.join(_CLOSE_SECONDS)

    def _follow(self) -> None:
        """Runs until `_closing` is set, and calls `_report` after each reading."""
        raise NotImplementedError

    def _report(self, problem: str | None) -> None:
        self.problem = problem
        self.has_tried.set()

    def _run(self) -> None:
        while not self._closing.is_set():
            try:
                self._follow()
            except UserError as error:
                self._report(str(error))
            except KafkaException as error:
                self._report(f"Kafka: {error.args[0].str()}")
            except Exception as error:
                # Ending here would leave old figures on show as if they were current.
                if (problem := f"the console failed to read the pipeline: {error!r}") != self.problem:
                    log.exception("Reading the pipeline failed.")
                self._report(problem)
            self._closing.wait(_RETRY_SECONDS)
