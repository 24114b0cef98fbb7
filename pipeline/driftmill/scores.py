"""Running scores of a classifier beside two baselines, for a stream and a file alike."""

import numpy as np
from numba import njit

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


@njit(cache=True, nogil=True)
def _add(
    truth: np.ndarray,
    guesses: np.ndarray,
    totals: np.ndarray,
    confusion: np.ndarray,
    recent: np.ndarray,
    scored: int,
) -> tuple[int, int]:
    """Returns how many rows each baseline had right."""
    majority = last = 0
    for row in range(len(truth)):
        actual, called = int(truth[row]), int(guesses[row, 0])
        totals[0, actual] += 1
        if called >= 0:
            totals[1, called] += 1
            totals[2, actual] += actual == called
            confusion[min(actual, NAMED_CLASSES), min(called, NAMED_CLASSES)] += 1
        slot = recent[(scored + row) % RECENT_LABELS]
        slot[0], slot[1] = actual, called
        slot[2], slot[3] = actual == guesses[row, 1], actual == guesses[row, 2]
        majority, last = majority + slot[2], last + slot[3]
    return majority, last


class Scores(Stateful, stored_as="scores"):
    def __init__(self) -> None:
        self.totals = np.zeros((3, 0), np.int64)
        self.confusion = np.zeros((NAMED_CLASSES + 1, NAMED_CLASSES + 1), np.int64)
        self.scored = 0
        self.majority_correct = 0
        self.last_label_correct = 0
        self.majority = -1
        self.last_label = -1
        self.recent = np.zeros((RECENT_LABELS, 4), np.int16)
        """A ring of rows: the true class, the guess, and whether each baseline was right."""

    def beside_baselines(self, classes: np.ndarray) -> np.ndarray:
        """For `add`: each predicted class, and what the two baselines predict at the same moment."""
        guesses = np.empty((len(classes), 3))
        guesses[:, 0], guesses[:, 1:] = classes, (self.majority, self.last_label)
        return guesses

    def add(self, truth: np.ndarray, guesses: np.ndarray, classes: int) -> None:
        """A guess of -1 is wrong."""
        if classes > self.totals.shape[1]:
            self.totals = np.pad(self.totals, ((0, 0), (0, classes - self.totals.shape[1])))
        majority, last = _add(truth, guesses, self.totals, self.confusion, self.recent, self.scored)
        self.scored += len(truth)
        self.majority_correct += majority
        self.last_label_correct += last

    def remove(self, truth: np.ndarray, guesses: np.ndarray) -> None:
        """Undoes the `add` of the newest rows, but for `recent`, which the next `add` writes over."""
        gone = Scores()
        gone.add(truth, guesses, self.totals.shape[1])
        self.totals -= gone.totals
        self.confusion -= gone.confusion
        self.scored -= gone.scored
        self.majority_correct -= gone.majority_correct
        self.last_label_correct -= gone.last_label_correct

    def merge(self, numbers: np.ndarray) -> None:
        """Moves each class's counts to its new number. To confuse two that are now one was no error."""
        totals, confusion = np.zeros((3, len(numbers)), np.int64), np.zeros_like(self.confusion)
        np.add.at(totals.T, numbers[: self.totals.shape[1]], self.totals.T)
        named = numbers[:NAMED_CLASSES]
        among = self.confusion[: len(named), : len(named)]
        np.add.at(totals[2], named, (among * (named[:, None] == named)).sum(axis=1) - among.diagonal())
        places = named_places(numbers)
        np.add.at(confusion, (places[:, None], places), self.confusion)
        self.totals, self.confusion = totals, confusion
        self.majority, self.last_label = (
            int(numbers[each]) if each >= 0 else each for each in (self.majority, self.last_label)
        )
        self.recent[:, :2] = np.append(numbers, -1)[self.recent[:, :2]]

    def move_baselines(self, truth: np.ndarray, fair: np.ndarray) -> None:
        """Takes a chunk's labels: like the model, the baselines change between chunks."""
        if self.scored:
            self.majority = int(self.totals[0].argmax())
        elif fair.any():
            self.majority = int(np.bincount(truth[fair]).argmax())
        self.last_label = int(truth[-1])

    def counts(self) -> dict[str, float]:
        return {
            "scored": self.scored,
            "correct": int(self.totals[2].sum()),
            "majority_correct": self.majority_correct,
            "last_label_correct": self.last_label_correct,
        }

    def total(self, names: list[str]) -> Score:
        return _with_baselines(self.totals, self.majority_correct, self.last_label_correct, names)

    def lately(self, names: list[str]) -> Score:
        truth, guess, majority, last = self.recent[: self.scored].T
        counts = tally(truth, guess, self.totals.shape[1])
        return _with_baselines(counts, int(majority.sum()), int(last.sum()), names)

    def named_confusion(self, names: list[str]) -> dict[str, dict[str, int]]:
        return {
            truth: named_counts(row, names)
            for truth, row in zip([*names[:NAMED_CLASSES], OTHER], self.confusion, strict=False)
            if row.any()
        }


def named_places(numbers: np.ndarray) -> np.ndarray:
    """Where the counts of each named class, and then of the others, belong once classes are renumbered."""
    places = np.arange(NAMED_CLASSES + 1)
    places[: min(len(numbers), NAMED_CLASSES)] = np.minimum(numbers[:NAMED_CLASSES], NAMED_CLASSES)
    return places


def named_counts(counts: np.ndarray, names: list[str]) -> dict[str, int]:
    named = zip([*names[:NAMED_CLASSES], OTHER], counts.tolist(), strict=False)
    return {name: count for name, count in named if count}


def _with_baselines(counts: np.ndarray, majority: int, last_label: int, names: list[str]) -> Score:
    result = score(counts[0], counts[1], counts[2], names)
    if result.scored:
        result.majority_accuracy = majority / result.scored
        result.last_label_accuracy = last_label / result.scored
    return result
