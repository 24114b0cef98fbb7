import datetime
import decimal

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftmill import limits
from driftmill.config import Fields
from driftmill.errors import UserError
from driftmill.records import cells
from driftmill.records.columns import build_batch, table_columns
from driftmill.rows import objects
from tests.files.helpers import features


def build(records, **fields):
    names = dict.fromkeys(name for record in records for name in record)
    columns = {name: objects([record.get(name) for record in records]) for name in names}
    return build_batch(columns, len(records), Fields(**fields), "at {}".format)


def seen(record, **fields):
    return features(build([record], **fields)[0])[0]


@pytest.mark.parametrize(
    ("value", "meaning"),
    [
        (3, 3.0),
        (" 250 ", 250.0),
        ("-1.5E3", -1500.0),
        ("\N{MINUS SIGN}2", -2.0),
        ("\uff13\uff10", 30.0),
        ("0x0303", 771.0),
        ("1" + "0" * 300, 1e300),
        ("1_000", "1_000"),
        (" tcp", "tcp"),
        ("Zu\u0308rich", "Zürich"),
        (True, "true"),
        ("FALSE", "false"),
        *((gap, None) for gap in (None, "", "?", "-", "NaN", "n/a", "Infinity", "1e999", np.inf, 10**400)),
        *((address, None) for address in ("192.0.2.1", "2001:db8::1", "00:00:5e:00:53:01")),
        *((time, None) for time in ("2024-03-01T10:00:00+01:00", "7/7/2017 3:30", "1 March 2024")),
        ("123e4567-e89b-12d3-a456-426614174000", None),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_cell_has_one_meaning(value, meaning):
    assert seen({"x": value}).get("x") == meaning


def test_true_is_not_confused_with_one():
    batch, _ = build([{"x": value} for value in (1, True, 0.0, False)])
    assert features(batch) == [{"x": 1.0}, {"x": "true"}, {"x": 0.0}, {"x": "false"}]


def test_long_text_is_cut_and_still_told_apart():
    first, second = (seen({"x": "a" * 5000 + end})["x"] for end in "bc")
    assert len(first) == limits.TEXT_LENGTH
    assert first != second
    assert cells.short_name(first) != cells.short_name(second)
    assert len(cells.short_name(first)) == cells.CATEGORY_LENGTH


def test_ids_and_labels_keep_their_types():
    batch, _ = build(
        [{"id": 7, "label": "3"}, {"id": "7", "label": 3}, {"label": True}, {"id": "", "label": ""}]
    )
    assert list(map(repr, batch.ids)) == ["7", "'7'", "'at 2'", "'at 3'"]
    assert list(map(repr, batch.labels)) == ["'3'", "3", "True", "None"]
    assert features(batch) == [{}] * 4


@pytest.mark.parametrize("name", ["label", " Label", "detailed-label", "attack_cat", "y.inner"])
def test_no_label_reaches_the_features(name):
    assert seen({"x": 1, "y": "a", name: "a"}, label="y") == {"x": 1}


def test_a_feature_may_differ_from_a_one_letter_label_in_case_alone():
    assert seen({"Y": 1, "y": "a"}, label="y") == {"Y": 1}


def test_names_that_are_plainly_times_addresses_or_ids_are_left_out():
    bookkeeping = {"@timestamp": 1, "created_at": 2, "src_ip": 3, "request_id": 4, "time": 1.7e9}
    measures = {"word_freq_address": 1, "event_id": 4624, "date": 0.4, "response_time": 2e9}
    assert seen(bookkeeping | measures) == measures


def test_the_user_overrides_each_choice():
    record = {"zip": "06", "src_ip": "192.0.2.1", "size": "big", "timestamp": 5, "tls.version": 1.3}
    chosen = seen(record, categories=("ZIP", "src_ip"), numbers=("size", "timestamp"), ignore=("tls",))
    assert chosen == {"zip": "6", "src_ip": "192.0.2.1", "timestamp": 5}


def test_an_unknown_format_is_named():
    with pytest.raises(UserError, match="no format 'bro'"):
        build([{"x": 1}], format="bro")


CELLS = st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=5) | st.just("1.5")


@settings(max_examples=60)
@given(
    st.lists(
        st.dictionaries(st.sampled_from(["a", "b", "time", "label", "Label"]), CELLS), min_size=1, max_size=6
    )
)
def test_a_row_reads_the_same_alone_as_in_a_block(records):
    block, _ = build(records, categories=("b",))
    alone = [build([record], categories=("b",))[0] for record in records]
    assert features(block) == [features(batch)[0] for batch in alone]
    assert block.labels.tolist() == [batch.labels[0] for batch in alone]
    assert not np.isinf(block.rows.numbers).any()


def test_arrow_types_become_columns():
    table = pa.table(
        {
            "id": [2**60 + 1, None],
            "tls": [{"version": 1.3}, None],
            "price": [decimal.Decimal("1.50"), None],
            "seen": [datetime.datetime(2024, 3, 1), None],
            "wait": [datetime.timedelta(seconds=2), None],
            "proto": pa.array(["tcp", None]).dictionary_encode(),
            "up": [True, None],
            "label": [1, None],
        }
    )
    batch, _ = build_batch(table_columns(table), 2, Fields(), int)
    assert features(batch) == [
        {"tls.version": 1.3, "price": 1.5, "wait": 2, "proto": "tcp", "up": "true"},
        {},
    ]
    assert batch.ids.tolist() == [2**60 + 1, 1]
    assert list(map(repr, batch.labels)) == ["1", "None"]


def test_times_are_read_in_any_unit():
    times = objects(
        [1_700_000_000, 1_700_000_000_000_000_000, "2023/11/14 22:13:20", "2023-11-14T23:13:20+0100"]
    )
    assert cells.as_seconds(times).tolist() == [1.7e9] * 4
