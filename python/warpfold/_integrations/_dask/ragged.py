"""Ragged sorts, top-k and quantiles of Dask's arrays, which need each segment whole on one worker.

The items of a segment that crosses the end of a chunk are carried to the chunk in which it ends, which then makes the
call in memory. A sort hands the results of those items back, so that it has the chunks of its input. Segments of ids
are shuffled instead.
"""

import operator
from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np

from ..._call import Ordering, Quantiling, Ranking, members_of
from ..._segments import Segments, segments_of
from .. import _converted, refuse
from .bounds import Bounds, ChunkBounds, check_consecutive, concatenated, in_offsets_chunks, of_segments
from .carries import Crossing, carries
from .chunks import KIND, copied, firsts_of, joined, lead_of, one_array, rows, sample_of, segmented_items
from .graph import Graph, Index, Key
from .ids import Whole, has_pending_ids, shuffled


def sort(keys: Any, values: Any, segments: Any, ordering: Ordering, out: Any) -> Any:
    if segments is None:
        name = "sort_by_key" if values is not None else "argsort" if ordering.gives_indices else "sort"
        raise TypeError(f"{name} takes no Dask array: pass its .compute(), or call segment_sort or topk, which do")
    refuse(KIND, out=out)
    x, segments = _of_one_axis(segmented_items(keys)), segments_of(segments, ordering.check)
    check_consecutive(segments, "a ragged sort")
    lead, sample = lead_of(x), _converted.sort(sample_of(x), None, [0], ordering, None)
    graph = Graph("segment_sort", x, segments._parts(), segments._chunk_ends, ordering)
    bounds = of_segments(graph, segments, lead.chunks[0])
    done = [
        graph.add(_sort, whole, opened, first=first, ordering=ordering._replace(check=False))
        for whole, opened, first in zip(_wholes(graph, x, bounds), bounds.opened, bounds.firsts, strict=False)
    ]
    crossings = [graph.add(_handed_back, *pair) for pair in zip(done, bounds.by_chunk, strict=True)]
    later = carries(graph, bounds, crossings, _without_last, reverse=True)
    blocks: dict[Index, Key] = {
        (index,): graph.add(_put_back, *inputs)
        for index, inputs in enumerate(zip(done, bounds.by_chunk, later, strict=True))
    }
    results = graph.arrays(blocks, lead.chunks, lead, [it.dtype for it in members_of(sample)])
    return tuple(results) if isinstance(sample, tuple) else results[0]


def segment_topk(x: Any, segments: Any, ranking: Ranking) -> tuple[Any, Any]:
    x = _of_one_axis(one_array(x))
    dtypes = [it.dtype for it in _converted.topk(sample_of(x), [0], ranking, None)]
    segments = segments_of(segments, ranking.check)
    graph = Graph("segment_topk", x, segments._parts(), segments._chunk_ends, ranking)
    keys, lengths = _select(graph, x, segments, ranking.absolute, _topk, ranking._replace(check=False))
    blocks: dict[Index, Key] = {(index, 0): key for index, key in enumerate(keys)}
    values, indices = graph.arrays(blocks, [lengths, (ranking.k,)], x, dtypes)
    return values, indices


def segment_quantile(x: Any, segments: Any, quantiling: Quantiling) -> Any:
    x = _of_one_axis(one_array(x))
    dtype = _converted.quantile(sample_of(x), [0], quantiling, None).dtype
    segments = segments_of(segments, quantiling.check)
    graph = Graph("segment_quantile", x, segments._parts(), segments._chunk_ends, quantiling)
    keys, lengths = _select(graph, x, segments, False, _quantile, quantiling._replace(check=False, is_list=True))
    # A chunk's own error would count the segments from its start.
    is_checked = quantiling.check and dtype.kind in "biu" and bool(quantiling.q)
    blocks: dict[Index, Key] = {
        (0, index): graph.add(_finish, key, first=first, method=quantiling.method if is_checked else None)
        for index, (key, first) in enumerate(zip(keys, firsts_of(lengths), strict=False))
    }
    results: da.Array = graph.arrays(blocks, [(len(quantiling.q),), lengths], x, [dtype])[0]
    return results if quantiling.is_list else results[0]


def _of_one_axis(x: Any) -> Any:
    if lead_of(x).ndim != 1:
        raise ValueError(f"segments divide items of one axis here, but their shape is {lead_of(x).shape}")
    return x


def _select(
    graph: Graph, x: Any, segments: Segments, absolute: bool, select: Callable[..., list[Any]], options: Any
) -> tuple[list[Key], tuple[Any, ...]]:
    """Applies `select` to each `Whole`. Gives blocks with a row for each segment, and their lengths."""
    if segments._format == "ranges":
        raise ValueError("the top k and the quantiles of a Dask array take offsets, starts, lengths or ids, not ranges")
    x = segmented_items(x, absolute or not has_pending_ids(segments))
    if segments._is_consecutive():
        bounds = of_segments(graph, segments, x.chunks[0])
        return in_offsets_chunks(
            graph, bounds, [graph.add(select, it, options=options) for it in _wholes(graph, x, bounds)]
        )
    wholes = shuffled(graph, segments, x, firsts_of(x.chunks[0]) if absolute else None)
    return [graph.add(concatenated, *(graph.add(select, it, options=options) for it in wholes))], (len(segments),)


def _wholes(graph: Graph, x: Any, bounds: Bounds) -> list[Key]:
    """Gives each chunk a task for the `Whole` of the segments that end in it."""
    chunks = [graph.chunk(x, (index,)) for index in range(len(bounds.by_chunk))]
    crossings = [graph.add(_open_items, *it) for it in zip(chunks, bounds.by_chunk, strict=True)]
    inputs = zip(chunks, bounds.by_chunk, carries(graph, bounds, crossings, operator.add), strict=True)
    return [graph.add(_whole, *own, first=first) for own, first in zip(inputs, bounds.firsts, strict=False)]


def _open_items(x: Any, local: ChunkBounds) -> Crossing:
    """The parts are lists of pieces, so that a long segment is copied only where it ends."""
    if local.last is None:
        return Crossing([x], None, False)
    return Crossing(None, None if local.ends else [copied(rows(x, local.last))], True)


def _whole(x: Any, local: ChunkBounds, carry: list[Any] | None, *, first: int) -> Whole:
    if carry is None or local.last is None:
        return Whole(x, local.segments(x), first)
    carried = sum(len(lead_of(it)) for it in carry)
    return Whole(joined([*carry, x]), local.segments(x, before=[0], shift=carried), first - carried)


def _sort(whole: Whole, opened: int | None, *, first: int, ordering: Ordering) -> tuple[Any, Any]:
    """Gives the results of the items that were carried here, if a segment was open, and those of the chunk's own."""
    results = tuple(members_of(_converted.sort(whole.items, None, whole.segments, ordering, None)))
    if ordering.absolute:
        results = (results[0] + whole.positions,)
    carried = first - whole.positions
    return None if opened is None else rows(results, 0, carried), rows(results, carried)


def _handed_back(done: tuple[Any, Any], local: ChunkBounds) -> Crossing:
    """A chunk within a segment has no results to hand back, and tells only how many rows it takes."""
    carried, own = done
    has_bounds = local.last is not None
    return Crossing(None if carried is None else copied(carried) if has_bounds else len(own[0]), None, has_bounds)


def _without_last(count: int, results: tuple[Any, ...]) -> Any:
    return rows(results, 0, len(results[0]) - count)


def _put_back(done: tuple[Any, Any], local: ChunkBounds, later: tuple[Any, ...] | None) -> Any:
    own, kept = done[1], local.last or 0
    return own if later is None else joined([rows(own, 0, kept), rows(later, kept - len(own[0]))])


def _topk(whole: Whole, *, options: Ranking) -> list[Any]:
    values, indices = _converted.topk(whole.items, whole.segments, options, None)
    if options.absolute and len(whole.items):
        moved = indices + whole.positions if isinstance(whole.positions, int) else whole.positions[indices]
        indices = np.where(indices < 0, indices, moved)
    return [values, indices]


def _quantile(whole: Whole, *, options: Quantiling) -> list[Any]:
    return [_converted.quantile(whole.items, whole.segments, options, None).T, whole.segments.lengths == 0]


def _finish(block: list[Any], *, first: int, method: str | None) -> list[Any]:
    """Puts the axis of the quantiles first. With a `method`, it refuses an empty segment."""
    results, is_empty = block
    if method is not None and is_empty.any():
        raise ValueError(
            f"segment {first + int(is_empty.argmax())} is empty, and the method {method} has no answer for no items of "
            f"{results.dtype}, which has no NaN"
        )
    return [results.T]
