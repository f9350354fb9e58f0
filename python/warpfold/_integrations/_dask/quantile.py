"""Exact quantiles of Dask's arrays, by a radix selection in which the chunks stay where they are.

A *line* is the items of one result. Each chunk sorts the codes of its part of each line. A quantile needs the items of
two ranks, and each is looked for in a range of codes, which at first is all of them. A pass cuts the range into even
cells: each chunk counts its codes up to the end of every cell, by bisection, and a tree adds up the counts. The cell
that holds the rank is the next range, and chunks drop the codes outside it. With 2^16 cells, four passes leave one code
of 64 bits, whatever the data.

Many short lines would need more counters than they have items. They are rechunked whole instead.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from ..._call import Quantiling, axes_of
from ..._order.search import searchsorted
from ..._order.sort import sort
from .. import _converted, refuse
from .chunks import KIND, groups, is_unsized, joined, one_array, sample_of, sized, to_device, to_host
from .graph import Graph, Index, Key
from .ragged import segment_quantile

# A chunk may have a counter for every four of its items, and always this many.
_LEAST_COUNTERS = 1 << 14
# The number of items that a chunk of unknown size is taken to hold.
_USUAL_CHUNK = 1 << 20
# The limits of the number of bits of a code that one pass settles.
_LEAST_BITS, _MOST_BITS = 4, 16
# If passes would settle fewer bits than this, lines that fit a chunk are rechunked whole.
_FEW_BITS = 8


class _Ranges(NamedTuple):
    """For each line and each wanted rank, the least and the greatest code that it may have."""

    low: Any
    high: Any
    # The rank among the codes of that range.
    rank: Any


class _Census(NamedTuple):
    """What the first pass learns of each line, as columns."""

    counts: Any
    length: int
    nans: Any
    least: Any
    greatest: Any


class _Tally(NamedTuple):
    """What a later pass learns of some chunks. Codes travel uncounted while they are fewer than the counters."""

    ranges: _Ranges
    counts: Any
    uncounted: Any


def quantile(x: Any, segments: Any, quantiling: Quantiling, out: Any) -> Any:
    refuse(KIND, out=out)
    if segments is not None:
        return segment_quantile(x, segments, quantiling)
    x = one_array(x)
    dtype = _converted.quantile(sample_of(x), None, quantiling, None).dtype
    axes = axes_of(quantiling.axis, x.ndim)
    x, bits = _planned(x, axes, len(quantiling.q))
    graph = Graph("quantile", x, quantiling)
    kept = [it for it in range(x.ndim) if quantiling.keepdims or it not in axes]
    chunks = [(1,) if it in axes else x.chunks[it] for it in kept]
    blocks: dict[Index, Key] = {}
    for index, group in groups(x, axes, kept).items():
        own = [graph.chunk(x, at) for at in group]
        if len(own) == 1:
            block = graph.add(_of_whole_lines, own[0], quantiling=quantiling)
        else:
            found = _select(graph, own, axes, x.dtype, bits, quantiling)
            shape = [it[at] for it, at in zip(chunks, index, strict=True)]
            block = graph.add(_finish, *found, like=x._meta, shape=shape, quantiling=quantiling)
        blocks[(0,) * quantiling.is_list + index] = block
    return graph.arrays(blocks, [(len(quantiling.q),)] * quantiling.is_list + chunks, x, [dtype])[0]


def _planned(x: Any, axes: list[int], quantiles: int) -> tuple[Any, int]:
    """Gives `x`, perhaps rechunked so that its lines are whole, and how many bits a pass settles."""
    others = [it for it in range(x.ndim) if it not in axes]
    if any(x.numblocks[it] > 1 for it in axes) and any(math.isnan(x.shape[it]) for it in others):
        x = sized(x, "x")
    if all(x.numblocks[it] == 1 for it in axes):
        return x, 0
    chunk = _USUAL_CHUNK if is_unsized(x) else math.prod(x.chunksize)
    counters, ranks = max(_LEAST_COUNTERS, chunk // 4), 2 * quantiles * math.prod(x.chunksize[it] for it in others)
    bits, room = (counters // max(ranks, 1)).bit_length() - 1, max(chunk, counters)
    if bits < _FEW_BITS and math.prod(x.shape[it] for it in axes) <= room:
        x = x.rechunk(dict.fromkeys(axes, -1) | dict.fromkeys(others, "auto"), block_size_limit=room * x.itemsize)
    width = 8 * x.itemsize
    passes = math.ceil(width / min(max(bits, _LEAST_BITS), _MOST_BITS))
    return x, math.ceil(width / passes)


def _select(
    graph: Graph, chunks: list[Key], axes: list[int], dtype: Any, bits: int, quantiling: Quantiling
) -> tuple[Key, Key]:
    """Adds the passes. Gives the last `_Ranges`, each of which is one code, and the shares of the upper items."""
    codes = [graph.add(_sorted_codes, it, axes=axes) for it in chunks]
    is_float = dtype.kind not in "biu"
    census = graph.tree([graph.add(_census, it, bits=bits, is_float=is_float) for it in codes], _join_censuses)
    start = graph.add(_start, census, bits=bits, quantiling=quantiling)
    ranges = graph.part(start, 0)
    for _ in range(1, math.ceil(8 * dtype.itemsize / bits)):
        codes = [graph.add(_trimmed, it, ranges) for it in codes]
        ranges = graph.tree([graph.add(_tally, it, ranges, bits=bits) for it in codes], _join_tallies, bits=bits)
    return ranges, graph.part(start, 1)


def _of_whole_lines(x: Any, *, quantiling: Quantiling) -> list[Any]:
    return [_converted.quantile(x, None, quantiling, None)]


def _sorted_codes(x: Any, *, axes: list[int]) -> Any:
    """Gives a sorted row of codes for each line. -0.0 comes before 0.0, and every NaN has the greatest code."""
    others = [it for it in range(x.ndim) if it not in axes]
    shape = [math.prod(x.shape[it] for it in own) for own in (others, axes)]
    x = x.transpose(others + axes).reshape(shape).astype(x.dtype.newbyteorder("="), copy=False)
    if x.dtype.kind in "bu":
        return sort(x.astype(f"u{x.itemsize}", copy=False))
    unsigned = x.view(f"u{x.itemsize}")
    if x.dtype.kind == "i":
        return sort(unsigned ^ _sign_bit(x.dtype))
    # A positive number has its sign bit flipped, and a negative one all its bits.
    codes = (x.view(f"i{x.itemsize}") >> (8 * x.itemsize - 1)).view(unsigned.dtype)
    codes |= _sign_bit(x.dtype)
    codes ^= unsigned
    codes[x != x] = ~codes.dtype.type(0)
    return sort(codes)


def _decoded(codes: Any, dtype: Any) -> Any:
    if dtype.kind in "bu":
        return codes.astype(dtype)
    sign = _sign_bit(dtype)
    return (codes ^ sign if dtype.kind == "i" else np.where(codes >= sign, codes ^ sign, ~codes)).view(dtype)


def _sign_bit(dtype: Any) -> Any:
    return np.dtype(f"u{dtype.itemsize}").type(1 << (8 * dtype.itemsize - 1))


def _all_codes(lines: int, dtype: Any) -> _Ranges:
    return _Ranges(np.zeros((lines, 1), dtype), np.full((lines, 1), np.iinfo(dtype).max, dtype), None)


def _cell_ends(ranges: _Ranges, cells: Any, bits: int) -> Any:
    """Gives the greatest code of some `cells` of each range, on a new last axis. Nothing here overflows."""
    low, span = ranges.low[..., None].astype("u8"), (ranges.high - ranges.low)[..., None].astype("u8")
    step = span >> np.uint64(bits)
    return (low + np.minimum(cells.astype("u8") * (step + np.uint64(1)) + step, span)).astype(ranges.low.dtype)


def _places(codes: Any, keys: Any, side: Any) -> Any:
    """Bisects each line for its `keys`, which are on the host and may have more axes."""
    flat = to_device(keys.reshape(len(keys), math.prod(keys.shape[1:])), codes)
    return to_host(searchsorted(codes, flat, side)).reshape(keys.shape)


def _count(codes: Any, ranges: _Ranges, bits: int) -> Any:
    """Counts the codes from the start of each range to the end of each of its cells."""
    ends = _places(codes, _cell_ends(ranges, np.arange(1 << bits), bits), "right")
    return ends - _places(codes, ranges.low, "left")[..., None]


def _tally(codes: Any, ranges: _Ranges, *, bits: int) -> _Tally:
    if codes.shape[1] <= ranges.low.shape[1] << bits:
        return _Tally(ranges, 0, codes)
    return _Tally(ranges, _count(codes, ranges, bits), codes[:, :0].copy())


def _join_tallies(*parts: _Tally, is_last: bool, bits: int) -> _Tally | _Ranges:
    """The last join gives the next ranges."""
    ranges, counts = parts[0].ranges, sum(it.counts for it in parts)
    codes = sort(joined([it.uncounted for it in parts], 1))
    if is_last:
        return _narrowed(ranges, counts + _count(codes, ranges, bits), bits)
    own = _tally(codes, ranges, bits=bits)
    return own._replace(counts=counts + own.counts)


def _census(codes: Any, *, bits: int, is_float: bool) -> _Census:
    everything, length = _all_codes(len(codes), codes.dtype), codes.shape[1]
    nans = (length - _places(codes, everything.high, "left")) * is_float
    least = to_host(codes[:, :1].copy()) if length else everything.high
    greatest = to_host(codes[:, -1:].copy()) if length else everything.low
    return _Census(_count(codes, everything, bits), length, nans, least, greatest)


def _join_censuses(*parts: _Census, is_last: bool) -> _Census:
    counts, lengths, nans, least, greatest = zip(*parts, strict=True)
    ends = functools.reduce(np.minimum, least), functools.reduce(np.maximum, greatest)
    return _Census(sum(counts), sum(lengths), sum(nans), *ends)


def _start(census: _Census, *, bits: int, quantiling: Quantiling) -> tuple[_Ranges, Any]:
    """Works out the two ranks of each quantile, and narrows their ranges once.

    Also gives the shares of the upper items. If there are no items, there are no ranks, and the shares are None.
    """
    if not census.length:
        no_codes = census.least[:, :0]
        return _Ranges(no_codes, no_codes, census.nans[:, :0]), None
    numbers = census.length - census.nans
    position = np.array(quantiling.q) * np.maximum(numbers - 1, 0)
    round_only = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}.get(quantiling.method)
    position = position if round_only is None else round_only(position)
    lower, upper = np.floor(position), np.ceil(position)
    # The last item of a line that has a NaN is one.
    is_nan = (numbers == 0) | ((census.nans > 0) & (not quantiling.skipna))
    rank = np.where(is_nan, census.length - 1, np.concatenate([lower, upper], 1).astype("i8"))
    everything = _all_codes(len(rank), census.least.dtype)._replace(rank=rank)
    low, high, rank = _narrowed(everything, census.counts, bits)
    # Small integers of a wide type share their first digits, which would waste passes.
    return _Ranges(np.maximum(low, census.least), np.minimum(high, census.greatest), rank), position - lower


def _narrowed(ranges: _Ranges, counts: Any, bits: int) -> _Ranges:
    cell = (counts <= ranges.rank[..., None]).sum(-1, keepdims=True)
    before, is_first = np.maximum(cell - 1, 0), cell[..., 0] == 0
    low = np.where(is_first, ranges.low, _cell_ends(ranges, before, bits)[..., 0] + ranges.low.dtype.type(1))
    passed = np.where(is_first, 0, np.take_along_axis(counts, before, -1)[..., 0])
    return _Ranges(low, _cell_ends(ranges, cell, bits)[..., 0], ranges.rank - passed)


def _trimmed(codes: Any, ranges: _Ranges) -> Any:
    """Keeps the columns in which some line has a code of one of its ranges."""
    begins = np.sort(_places(codes, ranges.low, "left"), None)
    ends = np.sort(_places(codes, ranges.high, "right"), None)
    # Sorted apart, the two lists still cover the same columns. These ends make the stretches disjoint.
    ends[:-1] = np.minimum(ends[:-1], begins[1:])
    if (ends - begins).sum() == codes.shape[1]:
        return codes
    return np.concatenate([codes[:, :0], *(codes[:, a:b] for a, b in zip(begins, ends, strict=True) if a < b)], 1)


def _finish(ranges: _Ranges, shares: Any, *, like: Any, shape: list[int], quantiling: Quantiling) -> list[Any]:
    """A quantile of the two neighbours, at the upper one's share, has the bits that the call in memory gives."""
    items, count = _decoded(ranges.low, like.dtype.newbyteorder("=")), len(quantiling.q)
    of_rows = quantiling._replace(axis=1, keepdims=False, is_list=True)
    if shares is None:
        results = _converted.quantile(items, None, of_rows, None)
    else:
        pairs = np.stack([items[:, :count].T, items[:, count:].T], -1)
        results = _converted.quantile(pairs[..., 0, None], None, of_rows._replace(q=(0.0,), axis=2), None)[0]
        for share in np.unique(shares[shares > 0]).tolist():
            chosen = share == shares.T
            results[chosen] = _converted.quantile(pairs[chosen], None, of_rows._replace(q=(share,)), None)[0]
    return [to_device(results.reshape([count] * quantiling.is_list + shape), like)]
