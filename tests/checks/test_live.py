"""The checks under a running worker."""

import numpy as np

from driftmill.checks.live import LiveChecks
from driftmill.config import Fields
from driftmill.entries import Labelled, Records, Tick
from driftmill.rows import Batch, Rows
from tests.pipeline import Worker, blobs, configured, read, send, wait_until

RANDOM = np.random.default_rng(0)


def batch(count, leaks):
    labels = RANDOM.integers(2, size=count)
    x = np.column_stack([RANDOM.normal(size=count), labels if leaks else RANDOM.integers(2, size=count)])
    return Batch.of(Rows.from_numbers(x), range(count), labels.tolist())


def test_labels_that_come_late_show_a_leak_and_it_is_news_once():
    checks, news = LiveChecks(Fields()), []
    for second in range(5):
        rows = batch(100, leaks=True)
        checks.step(Records(second, rows.with_labels(None)))
        checks.step(Labelled(second, rows, np.ones(100, bool), 0))
        news += checks.step(Tick(second, quiet=True))
    assert [(finding.kind, finding.columns) for finding in news] == [("leak", ("x1",))]


def test_a_leak_that_begins_late_is_found_and_one_that_is_mended_is_dropped():
    checks, warned = LiveChecks(Fields()), []
    for hour, leaks in enumerate([False, False, True, True, False, False]):
        checks.step(Records(3600 * hour, batch(6000, leaks)))
        checks.step(Tick(3600 * hour + 3600, quiet=False))
        warned.append(bool(checks.findings))
    assert warned == [False, False, True, True, False, False]


def test_a_fast_stream_is_only_sampled():
    checks, rows = LiveChecks(Fields()), batch(1000, leaks=False)
    for _ in range(1000):
        checks.step(Records(0, rows))
    assert 5000 < checks._profile.rows < 12_000


def test_a_worker_warns_in_its_log_and_its_status(config):
    config = configured(config, "randpg", partitions=2)
    with Worker(config) as worker:
        worker.wait_ready()
        send(config, "records", [record | {"kind": f"{record['label']}!"} for record in blobs(600)])
        remedy = 'add "kind" to `fields.ignore`'
        wait_until(lambda: any(remedy in str(status["warnings"]) for status in read(config, "status")))
        assert worker.output.count(remedy) == 1
