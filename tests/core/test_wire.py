import numpy as np
import pytest

from driftmill import limits
from driftmill.config import Fields
from driftmill.entries import Labelled
from driftmill.errors import UserError
from driftmill.events import Prediction
from driftmill.rows import Batch, Rows
from driftmill.wire.log import decode_entry, encode_entry, partition_of
from driftmill.wire.predictions import decode_predictions, encode_arrow, encode_json
from driftmill.wire.saved import Damaged, Description, pack, unpack
from driftmill.wire.snapshots import assemble, snapshot_messages


def saved(sequence, size=2_000_000):
    description = Description(operator=None, fields=Fields(), time=0, sequence=sequence)
    return pack(description, np.random.default_rng(sequence).bytes(size))


def test_a_large_entry_is_split_into_parts_that_are_no_repeats_of_each_other():
    count = 5000
    batch = Batch.of(Rows.from_numbers(np.ones((count, 60))), list(range(count)), ["a"] * count)
    messages = list(encode_entry(Labelled(1.0, batch, np.ones(count, bool), 0, 1 << 20)))
    parts = [decode_entry(message) for message in messages]
    assert len(parts) > 2
    assert max(map(len, messages)) < 1_000_000
    assert [i for part in parts for i in part.batch.ids] == list(range(count))
    assert (np.diff([part.source_offset for part in parts]) > 0).all()


def test_ever_new_field_names_widen_neither_a_join_nor_the_log():
    rows = [Rows.from_numbers(np.ones((1, 31)), ["x", *(f"{i}.{k}" for k in range(30))]) for i in range(400)]
    batch = Batch.of(Rows.join(rows), list(range(400)), ["a"] * 400)
    assert len(batch.rows.number_names) == limits.COLUMNS
    messages = list(encode_entry(Labelled(1.0, batch, np.ones(400, bool), 0)))
    assert sum(map(len, messages)) < batch.rows.numbers.nbytes / 10
    again = Rows.join([decode_entry(message).batch.rows for message in messages])
    assert again.numbers[:, again.number_names.index("x")].tolist() == [1] * 400


def test_an_id_has_one_partition_however_it_is_spelled():
    assert partition_of([7, "7", 7.0, "f-17"], 1000).tolist() == [346, 346, 346, 77]


@pytest.mark.parametrize(("data", "cause"), [(b'{"a": 1}', "not a log entry"), (b"DML\x7f", "newer")])
def test_a_foreign_entry_is_refused(data, cause):
    with pytest.raises(UserError, match=cause):
        decode_entry(data)


def test_predictions_keep_their_json_types():
    said = ["a\nb", 7, "7", 8], ["3", 3, None, True], [0.123456, 1, 0, 0.5]
    assert encode_json("op", *said) == [
        b'{"id":"a\\nb","operator":"op","prediction":"3","confidence":0.1235}',
        b'{"id":7,"operator":"op","prediction":3,"confidence":1.0}',
        b'{"id":"7","operator":"op","prediction":null,"confidence":0.0}',
        b'{"id":8,"operator":"op","prediction":true,"confidence":0.5}',
    ]


def test_an_arrow_block_holds_the_same_predictions():
    assert decode_predictions(encode_arrow("op", [1, 2], [None, "3"], [0.0, 0.5])) == [
        Prediction(1, "op", None, 0.0),
        Prediction(2, "op", "3", 0.5),
    ]


@pytest.mark.parametrize("position", [0, 20, 60, -1])
def test_any_changed_byte_is_noticed(position):
    data = bytearray(saved(0, 100))
    data[position] ^= 1
    with pytest.raises(Damaged):
        unpack(bytes(data))


def test_a_newer_format_is_not_mistaken_for_damage():
    data = saved(0, 100)
    with pytest.raises(UserError, match="newer") as raised:
        assemble("op", dict(snapshot_messages("op", 0, data[:10] + b"\x7f" + data[11:])))
    assert not isinstance(raised.value, Damaged)


def test_a_torn_snapshot_gives_way_to_the_one_before():
    topic = dict(
        message for sequence in (0, 1) for message in snapshot_messages("op", sequence, saved(sequence))
    )
    torn = list(snapshot_messages("op", 2, saved(2)))
    newest, faults = assemble("op", topic | dict(torn[:1]))
    assert (newest.description.sequence, faults) == (1, ["its checksum is wrong"])
    newest, faults = assemble("op", topic | dict(torn))
    assert (bytes(newest.state()), faults) == (np.random.default_rng(2).bytes(2_000_000), [])
