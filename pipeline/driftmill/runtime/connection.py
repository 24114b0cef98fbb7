"""Client settings for the broker, shared by every Kafka client."""

import logging
from typing import Any

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from driftmill.config import Config
from driftmill.errors import UserError

REACH_SECONDS = 8.0


def client_settings(config: Config) -> dict[str, Any]:
    """What every confluent-kafka client needs to reach the broker."""
    return {"bootstrap.servers": config.broker, "log_level": 0}


def producer_settings(config: Config) -> dict[str, Any]:
    # Murmur2 sends a key where Java clients send it.
    return client_settings(config) | {"enable.idempotence": True, "partitioner": "murmur2_random"}


def consumer_settings(config: Config, group: str) -> dict[str, Any]:
    return client_settings(config) | {
        "group.id": group,
        "enable.auto.commit": False,
        "auto.offset.reset": "earliest",
        "isolation.level": "read_committed",
        "fetch.wait.max.ms": 100,
        "fetch.queue.backoff.ms": 10,
        "queued.max.messages.kbytes": 16_384,
    }


def faust_credentials(config: Config) -> Any:
    """The same security settings, as Faust's `broker_credentials`."""
    return None


def connect(config: Config) -> AdminClient:
    """An admin client that has reached the broker, or one line on why it could not."""
    admin = AdminClient(client_settings(config), logger=logging.getLogger("driftmill.kafka"))
    try:
        admin.list_topics(timeout=REACH_SECONDS)
    except KafkaException as error:
        raise UserError(
            f"cannot reach Kafka at {config.broker}; start one with `driftmill broker`, or name yours with --broker"
        ) from error
    return admin
