"""A broker, a worker, a replay and a live view, from start to end in one command."""

import contextlib
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from driftmill.config import Config
from driftmill.errors import UserError
from driftmill.events import Prediction
from driftmill.rows import as_text
from driftmill_consumers.demo.brokers import KAFKA, MEMORY, demo_broker
from driftmill_consumers.demo.children import Child
from driftmill_consumers.demo.marking import Marks
from driftmill_consumers.demo.screen import Screen
from driftmill_consumers.demo.stream import SAMPLE, SWAPPED, Stream, file_stream, sample_stream
from driftmill_consumers.demo.view import Scene
from driftmill_consumers.following import Follower
from driftmill_consumers.reader import Answer, Reader, decode

LEARNERS = ("auto", "randpg", "hypernetwork")
"""The first one asks for labels."""
_PLAY_SECONDS = 30
_SLOWEST_RATE, _FASTEST_RATE = 200, 5000
_LEAD_SECONDS = 0.6
_LEAD_BYTES = 1_000_000
"""Far below the 5 MiB of a partition that the in-memory broker keeps, so that nothing unread is evicted."""
_PATIENCE_SECONDS = 180.0
_BROKER_NAMES = {KAFKA: "on Apache Kafka", MEMORY: "in memory"}


def run_demo(data: str | None, rows: int, broker: str | None, screen: Screen) -> dict[str, Any]:
    with contextlib.ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="driftmill-demo-")))
        stream = sample_stream(directory, rows) if data is None else file_stream(data, rows)
        if stream.staged_at:
            screen.say(f"Staged for this demo: halfway, {' and '.join(SWAPPED)} swap labels.")
        with _rehearsal(directory) as rehearsal:
            kind, config = stack.enter_context(demo_broker(broker, screen.waiting, screen.say))
            screen.waiting("Loading the learners (a first run compiles them, for a minute or two)")
            while rehearsal.is_running():
                time.sleep(0.1)

        screen.waiting("Starting a worker")
        # A short stream needs a larger share to have anything to learn from.
        budget = round(min(max(1000 / len(stream), 0.1), 0.5), 2)
        settings = _write_settings(directory, config, budget)
        worker = stack.enter_context(Child(directory, "run", settings))
        _wait_until(worker.is_ready, "the worker did not start")

        reader = stack.enter_context(Reader(config))
        follower = Follower(reader)
        scene = Scene(Marks(stream, LEARNERS), follower.board, _BROKER_NAMES[kind], budget)
        screen.waiting(f"Playing {len(stream):,} records")
        options = [f"--config={settings}", "--labels=requested", f"--limit={len(stream)}", *_pace(stream)]
        replay = stack.enter_context(Child(directory, "replay", *options, "--", stream.path))
        _play(scene, reader, follower, worker, replay, screen)
        screen.finish(scene)

    marks, used = scene.marks, scene.labels_used()
    operators = {
        name: {
            "predictions": marks.predictions[name],
            "accuracy": marks.accuracy(name),
            "labels_used": used[name],
        }
        for name in LEARNERS
    }
    return {"broker": kind, "records": len(stream), "operators": operators, "staged_change": stream.staged_at}


def _rehearsal(directory: Path) -> Child:
    """Fills the cache of compiled kernels, so that the worker does not stall while records flow."""
    learners = [f"--learner={learner}" for learner in LEARNERS]
    return Child(directory, "evaluate", SAMPLE, *learners, "--limit=2500", "--label-budget=0.5")


def _write_settings(directory: Path, config: Config, budget: float) -> Path:
    lines = [f"broker = {json.dumps(config.broker)}", f'name = "{config.name}"', "metrics.port = 0"]
    for learner in LEARNERS:
        lines += ["[[operators]]", f'learner = "{learner}"']
        lines += [f"label_budget = {budget}"] if learner == LEARNERS[0] else []
    path = directory / "demo.toml"
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


def _pace(stream: Stream) -> list[str]:
    """On a slow machine the replay waits, or the labels would come too late to show anything."""
    rate = min(max(len(stream) / _PLAY_SECONDS, _SLOWEST_RATE), _FASTEST_RATE)
    lead = max(int(min(rate * _LEAD_SECONDS, _LEAD_BYTES / stream.record_bytes)), 1)
    return [f"--rate={rate}", f"--lead={lead}"]


def _wait_until(condition: Callable[[], bool], failure: str) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise UserError(f"{failure} in {_PATIENCE_SECONDS:.0f} s")
        time.sleep(0.1)


def _play(
    scene: Scene, reader: Reader, follower: Follower, worker: Child, replay: Child, screen: Screen
) -> None:
    """Until every record is predicted, every request is answered, and the operators have said so."""
    topics, marks = reader.config.topic_names(), scene.marks
    for topic in topics.predictions, topics.labels, topics.dead_letters:
        reader.join(topic)
    began, moved = None, time.monotonic()
    while True:
        messages, done, now = reader.poll(0.25, 50_000), marks.done, time.monotonic()
        follower.take(messages)
        # Predictions first: a baseline must not learn a label that came after them.
        for message in sorted(messages, key=lambda message: message.topic() != topics.predictions):
            if message.topic() == topics.predictions and (prediction := decode(message, Prediction)):
                marks.add_prediction(prediction)
            elif message.topic() == topics.labels and (answer := decode(message, Answer)):
                marks.add_answer(answer.id, as_text(answer.label))
            elif message.topic() == topics.dead_letters:
                scene.dead_letters += 1
        if marks.done > done:
            began, moved = began or (now, marks.done), now
            scene.rate = (marks.done - began[1]) / max(now - began[0], 1)
        if marks.done:
            screen.show(scene)
        if not worker.is_running() or now - moved > _PATIENCE_SECONDS:
            raise UserError(f"the pipeline stopped after {marks.done:,} of {len(marks.stream):,} records")
        if not replay.is_running() and scene.is_complete():
            return
