"""Creates a pipeline's topics."""

import time
from collections.abc import Iterable

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient, ConfigResource
from confluent_kafka.cimpl import NewTopic

from driftmill.config import OPTIONAL_TOPICS, Config, Topics
from driftmill.errors import UserError
from driftmill.kafka.connection import REACH_SECONDS, client_settings, connect

MESSAGE_BYTES = 8 * 1024 * 1024
"""The largest message on the topics that we create."""
USUAL_MESSAGE_BYTES = 1024 * 1024
"""Kafka's default."""
_KEEP_A_DAY = {"retention.ms": str(24 * 3600 * 1000)}
_SETTINGS = {
    "snapshots": {
        "cleanup.policy": "compact",
        "segment.bytes": str(32 * 1024 * 1024),
        "min.cleanable.dirty.ratio": "0.1",
    },
    "status": _KEEP_A_DAY,
    # The classes' keys are kept there too.
    "label_claims": {"retention.ms": str(90 * 24 * 3600 * 1000)},
    "reviews": {"cleanup.policy": "compact"},
    "outcomes": {"retention.ms": str(365 * 24 * 3600 * 1000)},
}
USUAL_TOPICS = tuple(key for key in Topics.__struct_fields__ if key not in OPTIONAL_TOPICS)
_ORDERED = ("control", "outcomes")
"""Topics of one partition, since the order of all their messages matters."""
_MEMORY_BROKER = "mockCluster"


def is_memory_broker(admin: AdminClient) -> bool:
    return str(admin.list_topics(timeout=REACH_SECONDS).cluster_id).startswith(_MEMORY_BROKER)


def ensure_topics(config: Config, keys: Iterable[str] | None = None) -> dict[str, int]:
    """Creates the missing topics (keys of `Topics`; by default the usual), and counts their partitions."""
    admin, names = connect(config), config.topic_names()
    wanted = {key: getattr(names, key) for key in keys or USUAL_TOPICS}
    for key in (key for key, name in wanted.items() if not name):
        raise UserError(f"wrong setting: another topic is named {config.name}.{key}; set `topics.{key}`")
    # The in-memory broker has no CreateTopics; asking about a topic creates it.
    if not is_memory_broker(admin):
        existing = admin.list_topics(timeout=REACH_SECONDS).topics
        partitions = len(existing[names.log].partitions) if names.log in existing else config.partitions or 1
        for key, name in wanted.items():
            if name not in existing:
                _create(admin, name, 1 if key in _ORDERED else partitions, _SETTINGS.get(key, {}))
    return {key: _partition_count(admin, name) for key, name in wanted.items()}


def message_limit(config: Config, topic: str) -> int | None:
    """The largest message that a topic takes. Its owner may have created it, and may not let us ask."""
    admin, resource = AdminClient(client_settings(config)), ConfigResource(ConfigResource.Type.TOPIC, topic)
    try:
        settings = admin.describe_configs([resource], request_timeout=REACH_SECONDS)[resource].result()
    except KafkaException:
        return None
    return min(int(settings["max.message.bytes"].value), MESSAGE_BYTES)


def _create(admin: AdminClient, name: str, partitions: int, settings: dict[str, str]) -> None:
    topic = NewTopic(name, partitions, config=settings | {"max.message.bytes": str(MESSAGE_BYTES)})
    try:
        admin.create_topics([topic], request_timeout=30)[name].result()
    except KafkaException as error:
        if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
            raise UserError(f"cannot create the topic {name}: {error.args[0].str()}") from error


def _partition_count(admin: AdminClient, name: str) -> int:
    deadline = time.monotonic() + 30
    while True:
        topic = admin.list_topics(name, timeout=REACH_SECONDS).topics[name]
        if topic.error is None and topic.partitions:
            return len(topic.partitions)
        if time.monotonic() > deadline:
            raise UserError(f"the topic {name} is not available: {topic.error}")
        time.sleep(0.05)
