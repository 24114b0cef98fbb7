"""Real stages in a processor, with no broker."""

import asyncio
import json

from driftmill.commands import Rollback, Save
from driftmill.config import Config, OperatorConfig
from driftmill.entries import Records
from driftmill.learners import ELM
from driftmill.runtime.context import WorkerContext
from driftmill.runtime.data_warnings import DataWarnings
from driftmill.runtime.delivery import Delivery
from driftmill.runtime.processor import Processor
from driftmill.runtime.recovery import Progress
from driftmill.runtime.stages import make_stages
from driftmill.telemetry.metrics import Telemetry
from driftmill.wire.log import encode_entry
from tests.champion.test_championship import control
from tests.streams import as_batch, points

CONFIG = Config(
    champion="elm",
    operators=(
        OperatorConfig(learner="elm"),
        OperatorConfig(learner="elm", name="numbers", task="regression"),
    ),
)
BATCH = as_batch(*points(500))
RECORDS = [Records(0.0, BATCH[start : start + 100]) for start in range(0, 500, 100)]


class Recorder:
    is_usable = True

    def __init__(self):
        self.commits, self.emitted = [], {}

    def send(self, commit, emitted):
        self.commits.append(commit)
        self.emitted |= emitted

    def close(self):
        pass

    def decided(self):
        messages = (each for commit in self.commits for each in commit.writes.messages)
        return [
            json.loads(value)["id"]
            for topic, values, *_ in messages
            if "decisions" in topic
            for value in values
        ]


def play(entries, starts=None):
    """`starts` has the offset of a stage's snapshot and the offset that it has committed."""
    context, recorder = WorkerContext(CONFIG, 1, Telemetry([]), DataWarnings(CONFIG)), Recorder()
    stages = make_stages(context, 0)
    for stage in stages:
        stage.restore(None)

    async def run():
        progress = [Progress(each, *(starts or {}).get(each.name, (0, 0)), 0, False) for each in stages]
        processor = Processor(context, progress, recorder, lambda: 1)
        await processor.start()
        for offset, entry in enumerate(entries):
            await processor.take(Delivery(0, offset, offset, 0, len(entries), None, *encode_entry(entry)))
        await processor.close()

    asyncio.run(run())
    return recorder


def test_decisions_wait_for_a_champion_with_no_stand_in_and_then_go_on(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(ELM, "update", None)
        first = play(RECORDS)
    assert 0 < first.emitted["_champion"] == first.emitted["elm"] < first.emitted["numbers"]
    second = play(RECORDS, {name: (0, offset) for name, offset in first.emitted.items()})
    assert first.decided() + second.decided() == list(range(500))


def test_decisions_that_were_off_for_a_while_begin_where_the_operators_stand():
    assert play(RECORDS, {"elm": (3, 3), "_champion": (1, 1)}).decided() == list(range(300, 500))


def test_a_rollback_is_committed_with_both_snapshots_even_of_a_version_that_kafka_lacks_so_far():
    save, rollback = control(Save()), control(Rollback(id="r", operator="elm", to=1))
    save.model_version, rollback.model_version = 1, 2
    commits = play([*RECORDS[:2], save, *RECORDS[2:], rollback]).commits
    ((commit, outcome),) = [
        (commit, json.loads(values[0]))
        for commit in commits
        for topic, values, *_ in commit.writes.messages
        if "outcomes" in topic
    ]
    assert outcome["results"]["elm"]["done"]
    assert {
        each.sequence % 2 for name, each, _ in commit.snapshots if name == "elm" and each.offset == 7
    } == {0, 1}
