"""Hashes strings and flags into the sparse features of a linear model."""

import zlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numba import njit

from driftmill import limits
from driftmill.cache import drop_stale_kernels

_LONGEST_RUN = 4
_WORD_WEIGHT = 2.0
"""Against a character run, of which each word has a dozen or more."""
_LENGTH_VALUE = 0.25
_BIAS_VALUE = 0.3
_RECENT = 4096
"""Places in the table that finds a string's repeated tokens."""
_RUN, _WORD, _PAIR, _WHOLE, _LENGTH = (np.uint64(kind << 32) for kind in range(1, 6))
_SPACE = 32


class Tokens(NamedTuple):
    """A sparse matrix: row r has the features from `bounds[r]` up to `bounds[r + 1]`, its bias last."""

    hashes: np.ndarray
    values: np.ndarray
    bounds: np.ndarray


@njit(inline="always")
def _mix(state: np.uint64, code: int | np.uint64) -> np.uint64:
    state = (state ^ np.uint64(code)) * np.uint64(0x9E3779B97F4A7C15)
    return state ^ (state >> np.uint64(29))


@njit(inline="always")
def _is_in_word(code: int) -> bool:
    """By ranges, so that a model reads alike under every version of Unicode. Takes any letter or digit."""
    if code < 0xC0:
        return 48 <= code <= 57 or 97 <= code | 32 <= 122
    return not (0x2000 <= code < 0x3040 or 0xFE00 <= code < 0xFF10 or 0x1F000 <= code < 0x20000)


@njit(inline="always")
def _add_runs(text: np.ndarray, salt: np.uint64, out: np.ndarray) -> int:
    """Of the string with a space at either end. Like `_add_words`, it says how many tokens it wrote."""
    count = 0
    for start in range(-1, len(text) + 1):
        run = salt ^ _RUN
        for place in range(start, min(start + _LONGEST_RUN, len(text) + 1)):
            out[count] = run = _mix(run, text[place] if 0 <= place < len(text) else _SPACE)
            count += 1
    return count


@njit(inline="always")
def _add_words(text: np.ndarray, salt: np.uint64, out: np.ndarray) -> int:
    """Each word, and its pair with the one before."""
    count, word, previous = 0, salt ^ _WORD, salt ^ _PAIR
    for place in range(len(text) + 1):
        if place < len(text) and _is_in_word(text[place]):
            word = _mix(word, text[place])
        elif word != salt ^ _WORD:
            out[count], out[count + 1] = word, _mix(previous, word >> np.uint64(1))
            count, word, previous = count + 2, salt ^ _WORD, word
    return count


@njit(cache=True, nogil=True)
def _drop_repeats(tokens: np.ndarray, count: int, recent: np.ndarray) -> int:
    """Moves the distinct ones of the first `count` tokens to the front. A few repeats slip through."""
    kept = 0
    for place in range(count):
        token = tokens[kept] = tokens[place]
        kept += recent[token % np.uint64(_RECENT)] != token
        recent[token % np.uint64(_RECENT)] = token
    for place in range(kept):
        recent[tokens[place] % np.uint64(_RECENT)] = 0
    return kept


@njit(cache=True, nogil=True)
def _hash_rows(
    characters: np.ndarray,
    lengths: np.ndarray,
    salts: np.ndarray,
    whole_values: np.ndarray,
    flags: np.ndarray,
    flag_salts: np.ndarray,
    flag_value: float,
    out: Tokens,
) -> None:
    hashes, values, bounds = out
    recent, start, count = np.zeros(_RECENT, np.uint64), 0, 0
    for row in range(len(lengths)):
        for field in range(len(salts)):
            text = characters[start : start + min(lengths[row, field], limits.TEXT_LENGTH)]
            start += lengths[row, field]
            if not len(text):
                continue
            rest = hashes[count:]
            runs = _drop_repeats(rest, _add_runs(text, salts[field], rest), recent)
            words = _drop_repeats(rest[runs:], _add_words(text, salts[field], rest[runs:]), recent)
            value = 1 / np.sqrt(runs + words * _WORD_WEIGHT**2)
            for place in range(runs + words):
                values[count + place] = value if place < runs else value * _WORD_WEIGHT
            count += runs + words
            if whole_values[field]:
                whole = salts[field] ^ _WHOLE
                for code in text:
                    whole = _mix(whole, code)
                hashes[count], values[count] = whole, whole_values[field]
                size = int(3 * np.log2(len(text) + 2))
                hashes[count + 1], values[count + 1] = _mix(salts[field] ^ _LENGTH, size), _LENGTH_VALUE
                count += 2
        for flag in range(len(flag_salts)):
            hashes[count], values[count] = _mix(_mix(flag_salts[flag], 1), 1), flag_value
            count += flags[row, flag]
        hashes[count], values[count] = 0, _BIAS_VALUE
        bounds[row + 1] = count = count + 1


def salts_of(names: Iterable[str]) -> np.ndarray:
    """What sets one field's tokens apart from the same tokens in another."""
    sums = np.array([zlib.crc32(name.encode(errors="replace")) for name in names], np.uint64)
    return sums * np.uint64(0x9E3779B97F4A7C15)


def hash_rows(
    strings: list[str],
    salts: np.ndarray,
    whole_values: np.ndarray,
    flags: np.ndarray,
    flag_salts: np.ndarray,
    flag_value: float,
) -> Tokens:
    """`strings` has one for each salt, row after row, and `flags` a row of booleans for each row.

    A string's parts have a joint length of 1. The string as a whole has its field's `whole_values`.
    """
    lengths = np.fromiter(map(len, strings), np.int64, len(strings)).reshape(len(flags), len(salts))
    characters = np.frombuffer("".join(strings).encode("utf-32-le", "surrogatepass"), np.uint32)
    read = int(np.minimum(lengths, limits.TEXT_LENGTH).sum())
    room = (_LONGEST_RUN + 1) * (read + 3 * len(strings)) + np.count_nonzero(flags) + len(flags) + 1
    out = Tokens(np.empty(room, np.uint64), np.empty(room, np.float32), np.zeros(len(flags) + 1, np.int64))
    _hash_rows(
        characters, lengths, salts, whole_values, np.ascontiguousarray(flags), flag_salts, flag_value, out
    )
    return out


drop_stale_kernels(__name__)
