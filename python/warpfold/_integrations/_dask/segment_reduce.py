"""Segmented reductions of Dask's arrays.

Each chunk reduces the segments that lie wholly within it. For a segment that crosses either of its ends, it gives a
partial accumulator instead. A chain of small tasks carries the open segment from chunk to chunk, and a fix-up
(`_close`) finishes it in the chunk where it ends. Over the chunks [1, 2] and [3, 4], the offsets [0, 1, 4] give the sum
1 and the carry 2, and then 2 + 7. A band is one column of chunks, and each band is reduced on its own.
"""

import functools
from typing import Any

import numpy as np

from ..._call import Grouping, Sizing, are_gathers
from ..._call.fold import Fold, Partial
from ..._call.nulls import refuse_counted
from ..._libraries._base import code_of
from ..._segments import Segments, segments_of
from .. import refuse
from .bounds import Bounds, ChunkBounds, concatenated, in_offsets_chunks, of_keys, of_segments
from .carries import Crossing, carries
from .chunks import KIND, each, integers, lazy, lead_of, rows, sample_of, segmented_items, sized, within
from .graph import Graph, Index, Key, frozen
from .ids import has_pending_ids
from .scattered import reduce_scattered


def segment_reduce(
    x: Any, segments: Any, fold: Fold, absolute: bool, gather: Any, weights: Any, check: bool, out: Any
) -> Any:
    refuse(KIND, out=out)
    refuse_counted(fold, x, weights)
    segments, fold = segments_of(segments, check), frozen(fold)
    needs_sizes = fold.is_positional or gather is not None or weights is not None or not has_pending_ids(segments)
    x = _gathered(segmented_items(x, needs_sizes), gather, weights)
    dtypes = _segment_dtypes(x, fold, absolute)
    graph = Graph("segment_reduce", x, segments._parts(), segments._chunk_ends, fold, absolute)
    if segments._is_consecutive():
        bounds = of_segments(graph, segments, lead_of(x).chunks[0])
        reduce_band = functools.partial(_reduce_between, graph, x, bounds, fold, absolute)
    elif fold.is_positional and not absolute:
        raise ValueError("across chunks, argmin and argmax of ranges or of unsorted ids need absolute=True")
    else:
        reduce_band = functools.partial(reduce_scattered, graph, x, segments, fold, absolute)
    return _by_band(graph, x, fold, dtypes, reduce_band)


def reduce_by_id(ids: Any, x: Any, fold: Fold, grouping: Grouping, gather: Any, weights: Any, out: Any) -> Any:
    # Lazy ids are grouped chunk by chunk.
    segments = Segments.from_ids(lazy(ids, "ids"), grouping.num_segments, drop=grouping.drop)
    return segment_reduce(x, segments, fold, grouping.absolute and fold.is_positional, gather, weights, True, out)


def reduce_by_key(keys: Any, x: Any, fold: Fold, sizing: Sizing, out: Any) -> tuple[Any, Any]:
    refuse(KIND, out=out, size=sizing.size, return_size=sizing.return_size)
    refuse_counted(fold, x)
    x, keys, fold = segmented_items(x), sized(lazy(keys, "keys"), "keys"), frozen(fold)
    if keys.shape != lead_of(x).shape[:1]:
        raise ValueError(f"there must be a key for each of {len(lead_of(x))} items, but their shape is {keys.shape}")
    keys, dtypes = keys.rechunk(lead_of(x).chunks[:1]), _segment_dtypes(x, fold, False)
    graph = Graph("reduce_by_key", keys, x, fold)
    bounds, run_keys = of_keys(graph, keys)
    results = _by_band(graph, x, fold, dtypes, functools.partial(_reduce_between, graph, x, bounds, fold, False))
    blocks: dict[Index, Key] = {(index,): key for index, key in enumerate(run_keys)}
    return graph.arrays(blocks, [bounds.counts], keys, [keys.dtype], "keys")[0], results


def _gathered(x: Any, gather: Any, weights: Any) -> Any:
    """Applies `gather` and `weights` with Dask's own indexing and multiplication, a chunk at a time."""
    refuse(KIND, **{"a tuple of gathers": are_gathers(gather)})
    if gather is not None:
        gather = gather._ids_for(len(lead_of(x))) if isinstance(gather, Segments) else gather
        indices = within(integers(gather, "gather"), "gather", len(lead_of(x)))
        # Dask needs far fewer tasks for indices that it can see.
        indices = indices.compute(scheduler="sync") if isinstance(gather, (np.ndarray, list, tuple, range)) else indices
        x = each(x, lambda it: sized(it[indices], "x"))
    if weights is None:
        return x
    if isinstance(x, tuple):
        raise TypeError("weights are for one array, not a tuple of them")
    weights = lazy(weights, "weights")
    code_of(weights.dtype, "weights")
    aligned = weights[(slice(None), *(None,) * (x.ndim - weights.ndim))] if weights.ndim else weights
    if aligned.shape[:1] != x.shape[:1] or np.broadcast_shapes(aligned.shape, x.shape) != x.shape:
        raise ValueError(f"weights of shape {weights.shape} must have a row for each item, of shape {x.shape}")
    return x * aligned.rechunk({0: x.chunks[0]})


def _segment_dtypes(x: Any, fold: Fold, absolute: bool) -> list[Any]:
    return [it.dtype for it in fold.segment_reduce(sample_of(x), np.zeros(2, "i8"), absolute)]


def _by_band(graph: Graph, x: Any, fold: Fold, dtypes: list[Any], reduce_band: Any) -> Any:
    """Assembles the results. `reduce_band` takes a band's index, and gives its blocks of results and their lengths."""
    lead = lead_of(x)
    blocks: dict[Index, Key] = {}
    for band in np.ndindex(lead.numblocks[1:]):
        keys, lengths = reduce_band(band)
        blocks |= {(index, *band): key for index, key in enumerate(keys)}
    return fold.grouped(sample_of(x), graph.arrays(blocks, [lengths, *lead.chunks[1:]], lead, dtypes))


def _reduce_between(
    graph: Graph, x: Any, bounds: Bounds, fold: Fold, absolute: bool, band: Index
) -> tuple[list[Key], tuple[float, ...]]:
    """Reduces one band of consecutive segments. A segment's result is made with the chunk in which it ends."""
    reduced = [
        graph.add(_reduce_chunk, graph.chunk(x, (at, *band)), local, opened, fold=fold, absolute=absolute, first=first)
        for at, (local, opened, first) in enumerate(zip(bounds.by_chunk, bounds.opened, bounds.firsts, strict=False))
    ]
    entering = carries(graph, bounds, [graph.part(it, 0) for it in reduced], fold.join)
    results = [graph.add(_close, *pair, fold=fold) for pair in zip(entering, reduced, strict=True)]
    return in_offsets_chunks(graph, bounds, results)


def _reduce_chunk(
    x: Any, local: ChunkBounds, opened: int | None, *, fold: Fold, absolute: bool, first: int
) -> tuple[Crossing, Any]:
    leading = trailing = None
    if opened is not None:
        leading = fold.without_initial().accumulate(rows(x, 0, local.first), [0], first if absolute else first - opened)
    if local.last is not None and not local.ends:
        trailing = fold.accumulate(rows(x, local.last), [0], first + local.last if absolute else 0)
    whole = fold.segment_reduce(x, local.segments(x), absolute, first)
    return Crossing(leading, trailing, local.last is not None), whole


def _close(carry: Partial | None, both: tuple[Crossing, Any], *, fold: Fold) -> Any:
    (leading, _, has_bounds), whole = both
    if carry is None or leading is None or not has_bounds:
        return whole
    return concatenated(fold.finish(carry, leading), whole)
