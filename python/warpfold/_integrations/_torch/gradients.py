"""The gradients of segmented calls, built from two steps that use no atomics, so the bits are the same in every run.

A segmented broadcast (`_broadcast`) gives each item its segment's value: for the offsets [0, 1, 3], a sum's upstream
gradient [a, b] becomes [a, b, b]. Where several items contribute to one row, as under a gather, `sum_by` groups them by
row and then reduces each group.

Half-precision gradients are computed in float32, and rounded once at the end. Only ranges wait for the GPU, and the
first gradient that keeps a transpose.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ... import _native
from ..._call import Grouping
from ..._call.fold import Fold
from ..._call.lifetimes import share
from ..._libraries._base import code_of
from ..._operators.trace import trace_map
from ..._reduce import reduce
from ..._segment_reduce import segment_reduce
from ..._segments import Segments, from_parts, grouped
from .._slopes import aligned, column
from .operator import Kept, may_wait

# The operators whose gradients are computed here. `slopes` has the others, and every higher derivative.
DIRECT = ("sum", "mean", "min", "max")

_SUM = Fold("sum")


class Job(NamedTuple):
    """A segmented reduction of `rows` rows. `x` is None unless a gradient depends on it."""

    x: Any
    weights: Any
    gather: Any
    segments: Segments
    rows: int
    # The types of the gradients of `x` and of the weights, or None for one that is not wanted.
    x_type: Any
    weights_type: Any
    kept: Kept | None = None

    @property
    def items(self) -> int:
        return self.rows if self.gather is None else self.gather.shape[0]

    def working_type(self, grad: Tensor) -> Any:
        dtypes = [self.x_type, *(it.dtype for it in (grad, self.x, self.weights) if it is not None)]
        inexact = (it for it in dtypes if it is not None and (it.is_floating_point or it.is_complex))
        return functools.reduce(torch.promote_types, inexact, torch.float32)


class Numbered(NamedTuple):
    """Stands for items of a shape, each of which is the number of its row, or else of its segment, as an int64."""

    # Any tensor on their device.
    like: Tensor
    shape: tuple[int, ...]
    by_segment: bool = False

    @property
    def dtype(self) -> Any:
        return torch.int64


class _Transpose(NamedTuple):
    """A gather the other way round: for each row, the segments of the items that gather it."""

    by_row: Segments
    # The segment of each item, in the order of `by_row`.
    owners: Tensor


def widened(grad: Tensor, dtype: Any) -> Tensor:
    """Promotes `grad` to hold `dtype`, so that a call's narrower `dtype` does not round its input's gradient."""
    return grad if grad.dtype == dtype else grad.to(torch.promote_types(grad.dtype, dtype))


def sum_by(x: Tensor, ids: Tensor, count: int) -> Any:
    """Sums the items of each id. It never waits for the GPU."""
    return _native.reduce_by_id(ids, x, _SUM, Grouping(count, False, False, False), None, None, None)


@functools.cache
def _traced(function: Callable[..., Any], given: tuple[Any, ...], result: Any) -> Any:
    return trace_map(lambda *it: function(*it).astype(result), [code_of(it, "x") for it in given], False).traced


def _broadcast(
    x: Tensor | Numbered, values: list[Tensor], segments: Segments, function: Callable[..., Any], dtype: Any
) -> Any:
    """Gives ``function(item, *its segment's values)`` for each item, or 0 for an item in no segment.

    `function` is traced only once for each of its types, so it must be the same object in each call.
    """
    expression = _traced(function, (x.dtype, *[it.dtype for it in values]), dtype)
    return _native.broadcast(x, [it.contiguous() for it in values], expression, segments)


def _number(number: Any) -> Any:
    return number


def _successor(number: Any) -> Any:
    return number + 1


def _value(_: Any, value: Any) -> Any:
    return value


def _if_best(place: Any, best: Any, value: Any) -> Any:
    return np.where(place == best, value, 0)


def _minus(own: Any, mean: Any) -> Any:
    return own.astype(mean.dtype) - mean


@functools.cache
def _times(wide: Any) -> Callable[[Any, Any], Any]:
    """Gives the map from one factor and the product's gradient to the other factor's gradient, in the type `wide`."""
    return lambda factor, own: factor.astype(wide).conj() * own.astype(wide)


def to_items(values: Tensor, segments: Segments, items: int, dtype: Any = None) -> Any:
    """Gives each item its segment's value."""
    return _broadcast(Numbered(values, (items, *values.shape[1:])), [values], segments, _value, dtype or values.dtype)


def of_softmax(grad: Tensor, shares: Tensor, segments: Segments) -> Any:
    """Gives ``shares * (grad - sum(grad * shares))``, where each sum is over a segment."""
    wide = torch.promote_types(grad.dtype, torch.float32)
    means = segment_reduce((grad, shares), segments, map=_times(wide))
    if wide != shares.dtype:
        # Rounded shares miss a total of 1, by an error that would outweigh a small difference from the mean.
        means /= segment_reduce(shares, segments, dtype=wide)
    differences = _broadcast(grad, [means], segments, _minus, wide)
    return torch.mul(differences, shares, out=differences if wide == grad.dtype else grad.new_empty(grad.shape))


def of_reduction(grad: Tensor, job: Job, op: str, dtype: Any) -> tuple[Any, Any]:
    """Gives the gradients of `x` and of the weights, or None for either. They may be wider than the job asks."""
    return _of_extremum(grad, job, op, dtype) if op in ("min", "max") else _of_sum(grad, job, op == "mean")


def _of_sum(grad: Tensor, job: Job, is_mean: bool) -> tuple[Any, Any]:
    if not grad.numel() or not job.items:
        return _zeros(grad, job)
    scaled, counts = grad, None
    if is_mean:
        counts = column(_lengths(job.segments).clamp(min=1), grad.ndim).to(job.working_type(grad).to_real())
        scaled = grad / counts
    if job.segments._format == "ranges":
        return _of_ranges(scaled, job)
    if job.gather is not None:
        return _of_gather(scaled, job)
    if job.weights is None:
        return to_items(scaled, job.segments, job.items, job.x_type), None
    weights, wide, for_x, for_weights = aligned(job.weights, grad.ndim), job.working_type(grad), None, None
    # Each branch ends with a broadcast, which gives 0 for an item in no segment, even if it is NaN.
    if job.x_type:
        for_x = _broadcast(weights.expand(job.items, *grad.shape[1:]), [scaled], job.segments, _times(wide), job.x_type)
    if job.weights_type and weights.shape == job.x.shape:
        for_weights = _broadcast(job.x, [scaled], job.segments, _times(wide), job.weights_type)
    elif job.weights_type:
        axes = [axis for axis in range(1, grad.ndim) if weights.shape[axis] == 1]
        sums = reduce((job.x, to_items(grad, job.segments, job.items)), axis=axes, keepdims=True, map=_times(wide))
        counts = (sums.real.new_ones(()) if counts is None else counts).expand(len(grad), *sums.shape[1:])
        for_weights = _broadcast(sums, [counts], job.segments, np.divide, job.weights_type)
    return for_x, None if for_weights is None else for_weights.reshape(job.weights.shape)


def _lengths(segments: Segments) -> Any:
    first, last = segments._arrays[0].long(), segments._arrays[-1]
    return last.long() - first if segments._format == "ranges" else first.diff()


def _zeros(grad: Tensor, job: Job) -> tuple[Any, Any]:
    return (
        grad.new_zeros(job.rows, *grad.shape[1:], dtype=job.x_type) if job.x_type else None,
        grad.new_zeros(job.weights.shape, dtype=job.weights_type) if job.weights_type else None,
    )


def _owners(grad: Tensor, job: Job) -> Any:
    """Gives the segment of each item. One that is in none gets 0."""
    index = torch.int32 if grad.shape[0] < 2**31 else torch.int64
    return _broadcast(Numbered(job.gather, (job.items,), True), [], job.segments, _number, index)


def _marked_rows(job: Job) -> Any:
    """Gives each item one more than the row that it gathers, or 0 if it is in no segment. None if all are in one."""
    if job.segments._extent == (0, job.items):
        return None
    return _broadcast(job.gather, [], job.segments, _successor, torch.int32 if job.rows < 2**31 else torch.int64)


def _by_row(job: Job) -> Segments:
    """Groups the items by the row that each one gathers, and leaves out those that are in no segment."""
    if (marked := _marked_rows(job)) is not None:
        offsets, *order = grouped(marked, job.rows + 1)._arrays
        return from_parts("ids", (offsets[1:], *order), None, None)
    return grouped(job.gather, job.rows) if job.kept is None or job.kept.by_row is None else job.kept.by_row


def _kept_transpose(grad: Tensor, job: Job) -> _Transpose | None:
    """Gives the transpose of a gather that has somewhere to keep it. The first call makes it."""
    if job.kept is None or job.kept.memo is None:
        return None
    key, transpose = job.kept.memo.get("transpose", (None, None))
    if not may_wait(grad):
        # A graph must not read arrays that a call with other segments would drop.
        return transpose if job.kept.key is None else None
    if transpose is None or key is not job.kept.key:
        # A copy, since the memo may be that of `by_row`, which must not keep itself alive.
        by_row = from_parts(*_by_row(job)._parts())
        transpose = _Transpose(by_row, _in_order(_owners(grad, job), by_row))
        share([transpose.owners, *by_row._arrays])
        job.kept.memo["transpose"] = job.kept.key, transpose
    return transpose  # type: ignore[no-any-return]


def _in_order(numbers: Any, segments: Segments) -> Any:
    return numbers.index_select(0, segments._arrays[1]) if len(segments._arrays) > 1 else numbers


def _of_gather(grad: Tensor, job: Job) -> tuple[Any, Any]:
    owners = for_x = for_weights = None
    transpose = _kept_transpose(grad, job) if job.x_type else None
    # Weights of several columns are read through the order, since a copy in that order would be large.
    is_transposed = transpose is not None and (job.weights is None or job.weights.ndim == 1)
    if job.weights_type or not is_transposed:
        owners = _owners(grad, job)
    if job.x_type:
        table, weights = widened(grad, job.x_type), None if job.weights is None else job.weights.conj()
        # A product is rounded to the wider factor's type, so only the smaller array need be copied.
        if weights is not None and weights.numel() < table.numel():
            weights = weights.to(job.working_type(grad))
        elif weights is not None:
            table = table.to(job.working_type(grad))
        by_row, gather = _by_row(job) if transpose is None else transpose.by_row, owners
        if transpose is not None and is_transposed:
            gather, weights = transpose.owners, None if weights is None else _in_order(weights, by_row)
            by_row = from_parts("offsets", by_row._arrays[:1], by_row._extent, None)
        for_x = _native.segment_reduce(table.contiguous(), by_row, _SUM, False, gather, weights, False, None)
    if job.weights_type:
        # Dot products add in at least f32, and are rounded to their factors' type.
        common = grad.dtype if grad.dtype == job.x.dtype == job.weights_type else job.working_type(grad)
        shape = aligned(job.weights, grad.ndim).shape
        for_weights = _dots(grad.to(common), owners, job.x.to(common), job.gather, shape)
        if (marked := _marked_rows(job)) is not None:
            for_weights.masked_fill_(marked[:, None] == 0, 0)
        for_weights = for_weights.reshape(job.weights.shape)
    return for_x, for_weights


def transposed(like: Tensor, job: Job) -> tuple[Tensor, ...]:
    """Gives the arrays that `to_gathered` takes, for a job that has items. `like` is shaped as its results are."""
    return _owners(like, job), *_by_row(job)._arrays


def to_gathered(grad: Tensor, owners: Tensor, *by_row: Tensor) -> Any:
    """Gives the gradient of a gather's sum with no weights, from the arrays that `transposed` gave."""
    segments = from_parts("ids", by_row, None, None)
    return _native.segment_reduce(grad.contiguous(), segments, _SUM, False, owners, None, False, None)


def to_winners(values: Tensor, best: Tensor, segments: Segments, items: int, dtype: Any = None) -> Any:
    """Gives each segment's value to the item at its place in `best`. No two segments may have the same winner."""
    places = Numbered(best, (items, *values.shape[1:]))
    return _broadcast(places, [best, values], segments, _if_best, dtype or values.dtype)


def _dots(left: Tensor, left_rows: Tensor, right: Tensor, right_rows: Tensor, shape: tuple[int, ...]) -> Any:
    """Gives the dot products of pairs of rows, the right one conjugated, along the axes of length 1 in `shape`."""
    order = sorted(range(1, left.ndim), key=lambda axis: shape[axis] == 1)

    def factor(table: Tensor) -> Any:
        table = table.permute(0, *order).reshape(len(table), math.prod(shape[1:]), -1).resolve_conj().contiguous()
        table = torch.view_as_real(table).flatten(2) if table.is_complex() else table
        return table.clone() if table.data_ptr() % 16 else table

    def real_part(right: Tensor) -> Any:
        return _native.pair_dots(factor(left), left_rows, factor(right), right_rows)

    return torch.complex(real_part(right), real_part(right * 1j)) if left.is_complex() else real_part(right)


def laid_out(ranges: Segments, items: int) -> tuple[Segments, Tensor]:
    """Lays ranges end to end. Gives their segments, and the item at each place of those."""
    if not may_wait(begins := ranges._arrays[0]):
        raise ValueError("the gradient of ranges waits for the card, which graph capture forbids: use offsets")
    laid = Segments.from_lengths(_lengths(ranges).clamp(0, items))
    offsets, count = laid._arrays[0], int(laid._arrays[0][-1])
    places = to_items(begins.long() - offsets[:-1], laid, count)
    return laid, places.add_(torch.arange(count, device=begins.device)).clamp_(0, items - 1)


def _of_ranges(grad: Tensor, job: Job) -> tuple[Any, Any]:
    """Gives the gradients of a sum of ranges, by laying the ranges end to end as a gather."""
    laid, places = laid_out(job.segments, job.items)
    gather, weights = (None if it is None else it[places] for it in (job.gather, job.weights))
    # A weight in several ranges has a term for each, which must not be rounded before they are added.
    term_type = job.weights_type and job.working_type(grad)
    gather = places if gather is None else gather
    laid_job = job._replace(segments=laid, gather=gather, weights=weights, weights_type=term_type, kept=None)
    for_x, for_weights = _of_sum(grad, laid_job, False)
    return for_x, None if for_weights is None else sum_by(for_weights, places, job.items)


def _of_extremum(grad: Tensor, job: Job, op: str, dtype: Any) -> tuple[Any, Any]:
    """Gives the gradients of a min or a max, which go to the first item that attains it."""
    if not grad.numel() or not job.items:
        return _zeros(grad, job)
    best = _native.segment_reduce(
        job.x, job.segments, Fold(f"arg{op}", None, dtype), True, job.gather, job.weights, False, None
    )
    may_overlap = job.segments._format == "ranges"

    def routed(values: Tensor, dtype: Any) -> Any:
        return to_winners(values, best, job.segments, job.items, dtype)

    if job.gather is None and job.weights is None and not may_overlap:
        return routed(grad, job.x_type), None

    is_empty, items = best < 0, best.clamp(min=0)
    rows = items if job.gather is None else job.gather[items].long().clamp(0, job.rows - 1)

    def added(values: Tensor, rows: Tensor, shape: tuple[int, ...]) -> Any:
        """Adds each value to its own column of its row, in a flattened array of that shape."""
        width, count = math.prod(shape[1:]), math.prod(shape)
        ids = rows * width + torch.arange(width, device=grad.device).reshape(shape[1:])
        return sum_by(values.reshape(-1), ids.masked_fill_(is_empty, count).reshape(-1), count + 1)[:count]

    if job.weights is None:
        return added(widened(grad, job.x_type), rows, job.x.shape).reshape(job.x.shape), None

    grad, weights, for_x, for_weights = grad.to(job.working_type(grad)), aligned(job.weights, grad.ndim), None, None
    if job.x_type:
        own = grad * weights.expand(job.items, *grad.shape[1:]).gather(0, items).conj()
        for_x = routed(own, job.x_type) if job.gather is None and not may_overlap else added(own, rows, job.x.shape)
        for_x = for_x.reshape(job.x.shape)
    if job.weights_type:
        own = grad * job.x.gather(0, rows).conj()
        is_single = weights.shape[1:] == grad.shape[1:] and not may_overlap
        for_weights = routed(own, job.weights_type) if is_single else added(own, items, weights.shape)
        for_weights = for_weights.reshape(job.weights.shape)
    return for_x, for_weights
