"""When the encoding is refitted, and the memory that it is refitted on."""

import numpy as np
import pytest

from driftmill.model.encoder import Encoder
from driftmill.model.refit import RefitPolicy
from driftmill.model.replay_buffer import ReplayBuffer, newest_with_spares
from driftmill.rows import Rows

SETTLED = 1000


def refits(parts):
    """The rows at which an encoding, fitted on the first part, is refitted; and the last encoding."""
    first = next(parts)
    memory, upkeep, encoder, found = ReplayBuffer(SETTLED), RefitPolicy(SETTLED), Encoder(first), []
    memory.add(first, np.zeros(len(first), int))
    upkeep.note_refit(len(first))
    for rows in parts:
        memory.add(rows, np.zeros(len(rows), int))
        if upkeep.is_due(encoder, rows, encoder.transform(rows)):
            encoder = Encoder(memory.recall()[0])
            upkeep.note_refit(len(rows))
            found.append(upkeep.seen)
    return found, encoder


def in_chunks(rows, chunk):
    yield rows[:SETTLED]
    yield from (rows[start : start + chunk] for start in range(SETTLED, len(rows), chunk))


def with_words(values):
    return Rows((), np.empty((len(values), 0)), ("word",), np.array(values, object)[:, None])


@pytest.mark.parametrize("chunk", [1, 5, 100])
def test_stray_outliers_cause_no_refit(chunk):
    x = np.random.default_rng(0).normal(size=(4000, 2))
    x[SETTLED::20] = 1e300
    assert refits(in_chunks(Rows.from_numbers(x), chunk))[0] == []


@pytest.mark.parametrize("chunk", [1, 5, 100])
@pytest.mark.parametrize("change", ["range", "constant"])
def test_a_column_that_changes_is_refitted_soon_and_once(change, chunk):
    x = np.random.default_rng(0).normal(size=(4000, 1))
    x[2000:] = 0.001 * x[2000:] + (1000 if change == "range" else 0)
    x[:2000] *= change == "range"
    [row], _ = refits(in_chunks(Rows.from_numbers(x), chunk))
    assert 2000 < row <= 2100


def test_a_new_word_in_a_tenth_of_rows_gets_a_column():
    values = ["icmp" if row > 2000 and row % 10 == 0 else "tcp" for row in range(3000)]
    found, encoder = refits(in_chunks(with_words(values), 100))
    assert len(found) == 1
    assert "word is icmp" in encoder.names


def test_unique_words_cause_no_refit():
    assert refits(in_chunks(with_words([str(row) for row in range(5000)]), 100))[0] == []


def test_a_late_field_in_a_tenth_of_rows_gets_a_column():
    x = np.random.default_rng(0).normal(size=(3000, 2))
    x[(np.arange(3000) < 2000) | (np.arange(3000) % 10 > 0), 1] = np.nan
    found, encoder = refits(in_chunks(Rows.from_numbers(x), 100))
    assert (len(found), encoder.number_names) == (1, ("x0", "x1"))


def test_a_new_field_name_in_every_row_is_ignored():
    def chunk(number):
        own = np.where(np.eye(100), 1.0, np.nan)
        names = ["steady", *(f"key{number}-{row}" for row in range(100))]
        return Rows.from_numbers(np.column_stack([np.arange(100), own]), names)

    memory = ReplayBuffer(SETTLED)
    for number in range(23):
        memory.add(chunk(number), np.zeros(100, int))
    assert memory.recall()[0].number_names == ("steady",)
    found, encoder = refits(map(chunk, range(40)))
    assert encoder.fields == ["steady"]
    assert max(found) <= SETTLED


def test_refits_that_do_not_help_grow_rare():
    found, _ = refits(Rows.from_numbers(np.ones((100, 1)), [f"key{number}"]) for number in range(300))
    assert len(found) <= 12


def test_spares_match_a_plain_count():
    classes = np.random.default_rng(0).geometric(0.6, 3000) - 2
    share = min(250, 1000 // len(set(classes)))
    expected = [row >= 2000 or np.sum(classes[row:] == classes[row]) <= share for row in range(3000)]
    assert newest_with_spares(classes, 1000).tolist() == expected


def test_memory_is_bounded_under_ever_new_classes_and_ends_with_the_newest():
    memory = ReplayBuffer(SETTLED)
    for start in range(0, 10_000, 100):
        numbers = np.arange(start, start + 100)
        memory.add(Rows.from_numbers(numbers[:, None]), numbers)
        assert sum(len(classes) for _, classes in memory.parts) <= 2.5 * SETTLED
    assert memory.recall()[1][-SETTLED:].tolist() == list(range(9000, 10_000))


def test_forgetting_spares_only_classes_that_are_crowded_out():
    classes = np.array([3] * 100 + [2] * 100 + [0, 1] * 50 + [2] + [0, 1] * 15)
    memory = ReplayBuffer(SETTLED)
    memory.add(Rows.from_numbers(classes[:, None]), classes)
    memory.forget(31)
    assert memory.recall()[1].tolist() == [3] * 20 + [2] * 20 + [0, 1] * 15
