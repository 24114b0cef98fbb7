"""Avro and JSON Schema messages, framed as Confluent Schema Registry frames them."""

import os
from typing import Any

import msgspec

from driftmill.errors import UserError
from driftmill.records.rejects import Refused, RegistryUnavailable, check_size

USER_VARIABLE = "DRIFTMILL_REGISTRY_USERNAME"
PASSWORD_VARIABLE = "DRIFTMILL_REGISTRY_PASSWORD"
_HEADER_BYTES = 5
_TIMEOUT_SECONDS = 5
_to_json = msgspec.json.Encoder(decimal_format="number").encode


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
            from confluent_kafka.schema_registry.avro import AvroDeserializer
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
        self._read_avro = AvroDeserializer(self._client)

    def to_json(self, message: bytes) -> bytes:
        check_size(message)
        schema_id = int.from_bytes(message[1:_HEADER_BYTES])
        try:
            kind = self._client.get_schema(schema_id).schema_type or "AVRO"
        except Exception as error:
            if _is_unknown_schema(error):
                raise Refused("bad-schema", f"the registry has no schema {schema_id}") from None
            raise self._unavailable(error) from error
        if kind == "JSON":
            # The producer has validated it, and validating again would fetch any URL that the schema names.
            return message[_HEADER_BYTES:]
        if kind != "AVRO":
            raise Refused("bad-schema", f"schema {schema_id} is {kind}; Avro and JSON Schema are read")
        try:
            return _to_json(self._read_avro(message))
        except Exception as error:  # Bad bytes surface as nearly any exception, EOFError and IndexError too.
            # A schema that refers to others sends the reader back to the registry.
            if _is_outage(error):
                raise self._unavailable(error) from error
            raise Refused("bad-schema", f"does not match schema {schema_id}: {error!r}") from None

    def _unavailable(self, error: Exception) -> RegistryUnavailable:
        return RegistryUnavailable(f"the schema registry at {self._url} does not answer: {error}")


def _is_unknown_schema(error: Exception) -> bool:
    """The registry's own verdict. A plain 404 comes from a wrong URL, which is no fault of the message."""
    return getattr(error, "http_status_code", None) == 404 and getattr(error, "error_code", 0) > 40400


def _is_outage(error: Exception) -> bool:
    # The client is built on httpx or on httpx2, whichever is installed.
    from_http = hasattr(error, "http_status_code") or type(error).__module__.startswith("httpx")
    return from_http and not _is_unknown_schema(error)
