"""Finds the bounds of the segments within each chunk of the items.

A bound is an offset, counted from the start of the chunk that it falls in. One at the very end of a chunk belongs to
the next chunk, if there is one. With two chunks of 4 items, the offsets [0, 3, 4, 8] give the bounds [0, 3] and [0, 4].

Offsets in memory are split at once. For lazy offsets, each chunk of them sends a share to each chunk of the items that
it may meet, and `validate` narrows down which those are. Keys have a bound wherever neighbours differ.
"""

import bisect
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

from ..._scan import cumsum
from ..._segments import Segments
from .. import is_dask
from .chunks import check_ids, firsts_of, integers, plain, sized, to_device, within
from .graph import MOST_PAIRS, Graph, Key


class ChunkBounds(NamedTuple):
    """The bounds in one chunk, counted from its start."""

    bounds: Any
    # Whether no segment starts at the last of them.
    ends: bool

    @property
    def first(self) -> int | None:
        return int(self.bounds[0]) if len(self.bounds) else None

    @property
    def last(self) -> int | None:
        return int(self.bounds[-1]) if len(self.bounds) else None

    def segments(self, x: Any, before: Sequence[int] = (), after: Sequence[int] = (), shift: int = 0) -> Segments:
        """Gives segments on the device of `x`, between the shifted bounds and any offsets `before` and `after`."""
        if not (len(self.bounds) or before or after):
            before = [0]
        ends = (to_device(np.array(it, "i8"), x) for it in (before, after))
        return Segments(np.concatenate([next(ends), to_device(self.bounds, x) + shift, next(ends)]), check=False)


class Bounds:
    """Holds two inputs for each chunk: its `ChunkBounds`, and where the segment open at its start began, or None."""

    def __init__(self, firsts: list[int], by_chunk: list[Key], opened: Sequence[Key | None]) -> None:
        self.firsts, self.by_chunk, self.opened = firsts, by_chunk, opened
        # How many segments end in each chunk, if that is known.
        self.counts: tuple[float, ...] = (np.nan,) * len(by_chunk)
        # The chunks that are known, before any task runs, to hold a bound. Nothing need be carried past one.
        self.bounded: set[int] = set()
        # For Dask's offsets: their chunks' lengths, and for each chunk of the items its share of each that it may meet.
        self.lengths: tuple[int, ...] = ()
        self.shares: list[dict[int, Key]] = []


def _lazy_bounds(graph: Graph, firsts: list[int], by_chunk: list[Key], bounded: set[int]) -> Bounds:
    opened: list[Key | None] = [None]
    for index, (first, local) in enumerate(zip(firsts, by_chunk[:-1], strict=False)):
        opened.append(graph.add(_opened, None if index in bounded else opened[-1], local, first=first))
    bounds = Bounds(firsts, by_chunk, opened)
    bounds.bounded = bounded
    return bounds


def _opened(before: int | None, local: ChunkBounds, *, first: int) -> int | None:
    return before if local.last is None else None if local.ends else first + local.last


def check_consecutive(segments: Segments, call: str) -> None:
    if not segments._is_consecutive():
        raise ValueError(
            f"{call} of a Dask array takes offsets, starts or lengths, not ranges or ids that may be unsorted"
        )


def of_segments(graph: Graph, segments: Segments, lengths: tuple[int, ...]) -> Bounds:
    """Finds the bounds of `segments` in chunks of items that have these `lengths`."""
    firsts = firsts_of(lengths)
    if is_dask(segments._arrays[0]):
        return _of_lazy_offsets(graph, offsets_of(segments), segments._chunk_ends, firsts)
    segments = segments._resolved()
    if segments._format == "ids" and segments._extent:
        check_ids(segments._extent[1], firsts[-1])
    offsets = _checked(plain(segments._arrays[0], "offsets"), 0, name=segments._format, first=0, count=firsts[-1])
    parts = [_share(offsets, span=span) for span in _spans(firsts)]
    passed = [0, *itertools.accumulate(map(len, parts))]
    by_chunk = [ChunkBounds(part, end == len(offsets)) for part, end in zip(parts, passed[1:], strict=True)]
    opened: list[int | None] = [None]
    for first, local in zip(firsts, by_chunk[:-1], strict=False):
        opened.append(_opened(opened[-1], local, first=first))
    bounds = Bounds(firsts, list(map(graph.constant, by_chunk)), list(map(graph.constant, opened)))
    bounds.bounded = {index for index, part in enumerate(parts) if len(part)}
    bounds.counts = tuple(max(end, 1) - max(begin, 1) for begin, end in itertools.pairwise(passed))
    return bounds


def _spans(firsts: list[int]) -> list[tuple[int, int]]:
    return list(itertools.pairwise([*firsts[:-1], firsts[-1] + 1]))


def offsets_of(segments: Segments) -> Any:
    """Converts lazy offsets, starts or lengths."""
    assert segments._pending
    name = segments._format
    if name == "ids":
        raise TypeError(
            "segments of Dask's ids are never grouped, so they have no offsets: count the ids with bincount"
        )
    given = integers(segments._arrays[0], name)
    if name in ("starts", "lengths"):
        edge = given.blocks[:1].map_blocks(_single, segments._pending[0], chunks=(1,), meta=given._meta.astype("i8"))
        parts = [given.astype("i8"), edge] if name == "starts" else [edge, cumsum(within(given, name), dtype="i8")]
        return sized(da.concatenate(parts), name)
    if not len(given):
        raise ValueError("offsets must hold at least one: n segments have n + 1")
    return given


def _single(like: Any, offset: int) -> Any:
    return to_device(np.array([offset], "i8"), like)


def _checked_chunks(graph: Graph, offsets: Any, count: int) -> tuple[list[Key], list[Key]]:
    """Gives a task for each chunk of the offsets, checked, and a task for the last offset of each."""
    given = [graph.chunk(offsets, (index,)) for index in range(offsets.npartitions)]
    lasts = [graph.add(_last, chunk) for chunk in given]
    chunks = zip(given, [None, *lasts], firsts_of(offsets.chunks[0]), strict=False)
    checked = [graph.add(_checked, it, last, name="offsets", first=first, count=count) for it, last, first in chunks]
    return checked, lasts


def _last(chunk: Any) -> int:
    return int(chunk[-1])


def _checked(chunk: Any, before: int | None, *, name: str, first: int, count: int) -> Any:
    """Checks one chunk of offsets, and gives it as int64. `before` is the last offset of the previous chunk."""
    offsets = chunk.astype("i8", copy=False)
    bad = (offsets < 0) | (offsets > count)
    bad[1:] |= offsets[1:] < offsets[:-1]
    bad[0] |= int(offsets[0]) < (before or 0)
    if not bad.any():
        return offsets
    at = int(bad.argmax())
    value, found = int(chunk[at]), f"offsets[{first + at}] is {chunk[at]}"
    if value < 0:
        raise ValueError(f"{name} must not be negative, but {found}")
    if value > count:
        raise ValueError(f"{name} must not pass the end, but {found} and there are {count} items")
    raise ValueError(
        f"{name} must not decrease, but {found} and offsets[{first + at - 1}] is {chunk[at - 1] if at else before}"
    )


def validate(segments: Segments) -> tuple[int, ...] | None:
    """Checks Dask's offsets now, and gives the last of each chunk, which tells what items it meets."""
    if segments._format in ("ids", "ranges"):
        return None
    graph = Graph("validate", offsets := offsets_of(segments))
    lasts = [graph.add(_listed_last, chunk) for chunk in _checked_chunks(graph, offsets, 2**63 - 1)[0]]
    (array,) = graph.arrays({(at,): key for at, key in enumerate(lasts)}, [(1,) * len(lasts)], np.empty(0), ["i8"])
    return tuple(dask.compute(array)[0].tolist())


def _listed_last(chunk: Any) -> list[Any]:
    return [np.array([_last(chunk)])]


def _of_lazy_offsets(graph: Graph, offsets: Any, chunk_ends: tuple[int, ...] | None, firsts: list[int]) -> Bounds:
    spans, count = _spans(firsts), offsets.npartitions
    if chunk_ends is None and len(spans) * count > MOST_PAIRS:
        raise ValueError(
            f"any of the {count} chunks of the offsets might meet any of the {len(spans)} of x, which is over "
            f"{MOST_PAIRS:,} pairs: pass wf.Segments(offsets), which reads them once to find out"
        )
    chunks, lasts = _checked_chunks(graph, offsets, firsts[-1])
    shares: list[dict[int, Key]] = [{} for _ in spans]
    for index, chunk in enumerate(chunks):
        reach = (0, firsts[-1]) if chunk_ends is None else (chunk_ends[index - 1] if index else 0, chunk_ends[index])
        low, high = (bisect.bisect_right(firsts, it, hi=len(spans)) - 1 for it in reach)
        for met in range(low, high + 1):
            shares[met][index] = graph.add(_share, chunk, span=spans[met])
    pairs = zip(shares, spans, strict=True)
    by_chunk = [graph.add(_chunk_bounds, lasts[-1], *own.values(), end=end) for own, (_, end) in pairs]
    bounded = {bisect.bisect_right(firsts, it, hi=len(spans)) - 1 for it in chunk_ends or ()}
    bounds = _lazy_bounds(graph, firsts, by_chunk, bounded)
    bounds.lengths, bounds.shares = offsets.chunks[0], shares
    return bounds


def _share(offsets: Any, *, span: tuple[int, int]) -> Any:
    begin, end = offsets.searchsorted(to_device(np.array(span), offsets)).tolist()
    return offsets[begin:end] - span[0]


def _chunk_bounds(last: int, *shares: Any, end: int) -> ChunkBounds:
    return ChunkBounds(np.concatenate(shares) if shares else np.empty(0, "i8"), last < end)


def of_keys(graph: Graph, keys: Any) -> tuple[Bounds, list[Key]]:
    """Finds the bounds of runs of equal keys. Also gives a task for each chunk: the keys of the runs that end in it."""
    chunks = [graph.chunk(keys, (index,)) for index in range(keys.npartitions)]
    befores = [None, *(graph.add(_last_key, chunk) for chunk in chunks[:-1])]
    pairs = list(zip(chunks, befores, strict=True))
    by_chunk = [graph.add(_key_bounds, *pair, is_last=pair[0] == chunks[-1]) for pair in pairs]
    run_keys = [graph.add(_run_keys, *pair, local) for pair, local in zip(pairs, by_chunk, strict=True)]
    return _lazy_bounds(graph, firsts_of(keys.chunks[0]), by_chunk, set()), run_keys


def _last_key(keys: Any) -> Any:
    return keys[-1:].copy()


def _key_bounds(keys: Any, before: Any, *, is_last: bool) -> ChunkBounds:
    is_bound = np.ones_like(keys, bool, shape=len(keys) + is_last)
    is_bound[1 : len(keys)] = keys[1:] != keys[:-1]
    if before is not None:
        is_bound[:1] = keys[:1] != before
    return ChunkBounds(np.flatnonzero(is_bound), is_last)


def _run_keys(keys: Any, before: Any, local: ChunkBounds) -> list[Any]:
    return [keys[local.bounds[1:] - 1] if before is None else np.concatenate([before, keys])[local.bounds]]


def in_offsets_chunks(graph: Graph, bounds: Bounds, results: list[Key]) -> tuple[list[Key], tuple[float, ...]]:
    """Regroups the results by the chunks of any lazy offsets, whose lengths are known. Gives blocks and lengths."""
    if not bounds.shares:
        return results, bounds.counts
    pieces: list[list[Key]] = [[] for _ in bounds.lengths]
    for result, shares in zip(results, bounds.shares, strict=True):
        split = graph.add(_split, result, *shares.values())
        for place, index in enumerate(shares):
            pieces[index].append(graph.part(split, place))
    return [graph.add(concatenated, *own) for own in pieces], (bounds.lengths[0] - 1, *bounds.lengths[1:])


def _split(results: list[Any], *shares: Any) -> list[list[Any]]:
    """Splits a chunk's results by the shares of offsets that end them. The very first offset ends no segment."""
    passed = [0, *itertools.accumulate(map(len, shares))]
    firsts = [max(0, count - passed[-1] + len(results[0])) for count in passed]
    return [[it[begin:end] for it in results] for begin, end in itertools.pairwise(firsts)]


def concatenated(*blocks: list[Any]) -> list[Any]:
    return [np.concatenate(parts) for parts in zip(*blocks, strict=True)]
