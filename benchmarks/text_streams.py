"""Streams of text, of sparse flags and of many codes."""

import csv
import gzip
import re
from collections import Counter
from pathlib import Path

import numpy as np

from driftmill.rows import Batch, Rows, objects

TEXTS = ("bgl_logs", "dga_domains", "sms_spam")
FLAGS = 500


def _stream(rows: Rows, labels: np.ndarray) -> Batch:
    return Batch.of(rows, range(len(rows)), list(map(str, labels)))


def _strings(name: str, values: list[str], numbers: np.ndarray | None = None) -> Rows:
    rows = Rows.from_numbers(np.empty((len(values), 0)) if numbers is None else numbers)
    return Rows(rows.number_names, rows.numbers, (name,), objects(values)[:, None])


def text(folder: Path, name: str) -> Batch:
    """NAME.csv.gz has a header, then a text and a class in each row."""
    with gzip.open(folder / f"{name}.csv.gz", "rt", encoding="utf-8", newline="") as file:
        texts, labels = zip(*list(csv.reader(file))[1:], strict=True)
    return _stream(_strings("text", list(texts)), np.array(labels))


def word_flags(stream: Batch, pattern: str = r"\w+") -> Batch:
    """A stream of text as a flag for each of its commonest words. The labels have no say in those."""
    found = [dict.fromkeys(re.findall(pattern, each.lower())) for each in stream.rows.categories[:, 0]]
    common = [word for word, _ in Counter(word for words in found for word in words).most_common(FLAGS)]
    flags = np.array([[word in words for word in common] for words in found])
    return _stream(Rows.from_numbers(flags), stream.labels)


def generated_flags(classes: int, spread: float, switch: bool = False, rows: int = 6000) -> Batch:
    """Flags that are independent given the class, which is what naive Bayes assumes.

    With `switch`, the classes exchange their words half way.
    """
    rng = np.random.default_rng(0)
    rates = 0.3 / np.arange(1, FLAGS + 1) ** 0.45 * np.exp(spread * rng.normal(size=(classes, FLAGS)))
    y = rng.integers(classes, size=rows)
    flags = rng.random((rows, FLAGS)) < rates[y]
    return _stream(Rows.from_numbers(flags), (y + switch * (np.arange(rows) >= rows // 2)) % classes)


def codes(count: int, classes: int, rows: int = 20_000) -> Batch:
    """Codes as skewed as Zipf's law has them, each with its class, beside two numbers that say nothing."""
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(1, count + 1)
    drawn = rng.choice(count, rows, p=shares / shares.sum())
    names = [f"M{number}" for number in rng.permutation(100_000)[drawn]]
    return _stream(
        _strings("code", names, rng.normal(size=(rows, 2))), rng.integers(classes, size=count)[drawn]
    )
