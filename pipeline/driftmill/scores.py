"""Running scores of an operator, beside two baselines."""

from collections import deque

import numpy as np

from driftmill.events import Score
from driftmill.state import Stateful

NAMED_CLASSES = 50
OTHER = "(other)"
RECENT_LABELS = 1000


def score(truth: np.ndarray, guessed: np.ndarray, hits: np.ndarray, names: list[str]) -> Score:
    """From three counts for each class: rows that were it, rows called it, and rows both."""
    total, present = int(truth.sum()), np.flatnonzero(truth)
    if not total:
        return Score()
    recall = hits[present] / truth[present]
    accuracy, chance = float(hits.sum() / total), float((truth / total) @ (guessed / total))
    return Score(
        scored=total,
        accuracy=accuracy,
        balanced_accuracy=float(recall.mean()),
        g_mean=float(np.exp(np.log(recall).mean())) if recall.all() else 0.0,
        kappa=(accuracy - chance) / (1 - chance) if chance < 1 else 0.0,
        recall={names[c]: float(r) for c, r in zip(present, recall, strict=True) if c < len(names)},
    )


def tally(truth: np.ndarray, guess: np.ndarray, classes: int) -> np.ndarray:
    """The three counts that `score` takes. A guess of -1 is wrong."""
    groups = (truth, guess[guess >= 0], truth[truth == guess])
    return np.array([np.bincount(group, minlength=classes) for group in groups])


class Scores(Stateful):
    def __init__(self) -> None:
        self.totals = np.zeros((3, 0), np.int64)
        self.confusion = np.zeros((NAMED_CLASSES + 1, NAMED_CLASSES + 1), np.int64)
        self.majority_correct = 0
        self.last_label_correct = 0
        self.majority = -1
        self.last_label = -1
        self.recent: deque[tuple[np.ndarray, np.ndarray, int, int]] = deque()
        self.recent_size = 0

    def add(self, truth: np.ndarray, guess: np.ndarray, classes: int) -> None:
        """Scores one chunk. The baselines, like the model, change only between chunks."""
        if classes > self.totals.shape[1]:
            self.totals = np.pad(self.totals, ((0, 0), (0, classes - self.totals.shape[1])))
        if guess[0] >= 0:
            self.totals += tally(truth, guess, classes)
            np.add.at(self.confusion, (np.minimum(truth, NAMED_CLASSES), np.minimum(guess, NAMED_CLASSES)), 1)
            majority = int(np.count_nonzero(truth == self.majority))
            last = int(np.count_nonzero(truth == self.last_label))
            self.majority_correct += majority
            self.last_label_correct += last
            self.recent.append((truth, guess, majority, last))
            self.recent_size += len(truth)
            while self.recent_size - len(self.recent[0][0]) >= RECENT_LABELS:
                self.recent_size -= len(self.recent.popleft()[0])
        self.majority = int((self.totals[0] if self.recent else np.bincount(truth)).argmax())
        self.last_label = int(truth[-1])

    def counts(self) -> dict[str, float]:
        return {
            "scored": int(self.totals[0].sum()),
            "correct": int(self.totals[2].sum()),
            "majority_correct": self.majority_correct,
            "last_label_correct": self.last_label_correct,
        }

    def total(self, names: list[str]) -> Score:
        return _with_baselines(self.totals, self.majority_correct, self.last_label_correct, names)

    def lately(self, names: list[str]) -> Score:
        if not self.recent:
            return Score()
        truth, guess, majority, last = zip(*self.recent, strict=True)
        counts = tally(np.concatenate(truth), np.concatenate(guess), self.totals.shape[1])
        return _with_baselines(counts, sum(majority), sum(last), names)

    def named_confusion(self, names: list[str]) -> dict[str, dict[str, int]]:
        return {
            truth: named_counts(row, names)
            for truth, row in zip([*names[:NAMED_CLASSES], OTHER], self.confusion, strict=False)
            if row.any()
        }


def named_counts(counts: np.ndarray, names: list[str]) -> dict[str, int]:
    named = zip([*names[:NAMED_CLASSES], OTHER], counts.tolist(), strict=False)
    return {name: count for name, count in named if count}


def _with_baselines(counts: np.ndarray, majority: int, last_label: int, names: list[str]) -> Score:
    result = score(counts[0], counts[1], counts[2], names[:NAMED_CLASSES])
    if result.scored:
        result.majority_accuracy = majority / result.scored
        result.last_label_accuracy = last_label / result.scored
    return result
