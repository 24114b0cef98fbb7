"""Benchmarks, each run as `python -m benchmarks.NAME`. Importing this holds BLAS to one thread."""

import os

for _variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(_variable, "1")
