"""Parallel primitives at memory speed, on NumPy, CuPy and PyTorch arrays."""

from . import _native
from ._devices import devices, set_num_threads
from ._histogram import bincount, histogram
from ._native import DeviceError
from ._reduce import all, any, argmax, argmin, max, mean, min, prod, reduce, sum
from ._scan import cumprod, cumsum, scan, segment_scan
from ._segment_reduce import reduce_by_key, segment_reduce
from ._segments import Segments
from ._sparse import CSR, spmv

__version__ = _native.VERSION

__all__ = [
    "CSR",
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
    "mean",
    "min",
    "prod",
    "reduce",
    "reduce_by_key",
    "scan",
    "segment_reduce",
    "segment_scan",
    "set_num_threads",
    "spmv",
    "sum",
]
