"""Adds up an operator's statuses across partitions, for every view to draw from."""

import copy
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from driftmill.events import (
    ALARM_KINDS,
    LEAST_CLUSTER_ROWS,
    ClusterProfile,
    Comparison,
    DriftEvent,
    PositiveScore,
    Score,
    Status,
)
from driftmill.scores import score
from driftmill.tasks.number_scores import pool_scores
from driftmill.tasks.regression import predicts_numbers

ESTIMATE_NOTE = (
    "Accuracy rests on the labels that came unasked or were requested at random; "
    "labels that a model chose are a biased sample, and count only as often as others come unasked."
)
_FOLLOWED = (
    "predictions",
    "scored",
    "correct",
    "majority_correct",
    "last_label_correct",
    "labels_learned",
    "labels_requested",
)


@dataclass(eq=False)
class Summary:
    operator: str
    learner: str
    partitions: int
    counts: Counter[str]
    confusion: dict[str, Counter[str]]
    total: Score
    recent: Score
    pending: int
    lag: int
    clusters: int | None
    """Numbers that enough predictions hold, on all partitions together; None for a classifier."""
    cluster_profiles: dict[int, list[ClusterProfile]]
    """By partition."""
    flagged: int | None
    """None for a learner that raises no alerts."""
    takes_labels: bool
    waiting: list[str]
    """What holds up any of its workers."""
    warnings: list[str]
    """About the data, from the worker that has most; the others see much the same."""
    champion: str
    """Of the pipeline, as of this operator's newest status; empty if it has none."""
    against_champion: Comparison | None
    positive: PositiveScore | None
    times: np.ndarray
    curves: dict[str, np.ndarray]
    """Some of the counts, as they stood at each of the times."""

    @property
    def flagged_share(self) -> float:
        return (self.flagged or 0) / max(self.counts["predictions"], 1)

    predicts_numbers: bool = False
    recents: Sequence[tuple[int, Score]] = ()
    """At each of the times, the partition that reported and its recent scores."""

    def position(self, event: DriftEvent) -> int:
        """An event's place in the whole stream, of which each partition sees an even share."""
        return event.row * self.partitions

    def is_own_alarm(self, event: DriftEvent) -> bool:
        return event.operator == self.operator and event.kind in ALARM_KINDS

    def share(self, count: str, places: np.ndarray, labels: float) -> np.ndarray:
        """A count per scored label over the `labels` before each place; NaN where too few were scored."""
        rows, scored = self.curves["predictions"], self.curves["scored"]
        end = np.interp(places, rows, scored)
        start = np.maximum(end - labels, scored[0])
        gained = np.interp(end, scored, self.curves[count]) - np.interp(start, scored, self.curves[count])
        return gained / np.where(end - start >= max(labels / 4, 1), end - start, np.nan)


def summarise(history: Sequence[Status]) -> Summary:
    """From the statuses of one operator, of any partitions. There must be at least one."""
    history = sorted(history, key=lambda status: status.time)
    latest = list({status.partition: status for status in history}.values())
    counts = _add(status.counts for status in latest)
    confusion: dict[str, Counter[str]] = defaultdict(Counter)
    for status in latest:
        for truth, guesses in status.confusion.items():
            confusion[truth].update(guesses)
    totals, recents = [status.total for status in latest], [status.recent for status in latest]
    if has_numbers := predicts_numbers(history[-1]):
        total, recent = pool_scores(totals), pool_scores(recents)
    else:
        total, recent = totals[0] if len(latest) == 1 else _total(confusion, totals), _pool(recents, Score())
    return Summary(
        operator=history[-1].operator,
        learner=history[-1].learner,
        partitions=len(latest),
        counts=counts,
        confusion=dict(confusion),
        total=total,
        recent=recent,
        pending=sum(status.pending for status in latest),
        lag=sum(status.lag for status in latest),
        clusters=_count_clusters(latest),
        cluster_profiles={s.partition: s.cluster_profiles for s in latest if s.cluster_profiles},
        flagged=None if history[-1].flagged is None else sum(status.flagged or 0 for status in latest),
        takes_labels=history[-1].takes_labels,
        waiting=sorted({cause for status in latest for cause in status.waiting}),
        warnings=max((status.warnings for status in latest), key=len),
        champion=history[-1].champion,
        positive=_pool_positive(history[-1].positive, latest),
        against_champion=next(filter(None, (status.against_champion for status in latest)), None),
        times=np.array([status.time for status in history]),
        curves=dict(zip(_FOLLOWED, _curves(history).T, strict=True)),
        predicts_numbers=has_numbers,
        recents=[(status.partition, status.recent) for status in history],
    )


def champion_of(summaries: Iterable[Summary]) -> str:
    """An operator that has left the config goes on naming the champion of its day."""
    return max(((each.times[-1], each.champion) for each in summaries), default=(0, ""))[1]


def class_order(name: str) -> tuple[bool, int, str]:
    """Sorts 2 before 10, and numbers before words."""
    return (not name.isdecimal(), len(name) if name.isdecimal() else 0, name.casefold())


def percent(share: float | None) -> str:
    return "-" if share is None or np.isnan(share) else f"{share:.1%}"


def _pool_positive(newest: PositiveScore | None, latest: list[Status]) -> PositiveScore | None:
    """Each partition ranks its own rows, so the ranking scores are means, weighted by positive rows."""
    if newest is None:
        return None
    parts = [each for status in latest if (each := status.positive) and each.label == newest.label]
    pooled = copy.copy(newest)
    for count in ("positives", "flagged", "hits"):
        setattr(pooled, count, sum(getattr(each, count) for each in parts))
    pooled.precision = pooled.hits / pooled.flagged if pooled.flagged else None
    pooled.recall = pooled.hits / pooled.positives if pooled.positives else None
    if ranked := [each for each in parts if each.roc_auc is not None]:
        for name in ("roc_auc", "average_precision"):
            values, weights = [getattr(each, name) for each in ranked], [each.positives for each in ranked]
            setattr(pooled, name, float(np.average(values, weights=weights)))
    pooled.shortfall = next((each.shortfall for each in parts if each.shortfall), None)
    return pooled


def _count_clusters(latest: list[Status]) -> int | None:
    counts = [status.clusters for status in latest if status.clusters is not None]
    sizes = sum((Counter(status.cluster_sizes) for status in latest), Counter[int]())
    # A partition may have more clusters than its status lists.
    return max(*counts, sum(rows >= LEAST_CLUSTER_ROWS for rows in sizes.values())) if counts else None


def _add(counts: Iterable[dict[str, float]]) -> Counter[str]:
    total: Counter[str] = Counter()
    for each in counts:
        total.update({name: round(count) for name, count in each.items()})
    return total


def _curves(history: Sequence[Status]) -> np.ndarray:
    counts = np.array([[status.counts.get(name, 0) for name in _FOLLOWED] for status in history], float)
    partitions = np.array([status.partition for status in history])
    total = np.zeros_like(counts)
    for partition in np.unique(partitions):
        own = partitions == partition
        # Until its first status a partition stands at that status, so that it joins with no jump.
        total += counts[own][np.maximum(np.cumsum(own) - 1, 0)]
    return total


def _total(confusion: dict[str, Counter[str]], scores: list[Score]) -> Score:
    guessed = sum(confusion.values(), Counter[str]())
    names = list(confusion)
    tallies = [[confusion[name].total(), guessed[name], confusion[name][name]] for name in names]
    truth, called, hits = np.array(tallies, np.int64).reshape(-1, 3).T
    return _pool(scores, score(truth, called, hits, names))


def _pool(scores: list[Score], pooled: Score) -> Score:
    """Fills in the scores that are plain means over labels."""
    pooled.scored = sum(each.scored for each in scores)
    if pooled.scored:
        for name in ("accuracy", "majority_accuracy", "last_label_accuracy"):
            hits = sum((getattr(each, name) or 0.0) * each.scored for each in scores)
            setattr(pooled, name, hits / pooled.scored)
    return pooled
