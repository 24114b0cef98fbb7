from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from driftmill import state
from driftmill.entries import Asked, Labels, Records, Tick
from driftmill.join.joiner import EARLY_SECONDS, Joiner
from driftmill.join.sharing import COPIES_A_ROW, SAVED_COPIES, Sharing
from driftmill.rows import Batch, Rows


def batch(ids, labels=None):
    """Each row's one number is its id."""
    return Batch.of(Rows.from_numbers(np.array([[float(i)] for i in ids])), list(ids), labels)


def records(ids):
    return Records(0, batch(ids))


def labels(*pairs):
    return Labels(0, [i for i, _ in pairs], [label for _, label in pairs])


def fold(entries, joiner=None):
    joiner = joiner or Joiner(0, 100)
    learned, outcomes, unused = [], Counter(), []
    for offset, entry in enumerate(entries):
        result = joiner.step(entry, offset)
        outcomes += result.outcomes
        unused += result.unused
        if found := result.labelled:
            learned += zip(found.batch.rows.numbers[:, 0], found.batch.labels, found.fair, strict=True)
    return learned, outcomes, unused


def test_a_label_before_its_row_twice_or_with_another_value_is_learned_once():
    learned, outcomes, unused = fold(
        [labels((1, "a"), (1, "a")), records([1, 2, 3]), labels((1, "b"), ("2", 7), (2, "7"))]
    )
    assert learned == [(1, "a", True), (2, 7, True)]
    assert outcomes == {"early": 1, "joined": 2, "repeated": 2, "conflicting": 1}
    assert unused == [("conflicting", 1, "b")]


def test_a_row_that_came_with_its_label_is_not_learned_again():
    assert fold([Records(0, batch([1, 2], ["a", None])), labels((1, "a"), (2, "b"))])[0] == [(2, "b", True)]


def test_a_new_row_under_an_old_id_takes_a_new_label():
    assert len(fold([records([1]), labels((1, "a")), records([1]), labels((1, "b"))])[0]) == 2


def test_a_flood_expires_pending_rows_but_not_requested_ones():
    flood = [records(range(start, start + 10)) for start in range(10, 1000, 10)]
    asked = Asked(0, batch([1, 2]), np.array([True, False]))
    answers = labels((1, "a"), (2, "b"), (3, "c"), (900, "d"))
    learned, _, unused = fold([records(range(10)), *flood, asked, answers, Tick(EARLY_SECONDS + 1, False)])
    assert learned == [(1, "a", True), (2, "b", False), (900, "d", True)]
    assert unused == [("unmatched", 3, "c")]


def test_state_levels_off():
    joiner, sizes = Joiner(0, 100), []
    for start in range(10_000, 30_000, 10):
        ids = range(start, start + 10)
        asked = Asked(0, batch(ids[:2]), np.array([True, False]))
        fold([records(ids), asked, labels((start + 5, "a"), (-start, "never"))], joiner)
        if start % 5000 == 4990:
            sizes.append(len(state.dumps(joiner)))
    assert max(sizes) < 1.2 * sizes[0]


@given(st.permutations([*(records([i]) for i in range(6)), *(labels((i % 6, i % 6)) for i in range(9))]))
def test_in_any_order_and_across_restores_each_row_meets_its_own_label_once(entries):
    joiner, learned = Joiner(0, 100), []
    for entry in entries:
        joiner = state.loads(state.dumps(joiner))
        learned += fold([entry], joiner)[0]
    assert sorted(learned) == [(i, i, True) for i in range(6)]


def dealt(count, labels, partitions=4):
    own, copies = Counter(), Counter()
    for partition, rows, is_copy in Sharing(partitions).deal(
        batch(range(count), labels), np.arange(count) % partitions
    ):
        assert ((rows.ids % partitions == partition) != is_copy).all()
        (copies if is_copy else own)[partition] += len(rows)
    assert set(own.values()) == {count // partitions}
    return copies


def test_few_labels_reach_every_partition():
    assert dealt(200_000, ["a" if i % 25 == 0 else None for i in range(200_000)]) == dict.fromkeys(
        range(4), 6000
    )


def test_copies_are_bounded_where_every_row_has_a_label():
    assert set(dealt(200_000, ["a"] * 200_000).values()) == {SAVED_COPIES}
    half = dealt(200_000, ["a" if i % 8 < 4 else None for i in range(200_000)])
    assert SAVED_COPIES + 10_000 < max(half.values()) <= SAVED_COPIES + COPIES_A_ROW * 25_000
