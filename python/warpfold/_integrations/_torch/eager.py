"""The fast path for the calls that training loops repeat: eager reductions of segments or by id, with a gradient.

An `Operator` takes a call apart into the arguments of a schema and puts it together again, forward and backward. For a
small graph that takes longer than the work. Here the call stays whole, and has the same `gradients`. Whatever is
unusual, in either pass, goes to the operators.

PyTorch runs a GPU's backward pass on a thread that has been asleep, where the same code takes several times as long. So
a small min or max finds its winners, and a small sum of a gather groups its indices, in the forward pass. Either then
leaves one launch. Calls with weights do not work ahead.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ... import _native
from ..._call import Grouping
from ..._call.fold import Fold
from ..._segments import Segments, from_parts
from . import gradients, operators
from .formulas import SegmentGradient, of_segments
from .operator import Kept, cast

# With more numbers than this, the GPU's time decides, and work ahead would be lost where no backward pass follows.
_SMALL = 2**20
_WITH_WINNERS: dict[Any, tuple[str, str]] = {"min": ("min", "argmin"), "max": ("max", "argmax")}


def takes(x: Any, segments: Any, fold: Fold, gather: Any, weights: Any) -> bool:
    if type(fold.op) is not str or fold.op not in gradients.DIRECT:
        return False
    if fold.initial is not None or fold.skipna or fold.map is not None:
        return False
    is_kept = type(segments) is Segments
    if not are_usual(x, weights, gather, *(segments._arrays if is_kept else (segments,))):
        return False
    is_ready = not is_kept or segments._pending is None
    return is_ready and x.requires_grad and torch.is_grad_enabled() and (fold.dtype is None or fold.dtype is x.dtype)


def are_usual(*tensors: Any) -> bool:
    return _native.are_tensors(tensors)


def _is_small(x: Tensor, offsets: Tensor, gather: Any) -> bool:
    """Whether the call is on a GPU, and has few numbers in `x`, its items and its results, but some in each."""
    numbers, segments = x.numel(), offsets.numel() - 1
    if not (x.is_cuda and x.ndim and 0 < numbers <= _SMALL and segments > 0):
        return False
    items = 1 if gather is None else gather.numel()
    return bool(items > 0 and max(items, segments) * numbers <= _SMALL * x.shape[0])


class _SegmentReduce(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weights: Any, gather: Any, segments: Any, fold: Fold, check: bool, kept: Kept | None
    ) -> Any:
        parts = segments if type(segments) is Segments else from_parts("offsets", (segments,), None, None)
        arrays, chooses = parts._arrays, fold.op in _WITH_WINNERS
        ahead: tuple[Tensor, ...] = ()
        is_ahead = weights is None and kept is None and parts._format != "ranges" and _is_small(x, arrays[0], gather)
        if is_ahead and chooses and gather is None and (fold.empty is None or type(fold.empty) in (int, float)):
            both = Fold(_WITH_WINNERS[fold.op], empty=(fold.empty, None))
            result, best = _native.segment_reduce(x, segments, both, True, None, None, check, None)
            ahead = (best,)
        else:
            result = _native.segment_reduce(x, segments, fold, False, gather, weights, check, None)
            if is_ahead and fold.op == "sum" and gather is not None:
                ahead = gradients.transposed(result, gradients.Job(None, None, gather, parts, x.shape[0], None, None))
        weights_type = weights.dtype if ctx.needs_input_grad[1] else None
        ctx.save_for_backward(x if weights_type or chooses else None, weights, gather, *arrays, *ahead)
        ctx.call = fold, parts._format, parts._extent, len(arrays), x.shape[0], x.dtype, weights_type, kept
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        x, weights, gather, *rest = ctx.saved_tensors
        fold, naming, extent, count, rows, x_type, weights_type, kept = ctx.call
        arrays, ahead = rest[:count], rest[count:]
        # Compiled autograd traces this pass, and a hook may have unpacked any tensor as a subclass.
        is_watched = torch.compiler.is_dynamo_compiling() or torch.is_grad_enabled()
        if ahead and not is_watched and are_usual(grad, *rest):
            if gather is None:
                for_x = gradients.to_winners(grad, ahead[0], from_parts(naming, tuple(arrays), extent, None), rows)
            else:
                for_x = gradients.to_gathered(grad, *ahead)
            return for_x, None, None, None, None, None, None
        if is_watched or not are_usual(grad, x, weights, gather, *arrays):
            fields = arrays[0], arrays[1] if arrays[1:] else None, naming, list(extent or ()), False
            call = SegmentGradient(grad, x, weights, gather, *fields, fold.op, fold.dtype, rows, x_type, weights_type)
            for_x, for_weights = of_segments(call, kept)
        else:
            segments = from_parts(naming, tuple(arrays), extent, None)
            job = gradients.Job(x, weights, gather, segments, rows, x_type, weights_type, kept)
            for_x, for_weights = gradients.of_reduction(grad, job, fold.op, fold.dtype)
        return cast(for_x, x_type), weights_type and cast(for_weights, weights_type), None, None, None, None, None


class _SumById(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, x: Tensor, ids: Tensor, fold: Fold, grouping: Grouping) -> Any:
        ctx.save_for_backward(ids)
        return _native.reduce_by_id(ids, x, fold, grouping, None, None, None)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        (ids,) = ctx.saved_tensors
        if torch.compiler.is_dynamo_compiling() or torch.is_grad_enabled() or not are_usual(grad, ids):
            return operators.take(operators.Take(grad, ids)), None, None, None
        return _native.take(grad, ids), None, None, None


class _Extremes(torch.autograd.Function):  # type: ignore[misc]
    """`find` gives the extremes of `x` and their positions, which for an empty group are the number of items."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, find: Callable[[Tensor], Any]) -> Any:
        extremes, places = find(x)
        ctx.save_for_backward(places)
        ctx.items = x.shape[0]
        ctx.set_materialize_grads(False)
        return extremes, places

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None, _: None) -> Any:
        if grad is None:
            return None, None
        # Only the place of the empty groups recurs, and it is a spare row.
        rows, (places,) = grad.new_zeros((ctx.items + 1, *grad.shape[1:])), ctx.saved_tensors
        return (rows.scatter_ if are_usual(grad) else rows.scatter)(0, places, grad)[:-1], None


# As in `operator`, these skip the preparation for the transforms of `torch.func`.
sum_by_id = super(torch.autograd.Function, _SumById).apply
extremes = super(torch.autograd.Function, _Extremes).apply
segment_reduce = super(torch.autograd.Function, _SegmentReduce).apply
