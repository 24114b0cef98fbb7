"""Event times, entities and carried fields on their way from a record to an operator."""

import json

import numpy as np
import pytest

from driftmill.config import Fields
from driftmill.entries import Records
from driftmill.records.decoder import RecordDecoder
from driftmill.rows import Batch
from driftmill.wire.log import decode_entry, encode_entry
from driftmill_producers.sources import open_source

CARD = 4111111111111111111
NAMED = Fields(time="at", entities=("card", "shop"), carry=("note", "amount"))
FLOW = {"ts": 1.7e9, "id.orig_h": "10.0.0.1", "id.resp_h": "10.0.0.2", "id.resp_p": 22, "conn_state": "REJ"}


def decoded(records, fields):
    messages = [json.dumps(record).encode() for record in records]
    return Batch.join(RecordDecoder(fields).decode(messages, str).batches)


@pytest.mark.parametrize(
    "at", [1700000000, 1700000000e3, 1700000000 * 10**6, 1700000000 * 10**9, "2023-11-14T23:13:20+01:00"]
)
def test_a_time_is_read_in_any_unit(at):
    assert decoded([{"at": at, "amount": 1}], NAMED).times.tolist() == [1.7e9]


def test_a_topic_and_a_file_give_the_same_and_no_entity_is_a_feature(tmp_path):
    records = [{"at": 5 + n, "card": CARD + n, "shop": "a", "amount": 3, "note": "x"} for n in range(2)]
    path = tmp_path / "cards.csv"
    path.write_text("\n".join(",".join(map(str, row)) for row in [records[0], *map(dict.values, records)]))
    for batch in decoded(records, NAMED), next(open_source(str(path), NAMED, "none").batches()):
        assert batch.times.tolist() == [5, 6]
        assert batch.entities.tolist() == [[str(CARD), "a"], [str(CARD + 1), "a"]]
        assert json.dumps(batch.carried_fields()[0]) == '{"note": "x", "amount": 3}'
        assert batch.rows.number_names + batch.rows.category_names == ("amount", "note")


def test_a_format_names_its_entities_only_when_asked():
    plain, asked = decoded([FLOW], Fields()), decoded([FLOW], Fields(find_entities=True))
    assert plain.times is plain.entities is plain.flows is plain.carried is None
    assert asked.entities.tolist() == [["10.0.0.1", "10.0.0.2"]]
    np.testing.assert_equal(asked.flows, [[22, np.nan, 1]])
    assert asked.rows.number_names == plain.rows.number_names


def test_a_label_is_never_an_entity():
    assert decoded([{"x": 1, "label": "bad"}], Fields(entities=("label",))).entities.tolist() == [[None]]


def test_they_survive_joining_slicing_and_the_log():
    full = decoded([{"at": 7, "shop": "a", "amount": 1.5}], NAMED)
    joined = Batch.join([decoded([{"amount": 2}], Fields()), full, full])[:2].with_labels(None)
    batch = decode_entry(*encode_entry(Records(0.0, joined.numbered_from(8)))).batch
    np.testing.assert_equal(batch.times, [np.nan, 7])
    assert (batch.ids.tolist(), batch.entity_names) == ([8, 9], ("card", "shop"))
    assert batch.entities.tolist() == [[None, None], [None, "a"]]
    assert [fields["amount"] for fields in batch.carried_fields()] == [None, 1.5]
