"""Parallel primitives at memory speed, on NumPy, CuPy and PyTorch arrays."""

from . import _native
from ._devices import devices, set_num_threads
from ._histogram import bincount, histogram
from ._native import DeviceError
from ._reduce import all, any, argmax, argmin, max, min, prod, reduce, sum
from ._scan import cumprod, cumsum, scan, segment_scan
from ._segments import Segments, segment_reduce

__version__ = _native.VERSION

__all__ = [
    "DeviceError",
    "Segments",
    "all",
    "any",
    "argmax",
    "argmin",
    "bincount",
    "cumprod",
    "cumsum",
    "devices",
    "histogram",
    "max",
    "min",
    "prod",
    "reduce",
    "scan",
    "segment_reduce",
    "segment_scan",
    "set_num_threads",
    "sum",
]
