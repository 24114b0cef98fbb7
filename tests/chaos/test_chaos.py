"""A short storm. `make chaos` runs a long one."""

import pytest

from driftmill.config import Config
from tests.chaos.storm import Storm
from tests.pipeline import configured
from tests.programs import running_broker

pytestmark = pytest.mark.timeout(600)


def test_nothing_is_lost_or_repeated_whatever_dies():
    with running_broker() as kafka:
        config = configured(Config(broker=kafka.address, partitions=2, snapshot_seconds=2), "randpg", "auto")
        with Storm(config, kafka, rate=400) as storm:
            for fault in (
                "kill in intake.records",
                "kill in _joiner",
                "corrupt snapshot",
                "kill in snapshot",
                "freeze in operator",
                "leave",
                "kill broker",
            ):
                storm.inject(fault)
            assert storm.finish().faults() == {}


@pytest.mark.long
def test_the_audit_fails_without_transactions(config):
    config = configured(config, "randpg", partitions=1, exactly_once=False)
    with Storm(config, rate=400) as storm:
        storm.inject("kill in intake.records")
        findings = storm.finish()
    assert findings.repeated_predictions > 0
    assert findings.dead_letters_missing_or_repeated > 0
    assert findings.missing_predictions == 0
