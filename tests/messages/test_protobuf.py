import pytest

from driftmill.config import Fields
from driftmill.errors import UserError
from driftmill.records.decoder import RecordDecoder
from tests.files.helpers import read, write
from tests.messages.reading import causes, column, decode, features
from tests.messages.shipped import GOFLOW2, ORDER_FEATURES, goflow2_binary, prefixed, shop_descriptors


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    path, order = shop_descriptors(tmp_path_factory.mktemp("shop"))
    return Fields(protobuf=path, protobuf_message="shop.Order", time="placed"), order


def test_a_descriptor_file_reads_messages_with_a_length_prefix_or_without(shop, tmp_path):
    fields, order = shop
    body = order.SerializeToString()
    batches = decode([body, prefixed(body), {"id": 8}], RecordDecoder(fields)).batches
    assert features(batches) == [ORDER_FEATURES, ORDER_FEATURES, {}]
    assert (column(batches, "ids"), column(batches, "labels")) == ([7, 7, 8], ["ok", "ok", None])
    assert column(batches, "times")[0] == 1.7e9
    assert read(write(tmp_path, prefixed(body) * 2), fields=fields) == ([ORDER_FEATURES] * 2, ["ok"] * 2)
    with pytest.raises(UserError, match="cut short"):
        read(write(tmp_path, prefixed(body)[:-1]), fields=fields)


def test_a_first_tag_that_equals_the_length_is_no_prefix(shop):
    fields, order = shop
    body = type(order)(id=24, amount=2, channel=1).SerializeToString()
    assert body[0] == len(body) - 1
    assert features(decode([body], RecordDecoder(fields)).batches) == [{"amount": 2, "channel": "SHOP"}]


def test_bytes_of_another_type_are_dead_letters(shop):
    decoded = decode([b"\xff\x01", b"\xf8\x07\x01", b"plain words", b'{"a": '], RecordDecoder(shop[0]))
    assert causes(decoded) == [(0, "bad-schema"), (1, "bad-schema"), (2, "bad-schema"), (3, "broken-json")]


def test_countless_empty_parts_are_refused_before_they_unfold(shop):
    (reject,) = decode([b"\x2a\x00" * 200_000], RecordDecoder(shop[0])).rejects
    assert reject.cause == "too-many-columns"


def test_a_wrong_descriptor_setting_is_refused_at_the_start(shop, tmp_path):
    path = shop[0].protobuf
    for fields, words in [
        (Fields(protobuf=path), "protobuf_message.*shop.Order"),
        (Fields(protobuf=path, protobuf_message="Nothing"), "protobuf_message"),
        (Fields(protobuf=path.replace(".desc", ".proto")), "protoc --include_imports"),
        (Fields(protobuf=str(tmp_path / "absent")), "cannot read"),
    ]:
        with pytest.raises(UserError, match=words):
            RecordDecoder(fields)


def test_goflow2_s_binary_reads_as_its_json_whatever_its_length(tmp_path):
    messages = [goflow2_binary(as_path=[0] * count) for count in range(40)]
    assert any(message.startswith(b"{") for message in messages)
    decoded = decode(messages, format="goflow2", ignore=("as_path",), find_entities=True)
    (expected,), rows = features(decode([GOFLOW2]).batches), features(decoded.batches)
    assert [{name: row[name] for name in expected} for row in rows] == [expected] * 40
    assert {value for name, value in rows[0].items() if name not in expected} == {0, "0"}
    assert column(decoded.batches, "entities")[0] == ["192.0.2.1", "2001:db8::2"]
    path = write(tmp_path, b"\n".join(messages))
    assert read(path, fields=Fields(format="goflow2", ignore=("as_path",)))[0] == rows
    with pytest.raises(UserError, match="--format goflow2"):
        read(path)


def test_unconfigured_its_dead_letter_says_what_to_set(shop):
    body = shop[1].SerializeToString()
    details = [reject.detail for reject in decode([goflow2_binary(), prefixed(body), body, b"hi"]).rejects]
    assert 'goflow2\'s length-prefixed Protobuf; set `fields.format = "goflow2"`' in details[0]
    assert "like length-prefixed Protobuf; set `fields.protobuf`" in details[1]
    assert "like Protobuf; set `fields.protobuf`" in details[2]
    assert "Protobuf" not in details[3]
