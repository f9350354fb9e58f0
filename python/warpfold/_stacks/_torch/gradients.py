"""The gradients of calls on segments. Whatever several items give to one place is grouped and then reduced, never
added by atomics, so the bits are the same in every run. Only ranges wait for the card."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ... import _native
from ..._call import prepare
from ..._libraries import library_of
from ..._segment_reduce import segment_reduce
from ..._segments import Segments, divide, remade
from ..._trace import trace
from .operators import may_wait


class Job(NamedTuple):
    """A segmented reduction of `rows` rows. `x` is None unless a gradient depends on it."""

    x: Any
    weights: Any
    gather: Any
    segments: Segments
    rows: int
    wants_x: bool
    wants_weights: bool

    @property
    def items(self) -> int:
        return self.rows if self.gather is None else len(self.gather)


def cast(grad: Tensor, dtype: Any) -> Tensor:
    return (grad if dtype.is_complex or not grad.is_complex() else grad.real).to(dtype)


def sum_by(x: Tensor, ids: Tensor, count: int, gather: Any = None, weights: Any = None) -> Any:
    """The sum of the items of each id."""
    library = library_of(ids)
    ids, view = library.read(ids, "ids")
    stream = library.current_stream(view[-1])
    reached, lists = _native.make_segments("grouping", (library, ids), view, count, False, stream)
    return segment_reduce(x, remade("ids", tuple(lists), reached, None), gather=gather, weights=weights, check=False)


def _spread(items: Tensor, values: list[Tensor], segments: Segments, function: Callable[..., Any], dtype: Any) -> Any:
    """What `function` makes of each item and of its segment's values, or 0 if it is in none."""
    library, out = library_of(items), items.new_empty(items.shape, dtype=dtype)
    read = [library.read(it, "x") for it in (items, *(it.contiguous() for it in values))]
    tracer = _native.Tracer([view[1] for _, view in read], False)
    expression, _ = trace(lambda *it: function(*it).astype(dtype), "map", tracer, list, tracer.finish_map)
    call = prepare(out, "sum", None, None, None)
    _held, division = divide(segments, False, call)
    _native.spread([view for _, view in read], expression, division, call[2], call[-1])
    return out


def _to_items(values: Tensor, segments: Segments, items: int) -> Any:
    """Each item gets its segment's value."""
    unread = values.new_zeros(()).expand(items, *values.shape[1:])
    return _spread(unread, [values], segments, lambda _, value: value, values.dtype)


def _aligned(weights: Tensor, rank: int) -> Tensor:
    """With an axis for each of the items'."""
    return weights[(slice(None), *(None,) * (rank - weights.ndim))]


def _column(numbers: Tensor, rank: int) -> Tensor:
    return numbers.reshape(len(numbers), *(1,) * (rank - 1))


def of_softmax(grad: Tensor, shares: Tensor, segments: Segments) -> Any:
    wide = torch.promote_types(grad.dtype, torch.float32)
    means = segment_reduce((grad, shares), segments, map=lambda own, share: own.astype(wide) * share.astype(wide))
    return _spread(grad, [means], segments, lambda own, mean: own.astype(wide) - mean, grad.dtype).mul_(shares)


def of_sum(grad: Tensor, job: Job, is_mean: bool) -> tuple[Any, Any]:
    """Those of `x` and of the weights, or None."""
    if not grad.numel() or not job.items:
        return _zeros(grad, job)
    lists = job.segments._lists
    lengths = (lambda: lists[1].long() - lists[0].long()) if job.segments._naming == "ranges" else lists[0].long().diff
    if is_mean:
        grad = (
            grad / _column(lengths().clamp(min=1), grad.ndim).to(torch.promote_types(grad.real.dtype, torch.float32))
        ).to(grad.dtype)
    if job.segments._naming == "ranges":
        return _of_ranges(grad, job, lengths())
    if job.gather is not None:
        return _of_gather(grad, job)
    if job.weights is None:
        return _to_items(grad, job.segments, job.items), None
    weights, for_x, for_weights = _aligned(job.weights, grad.ndim), None, None
    # These give 0 for an item in no segment, even if it is NaN.
    if job.wants_x:
        for_x = _spread(
            weights.conj().expand(job.items, *grad.shape[1:]), [grad], job.segments, np.multiply, grad.dtype
        )
    if job.wants_weights:
        products = _spread(job.x.conj(), [grad], job.segments, np.multiply, grad.dtype)
        for_weights = products.sum_to_size(weights.shape).reshape(job.weights.shape)
    return for_x, for_weights


def _zeros(grad: Tensor, job: Job) -> tuple[Any, Any]:
    return (
        grad.new_zeros(job.rows, *grad.shape[1:]) if job.wants_x else None,
        grad.new_zeros(job.weights.shape) if job.wants_weights else None,
    )


def _of_gather(grad: Tensor, job: Job) -> tuple[Any, Any]:
    index = torch.int32 if len(grad) < 2**31 - 1 else torch.int64
    # Items in no segment get -1, which is read as any row.
    owners = _to_items(torch.arange(1, len(grad) + 1, dtype=index, device=grad.device), job.segments, job.items).sub_(1)
    is_outside, for_x, for_weights = None if job.segments._reached == (0, job.items) else owners < 0, None, None
    if job.wants_x:
        ids = job.gather if is_outside is None else torch.where(is_outside, job.rows, job.gather.long())
        weights = None if job.weights is None else job.weights.conj()
        for_x = sum_by(grad.contiguous(), ids, job.rows + (is_outside is not None), owners, weights)[: job.rows]
    if job.wants_weights:
        for_weights = _dots(grad, owners, job.x.to(grad.dtype), job.gather, _aligned(job.weights, grad.ndim).shape)
        if is_outside is not None:
            for_weights.masked_fill_(is_outside[:, None], 0)
        for_weights = for_weights.reshape(job.weights.shape)
    return for_x, for_weights


def _dots(left: Tensor, left_rows: Tensor, right: Tensor, right_rows: Tensor, shape: tuple[int, ...]) -> Any:
    """Of pairs of rows, the right one conjugated, along the axes that have length 1 in `shape`."""
    order = sorted(range(1, left.ndim), key=lambda axis: shape[axis] == 1)
    library, groups = library_of(left), math.prod(shape[1:])

    def side(table: Tensor, rows: Tensor) -> tuple[Any, Any]:
        table = table.permute(0, *order).reshape(len(table), groups, -1).resolve_conj().contiguous()
        table = torch.view_as_real(table).flatten(2) if table.is_complex() else table
        return library.read(table.clone() if table.data_ptr() % 16 else table, "x"), library.read(rows, "gather")

    def real_part(right: Tensor) -> Any:
        sides = [side(left, left_rows), side(right, right_rows)]
        out = sides[0][0][0].new_empty(shape[0], groups)
        views, out_view = [(table[1], rows[1]) for table, rows in sides], library.write(out)
        _native.pair_dots(views[0], views[1], out_view, library.current_stream(out_view[-1]))
        return out

    return torch.complex(real_part(right), real_part(right * 1j)) if left.is_complex() else real_part(right)


def _of_ranges(grad: Tensor, job: Job, lengths: Tensor) -> tuple[Any, Any]:
    """Lays the ranges end to end, as a gather."""
    if not may_wait(grad):
        raise ValueError("the gradient of a sum of ranges waits for the card, which graph capture forbids: use offsets")
    laid = Segments.from_lengths(lengths.clamp(0, job.items))
    offsets, count = laid._lists[0], int(laid._lists[0][-1])
    places = torch.arange(count, device=grad.device) + _to_items(
        job.segments._lists[0].long() - offsets[:-1], laid, count
    )
    places.clamp_(0, job.items - 1)
    gather, weights = (None if it is None else it[places] for it in (job.gather, job.weights))
    for_x, for_weights = of_sum(
        grad, job._replace(segments=laid, gather=places if gather is None else gather, weights=weights), False
    )
    return for_x, None if for_weights is None else sum_by(for_weights, places, job.items)


def of_best(grad: Tensor, job: Job, op: str, dtype: Any) -> tuple[Any, Any]:
    """That of a min or a max goes to the first item that gives it."""
    if not grad.numel() or not job.items:
        return _zeros(grad, job)
    picks = {"gather": job.gather, "weights": job.weights, "dtype": dtype, "check": False}
    best = segment_reduce(job.x, job.segments, f"arg{op}", absolute=True, **picks)
    if job.gather is None and job.weights is None and job.segments._naming != "ranges":
        places = _column(torch.arange(job.items, device=grad.device), grad.ndim).expand(job.x.shape)
        return _spread(
            places, [best, grad], job.segments, lambda at, best, own: np.where(at == best, own, 0), grad.dtype
        ), None

    is_empty, items = best < 0, best.clamp(min=0)
    rows = items if job.gather is None else job.gather[items].long().clamp(0, job.rows - 1)

    def added(values: Tensor, rows: Tensor, shape: tuple[int, ...]) -> Any:
        """Each value to its own column of a row of that shape."""
        width, count = math.prod(shape[1:]), math.prod(shape)
        ids = rows * width + torch.arange(width, device=grad.device).reshape(shape[1:])
        return sum_by(values.reshape(-1), ids.masked_fill_(is_empty, count).reshape(-1), count + 1)[:count]

    for_x = for_weights = None
    weights = None if job.weights is None else _aligned(job.weights, grad.ndim)
    if job.wants_x:
        own = grad if weights is None else grad * weights.expand(job.items, *grad.shape[1:]).gather(0, items).conj()
        for_x = added(own, rows, job.x.shape).reshape(job.x.shape)
    if weights is not None and job.wants_weights:
        for_weights = added(grad * job.x.gather(0, rows).conj(), items, weights.shape).reshape(job.weights.shape)
    return for_x, for_weights
