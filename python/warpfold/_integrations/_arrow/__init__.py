"""The route of columns of lists, whose lists are the segments: those of Arrow, Polars and Awkward.

Each chunk of such a column already holds a buffer of values and one of offsets, which a segmented call reads in place.
So [[1, None], None, [2, 3]] has the values [1, _, 2, 3] and the offsets [0, 2, 2, 4], with a mask for the items and one
for the lists.

    lists            one chunk as NumPy arrays, and what a library's column must offer
    arrow, awkward   read a library's column, and make its results
    columns          lines up the columns of a call, and runs the call on each chunk
    folds, order     the calls: reductions and scans; sorts, top k and quantiles
    filters          `segment_compress`
"""

import sys
from typing import Any

from .. import Primitives, refuse
from .columns import KIND, check_column
from .filters import segment_compress
from .folds import segment_reduce, segment_scan
from .order import quantile, sort, topk

__all__ = ["column_route", "quantile", "segment_compress", "segment_reduce", "segment_scan", "sort", "topk"]


def column_route(stream: Any, x: Any) -> Primitives:
    """Gives the route of a segmented call whose segments are None."""
    check_column(x)
    refuse(KIND, stream=stream)
    return sys.modules[__name__]
