"""Says which words, codes and flags spoke for a class."""

import re
from dataclasses import dataclass, field

import numpy as np

from driftmill.model.sparse.models import ClassModel, SparseModel
from driftmill.model.sparse.tokens import Tokens
from driftmill.records.sentences import split_words
from driftmill.rows import Rows

_PUNCTUATION = re.compile(r"[.,;:!?\"()\[\]{}/\\=&|\u3001\u3002\uff0c\uff01\uff1f]")
_WORDS = 5
_WORDS_TRIED = 500
_WORD_LENGTH = 40
_LEAST_SHARE = 0.2
"""Of the weightiest word's weight."""
_LEAST_WEIGHT = 0.05
"""In log-odds."""


@dataclass
class Reasons:
    fields: list[str] = field(default_factory=list)
    words: dict[str, list[str]] = field(default_factory=dict)
    """By field. Like the fields, they come weightiest first."""

    def among(self, names: list[str]) -> list[str]:
        """These fields joined to others. They take the place of "", which stands for all sparse fields."""
        named = [each for name in [*names, ""] for each in ([name] if name else [*self.fields, *self.words])]
        return list(dict.fromkeys(named))


def find_reasons(model: SparseModel | None, rows: Rows, predicted: np.ndarray) -> list[Reasons]:
    """Weighs each piece of a row alone, for the predicted class against the likeliest other."""
    if not isinstance(model, ClassModel):
        return [Reasons()] * len(rows)
    fields = model.fields
    columns = model.columns(rows)[:, : len(model.totals)]
    found = []
    for row, (values, flags) in enumerate(zip(fields.values(rows), fields.flags(rows), strict=True)):
        own = int(predicted[row])
        others = [kind for kind in np.argsort(-columns[row], kind="stable")[:2].tolist() if kind != own]
        is_known = others and own < columns.shape[1]
        found.append(_weigh(model, values, flags, own, others[0]) if is_known else Reasons())
    return found


def _weigh(model: ClassModel, values: np.ndarray, flags: np.ndarray, own: int, other: int) -> Reasons:
    fields, reasons = model.fields, Reasons()
    names = [*fields.strings, *fields.flag_names]
    present = np.flatnonzero([*values.astype(bool), *flags])
    weights = _margins(model, fields.alone(present, values), own, other)
    reasons.fields = [names[present[place]] for place in _weightiest(weights)]
    for place, (name, is_code) in enumerate(fields.strings.items()):
        if values[place] and not is_code and len(words := _words(values[place])):
            # A word alone is scaled to the length of a whole text, which this undoes.
            shares = np.array(list(map(len, words))) / len(values[place])
            weights = _margins(model, fields.words(place, words), own, other) * np.sqrt(shares)
            if telling := [words[best][:_WORD_LENGTH] for best in _weightiest(weights)]:
                reasons.words[name] = telling
    return reasons


def _words(text: str) -> list[str]:
    """Each once, as the text spells it."""
    words = split_words(_PUNCTUATION.sub(" ", text))
    return list({word.casefold(): word for word in words}.values())[:_WORDS_TRIED]


def _margins(model: ClassModel, tokens: Tokens, own: int, other: int) -> np.ndarray:
    """The last row of `tokens` is empty, and stands for what is expected of any row."""
    scores = model.scores(tokens) @ model.pool.weights
    margins = scores[:, own] - scores[:, other]
    return margins[:-1] - margins[-1]


def _weightiest(weights: np.ndarray) -> list[int]:
    least = max(_LEAST_SHARE * weights.max(initial=0), _LEAST_WEIGHT)
    return [
        place for place in np.argsort(-weights, kind="stable")[:_WORDS].tolist() if weights[place] > least
    ]
