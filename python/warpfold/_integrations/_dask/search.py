"""Searches in Dask's arrays. A key's place is the sum of its places in each chunk of the table."""

import math
from typing import Any

import numpy as np

from .. import _converted, is_dask, refuse
from .chunks import KIND, is_unsized, one_array, sample_of, sized, to_device
from .graph import MOST_PAIRS, Graph, Index, Key


def searchsorted(a: Any, v: Any, is_right: bool, out: Any) -> Any:
    refuse(KIND, out=out)
    like = v if is_dask(v) else a
    a, v = one_array(a, "a"), one_array(v, "v")
    if a.ndim > 1:
        a, v = sized(a, "a"), sized(v, "v")
        if a.ndim != v.ndim or a.shape[:-1] != v.shape[:-1]:
            raise ValueError(
                f"a and v must agree on all axes but the last, but their shapes are {a.shape} and {v.shape}"
            )
        a = a.rechunk(dict(enumerate(v.chunks[:-1])))
    _converted.searchsorted(sample_of(a), sample_of(v), is_right, None)
    if a.size and not is_unsized(a) and v.npartitions > math.prod(a.numblocks[:-1]):
        # Each chunk of the keys meets each chunk of its table, so the fewer of those the better.
        a = a.rechunk({a.ndim - 1: "auto"})
    if min(a.numblocks[-1], v.npartitions) > 1 and a.numblocks[-1] * v.npartitions > MOST_PAIRS:
        raise ValueError(
            f"each of the {v.npartitions} chunks of v must meet {a.numblocks[-1]} chunks of a, which is over "
            f"{MOST_PAIRS:,} pairs: rechunk either into larger chunks"
        )
    graph = Graph("searchsorted", a, v, is_right)
    blocks: dict[Index, Key] = {}
    for at in np.ndindex(v.numblocks):
        tables = (graph.chunk(a, (*at[: a.ndim - 1], index)) for index in range(a.numblocks[-1]))
        places = [graph.add(_search, table, graph.chunk(v, at), is_right=is_right) for table in tables]
        blocks[at] = graph.together(graph.total(places))
    return graph.arrays(blocks, v.chunks, like, ["i8"])[0]


def _search(a: Any, v: Any, *, is_right: bool) -> Any:
    return _converted.searchsorted(to_device(a, v), to_device(v, a), is_right, None)
