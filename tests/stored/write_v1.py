"""Wrote v1-whole. It is kept to show what the samples are, and runs only on release 0.1.0 (8877e60).

From the project's root, with the Python of an installation of that release:

    OPENBLAS_NUM_THREADS=1 PYTHON -m tests.stored.write_v1 NEW_FOLDER [STORY...]
"""

import importlib
import subprocess
import sys
from pathlib import Path

import msgspec

from driftmill import state
from driftmill.config import Config, Fields, OperatorConfig, load_config
from driftmill.entries import Labels, Records
from driftmill.learners.registry import learner_class, learner_names
from driftmill.models import load_model, save_model
from driftmill.operator import Operator
from driftmill.wire.saved import Description, pack
from driftmill_consumers.export.folder import Folder, Source
from driftmill_consumers.labelling.queue import Claim
from tests.stored.stories import MODELS, PLUGIN, STORIES

BASES = {"Learner", "Classifier", "Clusterer", "PreciseClassifier", "Network", "ResonanceNetwork"}
BASES |= {"Policy", "LandmarkPolicy", "SelectivePolicy"}
CONFIG = """\
version = 1
broker = "kafka-1:9093,kafka-2:9093"
name = "flows"
partitions = 4
chunk = 200
quiet_seconds = 2.5
snapshot_seconds = 60
pending_rows = 50000
exactly_once = false
prediction_format = "arrow"
schema_registry = "http://registry:8081"

[fields]
id = "uid"
label = "verdict"
format = "none"
ignore = ["ts"]
categories = ["port"]
numbers = ["ttl"]

[topics]
records = "in"
labels = "answers"
predictions = "out"
label_requests = "questions"
drift = "changes"
dead_letters = "refused"
status = "health"
label_claims = "claims"
log = "ordered"
snapshots = "kept"

[security]
protocol = "SASL_SSL"
mechanism = "SCRAM-SHA-512"
username = "flows"
ca_file = "ca.pem"
certificate_file = "client.pem"
key_file = "client.key"

[metrics]
host = "localhost"
port = 9470

[[operators]]

[[operators]]
learner = "elm"
name = "small"
settings = { nodes = 16 }
chunk = 50
label_budget = 0.02
labels_per_hour = 120
label_policy = "uncertainty"
start_from = "elm.model"
"""


def write_json(path, value):
    path.write_bytes(msgspec.json.encode(value) + b"\n")


def write_snapshot(path, config, fold):
    description = Description(operator=config, fields=Fields(), time=4.0, offset=5)
    path.write_bytes(pack(description, state.dumps(fold)))


def write_story(folder, name):
    story = STORIES[name]
    operator, awaited = story.operator()
    write_snapshot(folder / f"{name}.snapshot", story.config, operator)
    expected = {"awaited": awaited}
    if name in MODELS:
        learner = state.loads(state.dumps(operator))
        if name == "fuzzy-art":
            # An operator takes its learner's notices at once; a learner fitted in Python keeps them.
            learner.learner._announce("new-cluster", cluster=2)
        save_model(path := folder / f"{name}.model", learner, Fields())
        model, records = load_model(path), story.records(story.first_rows)
        expected["model"] = {"predictions": model.predict(records)}
        if operator.status().clusters is None:
            rounded = [{k: round(p, 5) for k, p in row.items()} for row in model.predict_proba(records)]
            expected["model"]["probabilities"] = rounded
    write_json(folder / f"{name}.json", expected | story.go_on(operator, awaited))


def write_untrained(folder):
    story = STORIES["elm"]
    operator = Operator(story.config)
    operator.step(Records(1.0, story.batch(range(60), labelled=True)))
    write_snapshot(folder / "untrained.snapshot", story.config, operator)


def write_joiner(folder):
    """It holds rows 0 to 198, some of them requested, has joined row 199, and has a label for row 200."""
    story, joiner = STORIES["elm"], importlib.import_module("driftmill.labels.joiner").Joiner(0, 50)
    asked = Operator(story.config).step(Records(1.0, story.batch(range(100)))).asked
    log = [Records(1.0, story.batch(range(100))), *asked]
    log += [Records(2.0, story.batch(range(start, start + 25))) for start in range(100, 200, 25)]
    for offset, entry in enumerate([*log, Labels(3.0, [199, 200], ["web", "dns"])]):
        joiner.step(entry, offset)
    write_snapshot(folder / "joiner.snapshot", None, joiner)
    write_json(folder / "joiner.json", {"asked": [i for entry in asked for i in entry.batch.ids.tolist()]})


def write_config(folder):
    (path := folder / "pipeline.toml").write_text(CONFIG)
    config = load_config(path)
    sections = [config, config.fields, config.topics, config.security, config.metrics, config.operators[1]]
    assert isinstance(sections[0], Config) and isinstance(sections[-1], OperatorConfig)
    assert all(key in CONFIG for section in sections for key in section.__struct_fields__)
    write_json(folder / "pipeline.json", {"config": config, "operators": config.resolved_operators()})


def write_export(folder):
    sources = {kind: Source(f"flows.{kind}", f"id-of-{kind}") for kind in ("predictions", "drift")}
    rows = {
        "predictions": [(1000, 7, "auto", "web", 0.75)],
        "drift": [(1000, "auto", 0, 900, "concept", ["a"], {"size": 0.5})],
    }
    with Folder(folder / "export", None, sources) as export:
        export.commit(rows, {"predictions": {0: 12, 1: 3}, "drift": {0: 2}})


def write_claims(folder):
    actions = [("1", "take"), ("2", "take"), ("2", "release"), ("3", "take"), ("3", "skip")]
    claims = [Claim(1, row, action, "first", "session-1", 100.0) for row, action in actions]
    (folder / "claims.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(claims))


def write_class_names(folder):
    for name in learner_names():
        learner_class(name)
    ours = [name for name in state._CLASSES if name.startswith("driftmill.")]
    write_json(folder / "classes.json", sorted(n for n in ours if n.partition(".")[2] not in BASES))


def main(folder, *names):
    sys.path.append(str(PLUGIN))
    if not names:
        folder.mkdir()
        # The release confuses this plug-in's classes with acme-near's once both are imported.
        subprocess.run([sys.executable, "-m", __spec__.name, folder, "acme-far"], check=True)
    for name in names or [name for name in STORIES if name != "acme-far"]:
        write_story(folder, name)
    if not names:
        for write in write_untrained, write_joiner, write_config, write_export, write_claims:
            write(folder)
        write_class_names(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
