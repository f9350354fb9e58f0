"""Histograms of Dask's arrays.

Each chunk is counted into its own histogram over the shared edges, and a tree adds those up. The totals travel in the
wide type that they are added in. Only the last task divides them for a density, and casts them to the result's type.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from dask.array.utils import meta_from_array

from ... import _histogram, _reduce
from ..._call import Edges, Samples, axes_of, is_struct
from ..._call.fold import Fold
from ..._libraries._base import number
from .. import is_dask, refuse
from .chunks import (
    KIND,
    each,
    groups,
    is_unsized,
    items_of,
    joined,
    lazy,
    lead_of,
    plain,
    rechunked_alike,
    sample_of,
    to_device,
    within,
)
from .graph import Graph, Index, Key, frozen
from .reduce import reduce


def histogram(samples: Samples, bins: int | Edges, range: Any, density: bool, out: Any) -> tuple[Any, Any]:
    refuse(KIND, out=out)
    if is_struct(samples.weights):
        each_one = [histogram(samples._replace(weights=it), bins, range, density, out) for it in samples.weights]
        return tuple(counts for counts, _ in each_one), each_one[0][1]
    x, weights, axis, map = _samples(samples)
    lead = lead_of(x)
    graph = Graph("histogram", x, bins, range, weights, density, axis, map)
    sample_bins: tuple[Any, Any]
    if isinstance(bins, int):
        if is_found := range is None and 0 not in lead.shape:
            range = reduce(x, Fold(("min", "max"), map=map), None, False, None)
        count = bins
        if isinstance(range, (tuple, list)) and any(is_dask(it) for it in range):
            ends = [_resolved(graph, it) for it in range]
            spacing = graph.add(_even, *ends, count=count, is_found=is_found)
            sample_bins = (min(count, 1), _sample_range(range))
        else:
            spacing = graph.constant(sample_bins := (count, range))
    else:
        edges = lazy(bins.array, "bins", -1).rechunk(-1)
        spacing, count = graph.add(_uneven, graph.chunk(edges, (0,) * edges.ndim)), edges.size - 1
        is_at_hand = isinstance(bins.array, (np.ndarray, list, tuple))
        sample_bins = (bins.array if is_at_hand else _sample_bins(edges), None)
    sample_weights = None if weights is None else sample_of(weights)
    counts, edges = _histogram.histogram(
        sample_of(x), *sample_bins, weights=sample_weights, density=density, axis=axis, map=map
    )

    edges_key = graph.add(_edges, spacing, like=each(x, lambda it: meta_from_array(it, 1)), map=map)
    axes = axes_of(axis, lead.ndim)
    totals = _totals(graph, x, weights, axes, functools.partial(_count, map=map), spacing)
    blocks = {at: graph.add(_finish, key, edges_key, dtype=counts.dtype, density=density) for at, key in totals.items()}
    return (
        graph.arrays(blocks, _chunks(lead, axes, count), lead, [counts.dtype])[0],
        graph.arrays({(0,): edges_key}, [(count + 1,)], lead, [edges.dtype], "edges")[0],
    )


def histogramdd(samples: Samples, bins: Any, ranges: Any, density: bool, out: Any) -> tuple[Any, list[Any]]:
    refuse(KIND, out=out)
    if is_struct(samples.weights):
        each_one = [histogramdd(samples._replace(weights=it), bins, ranges, density, out) for it in samples.weights]
        return tuple(counts for counts, _ in each_one), each_one[0][1]
    x, weights = _points(samples)
    bins = [bins] * len(x) if isinstance(bins, int) else [it if isinstance(it, int) else it.array for it in bins]
    bins = [it if isinstance(it, int) else it.rechunk(-1) if is_dask(it) else plain(it, "bins") for it in bins]
    ranges = [None] * len(x) if ranges is None else [it if it is None else tuple(it) for it in ranges]
    counts, edges = _histogram.histogramdd(
        sample_of(x),
        [_sample_bins(it) for it in bins],
        [it and _sample_range(it) for it in ranges],
        weights=None if weights is None else sample_of(weights),
        density=density,
    )

    graph, lead = Graph("histogramdd", x, weights, bins, ranges, density), x[0]
    are_found = [isinstance(own, int) and ends is None for own, ends in zip(bins, ranges, strict=True)]
    if any(are_found):
        corners = graph.tree([graph.add(_corners, graph.chunk(x, at)) for at in np.ndindex(lead.numblocks)], _corners)
    else:
        corners = graph.constant(each(x, meta_from_array))
    grid = graph.add(_grid, corners, _resolved(graph, bins), _resolved(graph, ranges), are_found=are_found)
    edges_key = graph.part(grid, 0)
    (totals,) = _totals(graph, x, weights, [0], _count_points, grid).values()
    block = graph.add(_finish, totals, edges_key, dtype=counts.dtype, density=density)
    lengths = [it if isinstance(it, int) else it.size - 1 for it in bins]
    return graph.arrays({(0,) * len(x): block}, [(it,) for it in lengths], lead, [counts.dtype])[0], [
        graph.arrays({(0,): graph.together(graph.part(edges_key, at))}, [(n + 1,)], lead, [it.dtype], f"edges{at}")[0]
        for at, (n, it) in enumerate(zip(lengths, edges, strict=True))
    ]


def bincount(samples: Samples, least: int, length: int | None, out: Any) -> Any:
    refuse(KIND, out=out)
    if is_struct(samples.weights):
        return tuple(bincount(samples._replace(weights=it), least, length, out) for it in samples.weights)
    x, weights, axis, map = _samples(samples)
    lead = lead_of(x)
    sample_weights = None if weights is None else sample_of(weights)
    dtype = _histogram.bincount(sample_of(x), sample_weights, length=0, axis=axis, map=map).dtype
    if map is None and length is None and x.ndim == 1 and x.dtype.kind == "i" and not is_unsized(x):
        # A chunk's own error would count from its start.
        x = within(x, "x")
    graph, axes = Graph("bincount", x, weights, least, length, axis, map), axes_of(axis, lead.ndim)
    # Where there are several blocks of results, all must agree on their length.
    is_split = any(count > 1 for at, count in enumerate(lead.numblocks) if at not in axes)
    top = None
    if is_split and length is None:
        top = graph.chunk(reduce(x, Fold("max", 0, map=map), None, False, None), ())
    count = functools.partial(_count_integers, least=least, length=length, map=map)
    totals = _totals(graph, x, weights, axes, count, top)
    blocks = {index: graph.together(key) for index, key in totals.items()}
    return graph.arrays(blocks, _chunks(lead, axes, np.nan if length is None else length), lead, [dtype])[0]


def _samples(samples: Samples) -> Samples:
    """Gives `x` and any weights in the same chunks, and a copy of any map. Only a map takes a tuple of arrays."""
    x, weights, axis, map = samples
    is_tuple, map = map is not None and is_struct(x), frozen(Fold("count", map=map)).map
    if weights is None:
        return Samples(items_of(x) if is_tuple else lazy(x, "x"), None, axis, map)
    *arrays, weights = rechunked_alike([*(x if is_tuple else [x]), weights], "x and weights")
    return Samples(tuple(arrays) if is_tuple else arrays[0], weights, axis, map)


def _points(samples: Samples) -> tuple[tuple[Any, ...], Any]:
    """Gives an array for each coordinate, and any weights, all in the same chunks."""
    columns = samples.x
    if not is_struct(columns):
        x = lazy(columns, "sample")
        if x.ndim not in (1, 2) or not (x.ndim == 1 or x.shape[1] > 0):
            raise ValueError(f"sample must have the shape (n, d), for a known d of at least 1, not {x.shape}")
        columns = [x] if x.ndim == 1 else [x[:, at] for at in range(x.shape[1])]
    weights = [] if samples.weights is None else [samples.weights]
    arrays = rechunked_alike([*columns, *weights], "the coordinates of sample, and any weights,")
    if arrays[0].ndim != 1:
        raise ValueError(f"each array of sample must have one axis, but their shape is {arrays[0].shape}")
    return tuple(arrays[: len(columns)]), arrays[-1] if weights else None


def _sample_bins(bins: Any) -> Any:
    """Gives a stand-in for a count of bins, or for edges that are lazy or on a card."""
    if isinstance(bins, int):
        return min(bins, 1)
    return bins if isinstance(bins, np.ndarray) else np.zeros([min(2, it) for it in bins.shape], bins.dtype)


def _sample_range(ends: Sequence[Any]) -> Sequence[Any]:
    """Gives a stand-in for a range with a lazy end. Ends of the same types give edges of the same type."""
    if not any(map(is_dask, ends)):
        return ends
    kinds = [it.dtype.type if hasattr(it, "dtype") else type(number(it, "range")) for it in ends]
    return [kind(at) for at, kind in enumerate(kinds)]


def _resolved(graph: Graph, value: Any) -> Key:
    """Adds a task that gives `value` with the one chunk of each Dask array in its place, in lists and tuples too."""
    if isinstance(value, (list, tuple)):
        return graph.together(*(_resolved(graph, it) for it in value))
    return graph.chunk(value, (0,) * value.ndim) if is_dask(value) else graph.constant(value)


def _chunks(x: Any, axes: list[int], bins: float) -> list[Any]:
    return [*(lengths for at, lengths in enumerate(x.chunks) if at not in axes), (bins,)]


def _totals(graph: Graph, x: Any, weights: Any, axes: list[int], count: Any, shared: Key | None) -> dict[Index, Key]:
    def of(at: Index) -> Key:
        own = None if weights is None else graph.chunk(weights, at)
        return graph.add(_histogram_of, graph.chunk(x, at), own, shared, count=count, axes=tuple(axes))

    blocks = groups(lead_of(x), axes, [at for at in range(lead_of(x).ndim) if at not in axes])
    return {(*index, 0): graph.tree(list(map(of, group)), _add) for index, group in blocks.items()}


def _histogram_of(x: Any, weights: Any, shared: Any, *, count: Any, axes: tuple[int, ...]) -> Any:
    if weights is not None and weights.dtype.kind not in "biu":
        weights = weights.astype("c16" if weights.dtype.kind == "c" else "f8", copy=False)
    return count(x, None if weights is None else to_device(weights, x), shared, axes)


def _count(x: Any, weights: Any, spacing: tuple[Any, Any], axes: tuple[int, ...], *, map: Any) -> Any:
    return _histogram.histogram(x, to_device(spacing[0], x), spacing[1], weights=weights, axis=axes, map=map)[0]


def _count_points(x: tuple[Any, ...], weights: Any, grid: tuple[Any, ...], axes: tuple[int, ...]) -> Any:
    return _histogram.histogramdd(x, [to_device(it, x) for it in grid[1]], grid[2], weights=weights)[0]


def _corners(*pieces: tuple[Any, ...], is_last: bool = False) -> Any:
    """Gives the least and the greatest coordinates of some points, as two points that have the same range."""
    x = joined(pieces)
    return each(x, lambda it: joined(list(_reduce.reduce(it, ("min", "max"), keepdims=True)))) if len(x[0]) else x


def _grid(corners: tuple[Any, ...], bins: Any, ranges: Any, *, are_found: list[bool]) -> tuple[Any, ...]:
    """Gives the edges, and the bins and ranges for every chunk. A chunk must not find a range of its own."""
    edges = _histogram.histogramdd(corners, [to_device(it, corners) for it in bins], ranges)[1]
    return (
        edges,
        [found if is_found else own for found, own, is_found in zip(edges, bins, are_found, strict=True)],
        ranges,
    )


def _count_integers(
    x: Any, weights: Any, top: Any, axes: tuple[int, ...], *, least: int, length: int | None, map: Any
) -> Any:
    least = least if top is None else max(least, int(top) + 1)
    return _histogram.bincount(x, weights, least, length=length, axis=axes, map=map)


def _even(*ends: Any, count: int, is_found: bool) -> tuple[Any, Any]:
    """Gives the count and the range of even bins. If there were no samples, the least found is above the greatest."""
    return count, None if is_found and ends[0] > ends[1] else ends


def _uneven(edges: Any) -> tuple[Any, Any]:
    return edges, None


def _edges(spacing: tuple[Any, Any], *, like: Any, map: Any) -> list[Any]:
    return [_histogram.histogram(like, to_device(spacing[0], like), spacing[1], map=map)[1]]


def _add(*totals: Any, is_last: bool) -> Any:
    """Adds the chunks' totals, which for a bincount may differ in length."""
    total = np.zeros_like(max(totals, key=lambda it: it.shape[-1]))
    for own in totals:
        total[..., : own.shape[-1]] += own
    return total


def _finish(totals: Any, edges: list[Any], *, dtype: Any, density: bool) -> list[Any]:
    with np.errstate(all="ignore"):
        if density:
            total = totals.sum(tuple(range(-len(edges), 0)), keepdims=True)
            for later, own in enumerate(reversed(edges)):
                widths = np.diff(own.astype("u8") if own.dtype.kind in "biu" else own)
                totals = totals / widths.astype("f8").reshape(-1, *(1,) * later)
            totals = totals / total
        return [totals.astype(dtype, copy=False)]
