"""Follows the demo's pipeline from its first prediction to its last status."""

import time
from collections.abc import Iterator

from confluent_kafka import Message

from driftmill.config import Topics
from driftmill.errors import UserError
from driftmill.events import Prediction
from driftmill.rows import as_text
from driftmill_consumers.demo.children import PATIENCE_SECONDS, Child
from driftmill_consumers.demo.view import Scene
from driftmill_consumers.following import Follower
from driftmill_consumers.reader import Answer, Reader, decode

_FRAME_SECONDS = 0.4


def play(scene: Scene, reader: Reader, worker: Child, replay: Child) -> Iterator[None]:
    """Yields whenever the scene has changed."""
    topics, marks, follower = reader.config.topic_names(), scene.marks, Follower(reader)
    for topic in topics.predictions, topics.labels, topics.dead_letters:
        reader.join(topic)
    first: tuple[float, int] | None = None
    moved = time.monotonic()
    while replay.is_running() or not scene.is_complete():
        messages, done, now = reader.poll(_FRAME_SECONDS, 50_000), marks.done, time.monotonic()
        _mark(scene, topics, messages)
        if marks.done > done:
            first, moved = first or (now, marks.done), now
            scene.rate = (marks.done - first[1]) / max(now - first[0], _FRAME_SECONDS)
        if not worker.is_running() or now - moved > PATIENCE_SECONDS:
            raise UserError(f"the pipeline stopped after {marks.done:,} of {len(marks.stream):,} records")
        if messages:
            follower.take(messages)
            scene.update(follower.board)
            yield


def _mark(scene: Scene, topics: Topics, messages: list[Message]) -> None:
    # Predictions first: a baseline must not use a label that came after them.
    for message in sorted(messages, key=lambda message: message.topic() != topics.predictions):
        if message.topic() == topics.predictions and (prediction := decode(message, Prediction)):
            scene.marks.add_prediction(prediction)
        elif message.topic() == topics.labels and (answer := decode(message, Answer)):
            scene.marks.add_answer(answer.id, as_text(answer.label))
        elif message.topic() == topics.dead_letters:
            scene.dead_letters += 1
