"""Reads the public topics' messages."""

from typing import TypeVar

import msgspec
from confluent_kafka import Message

from driftmill.kafka.reader import Place, Reader, from_start, last, place_of
from driftmill.rows import Id, Label

__all__ = ["Answer", "Place", "Reader", "decode", "from_start", "last", "place_of"]

T = TypeVar("T")


class Answer(msgspec.Struct):
    """A message of the labels topic."""

    id: Id
    label: Label


def decode(message: Message, kind: type[T]) -> T | None:
    """None for a message of another shape: anyone can write to a topic."""
    try:
        return msgspec.json.decode(message.value() or b"", type=kind)
    except (ValueError, RecursionError):
        return None
