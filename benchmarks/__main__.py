"""`make bench`: every benchmark, one after the other. Arguments, such as --data, go to each."""

import os
import subprocess
import sys

BENCHMARKS = "accuracy labels drift peers networks art scaling replay worker latency scale_out"
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}

for name in BENCHMARKS.split():
    print(f"\n# {name}\n", flush=True)
    subprocess.run(
        [sys.executable, "-m", f"benchmarks.{name}", *sys.argv[1:]], env=os.environ | ONE_THREAD, check=True
    )
