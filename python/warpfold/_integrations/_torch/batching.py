"""How one call serves a whole batch of `torch.vmap`'s: the batch becomes one more axis, or more columns of each item.

A batch of indices, of segments or of a matrix's values takes a call for each member, as other operators do.
"""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from .._slopes import aligned
from . import groups, operators, partitions, selections, sorts
from .operator import BatchAxes, Operator


def _moved(tensor: Tensor, axis: int | None, to: int, size: int) -> Tensor:
    """Gives a view with the batch along `to`."""
    return (tensor.expand(size, *tensor.shape) if axis is None else tensor).movedim(axis or 0, to)


def _are_shared(axes: BatchAxes) -> bool:
    return all(axis is None for axis in axes)


def _as_axis(operator: Operator[Any], later: Callable[[Any, int], Any]) -> None:
    """`later` takes a call and the rank of a member, and gives that call with its axes one later, or None."""

    def rule(call: Any, axes: BatchAxes, size: int) -> Any:
        own = later(call, call.x.ndim - 1) if _are_shared(axes[1:]) else None
        return own and (operator(own._replace(x=_moved(call.x, axes[0], 0, size))), 0)

    operator.batch(rule)


def _next_axis(call: Any, rank: int) -> Any:
    return call._replace(axis=call.axis % rank + 1)


def _as_columns(operator: Operator[Any]) -> None:
    def rule(call: Any, axes: BatchAxes, size: int) -> Any:
        weights, given = getattr(call, "weights", None), 1 + hasattr(call, "weights")
        if not _are_shared(axes[given:]) or call.x.ndim == (axes[0] is not None):
            return None
        own = call._replace(x=_moved(call.x, axes[0], 1, size))
        if weights is not None and axes[1] is not None:
            # Weights are broadcast from the last axis.
            members = weights.movedim(axes[1], -1)
            own = own._replace(weights=aligned(members, own.x.ndim).movedim(-1, 1))
        return operator(own), 1

    operator.batch(rule)


def _spmv(call: operators.Spmv, axes: BatchAxes, size: int) -> Any:
    if not _are_shared(axes[1:]) or call.x.ndim < 2:
        return None
    x = _moved(call.x, axes[0], 1, size)
    return operators.spmv(call._replace(x=x.flatten(1))).unflatten(1, x.shape[1:]), 1


def _recurrence(call: partitions.Recurrence, axes: BatchAxes, size: int) -> Any:
    if not _are_shared(axes[3:]):
        return None
    b = _moved(call.b, axes[0], 0, size)
    ranks = b.ndim, b.ndim - (call.first is None)
    a, initial = (
        it if it is None or axis is None else aligned(it.movedim(axis, 0), rank)
        for it, axis, rank in zip(call[1:3], axes[1:3], ranks, strict=True)
    )
    return partitions.recurrence(call._replace(b=b, a=a, initial=initial, axis=call.axis + 1)), 0


_as_axis(operators.reduce, lambda call, _: call._replace(axes=[axis + 1 for axis in call.axes]))
_as_axis(operators.scan, _next_axis)
_as_axis(operators.softmax, _next_axis)
_as_axis(sorts.argsort, _next_axis)
_as_axis(selections.top_k, lambda call, rank: _next_axis(call, rank) if call.first is None else None)
for _operator in (
    *(operators.segment_reduce, operators.segment_scan, operators.segment_softmax, operators.take, operators.sum_by),
    *(operators.segment_log_softmax, groups.reduce_by_id, partitions.spread, partitions.shift),
):
    _as_columns(_operator)
operators.spmv.batch(_spmv)
partitions.recurrence.batch(_recurrence)
