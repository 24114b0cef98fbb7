"""Finds the fields that set a cluster's rows apart from the other rows, in the records' own units."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from driftmill.events import Trait
from driftmill.rows import Rows

TRAITS = 3
_OWN_ROWS, _OTHER_ROWS = 100, 400
_LEAST_LEAD = 0.15
"""By how much more than chance a trait's share of the cluster must exceed its share of the other rows."""
_LONGEST_TEXT = 80


def find_traits(rows: Rows, clusters: np.ndarray, wanted: Iterable[int]) -> dict[int, list[Trait]]:
    """The traits of each wanted cluster that has rows here, the most telling first."""
    order = np.random.default_rng(0).permutation(len(rows))
    shuffled, found = clusters[order], {}
    for cluster in wanted:
        own, others = order[shuffled == cluster][:_OWN_ROWS], order[shuffled != cluster][:_OTHER_ROWS]
        if len(own):
            found[cluster] = _compare(rows[own], rows[others]) if len(others) else []
    return found


def _compare(own: Rows, others: Rows) -> list[Trait]:
    least = _LEAST_LEAD + len(own) ** -0.5 + len(others) ** -0.5 / 2
    traits = _number_traits(own, others) + _category_traits(own, others)
    # A field that holds both numbers and words is missing from one matrix wherever it is in the other.
    mixed = set(own.number_names) & set(own.category_names)
    telling: dict[str, Trait] = {}
    for trait in sorted(traits, key=lambda trait: trait.share_elsewhere - trait.share):
        is_untrue = trait.value is None and trait.field in mixed
        if trait.share - trait.share_elsewhere >= min(least, 0.75) and not is_untrue:
            telling.setdefault(trait.field, trait)
    return list(telling.values())[:TRAITS]


def _number_traits(own: Rows, others: Rows) -> list[Trait]:
    low, middle, high = _quantiles(own.numbers, [0.05, 0.5, 0.95])
    is_missing = np.isnan(own.numbers).mean(axis=0) > 0.5
    share, elsewhere = (
        np.where(is_missing, np.isnan(x), (x >= low) & (x <= high)).mean(axis=0)
        for x in (own.numbers, others.numbers)
    )
    best = np.argsort(elsewhere - share, kind="stable")[: 2 * TRAITS]
    traits = []
    for column, usual in zip(best, _quantiles(others.numbers[:, best], [0.5])[0].tolist(), strict=True):
        name, shares = own.number_names[column], _rounded(share[column], elsewhere[column])
        trait = Trait(name, None, None if np.isnan(usual) else usual, *shares)
        if not is_missing[column]:
            trait.low, trait.value, trait.high = (float(each[column]) for each in (low, middle, high))
        traits.append(trait)
    return traits


def _quantiles(numbers: np.ndarray, shares: list[float]) -> np.ndarray:
    """Values that occur, so that a port is a port. NaN for an empty column."""
    last = np.maximum((~np.isnan(numbers)).sum(axis=0) - 1, 0)
    return np.take_along_axis(np.sort(numbers, axis=0), np.outer(shares, last).round().astype(int), axis=0)


def _category_traits(own: Rows, others: Rows) -> list[Trait]:
    traits = []
    columns = zip(own.category_names, own.categories.T.tolist(), others.categories.T.tolist(), strict=True)
    for name, ours, theirs in columns:
        (value, count), elsewhere = Counter(ours).most_common(1)[0], Counter(theirs)
        shares = _rounded(count / len(ours), elsewhere[value] / len(theirs))
        traits.append(Trait(name, _cut(value), _cut(elsewhere.most_common(1)[0][0]), *shares))
    return traits


def _rounded(share: float, elsewhere: float) -> tuple[float, float]:
    return round(float(share), 2), round(float(elsewhere), 2)


def _cut(text: str | None) -> str | None:
    return text if text is None or len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 1]}…"
