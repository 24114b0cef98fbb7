"""Tunes the process's memory for a stream: many short-lived blocks, passed between threads."""

import ctypes
import gc
import platform

import pyarrow as pa

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_MIB = 2**20


def tune_malloc() -> None:
    """Call it once all is loaded, and before the threads start."""
    # Records pass through in millions and form no cycles, so collections would only rescan them.
    gc.freeze()
    gc.set_threshold(100_000, 5, 5)
    # Each pool and arena keeps its own peak.
    pa.set_memory_pool(pa.system_memory_pool())
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 2)
        # Log entries are reused without page faults, and a snapshot's buffers go back at once.
        mallopt(_M_MMAP_THRESHOLD, 2 * _MIB)
        mallopt(_M_TRIM_THRESHOLD, 16 * _MIB)
