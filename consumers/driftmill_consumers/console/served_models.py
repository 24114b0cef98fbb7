"""Keeps the newest stored models loaded, so that a prediction never waits for Kafka."""

import contextlib
import threading

from driftmill.config import Config
from driftmill.errors import UserError
from driftmill.kafka.model_store import ModelStore, StoredModel
from driftmill.wire.history import ModelVersion
from driftmill_consumers.console.background import Background

_REFRESH_SECONDS = 1.0


class ServedModels(Background):
    """A model is loaded once it has been asked for. While Kafka is away, those go on answering."""

    def __init__(self, config: Config) -> None:
        self.stored: list[str] = []
        """The operators that have a snapshot."""
        self.loaded: dict[str, StoredModel] = {}
        self.in_use = threading.Lock()
        """To be held while any model works: they have caches, and the warnings filter is the process's."""
        self._config = config
        self._store: ModelStore | None = None
        self._loading = threading.Lock()
        super().__init__()

    def load(self, operator: str) -> StoredModel:
        with self._loading:
            self.loaded[operator] = found = self._open_store().newest(operator)
            return found

    def versions(self, operator: str) -> list[ModelVersion]:
        return self._open_store().versions(operator)

    def _open_store(self) -> ModelStore:
        self.require_kafka()
        assert self._store is not None
        return self._store

    def _follow(self) -> None:
        # It is kept through an outage, and reads on from where it was.
        store = self._store = self._store or ModelStore(self._config)
        while True:
            self.stored = store.operators()
            self._report(None)
            for operator in list(self.loaded):
                with contextlib.suppress(UserError):
                    self.load(operator)
                    continue
                # Unless Kafka is away, which raises here, the model has been reset or is damaged.
                store.versions(operator)
                self.loaded.pop(operator, None)
            if self._closing.wait(_REFRESH_SECONDS):
                return
