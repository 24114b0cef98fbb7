"""Lets the worker's threads compute one at a time.

NumPy and the kernels release the GIL many times a chunk. With another thread waiting for it, each release
costs a wake-up and a cold cache, which together can outweigh the work. Its holder waits for no server.
"""

import threading

COMPUTE_LOCK = threading.Lock()
