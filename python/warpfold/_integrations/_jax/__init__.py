"""The route of calls on arrays that JAX is tracing, under `jit`, `vmap`, `grad` and the like.

Each call is the primitive of `calls`, which XLA runs through its foreign function interface. `batching`, `tangents` and
`transposes` give it its rules. A traced call cannot raise for what its arrays hold, so it checks none of them.
"""

from typing import Any

import jax.numpy as jnp

from ..._segments import Segments
from ..._sparse import CSR
from .. import register_pytree
from . import batching, tangents, transposes  # noqa: F401  They add to the primitives.
from .arguments import division, ids_of, item_count
from .folds import (
    bincount,
    histogram,
    histogramdd,
    linear_recurrence,
    reduce,
    reduce_by_id,
    reduce_by_key,
    rolling,
    scan,
    segment_reduce,
    segment_scan,
    softmax,
    spmv,
)
from .matrices import from_coo, transpose
from .moves import (
    compress,
    flatnonzero,
    merge,
    partition_by,
    quantile,
    repeat,
    run_lengths,
    searchsorted,
    segment_compress,
    sort,
    topk,
    unique,
)

__all__ = [
    "bincount",
    "compress",
    "defers",
    "flatnonzero",
    "from_coo",
    "histogram",
    "histogramdd",
    "ids_of",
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
    "transpose",
    "unique",
    "validate",
]

register_pytree(Segments)
register_pytree(CSR)


def defers(arrays: tuple[Any, ...]) -> bool:
    return True


def validate(segments: Segments) -> None:
    """Traced segments are never checked."""


def offsets_of(segments: Segments) -> Any:
    """Converts pending starts, lengths or ids."""
    return division(segments).arrays[0]


def order_of(segments: Segments) -> Any:
    """Groups pending ids. Those that were found sorted have no order of their own."""
    _, *order = division(segments).arrays
    return order[0] if order else jnp.arange(item_count(segments))
