"""Columns that give the label away, alone or together."""

from collections.abc import Collection, Iterator

import numpy as np

from driftmill.checks.classes import is_label_name
from driftmill.checks.finding import Finding, Wording, listed
from driftmill.checks.sample import Sample

_FEWEST_ROWS = 30
_FEWEST_OTHERS = 10
"""Rows outside the commonest class. With fewer, chance could line a column up with them."""
_MOST_CODES = 100
_ROWS_A_CODE = 5
_MEASURE_ERRORS, _CODE_ERRORS, _COPY_ERRORS, _NAMED_ERRORS = 0.01, 0.02, 0.05, 0.2
"""The errors left to a column that leaks, as a share of those of guessing the commonest class. The more it
looks like a label, the more it may make: a measure, a few codes, one code a class, a label's name."""
_MOST_FLAGS = 16
_FLAGS_COVER = 0.9
_MOST_TERMS = 100


def find_class_leaks(
    sample: Sample, sizes: np.ndarray, skip: Collection[str], say: Wording
) -> Iterator[Finding]:
    """The sample's groups are the classes, and `sizes` their rows in the whole stream."""
    present, classes = np.unique(sample.groups, return_inverse=True)
    if len(classes) < _FEWEST_ROWS or len(classes) - np.bincount(classes).max() < _FEWEST_OTHERS:
        return
    shares = sizes[present] / sizes.sum()
    columns = {name: _codes(column) for name, column in sample.numbers() if name not in skip}
    measures = set(columns)
    for name, column in sample.words():
        if name not in skip and name not in measures:
            columns[name] = _word_codes(column)
    alone = [name for name, codes in columns.items() if _tells_class(name, codes, classes, name in measures)]
    others = {name: codes for name, codes in columns.items() if name not in alone}
    alone += [name for name, codes in others.items() if _groups_classes(codes, classes, shares)]
    if alone:
        yield _leak(alone, "each give" if alone[1:] else "gives", say)
    flags = {name: codes for name, codes in columns.items() if name not in alone and codes.max() == 1}
    if len(present) > 2 and shares.max() < 0.5:
        # With no class to stand for "nothing wrong", only a flag that marks one class is suspect.
        flags = {
            name: codes
            for name, codes in flags.items()
            if 1 in np.count_nonzero(_crossed(codes, classes), axis=1)
        }
    # A label that is the AND of flags is their OR, seen from its other class.
    for usual in range(2) if len(present) == 2 else [shares.argmax()]:
        if names := _covering_flags(flags, classes == usual):
            yield _leak(names, "together give" if names[1:] else "gives", say)
            break


def find_quantity_leaks(sample: Sample, skip: Collection[str], say: Wording) -> Iterator[Finding]:
    """For a label that is a number: a column in the same order as it, or columns that add up to it."""
    known = np.isfinite(sample.targets)
    target = sample.targets[known].clip(-1e100, 1e100)
    if len(np.unique(target)) < _FEWEST_ROWS:
        return
    columns = {
        name: column[known].clip(-1e100, 1e100) for name, column in sample.numbers() if name not in skip
    }
    if alone := [name for name, column in columns.items() if _is_in_order(column, target)]:
        yield _leak(alone, "each give" if alone[1:] else "gives", say)
    terms = {name: column for name, column in columns.items() if name not in alone and column.std() > 0}
    if 1 < len(terms) <= min(_MOST_TERMS, len(target) // 5) and target.std() > 0:
        x = np.column_stack([(column - column.mean()) / column.std() for column in terms.values()])
        y = (target - target.mean()) / target.std()
        weights = np.linalg.lstsq(x, y, rcond=None)[0]
        if (y - x @ weights).std() < 0.002:
            names = [name for name, weight in zip(terms, weights, strict=True) if abs(weight) > 0.005]
            yield _leak(names, "together give" if names[1:] else "gives", say)


def _leak(names: list[str], verb: str, say: Wording) -> Finding:
    return Finding(
        "leak",
        tuple(names),
        f"{listed(names)} {verb} the label away, so the score says little; "
        f"if {'they are' if names[1:] else 'it is'} known before the label, {say.setting('trust', names)}; "
        f"if not, {say.setting('ignore', names)}",
    )


def _codes(column: np.ndarray) -> np.ndarray:
    """Each value's place among the distinct ones. Missing is a value too, the last."""
    return np.unique(column, return_inverse=True)[1]


def _word_codes(column: np.ndarray) -> np.ndarray:
    """Of a column with too many words for them to be classes, only whether it has one."""
    places: dict[str | None, int] = {}
    codes = np.array([places.setdefault(word, len(places)) for word in column.tolist()])
    return codes if _are_few(codes) else (codes == places.get(None, -1)).astype(np.int64)


def _are_few(codes: np.ndarray) -> bool:
    return bool(codes.max() < min(_MOST_CODES, len(codes) / _ROWS_A_CODE))


def _crossed(codes: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Rows by value and class."""
    shape = codes.max() + 1, classes.max() + 1
    return np.bincount(codes * shape[1] + classes, minlength=shape[0] * shape[1]).reshape(shape)


def _tells_class(name: str, codes: np.ndarray, classes: np.ndarray, is_ordered: bool) -> bool:
    """Whether each value, or each of a few ranges of values, belongs to one class."""
    table = _crossed(codes, classes)
    errors, baseline = len(codes) - table.max(axis=1).sum(), len(codes) - table.sum(axis=0).max()
    allowed = _COPY_ERRORS if table.shape[0] == table.shape[1] else _CODE_ERRORS
    allowed = _NAMED_ERRORS if is_label_name(name) else allowed
    # A value seen once proves nothing.
    if _are_few(codes) and errors <= allowed * baseline and (table.sum(axis=1) == 1).sum() <= 0.2 * baseline:
        return True
    spare_ranges = np.count_nonzero(np.diff(table.argmax(axis=1))) + 1 - table.shape[1]
    return bool(is_ordered and errors + max(spare_ranges, 0) <= _MEASURE_ERRORS * baseline)


def _groups_classes(codes: np.ndarray, classes: np.ndarray, shares: np.ndarray) -> bool:
    """Whether it is a coarser label: each class has one value, or the commonest has one of its own."""
    table = _crossed(codes, classes)
    usual = shares.argmax()
    own = table[:, usual].argmax()
    misfits = table[own].sum() + table[:, usual].sum() - 2 * table[own, usual]
    if misfits <= _MEASURE_ERRORS * min(table[:, usual].sum(), len(codes) - table[:, usual].sum()):
        return True
    values = np.sort(table.sum(axis=1))
    is_spread = (
        len(values) > 1 and values[-2] >= 0.1 * len(codes) and len(codes) >= _ROWS_A_CODE * len(shares)
    )
    return bool(is_spread and table.max(axis=0).sum() == len(codes))


def _covering_flags(flags: dict[str, np.ndarray], is_usual: np.ndarray) -> list[str]:
    """Flags that are never raised in the usual class, if one of them is in nearly every other row."""
    raised = {}
    for name, codes in flags.items():
        is_raised = codes != round(codes[is_usual].mean())
        if is_raised[~is_usual].sum() >= max(2, 20 * is_raised[is_usual].sum()):
            raised[name] = is_raised[~is_usual]
    strongest = sorted(raised, key=lambda name: -raised[name].sum())[:_MOST_FLAGS]
    covered = np.any([raised[name] for name in strongest], axis=0)
    is_telling = is_usual.sum() >= _FEWEST_ROWS and covered.mean() >= _FLAGS_COVER
    return list(raised) if is_telling else []


def _is_in_order(column: np.ndarray, target: np.ndarray) -> bool:
    known = ~np.isnan(column)
    if known.mean() < 0.5:
        return False
    ranks = [np.searchsorted(np.sort(values), values) for values in (column[known], target[known])]
    return all(map(np.any, ranks)) and abs(np.corrcoef(*ranks)[0, 1]) > 0.995
