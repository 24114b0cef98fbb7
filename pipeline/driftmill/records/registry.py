"""Avro, JSON Schema and Protobuf messages, framed as Confluent Schema Registry frames them."""

import functools
import os
from collections import Counter
from typing import Any

from driftmill.errors import UserError
from driftmill.records.rejects import Refused, RegistryUnavailable

USER_VARIABLE = "DRIFTMILL_REGISTRY_USERNAME"
PASSWORD_VARIABLE = "DRIFTMILL_REGISTRY_PASSWORD"
_HEADER_BYTES = 5
_TIMEOUT_SECONDS = 5
_SCHEMAS_KEPT = 256
_TRIES = 20
"""Of a schema for which a working registry gives a server error, before its messages are dead letters."""
_ABOUT_THE_CLIENT = (401, 403, 407, 408, 429)
"""Credentials and quotas, which say nothing of the message."""


def is_framed(message: bytes | None) -> bool:
    """A zero byte, which starts no JSON text, and then a schema's id."""
    return message is not None and len(message) >= _HEADER_BYTES and message[0] == 0


class Registry:
    def __init__(self, url: str) -> None:
        if "@" in url:
            raise UserError(
                f"keep credentials out of `schema_registry`: set {USER_VARIABLE} and {PASSWORD_VARIABLE}"
            )
        try:
            from confluent_kafka.schema_registry import SchemaRegistryClient

            from driftmill.records.registry_avro import RegisteredAvro
            from driftmill.records.registry_protobuf import RegisteredProtobuf
        except ImportError as error:
            raise UserError("`schema_registry` needs the extra: pip install 'driftmill[registry]'") from error
        # Intake retries, so that it can stay in its consumer group meanwhile.
        settings: dict[str, Any] = {"url": url, "timeout": _TIMEOUT_SECONDS, "max.retries": 0}
        if user := os.environ.get(USER_VARIABLE):
            settings["basic.auth.user.info"] = f"{user}:{os.environ.get(PASSWORD_VARIABLE, '')}"
        try:
            self._client = SchemaRegistryClient(settings)
        except ValueError as error:
            raise UserError(f"wrong setting: `schema_registry`: {error}") from error
        self._url = url
        self._kinds = {"AVRO": RegisteredAvro, "PROTOBUF": RegisteredProtobuf}
        self._reader = functools.lru_cache(maxsize=_SCHEMAS_KEPT)(self._make_reader)
        self._failures: Counter[int] = Counter()

    def to_json(self, message: bytes) -> bytes:
        schema_id = int.from_bytes(message[1:_HEADER_BYTES], signed=True)
        if schema_id < 0:
            raise Refused("bad-schema", f"{schema_id} cannot be the id of a schema")
        try:
            return self._read(schema_id, message)
        except Refused:
            raise
        except Exception as error:
            raise self._blame(schema_id, error) from error

    def _read(self, schema_id: int, message: bytes) -> bytes:
        if self._client.get_schema(schema_id, fmt="serialized").schema_type == "JSON":
            # The producer has validated it, and validating again would fetch any URL that the schema names.
            return message[_HEADER_BYTES:]
        try:
            if isinstance(reader := self._reader(schema_id), str):
                raise Refused("bad-schema", reader)
            return reader.to_json(message[_HEADER_BYTES:])
        except Exception as error:  # Bad bytes surface as nearly any exception, EOFError and IndexError too.
            # A schema that refers to others sends the reader back to the registry.
            if isinstance(error, Refused) or _is_from_http(error):
                raise
            raise Refused("bad-schema", f"does not match schema {schema_id}: {error!r}") from None

    def _make_reader(self, schema_id: int) -> Any:
        """The schema's reader, or why there is none: a verdict is kept too, as compiling is slow."""

        def fetch(reference: Any) -> Any:
            return self._client.get_version(reference.subject, reference.version, True, "serialized").schema

        schema = self._client.get_schema(schema_id, fmt="serialized")
        if (kind := schema.schema_type or "AVRO") not in self._kinds:
            return f"schema {schema_id} is {kind}; Avro, JSON Schema and Protobuf are read"
        try:
            return self._kinds[kind](schema, fetch)
        except Refused as refused:
            return refused.detail

    def _blame(self, schema_id: int, error: Exception) -> Refused | RegistryUnavailable:
        """The message is at fault if the registry says so, or fails for this schema but serves others."""
        status, code = getattr(error, "http_status_code", 0), getattr(error, "error_code", 0)
        if status == 404 and isinstance(code, int) and 40400 < code < 40500:
            return Refused("bad-schema", f"the registry lacks schema {schema_id}, or one that it refers to")
        if status >= 400 and status not in _ABOUT_THE_CLIENT and self._is_well():
            if len(self._failures) > _SCHEMAS_KEPT:
                self._failures.clear()
            self._failures[schema_id] += 1
            if status < 500 or self._failures[schema_id] > _TRIES:
                return Refused("bad-schema", f"the registry is up, but refuses schema {schema_id}: {error}")
        else:
            self._failures.clear()
        return RegistryUnavailable(f"the schema registry at {self._url} does not answer: {error}")

    def _is_well(self) -> bool:
        """A wrong URL gives a 404 here too."""
        try:
            return isinstance(self._client.get_subjects(limit=1), list)
        except Exception:
            return False


def _is_from_http(error: Exception) -> bool:
    # The client is built on httpx or on httpx2, whichever is installed.
    return hasattr(error, "http_status_code") or type(error).__module__.startswith("httpx")
