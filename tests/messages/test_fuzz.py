"""Mutated messages end as rows or dead letters, or are passed over. DRIFTMILL_FUZZ_ROUNDS lengthens a run."""

import json
import os
import random
import sys

import pytest
from confluent_kafka.schema_registry import Schema

from driftmill.config import Fields
from driftmill.errors import UserError
from driftmill.records.decoder import LabelDecoder, RecordDecoder
from driftmill.records.registry_protobuf import RegisteredProtobuf
from driftmill.records.rejects import Refused
from tests.files.helpers import source, write
from tests.messages import shipped
from tests.messages.reading import column, decode, features

ROUNDS = int(os.environ.get("DRIFTMILL_FUZZ_ROUNDS", "12"))
KEYS = ["schema", "payload", "op", "after", "before", "source", "message", "json", "conn", "ts", "__deleted"]
KEYS += ["@timestamp", "log", "id", "label", "type"]
VALUES = [
    None,
    True,
    0,
    -1,
    1e308,
    2**70,
    "",
    "c",
    "d",
    "true",
    '{"a":',
    '{"a":1}',
    "é",
    [],
    {},
    [{}],
    {"ts": 1},
]
DECIMAL = {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "field": "price"}


def reshaped(value, rng):
    """Valid JSON with a part replaced, added or taken out."""
    if isinstance(value, list) and value:
        return [reshaped(item, rng) for item in value]
    if not isinstance(value, dict) or not value:
        return rng.choice(VALUES)
    key, choice = rng.choice(list(value)), rng.random()
    if choice < 0.2:
        return {other: inner for other, inner in value.items() if other != key}
    if choice < 0.5:
        return value | {rng.choice([key, *KEYS]): rng.choice([*VALUES, value])}
    return value | {key: reshaped(value[key], rng)}


def garbled(message, rng):
    at = rng.randrange(len(message) + 1)
    patch = rng.choice(
        [b"", rng.randbytes(1), rng.randbytes(4), b"\xff" * 9, b"[" * 3000, b"NaN", b"\\ud800"]
    )
    return message[:at] + patch + message[at + rng.choice([0, 1, len(patch), len(message)]) :]


def spelled(value):
    return value if isinstance(value, bytes) else json.dumps(value).encode()


def mutated(seeds, rng):
    seed = rng.choice(seeds)
    for _ in range(rng.randrange(3)):
        is_json = isinstance(seed, dict) and rng.random() < 0.75
        seed = reshaped(seed, rng) if is_json else garbled(spelled(seed), rng)
    return spelled(seed)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return shipped.shop_descriptors(tmp_path_factory.mktemp("shop"))


@pytest.mark.timeout(0 if ROUNDS > 100 else 300)
def test_every_message_is_accounted_for_and_nothing_grows(shop):
    (flow,), body = shipped.connections(1), shop[1].SerializeToString()
    seeds = [wrap(flow) for wrap in shipped.WRAPPERS.values()]
    seeds += [
        {"conn": flow},
        shipped.other_log(flow, trans_id=1),
        shipped.PMACCT,
        shipped.ECS,
        shipped.GOFLOW2,
    ]
    seeds += [shipped.connect({"price": "MDk="}, [DECIMAL | {"parameters": {"scale": "2"}}])]
    seeds += [shipped.vpc_line().encode(), shipped.goflow2_binary(), body, shipped.prefixed(body)]
    settings = [
        Fields(find_entities=True),
        Fields(format="goflow2", find_entities=True),
        Fields(protobuf=shop[0], protobuf_message="Order", record="payload", carry=("source.table",)),
        Fields(protobuf=shop[0], protobuf_message="Order"),
    ]
    decoders, labels = [RecordDecoder(fields) for fields in settings], LabelDecoder(Fields())
    rng, blocks, outcomes = random.Random(0), [], set()
    for turn in range(ROUNDS):
        # Few kinds at a time, as on a real topic, so that the decoder's quick ways are taken too.
        few = rng.sample(seeds, rng.choice([1, 2, len(seeds)]))
        messages = [mutated(few, rng) for _ in range(100)]
        for decoder in decoders:
            decoded = decode(messages, decoder)
            counts = (sum(map(len, decoded.batches)), len(decoded.rejects), decoded.passed_over)
            assert sum(counts) == len(messages), turn
            outcomes |= {place for place, count in enumerate(counts) if count}
        heard = labels.decode(messages)
        assert len(heard.ids) + len(heard.rejects) + heard.passed_kinds.total() == len(messages), turn
        blocks.append(sys.getallocatedblocks())
    assert outcomes == {0, 1, 2}
    assert blocks[-1] - blocks[ROUNDS // 2] < 100_000


def test_a_wrapped_row_is_the_same_whatever_came_before():
    rng, decoder = random.Random(1), RecordDecoder(Fields(format="plain"))
    seeds = [json.loads(shipped.as_bytes(wrap({"ts": 1, "x": 2}))) for wrap in shipped.WRAPPERS.values()]
    for _ in range(ROUNDS):
        few = [rng.choice(seeds)]
        for message in (mutated(few, rng) for _ in range(10)):
            used, new = decode([message], decoder).batches, decode([message], format="plain").batches
            assert (features(used), column(used, "labels")) == (features(new), column(new, "labels")), message


def test_a_registry_s_protobuf_is_a_record_or_refused(shop):
    rng, schema = random.Random(2), RegisteredProtobuf(Schema(shipped.SHOP_PROTO, "PROTOBUF"), None)
    outcomes = set()
    for _ in range(100 * ROUNDS):
        try:
            outcomes.add(
                type(json.loads(schema.to_json(mutated([b"\2\2" + shop[1].SerializeToString()], rng))))
            )
        except Refused:
            outcomes.add(Refused)
    assert outcomes == {dict, Refused}


def test_a_file_gives_rows_or_a_message(tmp_path):
    files = [
        (b"+1 1:0.5 3:2\n-1 qid:1 2:1e3 # x\n" * 2, Fields()),
        (f"{shipped.vpc_line()}\n{shipped.vpc_line(status='NODATA')}\n".encode() * 2, Fields()),
        (shipped.goflow2_binary() * 2, Fields(format="goflow2")),
        (shipped.as_bytes(shipped.connect(shipped.debezium({"x": 1}))) + b"\nnull\n", Fields()),
    ]
    rng, outcomes = random.Random(3), set()
    for content, fields in files * ROUNDS:
        try:
            outcomes.add(
                bool(list(source(write(tmp_path, mutated([content], rng)), fields=fields).batches()))
            )
        except UserError:
            outcomes.add(UserError)
    assert outcomes >= {True, UserError}
