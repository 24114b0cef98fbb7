"""Counts the classes, and finds labels that are sorted, misspelled, or taken from the wrong column."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from driftmill import limits
from driftmill.checks.finding import Finding, Wording, listed
from driftmill.checks.sample import Sample
from driftmill.records.cells import read_cell
from driftmill.records.roles import fold

AS_NUMBER = "--task regression predicts it as a number, and "
_MANY_CLASSES = 20
_NUMBERED_CLASSES = 100
_RUNS_A_CLASS = 8
_SPELLINGS_NAMED = 5
_TRUTHS = dict.fromkeys(("true", "yes"), "1") | dict.fromkeys(("false", "no"), "0")
_LABEL_WORDS = re.compile(
    r"(.*[\W_])?(label|class|target|outcome|result|verdict|diagnosis|attack|fraud|churn|failure|anomaly)"
    r"(e?[sd]|[\W_]?(type|name|code|cat|category))?"
)


class Classes:
    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        """In order of appearance. One class past the limit stands for all the rest."""
        self.sizes = np.zeros(limits.CLASSES + 1, np.int64)
        self._changes = 0
        self._last = -1

    def add(self, labels: list[str]) -> np.ndarray:
        """Returns the number of each one's class. There is at least one."""
        for label in dict.fromkeys(labels):
            if len(self.numbers) <= limits.CLASSES:
                self.numbers.setdefault(label, len(self.numbers))
        classes = np.array([self.numbers.get(label, limits.CLASSES) for label in labels], np.int64)
        self.sizes += np.bincount(classes, minlength=len(self.sizes))
        self._changes += int(np.count_nonzero(np.diff(classes, prepend=self._last)))
        self._last = classes[-1]
        return classes

    def counts(self) -> Counter[str]:
        return Counter(dict(zip(self.numbers, self.sizes.tolist(), strict=False)))

    @property
    def are_many(self) -> bool:
        """Too many for their rows, as the values of a quantity or an id are."""
        return len(self.numbers) > min(max(_MANY_CLASSES, self.sizes.sum() / 3), limits.CLASSES)

    @property
    def are_a_quantity(self) -> bool:
        """All are numbers, and more than could be classes."""
        return len(self.numbers) > limits.CLASSES and self._are_numbers()

    def _are_numbers(self) -> bool:
        """A few words among them may mark a missing value."""
        return sum(bool(read_cell(name)[1]) for name in self.numbers) <= len(self.numbers) // 100

    def _are_amounts(self) -> bool:
        """Classes are seldom numbered so far, or with fractions."""
        if len(self.numbers) <= _MANY_CLASSES or not self._are_numbers():
            return False
        return len(self.numbers) > _NUMBERED_CLASSES or any(
            read_cell(name)[0] % 1 > 0 for name in self.numbers
        )

    def findings(self, say: Wording) -> Iterator[Finding]:
        count, labelled, columns = len(self.numbers), int(self.sizes.sum()), (say.label,)
        if count == 1 < labelled:
            text = f"every label is {next(iter(self.numbers))!r} in {say.label}; {say.other_label}"
            yield Finding("one-class", columns, text)
        elif self.are_many or self._are_amounts():
            many = f"{count:,}" if count <= limits.CLASSES else f"over {limits.CLASSES:,}"
            text = f"{labelled:,} labels fall into {many} classes: {say.label} seems a quantity or an id"
            yield Finding(
                "many-classes", columns, f"{text}; {AS_NUMBER * self._are_numbers()}{say.other_label}"
            )
        elif labelled:
            yield from self._misspelled(say)
            yield from self._sorted(say)

    def _misspelled(self, say: Wording) -> Iterator[Finding]:
        spellings: dict[str, list[str]] = {}
        for name in self.numbers:
            plain = re.sub(r"^\+(?=\d)|\.0*$", "", " ".join(fold(name).split()))
            spellings.setdefault(_TRUTHS.get(plain, plain), []).append(name)
        for names in [names for names in spellings.values() if names[1:]][:_SPELLINGS_NAMED]:
            text = f"{listed(list(map(repr, names)))} are counted as different classes"
            yield Finding("spelling", (say.label, *names), text)

    def _sorted(self, say: Wording) -> Iterator[Finding]:
        labelled, runs = int(self.sizes.sum()), self._changes
        shuffled_runs = labelled - (self.sizes.astype(float) ** 2).sum() / labelled
        if runs <= min(_RUNS_A_CLASS * len(self.numbers), shuffled_runs / 8):
            remedy = (
                "if a file is being replayed, give `replay` --shuffle 0"
                if say.is_live
                else "pass --shuffle 0"
            )
            yield Finding(
                "sorted",
                (say.label,),
                f"the rows are sorted by class: {labelled:,} values of {say.label} come in {runs:,} runs, "
                f"so repeating the last label scores well with nothing learned; {remedy}",
            )


def find_rival_labels(
    sample: Sample, order: Sequence[str], classes: Classes, say: Wording
) -> Iterator[Finding]:
    """For a label that was taken only for being last: the columns with as good a claim."""
    kinds = {
        name: _kind(set(column[~np.isnan(column)].tolist()), len(sample)) for name, column in sample.numbers()
    }
    kinds |= {name: _kind(set(column.tolist()) - {None}, len(sample)) for name, column in sample.words()}
    names = [name for name in order if name in kinds]
    own = _kind({int(name) if name.isdecimal() else name for name in classes.numbers}, len(sample))
    start = len(names)
    while own and start and kinds[names[start - 1]] == own:
        start -= 1
    # Where every column is of the label's kind, that says nothing.
    rivals = [
        name
        for place, name in enumerate(names)
        if 0 < start <= place or (kinds[name] and is_label_name(name))
    ]
    if rivals:
        text = f"{say.label} is taken as the label for being last, but {listed(rivals)} could be it too"
        yield Finding("which-label", tuple(rivals), f"{text}; say which with --label")


def is_label_name(name: str) -> bool:
    return _LABEL_WORDS.fullmatch(fold(name)) is not None


def _kind(values: set[str | float], rows: int) -> str | None:
    """Which kind of label a column with these values could be."""
    words = [value for value in values if isinstance(value, str)]
    if not 2 <= len(values) <= min(_MANY_CLASSES if words else 10, rows / 5):
        return None
    if values <= {0, 1} or (len(words) == len(values) and _TRUTHS.keys() >= set(map(fold, words))):
        return "flag"
    if words:
        return "words"
    return "codes" if all(float(value).is_integer() for value in values) else None
