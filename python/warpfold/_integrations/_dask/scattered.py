"""Reductions of ranges and of unsorted ids over Dask's arrays.

Any chunk may hold items of any segment, so each chunk gives an accumulator for every segment, and a tree joins them.
"""

import functools
import itertools
from typing import Any, NamedTuple

import numpy as np

from ..._call.fold import Fold, Partial
from ..._segments import Segments
from .chunks import firsts_of, integers, lead_of, to_device
from .graph import Graph, Index, Key
from .ids import ids_by_chunk


class _ChunkResult(NamedTuple):
    partial: Partial
    # For each segment, whether it had any items.
    had_items: Any


def reduce_scattered(
    graph: Graph, x: Any, segments: Segments, fold: Fold, absolute: bool, band: Index
) -> tuple[list[Key], tuple[float, ...]]:
    firsts, count = firsts_of(lead_of(x).chunks[0]), len(segments)
    if segments._format == "ranges":
        arrays = (integers(it, name).rechunk(-1) for it, name in zip(segments._arrays, ("begins", "ends"), strict=True))
        ranges = graph.add(_checked, *(graph.chunk(it, (0,)) for it in arrays), count=firsts[-1])
        owns = [graph.add(_clipped, ranges, span=span) for span in itertools.pairwise(firsts)]
    else:
        owns = [graph.together(it) for it in ids_by_chunk(graph, segments, x)]
    pairs = [(graph.chunk(x, (index, *band)), own) for index, own in enumerate(owns)]
    if len(pairs) == 1:
        return [graph.add(_reduce_whole, *pairs[0], fold=fold, absolute=absolute, count=count)], (count,)
    bases = firsts if fold.is_positional else [0] * len(pairs)
    folds = [fold, *[fold.without_initial()] * (len(pairs) - 1)]
    chunk_results = [
        graph.add(_accumulate, *pair, fold=own, absolute=absolute, base=base, count=count)
        for pair, own, base in zip(pairs, folds, bases, strict=False)
    ]
    return [graph.tree(chunk_results, _join, fold=fold)], (count,)


def _checked(begins: Any, ends: Any, *, count: int) -> tuple[Any, Any]:
    Segments.from_ranges(begins, ends)
    if (beyond := ends > min(count, np.iinfo(ends.dtype).max)).any():
        at = int(beyond.argmax())
        raise ValueError(f"ranges must not pass the end, but ends[{at}] is {ends[at]} and there are {count} items")
    return begins.astype("i8"), ends.astype("i8")


def _clipped(ranges: tuple[Any, Any], *, span: tuple[int, int]) -> tuple[Any, ...]:
    return tuple(it.clip(*span) - span[0] for it in ranges)


def _segments(x: Any, arrays: tuple[Any, ...], count: int) -> Segments:
    own = [to_device(it, x) for it in arrays]
    return Segments.from_ranges(*own, check=False) if len(own) == 2 else Segments.from_ids(own[0], count, drop=True)


def _reduce_whole(x: Any, arrays: tuple[Any, ...], *, fold: Fold, absolute: bool, count: int) -> Any:
    return fold.segment_reduce(x, _segments(x, arrays, count), absolute)


def _accumulate(x: Any, arrays: tuple[Any, ...], *, fold: Fold, absolute: bool, base: int, count: int) -> _ChunkResult:
    segments = _segments(x, arrays, count)
    first, second = segments._arrays[0], segments._arrays[-1]
    had_items = second > first if len(arrays) == 2 else first[1:] > first[:-1]
    return _ChunkResult(fold.accumulate_segments(x, segments, absolute, base), had_items)


def _join(*chunk_results: _ChunkResult, is_last: bool, fold: Fold) -> Any:
    partials = [it.partial for it in chunk_results]
    had_items = functools.reduce(np.logical_or, (it.had_items for it in chunk_results))
    if not is_last:
        return _ChunkResult(functools.reduce(fold.join, partials), had_items)
    results = fold.finish(functools.reduce(fold.join, partials[:-1]), partials[-1])
    if fold.empty is not None:
        blanks = fold.segment_reduce(partials[0].like, [0, 0])
        for result, blank in zip(results, blanks, strict=True):
            result[~had_items] = blank[0]
    return results
