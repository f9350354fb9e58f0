"""Registers each operator's gradient. The work on segments is in `gradients`, behind operators of its own."""

import math
from typing import Any

import torch
from torch import Tensor

from . import gradients, operators
from .gradients import cast
from .operators import DIVISION, define, segments_from


def _register(operator: Any, backward: Any, is_kept: Any = lambda inputs, at: True, keeps_result: Any = None) -> None:
    """`backward` takes the gradient, the result if it was kept, which inputs want theirs, and the inputs. It gives
    those of the first few. A tensor that is not kept comes as None."""

    def keep(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        tensors = [it if isinstance(it, Tensor) and is_kept(inputs, at) else None for at, it in enumerate(inputs)]
        ctx.save_for_backward(output if keeps_result and keeps_result(inputs) else None, *tensors)
        ctx.others = [None if isinstance(it, Tensor) else it for it in inputs]
        ctx.like = [(it.shape, it.dtype) if isinstance(it, Tensor) else None for it in inputs[:2]]

    def run(ctx: Any, grad: Tensor) -> tuple[Any, ...]:
        result, *tensors = ctx.saved_tensors
        inputs = [other if tensor is None else tensor for tensor, other in zip(tensors, ctx.others, strict=True)]
        found = backward(grad, result, ctx, *inputs)
        own = [cast(it, ctx.like[at][1]) if ctx.needs_input_grad[at] else None for at, it in enumerate(found)]
        return (*own, *[None] * (len(inputs) - len(own)))

    operator.register_autograd(run, setup_context=keep)


def _need(op: str, *formulas: str) -> None:
    if op not in formulas:
        raise ValueError(f"{op} has no gradient here, only {', '.join(formulas)}")


def _chooses(op: str) -> bool:
    return op in ("min", "max")


def _unless_initial(grad: Tensor, result: Tensor | None, initial: Any) -> Tensor:
    """Where `initial` wins a min or a max, no item does."""
    return grad if result is None else grad.masked_fill((result == initial) | (initial != initial), 0)


def _reduce(grad: Tensor, result: Any, ctx: Any, x: Any, op: str, axes: list[int], initial: Any, dtype: Any) -> Any:
    _need(op, "sum", "mean", "min", "max")
    shape = ctx.like[0][0]
    count = math.prod([shape[axis] for axis in axes])
    if not _chooses(op) or count == 0:
        kept = [1 if axis in axes else length for axis, length in enumerate(shape)]
        return (cast(grad / count if op == "mean" else grad, ctx.like[0][1]).reshape(kept).expand(shape),)
    best = operators.reduce(x.detach(), f"arg{op}", axes, None, dtype)
    flat = grad.new_zeros((*grad.shape, count)).scatter(
        -1, best[..., None], _unless_initial(grad, result, initial)[..., None]
    )
    order = [axis for axis in range(len(shape)) if axis not in axes] + list(axes)
    return (flat.reshape([shape[axis] for axis in order]).permute([order.index(axis) for axis in range(len(shape))]),)


_register(operators.reduce, _reduce, lambda it, _: _chooses(it[1]), lambda it: _chooses(it[1]) and it[3] is not None)


def _scan(grad: Tensor, _: Any, ctx: Any, x: Any, op: str, axis: int, exclusive: bool, reverse: bool, *__: Any) -> Any:
    _need(op, "sum")
    return (operators.scan(grad, op, axis, exclusive, not reverse, None, None),)


_register(operators.scan, _scan, lambda *_: False)


def _segment_scan(grad: Tensor, _: Any, ctx: Any, x: Any, *others: Any) -> Any:
    op, exclusive, reverse = others[5:8]
    _need(op, "sum")
    return (operators.segment_scan(grad, *others[:5], op, exclusive, not reverse, None, None),)


_register(operators.segment_scan, _segment_scan, lambda _, at: at > 0)


def _run_segment_gradient(grad: Tensor, x: Any, weights: Any, gather: Any, *others: Any) -> tuple[Tensor, Tensor]:
    op, dtype, rows, wanted = others[5:]
    job = gradients.Job(x, weights, gather, segments_from(others[:5], False), rows, *wanted)
    found = gradients.of_best(grad, job, op, dtype) if _chooses(op) else gradients.of_sum(grad, job, op == "mean")
    own = [grad.new_empty(0) if it is None else it.to(grad.dtype).contiguous() for it in found]
    return own[0], own[1]


def _segment_gradient_shapes(grad: Tensor, x: Any, weights: Any, *others: Any) -> tuple[Tensor, Tensor]:
    rows, (wants_x, wants_weights) = others[-2:]
    return grad.new_empty((rows, *grad.shape[1:]) if wants_x else 0), grad.new_empty(
        weights.shape if wants_weights else 0
    )


segment_gradient = define(
    "segment_gradient",
    f"Tensor grad, Tensor? x, Tensor? weights, Tensor? gather, {DIVISION}, str op, ScalarType? dtype, SymInt rows, "
    "bool[] wanted",
    _run_segment_gradient,
    _segment_gradient_shapes,
    "(Tensor, Tensor)",
)


def _wanted(ctx: Any, weights: Any) -> list[bool]:
    return [bool(ctx.needs_input_grad[0]), weights is not None and bool(ctx.needs_input_grad[1])]


def _widened(grad: Tensor, *others: Any) -> Tensor:
    """With a narrower `dtype`, gradients are still made in the type of the inputs."""
    for like in filter(None, others):
        grad = grad.to(torch.promote_types(grad.dtype, like[1]))
    return grad


def _segment_reduce(grad: Tensor, result: Any, ctx: Any, x: Any, weights: Any, gather: Any, *others: Any) -> Any:
    op, initial, dtype = others[5:8]
    _need(op, "sum", "mean", "min", "max")
    grad = _unless_initial(grad, result, initial)
    grad = grad if dtype is None else _widened(grad, *ctx.like)
    return segment_gradient(grad, x, weights, gather, *others[:5], op, dtype, ctx.like[0][0][0], _wanted(ctx, weights))


def _weights_want(inputs: tuple[Any, ...]) -> bool:
    return inputs[1] is not None and inputs[1].requires_grad


_register(
    operators.segment_reduce,
    _segment_reduce,
    lambda it, at: at > 0 or _chooses(it[8]) or _weights_want(it),
    lambda it: _chooses(it[8]) and it[9] is not None,
)


def _spmv(grad: Tensor, _: Any, ctx: Any, x: Any, data: Any, indptr: Any, indices: Any, *others: Any) -> Any:
    _, shape, reached, semiring, alpha, _ = others
    _need(semiring, "plus_times")
    grad, division = grad if alpha == 1 else grad * alpha.conjugate(), (indptr, None, "offsets", reached, False)
    return segment_gradient(grad, x, data, indices, *division, "sum", None, shape[1], _wanted(ctx, data))


_register(operators.spmv, _spmv, lambda it, at: at > 0 or _weights_want(it))

softmax_gradient = define(
    "softmax_gradient",
    f"Tensor grad, Tensor shares, {DIVISION}",
    lambda grad, shares, *division: gradients.of_softmax(grad, shares, segments_from(division, False)),
    lambda grad, *_: grad.new_empty(grad.shape),
)

_register(
    operators.segment_softmax,
    lambda grad, shares, ctx, x, *division: (softmax_gradient(grad, shares, *division),),
    lambda _, at: at > 0,
    lambda _: True,
)


def _refuse_second(*_: Any) -> Any:
    raise RuntimeError("warpfold's segment_reduce, segment_softmax and spmv have no second derivatives")


segment_gradient.register_autograd(_refuse_second)
softmax_gradient.register_autograd(_refuse_second)

sum_by = define(
    "sum_by",
    "Tensor x, Tensor ids, SymInt count",
    gradients.sum_by,
    lambda x, ids, count: x.new_empty((count, *x.shape[1:])),
)

_register(operators.take, lambda grad, _, ctx, x, ids: (sum_by(grad, ids, ctx.like[0][0][0]),), lambda _, at: at > 0)
_register(sum_by, lambda grad, _, ctx, x, ids, count: (operators.take(grad, ids),), lambda _, at: at > 0)
