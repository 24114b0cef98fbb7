"""The probability from which a row is flagged, so as to give a wanted precision, recall or share of rows."""

from typing import NamedTuple

import numpy as np

LEAST_ROWS = 10
"""Positive rows, or flagged ones, on which a threshold must rest."""
_ABOVE_ZERO = 1e-30
"""A row that the model rules out is never flagged."""


class Threshold(NamedTuple):
    value: float
    expected: float
    """What it would have given on the rows from which it was chosen."""


def for_precision(scores: np.ndarray, is_positive: np.ndarray, wanted: float) -> Threshold:
    """The lowest that reaches the precision or, if none does, the one that comes closest."""
    order = np.argsort(-scores, kind="stable")
    ranked = scores[order]
    ends = np.flatnonzero(np.diff(ranked, append=-1))
    ends = ends[ends >= LEAST_ROWS - 1]
    hits, flagged = is_positive[order].cumsum()[ends], ends + 1
    # The best of many thresholds looks better than it is, so each is charged one false alarm.
    cautious = hits / (flagged + 1)
    enough = np.flatnonzero(cautious >= wanted)
    # Below the last positive row that it reaches, a threshold only adds false alarms.
    best = np.searchsorted(hits, hits[enough[-1]]) if len(enough) else cautious.argmax()
    return Threshold(max(float(ranked[ends[best]]), _ABOVE_ZERO), float(hits[best] / flagged[best]))


def for_recall(scores: np.ndarray, is_positive: np.ndarray, wanted: float) -> Threshold:
    """By the conformal rule: the next positive row is as likely to fall in any gap between these."""
    ranked = np.sort(scores[is_positive])
    missed = max(int((1 - wanted) * (len(ranked) + 1) + 1e-9) - 1, 0)
    value = max(float(ranked[missed]), _ABOVE_ZERO)
    return Threshold(value, float(np.mean(ranked >= value)))


def for_share(scores: np.ndarray, wanted: float) -> Threshold:
    """Rows with equal scores are flagged together or not at all, whichever is nearer to the share."""
    value = max(float(np.quantile(scores, 1 - wanted, method="higher")), _ABOVE_ZERO)
    with_ties, without = float(np.mean(scores >= value)), float(np.mean(scores > value))
    if with_ties - wanted <= wanted - without:
        return Threshold(value, with_ties)
    return Threshold(float(np.nextafter(value, 2)), without)
