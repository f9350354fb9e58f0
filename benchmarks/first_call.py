"""Prints whether a process's first call on the card was right, and the seconds that it took."""

import sys
import time

import cupy
import numpy as np

import warpfold as wf

if __name__ == "__main__":
    # Uploads start the card's context, but load no compiler.
    x, offsets = cupy.asarray(np.ones(2**20, "f4")), cupy.asarray(np.array([0, 2**20], "i4"))
    cupy.cuda.Device().synchronize()
    start = time.perf_counter()
    total = (wf.sum(x) if sys.argv[1] == "sum" else wf.segment_reduce(x, offsets)).item()
    print(total == 2**20, time.perf_counter() - start)
