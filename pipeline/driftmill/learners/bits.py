"""For kernels that keep a set of up to 64 things in one word."""

import numpy as np
from numba import njit

_ONE = np.uint64(1)
_PAIRS, _NIBBLES, _BYTES, _BYTE_SUM = (np.uint64(int(byte * 8, 16)) for byte in ("55", "33", "0f", "01"))


@njit(cache=True, nogil=True, inline="always")
def count_bits(bits: np.uint64) -> np.int64:
    # LLVM knows this idiom and emits the processor's own instruction.
    bits -= (bits >> _ONE) & _PAIRS
    bits = (bits & _NIBBLES) + ((bits >> np.uint64(2)) & _NIBBLES)
    return np.int64((((bits + (bits >> np.uint64(4))) & _BYTES) * _BYTE_SUM) >> np.uint64(56))


@njit(cache=True, nogil=True, inline="always")
def lowest_bit(bits: np.uint64) -> np.int64:
    return count_bits(~bits & (bits - _ONE))
