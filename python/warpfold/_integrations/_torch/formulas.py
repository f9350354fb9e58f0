"""Gives each reduction and scan its gradient and its tangent.

The first gradient of a sum, a mean, a min or a max is computed directly: that of a sum is a broadcast, and that of a
min or a max goes to the first item that gives it. Those of segments are in `gradients`, behind operators of their own,
so that `torch.compile` can trace a backward pass too. Every other derivative is made by `slopes`.
"""

import math
from collections import namedtuple
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..._segments import from_parts
from .._slopes import REDUCED, SCANNED, Groups, Reduction, Running, column, need, through_softmax
from . import gradients, groups, operators, partitions, slopes
from .arguments import optional_fields
from .gradients import DIRECT, widened
from .groups import ReduceById
from .operator import Forward, Kept, Operator, cast, is_watched
from .operators import (
    SEGMENTS_SCHEMA,
    AxisSoftmax,
    Reduce,
    Scan,
    SegmentReduce,
    SegmentScan,
    Softmax,
    Spmv,
    SumBy,
    Take,
    segment_fields,
    segments_from,
)
from .partitions import ById, Sequences, Whole, Within, trusted
from .slopes import TORCH


def _reads_x(call: Any) -> bool:
    """Whether a gradient depends on `x`."""
    weights = getattr(call, "weights", None)
    return call.op not in ("sum", "mean") or (weights is not None and weights.requires_grad)


def _may_choose_initial(call: Any) -> bool:
    return call.op in ("min", "max") and call.initial is not None


def _unless_initial(grad: Tensor, result: Tensor | None, initial: Any) -> Tensor:
    """Zeroes the gradient where `initial` wins a min or a max, since no item does there."""
    return grad if result is None else grad.masked_fill((result == initial) | (initial != initial), 0)


def _from_items(items: Tensor, shape: tuple[int, ...], axes: list[int]) -> Tensor:
    order = [*axes, *(axis for axis in range(len(shape)) if axis not in axes)]
    return items.reshape([shape[axis] for axis in order]).permute([order.index(axis) for axis in range(len(shape))])


def _along(call: Reduce) -> Reduction:
    need(call.op, REDUCED)
    items = TORCH.as_items(call.x, call.axes)
    count = items.shape[0]
    return Reduction(TORCH, items, None, None, Whole(count), count, count, call.op, call.initial, call.dtype)


def _reduce(grad: Tensor, call: Reduce, forward: Forward) -> tuple[Any, ...]:
    (shape, own_type), axes = forward.x, call.axes
    count = math.prod([shape[axis] for axis in axes])
    if not _reads_x(call) or count == 0:
        kept = [1 if axis in axes else length for axis, length in enumerate(shape)]
        shared = widened(grad, own_type) / count if call.op == "mean" else grad
        return (cast(shared, own_type).reshape(kept).expand(shape),)
    if call.op not in DIRECT:
        return (_from_items(slopes.of_reduction(_along(call), grad, [own_type, None])[0], shape, axes),)
    best = operators.reduce(Reduce(call.x.detach(), f"arg{call.op}", axes, None, call.dtype))
    grad = cast(_unless_initial(grad, forward.result, call.initial), own_type)
    return (_from_items(grad.new_zeros((count, *grad.shape)).scatter(0, best[None], grad[None]), shape, axes),)


def _reduce_tangent(tangents: list[Any], call: Reduce, result: Tensor) -> Any:
    return _along(call).tangent(TORCH.as_items(tangents[0], call.axes), None, result)


operators.reduce.differentiate(_reduce, _reduce_tangent, _reads_x, _may_choose_initial)


def _running(call: Any) -> Running:
    need(call.op, SCANNED)
    fields, axis = (optional_fields(None, False, call.x), call.axis) if isinstance(call, Scan) else (trusted(call), 0)
    sequences = Sequences(fields, axis, call.reverse)
    return Running(TORCH, call.x, sequences, call.op, call.exclusive, call.initial, call.dtype)


def _scan(grad: Tensor, call: Scan | SegmentScan, forward: Forward) -> tuple[Any, ...]:
    if call.op != "sum":
        return (slopes.of_scan(_running(call), grad),)
    # It is the scan the other way, in the type that `widened` would give, but with no copy.
    dtype = None if grad.dtype == forward.x.dtype else torch.promote_types(grad.dtype, forward.x.dtype)
    back: Any = call._replace(x=grad, reverse=not call.reverse, initial=None, dtype=dtype)
    return (operators.scan(back) if isinstance(call, Scan) else operators.segment_scan(back),)


def _scan_tangent(tangents: list[Any], call: Scan | SegmentScan, result: Tensor) -> Any:
    return _running(call).tangent(tangents[0], result)


operators.scan.differentiate(_scan, _scan_tangent, lambda call: call.op != "sum")
operators.segment_scan.differentiate(_scan, _scan_tangent, lambda call: call.op != "sum")


class SegmentGradient(NamedTuple):
    grad: Tensor
    x: Tensor | None
    weights: Tensor | None
    gather: Tensor | None
    first: Tensor
    second: Tensor | None
    naming: str
    sizes: list[int]
    is_pending: bool
    op: str
    dtype: Any
    rows: int
    x_type: Any
    weights_type: Any


def _segment_gradients(call: SegmentGradient, kept: Kept | None) -> tuple[Any, Any]:
    """Gives the gradients of `x` and of the weights, or None for either."""
    grad, segments = call.grad, segments_from(call, False)
    job = gradients.Job(call.x, call.weights, call.gather, segments, call.rows, call.x_type, call.weights_type, kept)
    return gradients.of_reduction(grad, job, call.op, call.dtype)


def _run_segment_gradient(call: SegmentGradient) -> tuple[Tensor, ...]:
    pairs = zip(_segment_gradients(call, None), (call.x_type, call.weights_type), strict=True)
    return tuple(call.grad.new_empty(0) if it is None else cast(it, own).contiguous() for it, own in pairs)


def _segment_gradient_shapes(call: SegmentGradient) -> tuple[Tensor, Tensor]:
    grad, weights = call.grad, call.weights
    return (
        grad.new_empty((call.rows, *grad.shape[1:]) if call.x_type else 0, dtype=call.x_type),
        grad.new_empty(weights.shape if weights is not None and call.weights_type else 0, dtype=call.weights_type),
    )


_TENSORS = "Tensor grad, Tensor? x, Tensor? weights, Tensor? gather"
_JOB = f"{_TENSORS}, {SEGMENTS_SCHEMA}, str op, ScalarType? dtype, SymInt rows"

typed_segment_gradient = Operator(
    "typed_segment_gradient",
    f"{_JOB}, ScalarType? x_type, ScalarType? weights_type",
    SegmentGradient,
    _run_segment_gradient,
    _segment_gradient_shapes,
    "(Tensor, Tensor)",
)

_UntypedGradient = namedtuple("_UntypedGradient", (*SegmentGradient._fields[:-2], "wanted"))  # type: ignore[misc]


def _typed(call: Any) -> SegmentGradient:
    return SegmentGradient(*call[:-1], *(call.grad.dtype if it else None for it in call.wanted))


# Only graphs that an earlier release saved or cached call this one.
segment_gradient = Operator(
    "segment_gradient",
    f"{_JOB}, bool[] wanted",
    _UntypedGradient,
    lambda call: _run_segment_gradient(_typed(call)),
    lambda call: _segment_gradient_shapes(_typed(call)),
    "(Tensor, Tensor)",
)


class _Ranges(NamedTuple):
    begins: Tensor
    ends: Tensor
    items: int


def _run_laid_out(call: _Ranges) -> tuple[Tensor, Tensor]:
    laid, places = gradients.laid_out(from_parts("ranges", call[:2], None, None), call.items)
    return laid._arrays[0], places


def _laid_out_shapes(call: _Ranges) -> tuple[Tensor, Tensor]:
    lengths = call.begins.shape[0] + 1, torch.library.get_ctx().new_dynamic_size()
    return call.begins.new_empty(lengths[0], dtype=torch.int64), call.begins.new_empty(lengths[1], dtype=torch.int64)


_laid_out = Operator(
    "laid_out", "Tensor begins, Tensor ends, SymInt items", _Ranges, _run_laid_out, _laid_out_shapes, "(Tensor, Tensor)"
)


def _reduction(call: Any, rows: int, initial: Any) -> tuple[Reduction, Any]:
    """Gives the reduction of any segments. Ranges are laid end to end, so it also gives the item at each place."""
    need(call.op, REDUCED)
    gather, weights, places = call.gather, call.weights, None
    items = rows if gather is None else gather.shape[0]
    own: Groups
    if call.naming == "ranges":
        offsets, places = _laid_out(_Ranges(call.first, call.second, items))
        gather, weights = places if gather is None else gather[places], _at(weights, places)
        items = places.shape[0]
        own = Within((offsets, None, "offsets", [], False), items)
    else:
        own = ById(call.first, call.sizes[0]) if call.naming == "grouping" else Within(trusted(call), items)
    return Reduction(TORCH, call.x, weights, gather, own, items, rows, call.op, initial, call.dtype), places


def _at(weights: Tensor | None, places: Tensor | None) -> Any:
    return weights if weights is None or places is None else operators.take(Take(weights, places))


def of_segments(call: SegmentGradient, kept: Kept | None, initial: Any = None) -> Any:
    """A plain backward pass skips the operator, whose schema can hold neither None nor what is kept."""
    if call.op in DIRECT and not is_watched():
        return (
            _segment_gradients(call, kept)
            if typed_segment_gradient.may_just_run(call)
            else typed_segment_gradient(call)
        )
    reduction, places = _reduction(call, call.rows, initial)
    for_x, for_weights = slopes.of_reduction(reduction, call.grad, [call.x_type, call.weights_type])
    if places is not None and for_weights is not None:
        for_weights = operators.sum_by(SumBy(for_weights, places, call.weights.shape[0]))  # type: ignore[union-attr]
    return for_x, for_weights


def _segment_reduce(grad: Tensor, call: SegmentReduce, forward: Forward) -> Any:
    tensors = _unless_initial(grad, forward.result, call.initial), call.x, call.weights, call.gather
    job = SegmentGradient(*tensors + segment_fields(call), call.op, call.dtype, forward.x.shape[0], *forward.wanted[:2])
    return of_segments(job, forward.kept, call.initial)


def _segment_tangent(tangents: list[Any], call: SegmentReduce, result: Tensor) -> Any:
    reduction, places = _reduction(call, call.x.shape[0], call.initial)
    return reduction.tangent(tangents[0], _at(tangents[1], places), result)


operators.segment_reduce.differentiate(_segment_reduce, _segment_tangent, _reads_x, _may_choose_initial)


def _as_segments(call: ReduceById) -> SegmentReduce:
    fields = call.ids, None, "grouping", [call.groups, 0], True
    return SegmentReduce(
        call.x, call.weights, call.gather, *fields, call.op, call.initial, call.dtype, None, True, False
    )


def _by_id(grad: Tensor, call: ReduceById, forward: Forward) -> Any:
    """That of a plain sum or mean needs no grouping."""
    if _reads_x(call) or call.weights is not None or call.gather is not None:
        return _segment_reduce(grad, _as_segments(call), forward)
    grad, own = widened(grad, forward.x.dtype), ById(call.ids, call.groups)
    if call.op == "mean":
        counts = own.reduce(call.ids, "count").clamp(min=1).to(slopes.working_type(grad).to_real())
        grad = grad / column(counts, grad.ndim)
    return (operators.take(Take(grad, call.ids.long())) if call.check and not call.drop else own.spread(grad),)


groups.reduce_by_id.differentiate(
    _by_id, lambda tangents, call, y: _segment_tangent(tangents, _as_segments(call), y), _reads_x, _may_choose_initial
)


def _spmv(grad: Tensor, call: Spmv, forward: Forward) -> Any:
    need(call.semiring, ("plus_times",))
    grad = grad if call.alpha == 1 else widened(grad, torch.float32) * call.alpha.conjugate()
    rows = call.indptr, None, "offsets", call.reached, False
    job = SegmentGradient(grad, call.x, call.data, call.indices, *rows, "sum", None, call.shape[1], *forward.wanted[:2])
    return of_segments(job, forward.kept)


def _spmv_tangent(tangents: list[Any], call: Spmv, _: Tensor) -> Any:
    need(call.semiring, ("plus_times",))
    changed = [{name: it} for name, it in zip(("x", "data"), tangents, strict=False) if it is not None]
    return sum(operators.spmv(call._replace(check=False, **it)) for it in changed)


operators.spmv.differentiate(_spmv, _spmv_tangent, lambda call: call.data is not None and call.data.requires_grad)


class SoftmaxGradient(NamedTuple):
    grad: Tensor
    shares: Tensor
    first: Tensor
    second: Tensor | None
    naming: str
    sizes: list[int]
    is_pending: bool


softmax_gradient = Operator(
    "softmax_gradient",
    f"Tensor grad, Tensor shares, {SEGMENTS_SCHEMA}",
    SoftmaxGradient,
    lambda call: gradients.of_softmax(call.grad, call.shares, segments_from(call, False)),
    lambda call: call.grad.new_empty(call.grad.shape),
)


def _through_softmax(change: Tensor, call: Any, result: Tensor, log: bool = False, is_tangent: bool = False) -> Any:
    within = call.axis if type(call) is AxisSoftmax else Within(trusted(call), result.shape[0])
    return through_softmax(TORCH, change, result, within, log, is_tangent)


def _softmax(grad: Tensor, call: Softmax, forward: Forward) -> tuple[Any, ...]:
    if is_watched():
        return (_through_softmax(grad, call, forward.result),)
    return (softmax_gradient(SoftmaxGradient(grad, forward.result, *segment_fields(call))),)


operators.segment_softmax.differentiate(
    _softmax, lambda tangents, call, shares: _through_softmax(tangents[0], call, shares), keeps_result=lambda _: True
)
for _operator in (operators.softmax, operators.segment_log_softmax):
    _operator.differentiate(
        lambda grad, call, forward: (_through_softmax(grad, call, forward.result, getattr(call, "log", True)),),
        lambda tangents, call, result: _through_softmax(tangents[0], call, result, getattr(call, "log", True), True),
        keeps_result=lambda _: True,
    )


def _linear(operator: Operator[Any], transpose: Callable[[Tensor, Any, int], Any]) -> None:
    """`transpose` takes the gradient, the call, and the rows of its `x`."""
    operator.differentiate(
        lambda grad, call, forward: (transpose(grad, call, forward.x.shape[0]),),
        lambda tangents, call, _: operator(call._replace(x=tangents[0])),
    )


_linear(operators.take, lambda grad, call, rows: operators.sum_by(SumBy(grad, call.indices, rows)))
_linear(operators.sum_by, lambda grad, call, _: operators.take(Take(grad, call.ids)))
_linear(partitions.spread, lambda grad, call, _: Within(trusted(call), call.items).reduce(grad, "sum"))
_linear(partitions.shift, lambda grad, call, _: partitions.shift(call._replace(x=grad, reverse=not call.reverse)))
