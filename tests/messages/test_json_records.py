import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftmill import limits
from driftmill.config import Fields
from driftmill.errors import UserError
from driftmill.records import decoder as decoder_module
from driftmill.records.decoder import LabelDecoder, RecordDecoder
from tests.messages.reading import causes, column, decode, features


def nested(depth):
    return b'{"a":' * depth + b"1" + b"}" * depth


def test_objects_and_arrays_flatten_to_dotted_names():
    record = {
        "n": 1,
        "text": "250",
        "tls": {"version": "v1"},
        "v": [1, None, 3],
        "hops": [{"ttl": 9}],
        "no": [],
    }
    assert features(decode([record]).batches) == [
        {"n": 1, "text": 250, "tls.version": "v1", "v.0": 1, "v.2": 3, "hops.0.ttl": 9}
    ]


def test_ids_and_labels_keep_their_type_and_stay_out_of_the_features():
    given = ["3", 3, 3.5, 2**63 + 1]
    batches = decode([{"id": value, "label": value, "x": 1} for value in given] + [{"label": True}]).batches
    assert repr(column(batches, "ids")) == repr([*given, "at:4"])
    assert repr(column(batches, "labels")) == repr([*given, True])
    assert features(batches) == [{"x": 1}] * 4 + [{}]


def test_the_configured_fields_may_be_nested():
    batches = decode([{"meta": {"key": 7, "truth": "a"}, "x": 1}], id="meta.key", label="meta.truth").batches
    assert (column(batches, "ids"), column(batches, "labels"), features(batches)) == ([7], ["a"], [{"x": 1}])


def test_only_unlabelled_rows_keep_their_original():
    assert column(decode([b'{"x": 1}', b'{"x":2,"label":"a"}']).batches, "originals") == [b'{"x": 1}', None]


@pytest.mark.parametrize("spelling", [b"NaN", b"Infinity", b"-Infinity", b"1e999", b"9" * 400, b"null"])
def test_a_number_that_is_not_finite_is_missing(spelling):
    batches = decode([b'{"x":' + spelling + b',"y":2}']).batches
    assert features(batches) == [{"y": 2}]
    assert msgspec.json.decode(column(batches, "originals")[0])["y"] == 2


def test_a_byte_order_mark_does_no_harm():
    assert features(decode([b'\xef\xbb\xbf{"x":1}\r\n']).batches) == [{"x": 1}]


FAULTS = {
    "cut short": (b'{"x": 1', "broken-json"),
    "empty": (b"", "broken-json"),
    "two objects": (b'{"x":1}{"x":2}', "broken-json"),
    "latin-1": (b'{"x":"\xe9"}', "broken-json"),
    "half a surrogate pair": (b'{"x":"\\ud800"}', "broken-json"),
    "framed with no registry": (b"\0\0\0\0\1{}", "broken-json"),
    "tombstone": (None, "not-an-object"),
    "array": (b"[1]", "not-an-object"),
    "null": (b"null", "not-an-object"),
    "large": (b'{"x":1' + b" " * limits.RECORD_BYTES + b"}", "too-large"),
    "deep": (nested(limits.NESTING + 1), "too-deep"),
    "past the stack": (nested(80_000), "too-deep"),
    "wide": ({f"c{n}": n for n in range(limits.COLUMNS + 1)}, "too-many-columns"),
    "long array": ({"x": [0] * (limits.COLUMNS + 1)}, "too-many-columns"),
    "long name": ({"n" * (limits.NAME_LENGTH + 1): 1}, "name-too-long"),
    "object id": ({"id": {"a": 1}}, "bad-id"),
    "true id": ({"id": True}, "bad-id"),
    "huge id": ({"id": 2**64}, "bad-id"),
    "long id": ({"id": "i" * (limits.NAME_LENGTH + 1)}, "bad-id"),
    "array label": ({"label": ["a"]}, "bad-label"),
    "long label": ({"label": "l" * (limits.NAME_LENGTH + 1)}, "bad-label"),
}


@pytest.mark.parametrize(("message", "cause"), FAULTS.values(), ids=FAULTS)
def test_a_faulty_message_is_rejected_between_its_neighbours(message, cause):
    decoder = RecordDecoder(Fields())
    for _ in ("new shape", "known shape"):
        decoded = decode([{"x": 1}, message, {"x": 2}], decoder)
        assert causes(decoded) == [(1, cause)]
        assert features(decoded.batches) == [{"x": 1}, {"x": 2}]
        assert column(decoded.batches, "ids") == ["at:0", "at:2"]
        assert causes(decode([message], decoder)) == [(0, cause)]


def test_records_at_the_limits_are_taken():
    widest = {f"c{n}": n for n in range(limits.COLUMNS)}
    decoded = decode([nested(limits.NESTING), widest, {"n" * limits.NAME_LENGTH: 1}])
    assert list(map(len, features(decoded.batches))) == [1, limits.COLUMNS, 1]


@pytest.mark.parametrize("width", [1, 50])
def test_records_that_share_no_field_take_memory_in_proportion(width):
    decoder = RecordDecoder(Fields())
    for turn in range(2):
        records = [{f"f{turn}_{row}_{n}": row for n in range(width)} for row in range(600)]
        batches = decode(records, decoder).batches
        assert features(batches) == records
        assert sum(batch.rows.numbers.size for batch in batches) <= 128 * 600 + 16 * 600 * width
        assert decoder._shaped.width == 0


def test_other_suricata_events_are_passed_over():
    common = {"src_ip": "10.0.0.1", "dest_ip": "10.0.0.2"}
    flow = common | {"event_type": "flow", "flow_id": 2**60 + 1, "flow": {"pkts_toserver": 3}}
    decoded = decode([common | {"event_type": "dns", "flow_id": 1}, flow])
    assert (decoded.passed_over, column(decoded.batches, "ids")) == (1, [2**60 + 1])
    assert json.loads(column(decoded.batches, "originals")[0]) == flow


def test_zeek_endpoints_may_be_an_object_called_id():
    ends = {"orig_h": "10.0.0.1", "orig_p": 50000, "resp_h": "10.0.0.2", "resp_p": 53}
    dotted = {f"id.{name}": value for name, value in ends.items()}
    batches = decode([{"uid": "C1", "id": ends}, {"uid": "C2"} | dotted]).batches
    first, second = features(batches)
    assert (first, first["id.resp_p"], column(batches, "ids")) == (second, 53, ["C1", "C2"])


def test_an_unknown_format_is_refused_at_the_start():
    with pytest.raises(UserError, match="no format 'zeke'"):
        RecordDecoder(Fields(format="zeke"))


def test_known_shapes_never_take_the_general_way(monkeypatch):
    records = [
        {"id": 1, "a": 1, "b": "x", "c": {"d": 2}, "e": [1, 2]},
        {"a": None, "b": 3, "c": None, "e": [4]},
    ]
    decoder = RecordDecoder(Fields())
    first = features(decode(records, decoder).batches)
    monkeypatch.delattr(decoder_module, "parse_object")
    assert features(decode(records, decoder).batches) == first


NAMES = st.sampled_from(["id", "label", "a", "b", "c", "a.b", "a.0", "é", 'q"', ""])
SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**65), 2**65),
    st.floats(),
    st.sampled_from([0, 1, "", "7", "tcp", "?", "é"]),
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=4,
)
TIDY = st.fixed_dictionaries(
    {},
    optional={
        "id": SCALARS,
        "label": SCALARS,
        "a": st.floats() | st.integers(),
        "b": SCALARS,
        "c": st.none() | st.dictionaries(st.sampled_from("ab"), SCALARS),
        "v": st.lists(SCALARS, max_size=3),
    },
)
STREAMS = st.lists(TIDY, max_size=8) | st.lists(
    TIDY | st.dictionaries(NAMES, VALUES, max_size=4) | st.binary(max_size=6), max_size=8
)


def outcomes(decoded, count):
    """For each message, its cause of rejection or all that its row holds."""
    batches, rejected = decoded.batches, dict(causes(decoded))
    ids = ["given none" if str(row_id).startswith("at:") else row_id for row_id in column(batches, "ids")]
    typed = map(repr, zip(ids, column(batches, "labels"), column(batches, "originals"), strict=True))
    rows = iter(list(zip(typed, features(batches), strict=True)))
    return [rejected.get(index) or next(rows) for index in range(count)]


@settings(max_examples=200)
@given(earlier=STREAMS, messages=STREAMS)
def test_a_row_is_the_same_by_either_way_and_beside_any_neighbours(earlier, messages):
    general = RecordDecoder(Fields())
    general._shaped.decode = lambda messages: ({}, list(range(len(messages))))
    general._shaped.fits = lambda message: False
    alone = [outcomes(decode([message], general), 1)[0] for message in messages]
    decoder = RecordDecoder(Fields())
    decode(earlier, decoder)
    for _ in ("new shape", "known shape"):
        assert outcomes(decode(messages, decoder), len(messages)) == alone


@given(st.lists(st.tuples(st.integers(0, 60), st.binary(max_size=2)), max_size=3))
def test_a_garbled_record_is_a_row_or_a_reject(changes):
    sound = b'{"id":"f-1","bytes":420,"tls":{"v":"1.3"},"a":[1,2],"label":1}'
    garbled = bytearray(sound)
    for at, replacement in changes:
        garbled[at : at + 1] = replacement
    decoded = decode([sound, bytes(garbled)])
    assert len(features(decoded.batches)) + len(decoded.rejects) == 2


def test_labels_go_by_either_name_and_keep_their_type():
    messages = [
        b'{"id":1,"label":"3"}',
        b'{"uid":"C","class":3,"label":"x","by":"me"}',
        b'{"id":2,"label":false}',
    ]
    decoded = LabelDecoder(Fields(id="uid", label="class")).decode(messages)
    assert repr((decoded.ids, decoded.labels, decoded.rejects)) == repr(([1, "C", 2], ["3", 3, False], []))


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (b"{", "broken-json"),
        (None, "not-an-object"),
        (b'{"label":"a"}', "bad-id"),
        (b'{"id":1}', "bad-label"),
        (b'{"id":1,"label":NaN}', "bad-label"),
        (b'{"id":1,"label":" "}', "bad-label"),
        (b'{"id":1,"label":{"a":1}}', "bad-label"),
    ],
)
def test_a_faulty_label_is_rejected(message, cause):
    decoded = LabelDecoder(Fields()).decode([message, b'{"id":1,"label":"a"}'])
    assert (causes(decoded), decoded.ids) == ([(0, cause)], [1])


def test_what_only_the_general_way_refuses_is_a_reject_too():
    start = b'{"a":NaN,"b":"'
    grows = start + b"x" * (limits.RECORD_BYTES - len(start) - 2) + b'"}'
    assert causes(decode([grows, {"x": 1}])) == [(0, "too-large")]
    decoder = RecordDecoder(Fields())
    decode([{"id": {"orig_h": "a"}, "x": 1}], decoder)
    decoded = decode([{"id": {}, "x": 1}, {"x": [{"a": 1}]}], decoder)
    assert (causes(decoded), features(decoded.batches)) == ([(0, "bad-id")], [{"x.0.a": 1}])


def test_a_label_message_may_spell_its_fields_as_a_record_may():
    decoded = LabelDecoder(Fields()).decode([b'{"ID": "r2", "Label": "a"}', b'{"label": "a"}'])
    assert (decoded.ids, decoded.labels, decoded.rejects[0].detail) == (["r2"], ["a"], "an id is needed")
