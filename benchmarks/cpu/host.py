"""The peers and the data that the CPU's rows share."""

import functools
from typing import Any

import numpy as np

from ..race import installed

COUNT = 2**25

numba = installed("numba")
torch = installed("torch")


@functools.cache
def uniform_f32() -> Any:
    return np.random.default_rng(0).random(COUNT, "f4")


def parallel(function: Any) -> Any:
    return numba.njit(parallel=True, fastmath=True)(function)
