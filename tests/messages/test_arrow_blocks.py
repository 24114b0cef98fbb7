import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftmill import limits
from driftmill.records.arrow_blocks import write_block
from tests.messages.reading import causes, column, decode, features

RECORDS = [
    {"id": 1, "x": 1.5, "proto": "tcp", "up": True, "tls": {"v": 3}, "v": [1, 2], "label": "a"},
    {"id": None, "x": None, "proto": None, "up": None, "tls": None, "v": None, "label": None},
    {"id": 3, "x": -2.0, "proto": "udp", "up": False, "tls": {"v": None}, "v": [5], "label": "b"},
]


def stream(table, compression=None):
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(
        sink, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)
    ) as out:
        out.write_table(table, max_chunksize=max(2, len(table) // 3))
    return sink.getvalue().to_pybytes()


def sample(text=None):
    table = pa.Table.from_pylist(RECORDS)
    return table.set_column(2, "proto", table["proto"].cast(text or pa.string()))


TEXTS = [pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int32(), pa.string())]


@pytest.mark.parametrize("compression", [None, "lz4", "zstd"])
@pytest.mark.parametrize("text", TEXTS, ids=str)
def test_a_block_reads_as_its_records_do(text, compression):
    batches = decode([{"x": 7}, stream(sample(text), compression), {"x": 8}]).batches
    assert features(batches) == [{"x": 7}, *features(decode(RECORDS).batches), {"x": 8}]
    assert repr(column(batches, "ids")) == repr(["at:0", 1, "at:1:1", 3, "at:2"])
    assert column(batches, "labels") == [None, "a", None, "b", None]


def test_an_empty_block_gives_nothing():
    decoded = decode([write_block(sample()[:0])])
    assert (decoded.batches, decoded.rejects) == ([], [])


def deep():
    value = 1
    for _ in range(limits.NESTING):
        value = {"a": value}
    return pa.table({"a": [value]})


def one_long_text_in_every_row():
    return pa.table({"x": pa.DictionaryArray.from_arrays(np.zeros(1000, np.int8), ["t" * 100_000])})


def one_long_view_in_every_row():
    _, view, text = pa.array(["t" * 100_000], pa.string_view()).buffers()
    views = pa.py_buffer(view.to_pybytes()[:16] * 1000)
    return pa.table({"x": pa.Array.from_buffers(pa.string_view(), 1000, [None, views, text])})


FAULTS = {
    "cut short": (lambda: write_block(sample())[:-60], "broken-arrow"),
    "marker alone": (lambda: b"\xff" * 4, "broken-arrow"),
    "bytes": (lambda: b"\xff" * (limits.BLOCK_BYTES + 1), "too-large"),
    "rows": (lambda: write_block(pa.table({"x": pa.nulls(limits.BLOCK_ROWS + 1)})), "too-large"),
    "cells": (lambda: write_block(pa.table({f"x{n}": pa.nulls(60_000) for n in range(40)})), "too-large"),
    "parts": (lambda: stream(pa.concat_tables([pa.table({"x": [1]})] * 1025)), "too-large"),
    "one long list": (lambda: write_block(pa.table({"x": [[0] * 4000] + [[]] * 1000})), "too-large"),
    "dictionary": (lambda: write_block(one_long_text_in_every_row()), "too-large"),
    "views": (lambda: stream(one_long_view_in_every_row()), "too-large"),
    "columns": (lambda: write_block(pa.table({"x": [[0] * (limits.COLUMNS + 1)]})), "too-many-columns"),
    "deep": (lambda: write_block(deep()), "too-deep"),
    "name": (lambda: write_block(pa.table({"n" * 300: [1]})), "name-too-long"),
    "id": (lambda: write_block(pa.table({"id": ["a", "i" * 300]})), "bad-id"),
    "label": (lambda: write_block(pa.table({"label": [["a"]]})), "bad-label"),
}


@pytest.mark.parametrize(("make", "cause"), FAULTS.values(), ids=FAULTS)
def test_a_faulty_block_is_rejected_whole(make, cause):
    decoded = decode([make(), {"x": 1}])
    assert (causes(decoded), features(decoded.batches)) == ([(0, cause)], [{"x": 1}])


def test_a_block_that_would_unpack_too_far_is_never_unpacked(monkeypatch):
    block = stream(pa.table({"x": ["t" * (limits.BLOCK_UNPACKED_BYTES + 1)]}), "zstd")
    assert len(block) < 100_000
    monkeypatch.delattr(pa.ipc, "open_stream")
    assert causes(decode([block])) == [(0, "too-large")]


SOUND = [stream(sample(text), compression) for text in TEXTS for compression in (None, "zstd")]


@settings(max_examples=300)
@given(st.sampled_from(SOUND), st.randoms(use_true_random=True))
def test_a_garbled_block_is_rows_or_a_reject(sound, random):
    garbled = bytearray(sound)
    for _ in range(random.randint(1, 3)):
        garbled[random.randrange(4, len(sound))] = random.randrange(256)
    decoded = decode([bytes(garbled), {"x": 1}])
    assert features(decoded.batches)[-1] == {"x": 1}
    assert not decoded.rejects or len(decoded.batches) == 1
