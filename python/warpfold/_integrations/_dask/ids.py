"""Ids that may be unsorted: cuts them as their items are cut, and brings the items of each id to one task.

The latter is a shuffle. The ids are counted, and cut into as many ranges as there are chunks, each with about the same
number of items. Items then move in stages, each of which settles one digit of their range's number, as in a butterfly
network. So n chunks take O(n log n) tasks, and not n^2. Every stage keeps the order of the items.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ... import _compact, _histogram
from ..._order.search import searchsorted
from ..._segments import Segments
from .chunks import aligned, check_ids, integers, joined, lead_of, plain, to_device, to_host, within
from .graph import Graph, Key

# The most pieces that a stage of a shuffle cuts a chunk into.
_FAN_OUT = 8


def has_pending_ids(segments: Segments) -> bool:
    return segments._format == "ids" and segments._pending is not None


def ids_by_chunk(graph: Graph, segments: Segments, x: Any) -> list[Key]:
    """Gives a task for the ids of each chunk of `x`. One that is out of range has been refused, or is to be dropped."""
    ids = integers(segments._arrays[0] if segments._pending else _ids_of(segments), "ids")
    check_ids(ids.shape[0], lead_of(x).shape[0])
    ids = aligned(ids, lead_of(x).chunks[0], "ids")
    ids = ids if segments._drops() else within(ids, "ids", len(segments))
    return [graph.chunk(ids, (index,)) for index in range(ids.npartitions)]


def _ids_of(segments: Segments) -> Any:
    offsets, order = (plain(it, "ids") for it in segments._arrays)
    ids = np.empty_like(order)
    ids[order] = offsets.searchsorted(to_device(np.arange(len(order)), order), "right") - 1
    return ids


class Whole(NamedTuple):
    """Some neighbouring segments, with all their items."""

    items: Any
    segments: Segments
    # Where the items lie in the whole array: the position of the first, an array of them all, or None if not wanted.
    positions: Any


def shuffled(graph: Graph, segments: Segments, x: Any, firsts: list[int] | None) -> list[Key]:
    """Gives tasks that make a `Whole` each, in the order of the ids. Only `firsts` gives them positions."""
    ids, count = ids_by_chunk(graph, segments, x), len(segments)
    parts = max(1, min(len(ids), count))
    lengths = graph.total([graph.add(_lengths, it, count=count) for it in ids])
    cuts = graph.add(_cuts, lengths, parts=parts)
    held = {
        index: graph.add(_labelled, graph.chunk(x, (index,)), own, count=count, first=firsts and firsts[index])
        for index, own in enumerate(ids)
    }
    stages = max(1, math.ceil(math.log2(len(ids)) / math.log2(_FAN_OUT)))
    radix = next(it for it in range(1, _FAN_OUT + 1) if it**stages >= len(ids))
    for unit in (radix**it for it in range(stages)):
        arriving: dict[int, list[Key]] = {}
        for index, key in sorted(held.items()):
            split = graph.add(_split, key, cuts, unit=unit, radix=radix)
            for digit in range(radix):
                target = index + (digit - index // unit % radix) * unit
                if target % (unit * radix) < parts:
                    arriving.setdefault(target, []).append(graph.part(split, digit))
        held = {index: graph.add(_gathered, *pieces) for index, pieces in arriving.items()}
    return [graph.add(_whole, held[index], cuts, index=index) for index in range(parts)]


def _lengths(ids: Any, *, count: int) -> Any:
    return to_host(_histogram.bincount(ids, length=count))


def _cuts(lengths: Any, *, parts: int) -> Any:
    """Gives the first id of each range, and then the end. A range exceeds an even share by under one segment."""
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    return np.append(
        offsets.searchsorted(np.arange(parts) * -(-offsets[-1] // parts)).clip(0, len(lengths)), len(lengths)
    )


def _labelled(x: Any, ids: Any, *, count: int, first: int | None) -> Any:
    """Gives the ids, the items and any positions, without the items that are dropped."""
    ids = to_device(ids, x).astype("i8", copy=False)
    positions = [] if first is None else [to_device(np.arange(first, first + len(x)), x)]
    return _compact.compress((ids >= 0) & (ids < count), (ids, x, *positions))


def _split(held: tuple[Any, ...], cuts: Any, *, unit: int, radix: int) -> list[Any]:
    digits = searchsorted(to_device(cuts[1:], held), held[0], "right") // unit % radix
    return [_compact.compress(digits == digit, held) for digit in range(radix)]


def _gathered(*pieces: tuple[Any, ...]) -> Any:
    return joined(pieces)


def _whole(held: tuple[Any, ...], cuts: Any, *, index: int) -> Whole:
    (ids, items, *positions), (begin, end) = held, cuts[index : index + 2].tolist()
    return Whole(items, Segments.from_ids(ids - begin, end - begin), positions[0] if positions else None)
