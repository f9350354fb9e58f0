"""The peers and the data that the CPU's rows share."""

import functools
import re
from pathlib import Path
from typing import Any

import numpy as np

from ..race import installed

COUNT = 2**25

numba = installed("numba")
torch = installed("torch")


@functools.cache
def uniform_f32() -> Any:
    return np.random.default_rng(0).random(COUNT, "f4")


def processor() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return model[1] if model else "CPU"


def parallel(function: Any) -> Any:
    return numba.njit(parallel=True, fastmath=True)(function)
