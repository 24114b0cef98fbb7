"""Tells a field of sentences from a field of categories."""

import re
from collections.abc import Collection
from itertools import islice

_SAMPLE = 100
_FEW_VALUES = 16
_PHRASE_WORDS = 2.5
_SENTENCE_WORDS = 5
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
"""Thai, Lao, Burmese, Khmer, Japanese and Chinese, where two characters stand for a word."""
_WORD = re.compile(rf"[{_UNSPACED}]{{1,2}}|[^\s{_UNSPACED}]+")


def split_words(text: str) -> list[str]:
    return _WORD.findall(text)


def are_sentences(distinct: Collection[str], rows: int) -> bool:
    """Whether the distinct values of so many rows are sentences, or are phrases that vary freely."""
    sample = list(islice(distinct, _SAMPLE))
    words = sum(len(split_words(value[:200])) for value in sample)
    varies = len(sample) > min(_FEW_VALUES, max(rows / 2, 4))
    return len(sample) > 1 and words >= len(sample) * (_PHRASE_WORDS if varies else _SENTENCE_WORDS)
