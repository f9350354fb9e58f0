"""Prints whether a process's first call on the card was right, and the seconds that it took."""

import sys
import time
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np

import warpfold as wf

# Each gives the count of the items, which are ones.
JOBS: dict[str, Callable[[Any, Any], Any]] = {
    "sum": lambda x, _: wf.sum(x),
    "ragged sum": wf.segment_reduce,
    "cumsum": lambda x, _: wf.cumsum(x)[-1],
    "histogram": lambda x, _: wf.histogram(x, 256, (0, 1))[0][-1],
}

if __name__ == "__main__":
    # Uploads start the card's context, but load no compiler.
    x, offsets = cupy.asarray(np.ones(2**20, "f4")), cupy.asarray(np.array([0, 2**20], "i4"))
    cupy.cuda.Device().synchronize()
    start = time.perf_counter()
    total = JOBS[sys.argv[1]](x, offsets).item()
    print(total == 2**20, time.perf_counter() - start)
