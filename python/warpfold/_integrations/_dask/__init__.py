"""Dask's arrays. Each call checks its arguments on a sample, and then only builds a graph."""

from collections.abc import Callable
from typing import Any, NoReturn

from .bounds import offsets_of, validate
from .compress import compress
from .histogram import bincount, histogram, histogramdd
from .quantile import quantile
from .ragged import sort
from .reduce import reduce
from .rolling import rolling
from .scan import scan, segment_scan
from .search import searchsorted
from .segment_reduce import reduce_by_id, reduce_by_key, segment_reduce
from .softmax import softmax
from .topk import topk
from .unique import unique

__all__ = [
    "bincount",
    "compress",
    "flatnonzero",
    "histogram",
    "histogramdd",
    "linear_recurrence",
    "merge",
    "offsets_of",
    "order_of",
    "partition_by",
    "quantile",
    "reduce",
    "reduce_by_id",
    "reduce_by_key",
    "repeat",
    "rolling",
    "run_lengths",
    "scan",
    "searchsorted",
    "segment_compress",
    "segment_reduce",
    "segment_scan",
    "softmax",
    "sort",
    "spmv",
    "topk",
    "unique",
    "validate",
]


def _refused(call: str) -> Callable[..., NoReturn]:
    def refuse(*arguments: Any) -> NoReturn:
        raise TypeError(f"{call} takes no Dask array: pass its .compute()")

    return refuse


flatnonzero = _refused("flatnonzero")
linear_recurrence = _refused("linear_recurrence")
merge = _refused("a merge")
partition_by = _refused("partition_by")
repeat = _refused("repeat")
run_lengths = _refused("run_lengths")
segment_compress = _refused("segment_compress")
spmv = _refused("a sparse product")


def defers(arrays: tuple[Any, ...]) -> bool:
    return True


def order_of(segments: Any) -> Any:
    raise TypeError("segments of Dask's ids are never grouped, so they have no order: compute the ids first")
