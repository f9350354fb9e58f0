"""Scans of Dask's arrays, by reduce-then-scan.

Each chunk is reduced to the total of the segment that is open at its end. A chain of small tasks joins those totals
into a carry for each chunk. Each chunk is then scanned, and the carry is joined to the items of the segment that is
open at its start. The cumulative sum of the chunks [1, 2] and [3, 4] has the carry 3, which turns the second chunk's
[3, 7] into [6, 10]. A plain scan is a segmented scan of one segment.
"""

from typing import Any, SupportsIndex

import dask.array as da
import numpy as np

from ..._call import axes_of, axis_index
from ..._call.fold import Fold, Partial
from ..._call.nulls import refuse_counted
from ..._segments import Segments, segments_of
from .. import refuse
from .bounds import ChunkBounds, check_consecutive, of_segments
from .carries import Crossing, carries
from .chunks import KIND, each, flattened, items_of, lead_of, rows, sample_of, segmented_items, sized
from .graph import Graph, Index, Key, frozen

# Whether a scan is exclusive, and whether it is in reverse.
Mode = tuple[bool, bool]


def scan(x: Any, fold: Fold, axis: SupportsIndex | None, exclusive: bool, reverse: bool, out: Any) -> Any:
    refuse_counted(fold, x)
    x = each(items_of(x), lambda it: sized(it, "x"))
    rank = lead_of(x).ndim
    axes = [] if axis is None else axes_of(axis_index(axis, rank, "an integer or None"), rank)
    x = each(x, lambda it: da.moveaxis(it, axes[0], 0) if axes else flattened(it))
    whole = Segments([0, len(lead_of(x))])
    results = _segment_scan(x, whole, fold, (exclusive, reverse), out)
    return fold.grouped(sample_of(x), [da.moveaxis(it, 0, axes[0]) if axes else it for it in results])


def segment_scan(x: Any, segments: Any, fold: Fold, exclusive: bool, reverse: bool, check: bool, out: Any) -> Any:
    refuse_counted(fold, x)
    x = segmented_items(x)
    return fold.grouped(sample_of(x), _segment_scan(x, segments_of(segments, check), fold, (exclusive, reverse), out))


def _segment_scan(x: Any, segments: Segments, fold: Fold, mode: Mode, out: Any) -> list[Any]:
    refuse(KIND, out=out)
    check_consecutive(segments, "a scan")
    x, fold = segmented_items(x), frozen(fold)
    lead, dtypes = lead_of(x), [it.dtype for it in fold.segment_scan(sample_of(x), [0], *mode)]
    graph = Graph("scan", x, segments._parts(), segments._chunk_ends, fold, mode)
    bounds = of_segments(graph, segments, lead.chunks[0])
    blocks: dict[Index, Key] = {}
    for band in np.ndindex(lead.numblocks[1:]):
        chunks = [graph.chunk(x, (index, *band)) for index in range(lead.numblocks[0])]
        inputs = list(zip(chunks, bounds.by_chunk, bounds.opened, strict=True))
        totals = [graph.add(_crossing, *it, fold=fold, reverse=mode[1]) for it in inputs]
        for index, carry in enumerate(carries(graph, bounds, totals, fold.join, mode[1])):
            blocks[(index, *band)] = graph.add(_scan_chunk, *inputs[index], carry, fold=fold, mode=mode)
    return graph.arrays(blocks, lead.chunks, lead, dtypes)


def _open_parts(x: Any, local: ChunkBounds, opened: int | None, reverse: bool) -> tuple[slice | None, slice | None]:
    """Gives the rows of the segment that is open where the scan enters the chunk, and of the one where it leaves."""
    leading = None if opened is None else slice(0, local.first)
    trailing = leading if local.last is None else None if local.ends else slice(local.last, None)
    return (trailing, leading) if reverse else (leading, trailing)


def _crossing(x: Any, local: ChunkBounds, opened: int | None, *, fold: Fold, reverse: bool) -> Crossing:
    """Accumulates the segment in which the scan leaves the chunk, with `initial` if it began here."""
    left, begins = _open_parts(x, local, opened, reverse)[1], local.first is not None
    if left is None:
        return Crossing(None, None, begins)
    own = rows(x, left.start, left.stop)
    total = (fold if begins and not reverse else fold.without_initial()).accumulate(own, [0])
    if begins and reverse:
        total = fold.join(total, fold.accumulate(rows(x, 0, 0), [0]))
    return Crossing(total, None, begins) if reverse or not begins else Crossing(None, total, True)


def _scan_chunk(
    x: Any, local: ChunkBounds, opened: int | None, carry: Partial | None, *, fold: Fold, mode: Mode
) -> Any:
    entered, left = _open_parts(x, local, opened, mode[1])
    results = None
    if local.first is not None or entered is None:
        # The segments that need no carry.
        edge = [] if left is None else [0 if mode[1] else len(lead_of(x))]
        segments = local.segments(x, before=edge) if mode[1] else local.segments(x, after=edge)
        results = fold.segment_scan(x, segments, *mode)
    if entered is None or carry is None:
        return results
    running = fold.without_initial().running(rows(x, entered.start, entered.stop), *mode)
    outs = results and [it[entered] for it in results]
    made = fold.finish(running, carry, outs) if mode[1] else fold.finish(carry, running, outs)
    return results or made
