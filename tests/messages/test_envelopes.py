import json

import pytest

from driftmill.config import Fields
from driftmill.errors import UserError
from driftmill.records.as_trained import TrainedReading
from driftmill.records.decoder import LabelDecoder, RecordDecoder
from driftmill.records.topic_decoder import TopicDecoder
from driftmill_producers.replay.encoding import placed
from tests.files.helpers import inspect, source, write
from tests.messages.reading import causes, column, decode, features
from tests.messages.shipped import (
    WRAPPERS,
    as_bytes,
    beat,
    connect,
    connections,
    debezium,
    logstash,
    other_log,
    zeek_plugin,
)

FLOWS = connections(12, labelled=True)
ORDER = {"id": 1, "amount": 9.5, "label": "ok"}


def rows(batches):
    batches = list(batches)
    return features(batches), column(batches, "ids"), column(batches, "labels")


def as_file(folder, messages):
    return write(folder, b"\n".join(as_bytes(message) or b"null" for message in messages))


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_wrapped_records_read_as_bare_ones_on_a_topic_and_in_a_file(wrap, tmp_path):
    bare, wrapped, decoder = rows(decode(FLOWS).batches), list(map(wrap, FLOWS)), RecordDecoder(Fields())
    for _ in ("new shape", "known shape"):
        assert rows(decode(wrapped, decoder).batches) == bare
    assert rows(decode([*FLOWS[:5], *wrapped[5:]], decoder).batches) == bare
    assert rows(source(as_file(tmp_path, wrapped)).batches()) == bare
    (unlabelled,) = connections(1)
    assert json.loads(column(decode([wrap(unlabelled)]).batches, "originals")[0]) == unlabelled


@pytest.mark.parametrize("name", [name for name in WRAPPERS if "zeek" not in name])
def test_a_label_may_be_wrapped(name):
    decoded = LabelDecoder(Fields()).decode([as_bytes(WRAPPERS[name](ORDER))])
    assert (decoded.ids, decoded.labels, decoded.rejects) == ([1], ["ok"], [])


def test_filebeat_s_own_fields_are_dropped_from_a_line_that_it_parsed():
    assert rows(decode([beat(**ORDER)]).batches) == rows(decode([ORDER]).batches)


def test_what_holds_no_row_is_counted_by_kind(tmp_path):
    messages = [
        debezium(ORDER),
        debezium(None, "d", ORDER),
        None,
        connect(None),
        ORDER | {"__deleted": "true"},
        {"source": {"connector": "postgresql"}, "op": "t"},
    ]
    kinds = {"debezium-delete": 2, "tombstone": 2, "debezium-truncate": 1}
    decoded, found = decode(messages), inspect(as_file(tmp_path, messages))
    assert (decoded.passed_kinds, decoded.rejects, column(decoded.batches, "ids")) == (kinds, [], [1])
    assert (found["passed_over_kinds"], found["passed_over"], found["rows"]) == (kinds, 5, 1)
    labels = LabelDecoder(Fields()).decode(list(map(as_bytes, messages)))
    assert (labels.passed_kinds, labels.ids) == (kinds, [1])


OTHER_LOGS = [
    ("dns", other_log(FLOWS[0], proto="udp", trans_id=4, query="example.org")),
    ("http", other_log(FLOWS[1], trans_depth=1, uri="/", request_body_len=0)),
    ("ssl", other_log(FLOWS[2], established=True)),
    ("files", {"ts": 1.7e9, "fuid": "F1", "duration": 0.5, "seen_bytes": 9}),
    ("x509", {"ts": 1.7e9, "certificate.serial": "0A", "certificate.not_valid_after": 1.8e9}),
    ("modbus", other_log(FLOWS[3], func="READ_COILS")),
]


@pytest.mark.parametrize("tag", [zeek_plugin, lambda record, _="": record], ids=["tagged", "untagged"])
def test_zeek_s_other_logs_are_passed_over_together_or_alone(tag, tmp_path):
    others = [tag(record, log) for log, record in OTHER_LOGS]
    kinds = {"zeek-dns": 1, "zeek-http": 1, "zeek-ssl": 1, "zeek-files": 1, "zeek-other": 2}
    messages = [*others, *map(tag, FLOWS)]
    decoded, bare = decode(messages), decode(FLOWS)
    assert (decoded.passed_kinds, rows(decoded.batches)) == (kinds, rows(bare.batches))
    assert set(decoded.names[0]) == set(bare.names[0])
    assert [decode([other]).passed_over for other in others] == [1] * len(others)
    found = inspect(as_file(tmp_path, messages))
    assert (found["passed_over_kinds"], found["columns"]) == (
        kinds,
        inspect(as_file(tmp_path, FLOWS))["columns"],
    )
    dns = decode(messages, format="zeek-dns")
    assert [row["query"] for row in features(dns.batches)] == ["example.org"]


def test_a_file_of_one_other_zeek_log_is_read_as_that_log(tmp_path):
    found = inspect(as_file(tmp_path, [OTHER_LOGS[0][1]] * 3))
    assert (found["format"], found["rows"], found["passed_over"]) == ("zeek-dns", 3, 0)
    with pytest.raises(UserError, match="1 passed over as zeek-dns; --format"):
        inspect(as_file(tmp_path, [zeek_plugin(OTHER_LOGS[0][1], "dns")]))


def test_a_file_of_several_logs_without_connections_keeps_them_all(tmp_path):
    found = inspect(as_file(tmp_path, [record for _, record in OTHER_LOGS[:2]]))
    assert (found["format"], found["rows"], found["passed_over"]) == ("zeek-all", 2, 0)


def test_a_topic_s_other_logs_are_records_until_a_connection_comes():
    decoder, others = TopicDecoder(Fields()), [as_bytes(record) for _, record in OTHER_LOGS[:2]]
    assert column(decoder.decode(others, str).batches, "ids") == [flow["uid"] for flow in FLOWS[:2]]
    assert decoder.decode([*others, as_bytes(FLOWS[0])], str).passed_over == 2
    assert decoder.decode(others, str).passed_over == 2


def test_a_model_of_other_logs_reads_them_and_a_model_of_connections_does_not():
    others = [as_bytes(record) for _, record in OTHER_LOGS[:2]]
    assert TrainedReading(Fields(), ["query", "uri"]).decode(others).passed_over == 0
    assert TrainedReading(Fields(), ["conn_state", "proto"]).decode(others).passed_over == 2


def test_connect_s_decimals_are_numbers():
    decimal = {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}
    loose = {"type": "struct", "name": "io.debezium.data.VariableScaleDecimal", "field": "rate"}
    after = {"type": "struct", "field": "after", "fields": [decimal | {"field": "price"}, loose]}
    row = {"price": "MDk=", "rate": {"scale": 1, "value": "/w=="}}
    decoded = decode([connect(debezium(each), [after]) for each in (row, {"price": 2.5}, {"price": "?"})])
    assert features(decoded.batches) == [{"price": 123.45, "rate": -0.1}, {"price": 2.5}]
    assert causes(decoded) == [(2, "bad-schema")]


LOOK_ALIKES = [
    {"schema": "v2", "payload": {"x": 1}},
    {"schema": {"name": "mine"}, "payload": {"x": 1}},
    {"op": "u", "before": 1, "after": 2},
    {"op": "add", "source": {"x": 1}, "after": {"x": 2}},
    {"message": '{"x": 1}'},
    {"@timestamp": "2024-05-06T07:08:09Z", "message": "{main} has started"},
    {"conn": {"x": 1}},
    {"conn": {"ts": 1}, "other": {"x": 1}},
]


@pytest.mark.parametrize("record", LOOK_ALIKES)
def test_a_record_that_only_resembles_an_envelope_is_left_alone(record):
    decoder = RecordDecoder(Fields())
    decode([zeek_plugin(FLOWS[0])], decoder)
    assert rows(decode([record], decoder).batches) == rows(decode([record], record=".").batches)


def test_an_envelope_is_opened_though_bare_records_have_shown_its_fields():
    decoder = RecordDecoder(Fields())
    decode([logstash(ORDER) | {"message": "hello"}], decoder)
    assert features(decode([logstash(ORDER)], decoder).batches) == [{"amount": 9.5}]


def test_a_path_names_the_record_in_any_other_envelope(tmp_path):
    messages = [
        {"id": 5, "kind": "a", "v": 1, "event": {"data": {"x": 1}}},
        {"id": 6, "event": {"data": '{"x": 2, "id": 7, "kind": "b"}'}},
        {"x": 3},
    ]
    expected = ([{"x": 1}, {"x": 2}], [5, 7], ["a", "b"])
    decoded = decode(messages, record="event.data", label="kind")
    assert (rows(decoded.batches), causes(decoded)) == (expected, [(2, "no-record")])
    assert (
        rows(source(as_file(tmp_path, messages), "kind", Fields(record="event.data")).batches()) == expected
    )
    assert LabelDecoder(Fields(record="event.data")).decode([as_bytes(ORDER)]).labels == ["ok"]


def test_replay_puts_records_at_the_path():
    decoded = decode(placed([as_bytes(ORDER)], "event.data"), record="event.data")
    assert rows(decoded.batches) == rows(decode([ORDER]).batches)


def test_a_named_field_of_the_envelope_is_kept():
    (batch,) = decode([beat(message=json.dumps(ORDER))], entities=("agent.name",)).batches
    assert (batch.entities.tolist(), features([batch])) == ([["a"]], [{"amount": 9.5}])


def test_settings_written_for_the_envelope_keep_their_meaning(tmp_path):
    decoded = decode([connect(ORDER)], id="payload.id", label="payload.label")
    assert (column(decoded.batches, "ids"), column(decoded.batches, "labels")) == ([1], ["ok"])
    assert inspect(as_file(tmp_path, [connect(ORDER)]), "payload.label")["classes"] == {"ok": 1}


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (beat(message='{"amount": 9'), "broken-json"),
        (beat(message="1700000000.000000\tC1\t192.0.2.1"), "no-record"),
        (connect(connect(connect(connect(connect(ORDER))))), "too-deep"),
        (connect({"id": [1]}), "bad-id"),
    ],
)
def test_a_faulty_record_in_a_sound_envelope_is_a_dead_letter(message, cause):
    assert causes(decode([message])) == [(0, cause)]
