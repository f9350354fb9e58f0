"""The top k of Dask's arrays. Each chunk gives its own top k, and a tree takes the top k of those.

Candidates are joined in the order of their chunks, so ties go to the lowest index, as they do in memory.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from ..._call import Ranking, single_axis
from .. import _converted, refuse
from .chunks import KIND, flattened, groups, joined, one_array, sample_of
from .graph import Graph
from .ragged import segment_topk


class _Candidates(NamedTuple):
    """The best of a stretch of `length` items. Indices count from its start, so chunks may be of unknown sizes."""

    values: Any
    indices: Any
    length: int


def topk(x: Any, segments: Any, ranking: Ranking, out: Any) -> tuple[Any, Any]:
    refuse(KIND, out=out)
    if segments is not None:
        return segment_topk(x, segments, ranking)
    x = one_array(x)
    dtypes = [it.dtype for it in _converted.topk(sample_of(x), None, ranking._replace(k=0), None)]
    x, axis = (flattened(x), 0) if ranking.axis is None else (x, single_axis(ranking.axis, x) % x.ndim)
    ranking = ranking._replace(axis=axis)
    if not math.isnan(x.shape[axis]):
        _check_length(x.shape[axis], ranking)
    graph = Graph("topk", x, ranking)
    blocks = {
        index: graph.tree(
            [graph.add(_best, graph.chunk(x, at), ranking=ranking) for at in group], _join, ranking=ranking
        )
        for index, group in groups(x, [axis], list(range(x.ndim))).items()
    }
    values, indices = graph.arrays(blocks, [*x.chunks[:axis], (ranking.k,), *x.chunks[axis + 1 :]], x, dtypes)
    return values, indices


def _check_length(length: int, ranking: Ranking) -> None:
    if ranking.k > length:
        raise ValueError(f"k is {ranking.k}, but there are only {length} items to choose from")


def _best(x: Any, *, ranking: Ranking) -> _Candidates:
    length = x.shape[ranking.axis]
    return _Candidates(*_converted.topk(x, None, ranking._replace(k=min(ranking.k, length)), None), length)


def _join(*parts: _Candidates, is_last: bool, ranking: Ranking) -> _Candidates:
    *firsts, length = itertools.accumulate((it.length for it in parts), initial=0)
    if is_last:
        _check_length(length, ranking)
    values, places, _ = _best(joined([it.values for it in parts], ranking.axis), ranking=ranking)
    indices = joined([it.indices + first for it, first in zip(parts, firsts, strict=True)], ranking.axis)
    return _Candidates(values, np.take_along_axis(indices, places, ranking.axis), length)
