"""Against confluent-kafka's own serializers, and a loopback server that can be made to fail."""

import base64
import json
import threading
from datetime import UTC, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from driftmill.config import Fields
from driftmill.errors import UserError
from driftmill.records.decoder import LabelDecoder, RecordDecoder, RegistryUnavailable
from driftmill.records.registry import PASSWORD_VARIABLE, USER_VARIABLE
from tests.messages.reading import causes, column, decode, features

AVRO_TYPES = {
    "id": "long",
    "bytes": "double",
    "proto": ["null", "string"],
    "price": {"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2},
    "seen": {"type": "long", "logicalType": "timestamp-millis"},
    "label": ["null", "string"],
}
AVRO = json.dumps(
    {"type": "record", "name": "Flow", "fields": [{"name": k, "type": v} for k, v in AVRO_TYPES.items()]}
)
JSON_SCHEMA = json.dumps({"title": "Flow", "type": "object"})
SCHEMAS = {
    "1": {"schema": AVRO},
    "2": {"schema": JSON_SCHEMA, "schemaType": "JSON"},
    "3": {"schema": 'syntax = "proto3";', "schemaType": "PROTOBUF"},
    "5": {"schema": '{"type":"record","name":"Link","fields":[{"name":"next","type":["int","Link"]}]}'},
    "6": {"schema": '{"type":"array","items":{"type":"record","name":"Nothing","fields":[]}}'},
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.authorization = self.headers["Authorization"]
        schema = SCHEMAS.get(self.path.partition("?")[0].removeprefix("/schemas/ids/"))
        status, body = (
            (200, schema) if schema else (404, {"error_code": 40403, "message": "Schema not found"})
        )
        if self.server.failure:
            status, body = self.server.failure, {"error_code": self.server.failure, "message": "No"}
        elif self.path.startswith("/subjects"):
            status, body = 200, []
        elif self.path.startswith(("/schemas/ids/400", "/schemas/ids/404", "/schemas/ids/500")):
            status, body = (
                int(self.path.removeprefix("/schemas/ids/")[:3]),
                {"error_code": 0, "message": "No"},
            )
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.failure, server.url = None, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def messages():
    """One Avro and one JSON Schema message, whose schemas get the ids 1 and 2."""
    client, context = (
        SchemaRegistryClient.new_client({"url": "mock://"}),
        SerializationContext("t", MessageField.VALUE),
    )
    flow = {"id": 7, "bytes": 420.0, "proto": "tcp", "price": Decimal("1.25"), "label": "WWW"}
    avro = AvroSerializer(client, AVRO)(flow | {"seen": datetime(2020, 1, 1, tzinfo=UTC)}, context)
    framed = JSONSerializer(JSON_SCHEMA, client)({"id": "j", "bytes": 9}, context)
    # The in-process registry numbers every schema 1.
    return avro, framed.replace(b"\0\0\0\0\1", b"\0\0\0\0\2")


def test_avro_json_schema_and_plain_json_share_a_topic(registry, messages):
    batches = decode([*messages, {"bytes": 1}], RecordDecoder(Fields(), registry.url)).batches
    assert features(batches) == [{"bytes": 420, "proto": "tcp", "price": 1.25}, {"bytes": 9}, {"bytes": 1}]
    assert (column(batches, "ids"), column(batches, "labels")) == ([7, "j", "at:2"], ["WWW", None, None])
    assert json.loads(column(batches, "originals")[1]) == {"id": "j", "bytes": 9}


def test_a_label_may_be_avro(registry, messages):
    decoded = LabelDecoder(Fields(), registry.url).decode(messages[:1])
    assert (decoded.ids, decoded.labels) == ([7], ["WWW"])


def test_bad_bytes_and_unknown_schemas_are_rejected(registry, messages):
    avro, _ = messages
    faulty = [avro[:length] for length in range(5, len(avro))] + [
        b"\0\0\0\0\3x",
        b"\0\0\0\0\4x",
    ]
    decoded = decode([*faulty, avro], RecordDecoder(Fields(), registry.url))
    assert causes(decoded) == [(index, "bad-schema") for index in range(len(faulty))]
    assert column(decoded.batches, "ids") == [7]


@pytest.mark.parametrize("status", [401, 404, 503])
def test_a_failing_registry_rejects_nothing_and_can_be_tried_again(registry, messages, status):
    decoder = RecordDecoder(Fields(), registry.url)
    registry.failure = status
    with pytest.raises(RegistryUnavailable, match=str(status)):
        decode([{"new": 1, "field": "x"}, *messages], decoder)
    registry.failure = None
    batches = decode([{}, *messages], decoder).batches
    assert (column(batches, "ids"), features(batches)[0]) == (["at:0", 7, "j"], {})


def test_avro_without_end_is_refused(registry):
    link, endless = b"\0\0\0\0\5", b"\0\0\0\0\6\xfe\xff\xff\xff\xff\x7f"
    decoded = decode(
        [link + b"\2" * 400_000, endless, link + b"\2\0\2"], RecordDecoder(Fields(), registry.url)
    )
    assert causes(decoded) == [(0, "bad-schema"), (1, "bad-schema")]
    assert features(decoded.batches) == [{"next.next": 1}]


def test_an_id_that_alone_fails_is_the_message_s_fault(registry):
    decoder = RecordDecoder(Fields(), registry.url)
    refused, unknown, failing = (b"\0" + schema_id.to_bytes(4) + b"x" for schema_id in (400, 404, 500))
    assert causes(decode([refused, unknown], decoder)) == [(0, "bad-schema"), (1, "bad-schema")]
    for _ in range(20):
        with pytest.raises(RegistryUnavailable):
            decode([failing], decoder)
    assert causes(decode([failing], decoder)) == [(0, "bad-schema")]


def test_a_stopped_registry_is_unavailable(registry, messages):
    registry.shutdown()
    registry.server_close()
    with pytest.raises(RegistryUnavailable):
        LabelDecoder(Fields(), registry.url).decode(messages)


def test_credentials_come_from_the_environment(registry, messages, monkeypatch):
    monkeypatch.setenv(USER_VARIABLE, "reader")
    monkeypatch.setenv(PASSWORD_VARIABLE, "se:cret")
    decode(messages, RecordDecoder(Fields(), registry.url))
    assert base64.b64decode(registry.authorization.split()[1]) == b"reader:se:cret"


def test_credentials_in_the_url_are_refused_unquoted(registry):
    with pytest.raises(UserError, match=PASSWORD_VARIABLE) as error:
        RecordDecoder(Fields(), registry.url.replace("//", "//reader:hunter2@"))
    assert "hunter2" not in str(error.value)
