"""Sliding windows of Dask's arrays. Each chunk is joined to its halo: the `window - 1` rows before it."""

import math
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from ..._call import Sliding, arrays_of, axes_of
from ..._call.fold import Fold
from ..._call.nulls import refuse_counted
from ..._operators.builtin import gives
from ..._segments import segments_of
from .. import _converted, refuse
from .bounds import ChunkBounds, check_consecutive, of_segments
from .chunks import KIND, copied, each, items_of, joined, lead_of, rows, sample_of, segmented_items
from .graph import Graph, Index, Key, frozen

# Stands for a caller's `empty` among positions, which could not otherwise be told from one.
_NO_POSITION = -2


class _Halo(NamedTuple):
    rows: Any
    # The position after the last of them.
    end: int


def rolling(x: Any, segments: Any, fold: Fold, sliding: Sliding, out: Any) -> Any:
    refuse(KIND, out=out)
    refuse_counted(fold, x)
    x, fold = items_of(x) if segments is None else segmented_items(x), frozen(fold)
    sample = sample_of(x)
    dtypes = [it.dtype for it in arrays_of(_converted.rolling(sample, None, fold, sliding, None))]
    shape, axes = lead_of(x).shape, axes_of(sliding.axis, lead_of(x).ndim)
    x = each(x, lambda it: da.moveaxis(it, axes[0], 0) if axes else it[None])
    results = _along_rows(x, segments, fold, sliding._replace(axis=0), dtypes)
    # A reduction, which tells how the results nest, takes no `empty`.
    return fold._replace(empty=None).grouped(
        sample, [da.moveaxis(it, 0, axes[0]) if shape else it[0] for it in results]
    )


def _along_rows(x: Any, segments: Any, fold: Fold, sliding: Sliding, dtypes: list[Any]) -> list[Any]:
    lead, lengths = lead_of(x), lead_of(x).chunks[0]
    bounds: list[tuple[Key | None, Key | None]] = [(None, None)] * len(lengths)
    if segments is None:
        graph = Graph("rolling", x, fold, sliding)
    else:
        check_consecutive(segments := segments_of(segments, sliding.check), "rolling")
        graph = Graph("rolling", x, segments._parts(), segments._chunk_ends, fold, sliding)
        found = of_segments(graph, segments, lengths)
        bounds = list(zip(found.by_chunk, found.opened, strict=True))
    blocks: dict[Index, Key] = {}
    for band in np.ndindex(lead.numblocks[1:]):
        halo: Key | None = None
        first = 0
        for index, length in enumerate(lengths):
            chunk = graph.chunk(x, (index, *band))
            blocks[(index, *band)] = graph.add(_slide, chunk, halo, *bounds[index], fold=fold, sliding=sliding)
            # A chunk that is known to fill the next halo need not wait for its own.
            earlier = halo if math.isnan(first + length) or length < sliding.window - 1 else None
            halo = graph.add(_next_halo, chunk, earlier, first=first if earlier is None else 0, most=sliding.window - 1)
            first += length
    return graph.arrays(blocks, lead.chunks, lead, dtypes)


def _next_halo(x: Any, earlier: _Halo | None, *, first: int, most: int) -> _Halo:
    length = len(lead_of(x))
    pieces = [rows(x, max(0, length - most))]
    if earlier is not None:
        pieces.insert(0, rows(earlier.rows, max(0, len(lead_of(earlier.rows)) + length - most)))
    return _Halo(copied(joined(pieces)), (first if earlier is None else earlier.end) + length)


def _slide(
    x: Any, halo: _Halo | None, local: ChunkBounds | None, opened: int | None, *, fold: Fold, sliding: Sliding
) -> list[Any]:
    items, extra = (x, 0) if halo is None else (joined([halo.rows, x]), len(lead_of(halo.rows)))
    base, segments = 0 if halo is None else halo.end - extra, None
    if local is not None:
        is_left_open = opened is not None if local.last is None else not local.ends
        before = [] if opened is None else [max(0, opened - base)]
        segments = local.segments(x, before, [len(lead_of(items))] * is_left_open, extra)
    return [it[extra:] for it in _windows(items, segments, fold, sliding._replace(check=False), base)]


def _windows(x: Any, segments: Any, fold: Fold, sliding: Sliding, base: int) -> list[Any]:
    """Makes the call in memory, on items whose first has the position `base`."""
    if not fold.is_positional:
        return arrays_of(_converted.rolling(x, segments, fold, sliding, None))
    is_each = isinstance(fold.op, tuple) and isinstance(fold.empty, tuple)
    empties = fold.empty if is_each else (fold.empty,) * len(fold.ops)
    places = [at for at, op in enumerate(fold.ops) if gives(op) == "position"]
    marked = tuple(_NO_POSITION if at in places and it is not None else it for at, it in enumerate(empties))
    results = list(_converted.rolling(x, segments, fold._replace(op=fold.ops, empty=marked), sliding, None))
    for at in places:
        own = results[at]
        results[at] = np.where(own < 0, own, own + base)
        if empties[at] is not None:
            results[at][own == _NO_POSITION] = int(empties[at])
    return arrays_of(tuple(results))
