"""Checks what a stopped pipeline left on its topics against an undisturbed fold of its log."""

import dataclasses
from collections import Counter
from dataclasses import dataclass

import msgspec
from threadpoolctl import threadpool_limits

from driftmill import state
from driftmill.entries import Labelled
from driftmill.events import Prediction
from driftmill.join.joiner import Joiner
from driftmill.kafka.store import JOINER, read_snapshots
from driftmill.kafka.topics import ensure_topics
from driftmill.operator import Operator
from driftmill.wire.log import decode_entry
from driftmill.wire.predictions import encode_json
from driftmill.wire.snapshots import assemble
from tests.pipeline import scan


@dataclass
class Findings:
    """Each count is of something that must not happen."""

    missing_predictions: int = 0
    repeated_predictions: int = 0
    outputs_unlike_the_fold: int = 0
    labels_joined_unlike_the_fold: int = 0
    labels_learned_twice: int = 0
    dead_letters_missing_or_repeated: int = 0
    models_unlike_the_fold: int = 0

    def faults(self):
        return {name: count for name, count in dataclasses.asdict(self).items() if count}


def _difference(one, other):
    return (one - other).total() + (other - one).total()


def _values(config, key):
    return Counter(hash(message.value()) for message in scan(config, key))


class _Replica:
    """The folds of one partition, compared with their last snapshots as those offsets go by."""

    def __init__(self, config, partition, partitions):
        self.folds = {
            each.name: Operator(each, partition, partitions) for each in config.resolved_operators()
        }
        self.folds[JOINER] = Joiner(partition, config.pending_rows)
        messages = read_snapshots(config, partition)
        self.snapshots = {name: assemble(name, messages)[0] for name in self.folds}
        self.unlike = 0

    def folds_still_running(self, offset):
        for name, saved in list(self.snapshots.items()):
            if offset >= saved.description.offset:
                self.unlike += state.dumps(self.folds[name]) != bytes(self.snapshots.pop(name).state())
        return {name: self.folds[name] for name in self.snapshots}


@threadpool_limits.wrap(limits=1)
def audit(config, ids, broken=()):
    """`ids` are those of the good records sent, and `broken` the bytes of the bad ones."""
    partitions = ensure_topics(config, ["log"])["log"]
    replicas = [_Replica(config, partition, partitions) for partition in range(partitions)]
    expected = {key: Counter() for key in ("predictions", "label_requests", "drift")}
    joined, delivered = Counter(), Counter()
    for message in scan(config, "log"):
        entry = decode_entry(message.value())
        if isinstance(entry, Labelled) and entry.source_offset is not None:
            delivered.update((message.partition(), row_id) for row_id in entry.batch.ids.tolist())
        for name, fold in replicas[message.partition()].folds_still_running(message.offset()).items():
            if name == JOINER:
                if labelled := fold.step(entry, message.offset()).labelled:
                    joined.update(
                        (each, i) for each in range(partitions) for i in labelled.batch.ids.tolist()
                    )
                continue
            output = fold.step(entry)
            lines = encode_json(name, output.ids, output.predictions, output.confidences, output.columns)
            expected["predictions"].update(map(hash, lines))
            expected["label_requests"].update(hash(msgspec.json.encode(each)) for each in output.requests)
            expected["drift"].update(hash(msgspec.json.encode(each)) for each in output.drifts)
    for replica in replicas:
        replica.folds_still_running(float("inf"))

    findings = Findings(
        outputs_unlike_the_fold=sum(
            _difference(_values(config, key), wanted) for key, wanted in expected.items()
        ),
        labels_joined_unlike_the_fold=_difference(joined, delivered),
        labels_learned_twice=delivered.total() - len(delivered),
        dead_letters_missing_or_repeated=_difference(
            _values(config, "dead_letters"), Counter(map(hash, broken))
        ),
        models_unlike_the_fold=sum(replica.unlike for replica in replicas),
    )
    predicted = {each.name: Counter() for each in config.resolved_operators()}
    for message in scan(config, "predictions"):
        prediction = msgspec.json.decode(message.value(), type=Prediction)
        predicted[prediction.operator][prediction.id] += 1
    for counts in predicted.values():
        findings.missing_predictions += (Counter(ids) - counts).total()
        findings.repeated_predictions += (counts - Counter(ids)).total()
    return findings
