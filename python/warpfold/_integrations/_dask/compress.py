"""Filters of Dask's arrays. Each chunk is filtered on its own, so the result's chunks are of unknown sizes."""

import math
from typing import Any

import numpy as np

from ..._call import Sizing, axes_of, members_of, single_axis
from .. import _converted, is_dask, refuse
from .._converted.moves import without_nulls
from .chunks import KIND, aligned, each, flattened, groups, items_of, joined, lazy, lead_of, sample_of, to_device
from .graph import Graph, Index, Key, frozen


def compress(condition: Any, x: Any, axis: Any, sizing: Sizing, out: Any) -> Any:
    refuse(KIND, out=out)
    x = items_of(x)
    if not (callable(condition) or is_dask(condition)):
        condition = without_nulls(condition, "the condition", None)
    condition = frozen(condition) if callable(condition) else lazy(condition, "the condition")
    axis = None if axis is None else axes_of((single_axis(axis, lead_of(x)),), lead_of(x).ndim)[0]
    _check_flags(lead_of(x).shape if callable(condition) else condition.shape, lead_of(x).shape, axis)
    x, axis = (each(x, flattened), 0) if axis is None else (x, axis)
    lead, sample = lead_of(x), sample_of(x)
    if not callable(condition):
        condition = aligned(flattened(condition), lead.chunks[axis], "the condition")
    sample_sizing = sizing._replace(size=sizing.size and 1)
    _converted.compress(condition if callable(condition) else sample_of(condition), sample, axis, sample_sizing, None)

    graph = Graph("compress", condition, x, axis, sizing)
    function = graph.constant(condition) if callable(condition) else None
    kept = {
        at: graph.add(_kept, function or graph.chunk(condition, (at[axis],)), graph.chunk(x, at), axis=axis)
        for at in np.ndindex(lead.numblocks)
    }
    bands = {index: [kept[at] for at in it] for index, it in groups(lead, [axis], list(range(lead.ndim))).items()}
    blocks: dict[Index, Key] = kept
    if sizing.size is not None:
        blocks = {index: graph.tree(band, _head, axis=axis, sizing=sizing) for index, band in bands.items()}
    chunks = list(lead.chunks)
    chunks[axis] = (math.nan,) * lead.numblocks[axis] if sizing.size is None else (sizing.size,)
    arrays = graph.arrays(blocks, chunks, lead, [it.dtype for it in members_of(sample)])
    results = tuple(arrays) if isinstance(x, tuple) else arrays[0]
    return (results, true_size(graph, bands[(0,) * lead.ndim], axis, lead)) if sizing.return_size else results


def _check_flags(flags: tuple[Any, ...], shape: tuple[Any, ...], axis: int | None) -> None:
    wanted = [shape, (math.prod(shape),)] if axis is None else [(shape[axis],)]
    for own in wanted:
        if len(own) == len(flags) and all(a == b or math.isnan(a + b) for a, b in zip(own, flags, strict=True)):
            return
    what = "item" if axis is None else f"row along axis {axis}"
    raise ValueError(f"there must be a flag for each {what}, but the flags have shape {flags} and x has shape {shape}")


def _kept(condition: Any, x: Any, *, axis: int) -> tuple[Any, ...]:
    return tuple(members_of(_converted.compress(to_device(condition, x), x, axis, Sizing(), None)))


def _head(*pieces: tuple[Any, ...], is_last: bool, axis: int, sizing: Sizing) -> Any:
    """Joins as many kept rows as the size has room for."""
    room, cut = sizing.size or 0, []
    for piece in pieces:
        cut.append(tuple(it[(slice(None),) * axis + (slice(room),)] for it in piece))
        room -= cut[-1][0].shape[axis]
    return fitted(joined(cut), axis, sizing) if is_last else joined(cut)


def fitted(arrays: tuple[Any, ...], axis: int, sizing: Sizing) -> Any:
    """Cuts or pads chunks to any size."""
    if sizing.size is None:
        return arrays
    flags = to_device(np.ones(arrays[0].shape[axis], bool), arrays)
    return _converted.compress(flags, arrays, axis, sizing._replace(return_size=False), None)


def true_size(graph: Graph, pieces: list[Key], axis: int, like: Any) -> Any:
    """Gives a Dask array of one number: how many rows the `pieces` hold, each of which is a tuple of arrays."""
    total = graph.together(graph.total([graph.add(_size, it, axis=axis) for it in pieces]))
    return graph.arrays({(): total}, [], like, ["i8"], "size")[0]


def _size(piece: tuple[Any, ...], *, axis: int) -> Any:
    return to_device(np.array(piece[0].shape[axis], "i8"), piece)
