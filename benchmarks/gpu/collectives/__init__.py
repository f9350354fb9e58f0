"""The warp and block collectives beside CUB's. Each module times the kernels of its namesake in CUDA."""

from collections.abc import Callable

import cupy as cp

from ...race import Row
from .. import cub
from . import folds, sorts, tiles


def rows() -> dict[str, Callable[[], Row]]:
    capability = cp.cuda.Device().compute_capability
    found: dict[str, Callable[[], Row]] = {}
    for name, module in {"folds": folds, "sorts": sorts, "tiles": tiles}.items():
        if cub.is_available(capability, f"collectives/{name}"):
            found |= module.rows()
    return found
