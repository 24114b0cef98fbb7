"""Against Apicurio Registry. One test holds all, so that a parallel run starts one registry."""

import json

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from driftmill.config import Fields
from driftmill.records.decoder import RecordDecoder, RegistryUnavailable
from tests.messages.reading import causes, column, decode, features
from tests.messages.shipped import ORDER_FEATURES, SHOP_PROTO, debezium, shop_descriptors
from tests.pipeline import Worker, configured, read, scan, send
from tests.real_registry import running_registry


def avro_record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": k, "type": v} for k, v in fields.items()]}


def framed(schema_id, payload):
    return b"\0" + schema_id.to_bytes(4) + payload


def sound_messages(client, order):
    """Each has the id 7."""
    body, by_topic = order.SerializeToString(), {"subject.name.strategy": lambda topic, _: topic.topic}
    row, origin = avro_record("Row", id="long", amount="double"), avro_record("Source", connector="string")
    change = avro_record("Envelope", before=["null", row], after=["null", "Row"], source=origin, op="string")
    # Java's serializer registers a schema's text, and Python's its descriptor.
    text = client.register_schema("shop", Schema(SHOP_PROTO, "PROTOBUF"))
    source = 'syntax = "proto3"; import "shop.proto"; message Sale { int64 id = 1; shop.Other other = 2; }'
    sale = client.register_schema(
        "sale", Schema(source, "PROTOBUF", [SchemaReference("shop.proto", "shop", 1)])
    )
    client.register_schema("row", Schema(json.dumps(row), "AVRO"))
    outer = Schema(
        json.dumps(avro_record("Outer", id="long", row="Row")), "AVRO", [SchemaReference("Row", "row", 1)]
    )
    return [
        AvroSerializer(client, json.dumps(change), conf=by_topic)(
            debezium({"id": 7, "amount": 1.1}), SerializationContext("changes", MessageField.VALUE)
        ),
        ProtobufSerializer(type(order), client, by_topic)(
            order, SerializationContext("orders", MessageField.VALUE)
        ),
        framed(text, b"\x02\x02" + body),
        framed(sale, b"\0\x08\x07\x12\x03\x0a\x01x"),
        framed(client.register_schema("outer", outer), b"\x0e\x02" + bytes(8)),
    ]


def test_sound_messages_are_rows_and_no_bad_one_passes_for_an_outage(config, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with running_registry() as url:
        sound = sound_messages(SchemaRegistryClient({"url": url}), shop_descriptors(tmp_path)[1])
        batches = decode(sound, RecordDecoder(Fields(), url)).batches
        referring = [{"other.text": "x"}, {"row.amount": 0}]
        assert features(batches) == [{"amount": 1.1}, ORDER_FEATURES, ORDER_FEATURES, *referring]
        assert column(batches, "ids") == [7] * 5

        bad = [framed(schema_id, b"x") for schema_id in (2**32 - 1, 2**31, 2**31 - 1, 0, 999)]
        bad += ['{"a":1}'.encode("utf-16-be"), *(message[:5] for message in sound)]
        bad += [sound[0][:-3], sound[2][:-1], sound[2][:5] + b"\x02\x7e", sound[2][:5] + b"\xff" * 9]
        decoded = decode(bad, RecordDecoder(Fields(), url))
        assert causes(decoded) == [(index, "bad-schema") for index in range(len(bad))]

        with pytest.raises(RegistryUnavailable):
            decode(sound, RecordDecoder(Fields(), f"{url}/wrong"))

        config = configured(config, "elm", schema_registry=url)
        send(config, "records", [*bad, *sound])
        send(config, "labels", bad[:1])
        with Worker(config):
            assert [each["id"] for each in read(config, "predictions", len(sound))] == [7] * 5
            assert len(list(scan(config, "dead_letters", len(bad) + 1))) == len(bad) + 1
    with pytest.raises(RegistryUnavailable):
        decode(sound, RecordDecoder(Fields(), url))
