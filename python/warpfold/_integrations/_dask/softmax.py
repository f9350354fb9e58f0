"""The softmax of Dask's arrays, in two passes, so a segment may be of any length.

The first pass gives the `_Total` of each part of a segment that is spread over chunks. The second scales each item by
the joined totals of its segment. A segment that lies within a chunk takes the call in memory.
"""

import functools
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from ... import _group, _reduce
from ..._call import axes_of
from ..._segments import Segments, segments_of
from .. import _converted, refuse
from .bounds import Bounds, ChunkBounds, of_segments
from .carries import Crossing, carries
from .chunks import KIND, one_array, sample_of, segmented_items, sized, to_device
from .graph import Graph, Index, Key
from .ids import has_pending_ids, ids_by_chunk


class _Total(NamedTuple):
    """Stands for `exp(greatest) * scaled`, in float64. One logarithm of it would lose the digits of large items."""

    greatest: Any
    scaled: Any


def softmax(x: Any, segments: Any, axis: int, log: bool, check: bool, out: Any) -> Any:
    refuse(KIND, out=out)
    x = one_array(x)
    dtype = _converted.softmax(sample_of(x), None, axis, log, check, None).dtype
    if segments is not None:
        return _of_segments(x, segments_of(segments, check), log, dtype)
    if all(x.numblocks[it] == 1 for it in axes_of(axis, x.ndim)):
        return x.map_blocks(_converted.softmax, None, axis, log, check, None, meta=x._meta.astype(dtype))
    x = da.moveaxis(sized(x, "x"), axis, 0)
    return da.moveaxis(_of_segments(x, Segments([0, len(x)]), log, dtype), 0, axis)


def _of_segments(x: Any, segments: Segments, log: bool, dtype: Any) -> Any:
    if segments._format == "ranges":
        raise ValueError("a softmax takes no ranges, since an item may be in several")
    x = segmented_items(x, not has_pending_ids(segments))
    graph = Graph("softmax", x, segments._parts(), segments._chunk_ends, log)
    if segments._is_consecutive():
        of_band = functools.partial(_between, graph, of_segments(graph, segments, x.chunks[0]), log)
    else:
        of_band = functools.partial(_by_id, graph, ids_by_chunk(graph, segments, x), len(segments), log, dtype)
    blocks: dict[Index, Key] = {}
    for band in np.ndindex(x.numblocks[1:]):
        indices = [(index, *band) for index in range(x.numblocks[0])]
        blocks |= zip(indices, of_band([graph.chunk(x, it) for it in indices]), strict=True)
    return graph.arrays(blocks, x.chunks, x, [dtype])[0]


def _between(graph: Graph, bounds: Bounds, log: bool, chunks: list[Key]) -> list[Key]:
    crossings = [graph.add(_crossing, *it) for it in zip(chunks, bounds.by_chunk, bounds.opened, strict=True)]
    earlier, later = (carries(graph, bounds, crossings, _join, reverse) for reverse in (False, True))
    inputs = zip(chunks, bounds.by_chunk, crossings, earlier, later, strict=True)
    return [graph.add(_scale_between, *it, log=log) for it in inputs]


def _by_id(graph: Graph, ids: list[Key], count: int, log: bool, dtype: Any, chunks: list[Key]) -> list[Key]:
    pairs = list(zip(chunks, ids, strict=True))
    totals = graph.tree([graph.add(_totals_by_id, *it, count=count) for it in pairs], _join)
    return [graph.add(_scale_by_id, *it, totals, count=count, log=log, dtype=dtype) for it in pairs]


def _shifted(x: Any, greatest: Any) -> Any:
    """Subtracts the greatest item, unless that is -inf: such a part adds nothing to a segment that has others."""
    return x.astype("f8", copy=False) - np.where(greatest == -np.inf, 0.0, greatest)


@np.errstate(all="ignore")
def _total(x: Any) -> _Total:
    greatest = _reduce.reduce(x, "max", axis=0, keepdims=True, dtype="f8", initial=-np.inf)
    return _Total(greatest, _reduce.reduce(np.exp(_shifted(x, greatest)), "sum", axis=0, keepdims=True))


@np.errstate(all="ignore")
def _join(*totals: _Total | None, is_last: bool = False) -> _Total:
    parts = [it for it in totals if it is not None]
    greatest = functools.reduce(np.maximum, (it.greatest for it in parts))
    return _Total(greatest, sum(it.scaled * np.exp(_shifted(it.greatest, greatest)) for it in parts))


@np.errstate(all="ignore")
def _scaled(x: Any, total: _Total, log: bool, dtype: Any) -> Any:
    shifted = _shifted(x, total.greatest)
    return (shifted - np.log(total.scaled) if log else np.exp(shifted) / total.scaled).astype(dtype, copy=False)


def _crossing(x: Any, local: ChunkBounds, opened: int | None) -> Crossing:
    leading = None if opened is None else _total(x[: local.first])
    trailing = None if local.last is None or local.ends else _total(x[local.last :])
    return Crossing(leading, trailing, local.last is not None)


def _scale_between(
    x: Any, local: ChunkBounds, own: Crossing, earlier: _Total | None, later: _Total | None, *, log: bool
) -> list[Any]:
    results = _converted.softmax(x, local.segments(x), 0, log, False, None)
    if own.leading is not None:
        total = _join(earlier, own.leading, None if own.has_bounds else later)
        results[: local.first] = _scaled(x[: local.first], total, log, results.dtype)
    if own.trailing is not None:
        results[local.last :] = _scaled(x[local.last :], _join(own.trailing, later), log, results.dtype)
    return [results]


def _with_spare(ids: Any, x: Any, count: int) -> Any:
    """Gives the items that are dropped the id `count`, of a spare segment."""
    ids = to_device(ids, x).astype("i8", copy=False)
    return np.where((ids >= 0) & (ids < count), ids, count)


@np.errstate(all="ignore")
def _totals_by_id(x: Any, ids: Any, *, count: int) -> _Total:
    ids = _with_spare(ids, x, count)
    greatest = _group.reduce_by_id(ids, x, count + 1, "max", dtype="f8")
    return _Total(greatest, _group.reduce_by_id(ids, np.exp(_shifted(x, greatest[ids])), count + 1))


def _scale_by_id(x: Any, ids: Any, totals: _Total, *, count: int, log: bool, dtype: Any) -> list[Any]:
    ids = _with_spare(ids, x, count)
    results = _scaled(x, _Total(totals.greatest[ids], totals.scaled[ids]), log, dtype)
    results[ids == count] = 0
    return [results]
