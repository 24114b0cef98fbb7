"""The journal brings back exactly the fold that was committed."""

import numpy as np
import pytest

from driftmill.config import Config, Fields, OperatorConfig
from driftmill.context.fold import Context
from driftmill.kafka.limits import MessageLimits
from driftmill.kafka.writes import Writes
from driftmill.rows import Batch
from driftmill.runtime import context_journal
from driftmill.runtime.context_journal import ContextJournal
from driftmill_producers.traffic import Traffic
from tests.context.flows import columns, from_table

BATCH = from_table(Traffic(seconds=400).table())[:1000]


@pytest.fixture
def stored(monkeypatch):
    """Each key's last value, as the compacted topic gives it."""
    messages = {}
    monkeypatch.setattr(context_journal, "read_snapshots", lambda *_: messages)
    monkeypatch.setattr(context_journal, "_MOST_ROWS", 300)
    monkeypatch.setattr(context_journal, "Context", lambda entities: Context(entities, 1024))
    return messages


def commit(stored, batch, fields=None, operators=()):
    """As a worker that has just started would."""
    config = Config(fields=fields or Fields(), operators=operators)
    writes = Writes(config.topic_names())
    parts = list(ContextJournal(config, MessageLimits()).add_to(batch, writes))
    stored.update((key, value) for _, value, key, _ in writes.snapshots)
    return Batch.join(parts)


@pytest.mark.parametrize("damaged_at", [None, 500, 700])
def test_it_goes_on_through_restarts_and_a_damaged_snapshot(stored, damaged_at):
    parts = []
    for start in range(0, len(BATCH), 100):
        if start == damaged_at:
            stored[f"_context/{(start // 300 + 1) % 2}/0"] += b"!"
        parts.append(commit(stored, BATCH[start : start + 100]))
    np.testing.assert_equal(columns(Batch.join(parts)), columns(Context(slots=1024).add_to(BATCH)))
    assert len(stored) <= 2 * (3 + 2)


def test_other_entities_start_it_afresh(stored, caplog):
    commit(stored, BATCH[:500])
    named = Fields(entities=("id.orig_h", "id.resp_h"))
    again = Batch.join([commit(stored, part, named) for part in (BATCH[:100], BATCH[100:200])])
    np.testing.assert_equal(columns(again), columns(Context(named.entities, 1024).add_to(BATCH[:200])))
    assert caplog.text.count("afresh") == 1


def test_rows_carry_only_the_columns_that_an_operator_reads(stored):
    anomaly, classifier = (OperatorConfig(learner=name, context=True) for name in ("anomaly", "elm"))
    surprises, measures, both = (
        set(columns(commit(stored, BATCH[:10], operators=operators)))
        for operators in [(anomaly, OperatorConfig()), (classifier,), (anomaly, classifier)]
    )
    assert "source: rows in 1 h" in measures
    assert surprises == both - measures
