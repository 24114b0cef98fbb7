"""The processor's rules for stages that stand at different offsets, with no broker."""

import asyncio

from driftmill.config import Config
from driftmill.entries import Tick
from driftmill.runtime.context import WorkerContext
from driftmill.runtime.data_warnings import DataWarnings
from driftmill.runtime.delivery import Delivery
from driftmill.runtime.processor import Processor
from driftmill.runtime.recovery import Progress
from driftmill.runtime.stages.stage import Stage
from driftmill.telemetry.metrics import Telemetry
from driftmill.wire.log import encode_entry

CONTEXT = WorkerContext(Config(), 1, Telemetry([]), DataWarnings(Config()))


class Echo(Stage):
    """Says each offset, and which stages folded it earlier."""

    fold = None

    def __init__(self, name, fails_at=None, needs=()):
        super().__init__(CONTEXT, name, 0)
        self.fails_at, self.needs = fails_at, needs

    def step(self, entry, offset, outputs):
        if offset == self.fails_at:
            raise ArithmeticError
        return f"{offset}{''.join(outputs)}"

    def emit(self, output, delivery, writes):
        writes.send(self.name, output)


class Recorder:
    is_usable = True

    def __init__(self):
        self.said, self.snapshots, self.emitted = {}, {}, {}

    def send(self, commit, emitted):
        for topic, values, _, _ in commit.writes.messages:
            self.said.setdefault(topic, []).extend(values)
        self.snapshots |= {name: description.offset for name, description, _ in commit.snapshots}
        self.emitted |= emitted

    def close(self):
        pass


def play(*stages):
    """Each stage comes with the offset of its snapshot and the offset that it has committed."""

    async def run():
        processor = Processor(CONTEXT, [Progress(*each, 0, False) for each in stages], recorder, lambda: 1)
        await processor.start()
        for offset in range(processor.offset, 5):
            (data,) = encode_entry(Tick(offset, True))
            await processor.take(Delivery(0, offset, offset, 0, 5, None, data))
        await processor.close()

    recorder = Recorder()
    asyncio.run(run())
    return recorder


def test_each_stage_replays_in_silence_to_its_own_offset():
    result = play((Echo("a"), 0, 3), (Echo("b"), 1, 1), (Echo("c"), 2, 4))
    assert result.said == {"a": ["3", "4"], "b": ["1a", "2a", "3a", "4a"], "c": ["4ab"]}
    assert result.emitted == result.snapshots == {"a": 5, "b": 5, "c": 5}


def test_a_failure_stops_only_its_stage_and_those_that_need_it():
    result = play((Echo("a", fails_at=2), 0, 0), (Echo("b"), 0, 0), (Echo("c", needs=["a"]), 0, 0))
    assert result.said == {"a": ["0", "1"], "b": ["0a", "1a", "2", "3", "4"], "c": ["0ab", "1ab"]}
    assert result.emitted == {"a": 2, "b": 5, "c": 2}
    assert result.snapshots == {"b": 5}
