"""`inspect --topic` on a real broker."""

import json

import pytest
from click.testing import CliRunner
from confluent_kafka.admin import NewTopic

from driftmill.config import Fields
from driftmill.errors import UserError
from driftmill.kafka.connection import connect
from driftmill_producers.commands.inspect import inspect
from tests.files.helpers import write
from tests.pipeline import blobs, configured, send, write_config


def inspected(*arguments):
    return CliRunner().invoke(inspect, list(map(str, arguments)), catch_exceptions=False).stdout


def test_a_topic_is_read_as_its_file_would_be_and_is_left_untouched(config, tmp_path):
    config, admin = configured(config, fields=Fields(ignore=("note",))), connect(config)
    topic = config.topic_names().records
    flags = "--topic", topic, "--config", write_config(config, tmp_path / "pipeline.toml")
    with pytest.raises(UserError, match="there is no topic"):
        inspected(*flags)
    admin.create_topics([NewTopic(topic, 2)])[topic].result()
    with pytest.raises(UserError, match="holds no messages"):
        inspected(*flags)
    records = [record | {"kind": f"{record['label']}!", "note": 1} for record in blobs(300)]
    send(config, "records", [*records, b"{broken"])

    live = json.loads(inspected(*flags, "--json"))
    path = write(tmp_path, "".join(f"{json.dumps(record)}\n" for record in records))
    filed = json.loads(inspected(path, "--ignore", "note", "--json"))
    for key in ("rows", "label", "classes", "id", "columns"):
        assert live[key] == filed[key]
    assert live["rejected"] == 1 and live["rejects"][0]["cause"].startswith("broken-json")
    assert live["warnings"][0].endswith('add "kind" to `fields.ignore`')
    assert "warning" not in inspected(*flags, "--ignore", "kind")
    assert 0 < json.loads(inspected(*flags, "--limit", 20, "--json"))["rows"] <= 20
    groups = admin.list_consumer_groups().result().valid
    assert not [group for group in groups if group.group_id.startswith(config.name)]
