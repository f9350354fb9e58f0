"""Reductions of Dask's arrays. Each chunk leaves accumulators, which are joined in order and then finished."""

import functools
import math
from typing import Any

from ..._call import axes_of
from ..._call.fold import Fold, Partial
from ..._call.nulls import refuse_counted
from ..._operators.builtin import gives
from ..._types import Axis
from .. import refuse
from .chunks import KIND, each, firsts_of, groups, items_of, lead_of, sample_of, sized
from .graph import Graph, Index, Key, frozen


def reduce(x: Any, fold: Fold, axis: Axis, keepdims: bool, out: Any, gather: Any = None, check: bool = True) -> Any:
    refuse(KIND, out=out, gather=gather)
    refuse_counted(fold, x)
    x, fold = items_of(x), frozen(fold)
    axes, sample = axes_of(axis, lead_of(x).ndim), sample_of(x)
    dtypes = [it.dtype for it in fold.reduce(sample, axes)]
    if fold.is_positional:
        x = each(x, lambda it: sized(it, "x"))
    # Of complex numbers, the first with a NaN wins min and max.
    is_ordered = any(it.kind == "c" for it in dtypes) and any(gives(op) == "extreme" for op in fold.ops)
    is_ordered |= fold.is_positional or not fold.commutes
    if is_ordered and any(lead_of(x).numblocks[it] > 1 for it in axes[1:]):
        # Then a chunk's items are neighbours in C order.
        x = each(x, lambda it: sized(it, "x").rechunk({axes[0]: "auto", **dict.fromkeys(axes[1:], -1)}))

    graph, lead = Graph("reduce", x, fold, axes, keepdims), lead_of(x)
    kept = [it for it in range(lead.ndim) if keepdims or it not in axes]
    dropped = () if keepdims else tuple(axes)
    firsts = firsts_of(lead.chunks[axes[0]]) if axes and fold.is_positional else None
    blocks: dict[Index, Key] = {}
    for index, group in groups(lead, axes, kept).items():
        if len(group) == 1:
            blocks[index] = graph.add(_reduce_whole, graph.chunk(x, group[0]), fold=fold, axes=axes, dropped=dropped)
            continue
        partials: list[Key] = []
        for at in group:
            base = firsts[at[axes[0]]] * math.prod(lead.shape[it] for it in axes[1:]) if firsts else 0
            own = fold.without_initial() if partials else fold
            partials.append(graph.add(_accumulate, graph.chunk(x, at), fold=own, axes=axes, base=base))
        blocks[index] = graph.tree(partials, _join, fold=fold, dropped=dropped)
    chunks = [(1,) if it in axes else lead.chunks[it] for it in kept]
    return fold.grouped(sample, graph.arrays(blocks, chunks, lead, dtypes))


def _reduce_whole(x: Any, *, fold: Fold, axes: list[int], dropped: tuple[int, ...]) -> list[Any]:
    return [it.squeeze(dropped) for it in fold.reduce(x, axes)]


def _accumulate(x: Any, *, fold: Fold, axes: list[int], base: int) -> Partial:
    return fold.accumulate(x, axes, base)


def _join(*partials: Partial, is_last: bool, fold: Fold, dropped: tuple[int, ...]) -> Any:
    if not is_last:
        return functools.reduce(fold.join, partials)
    return [it.squeeze(dropped) for it in fold.finish(functools.reduce(fold.join, partials[:-1]), partials[-1])]
