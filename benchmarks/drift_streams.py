"""Generated streams whose concept changes at known rows."""

from collections.abc import Callable

import numpy as np

from driftmill.rows import Batch, Rows

Maker = Callable[[np.random.Generator, np.ndarray], tuple[Rows, np.ndarray]]
"""From the concept of each row, counted from 0, to the rows and their classes."""


def _flipped(classes: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    return classes ^ (rng.random(len(classes)) < share)


def sea(rng: np.random.Generator, concepts: np.ndarray) -> tuple[Rows, np.ndarray]:
    """Street and Kim's concepts: a threshold on the sum of two fields moves; 10% of labels are flipped."""
    x = rng.uniform(0, 10, (len(concepts), 3))
    below = x[:, 0] + x[:, 1] <= np.array([8, 9, 7, 9.5])[concepts % 4]
    return Rows.from_numbers(x), _flipped(below, 0.1, rng)


def hyperplane(rng: np.random.Generator, concepts: np.ndarray) -> tuple[Rows, np.ndarray]:
    """Each concept is a new plane through the centre of a cube; 5% of labels are flipped."""
    x = rng.uniform(-1, 1, (len(concepts), 10))
    weights = rng.uniform(0, 1, (concepts.max() + 1, 10))
    return Rows.from_numbers(x), _flipped((x * weights[concepts]).sum(axis=1) > 0, 0.05, rng)


def stagger(rng: np.random.Generator, concepts: np.ndarray) -> tuple[Rows, np.ndarray]:
    """Schlimmer and Granger's three rules over three categories."""
    size, colour, shape = codes = rng.integers(3, size=(3, len(concepts)))
    rules = np.array([(size == 0) & (colour == 0), (colour == 1) | (shape == 0), size > 0])
    words = np.array(["a", "b", "c"], object)[codes.T]
    rows = Rows((), np.empty((len(concepts), 0)), ("size", "colour", "shape"), words)
    return rows, rules[concepts % 3, np.arange(len(concepts))]


def _blobs(rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    classes = rng.integers(5, size=count)
    return rng.normal(0, 1.2, (5, 10))[classes] + rng.normal(size=(count, 10)), classes


def swapped_classes(rng: np.random.Generator, concepts: np.ndarray) -> tuple[Rows, np.ndarray]:
    """Five Gaussian classes, two of which exchange names, and then change back."""
    x, classes = _blobs(rng, len(concepts))
    return Rows.from_numbers(x), np.where((concepts % 2 == 1) & (classes < 2), 1 - classes, classes)


def moved_field(rng: np.random.Generator, concepts: np.ndarray) -> tuple[Rows, np.ndarray]:
    """Five Gaussian classes; one of ten fields moves by half its standard deviation."""
    x, classes = _blobs(rng, len(concepts))
    x += (np.arange(10) < concepts[:, None]) * x.std(axis=0) / 2
    return Rows.from_numbers(x), classes


def category_mix(rng: np.random.Generator, concepts: np.ndarray) -> tuple[Rows, np.ndarray]:
    """Beside ten numbers, a category whose rarer value goes from 10% of rows to 30% and back."""
    x, classes = _blobs(rng, len(concepts))
    is_udp = rng.random(len(x)) < np.where(concepts % 2, 0.3, 0.1)
    rows = Rows.from_numbers(x)
    words = np.where(is_udp, "udp", "tcp").astype(object)[:, None]
    return Rows(rows.number_names, rows.numbers, ("proto",), words), classes


def vanishing_field(rng: np.random.Generator, concepts: np.ndarray) -> tuple[Rows, np.ndarray]:
    """One of ten fields goes missing, and comes back."""
    x, classes = _blobs(rng, len(concepts))
    x[concepts % 2 == 1, 3] = np.nan
    return Rows.from_numbers(x), classes


def stream(maker: Maker, seed: int, rows: int, changes: list[int]) -> Batch:
    made, classes = maker(np.random.default_rng(seed), np.searchsorted(changes, np.arange(rows), "right"))
    return Batch.of(made, range(rows), classes.astype(int).astype(str).tolist())
