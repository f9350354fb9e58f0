"""The top k and the quantiles, as operators of PyTorch's. Gradients go to the chosen items by gathers and sums whose
bits do not vary.
"""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ... import _native
from ..._call import Quantiling, Ranking, axes_of, axis_index
from .. import _converted, may_vary
from . import groups, opaque, operators
from .arguments import optional_fields, scalar_of
from .operator import Forward, Operator, may_wait


class TopK(NamedTuple):
    x: Tensor
    first: Tensor | None
    second: Tensor | None
    naming: str
    sizes: list[int]
    is_pending: bool
    k: int
    axis: int
    largest: bool
    absolute: bool
    empty: Any


class Quantiles(NamedTuple):
    """`x` is a list that segments divide, or else rows. The results are `[q, segments]`."""

    x: Tensor
    first: Tensor | None
    second: Tensor | None
    naming: str
    sizes: list[int]
    is_pending: bool
    q: list[float]
    method: str
    skipna: bool
    check: bool


def _segments(call: TopK | Quantiles) -> Any:
    return None if call.first is None else operators.segments_from(call)


def _run_top_k(call: TopK) -> Any:
    axis = call.axis if call.first is None else None
    ranking = Ranking(call.k, axis, call.largest, call.absolute, call.empty, False)
    return _native.topk(call.x, _segments(call), ranking, None)


def _top(call: TopK) -> tuple[Tensor, Tensor]:
    shape = list(call.x.shape) if call.first is None else [operators.segment_count(call), 0]
    shape[call.axis] = call.k
    return call.x.new_empty(shape), call.x.new_empty(shape, dtype=torch.int64)


top_k = Operator(
    "topk",
    f"Tensor x, {operators.OPTIONAL_SEGMENTS_SCHEMA}, SymInt k, int axis, bool largest, bool absolute, Scalar? empty",
    TopK,
    _run_top_k,
    _top,
    "(Tensor, Tensor)",
)


@opaque.fills
def topk(x: Any, segments: Any, ranking: Ranking, out: Any) -> Any:
    if out is not None or not isinstance(x, Tensor):
        return opaque.plain(_converted.topk)(x, segments, ranking, out)
    axis = -1
    if segments is None and ranking.axis is None:
        x = x.reshape(-1)
    elif segments is None:
        (axis,) = axes_of((axis_index(ranking.axis, x.ndim, "an integer or None"),), x.ndim)
    options = ranking.k, axis, ranking.largest, ranking.absolute, scalar_of(ranking.empty, "empty")
    inputs: tuple[Any, ...] = x.detach(), *optional_fields(segments, ranking.check, x), *options
    call = TopK(*inputs)
    values, indices = top_k(call)
    if not may_vary(x):
        return values, indices
    if segments is None:
        # A line's indices are distinct, so this gather adds no two gradients.
        return x.gather(axis, indices), indices
    inputs = *inputs[:-2], True, inputs[-1]
    places = indices if ranking.absolute else top_k(TopK(*inputs))[1]
    items = x if x.shape[0] else torch.cat([x, x.new_zeros(1)])
    taken = operators.take(operators.Take(items, places.clamp(min=0).reshape(-1))).reshape(places.shape)
    return torch.where(places < 0, values, taken), indices


def _run_quantiles(call: Quantiles, gives_neighbours: bool = False) -> Any:
    axis, check = 1 if call.first is None else None, call.check and may_wait(call.x)
    quantiling = Quantiling(tuple(call.q), True, axis, False, call.method, call.skipna, check)
    return _native.quantile(call.x, _segments(call), quantiling, None, gives_neighbours)


def _shape(call: Quantiles) -> tuple[int, int]:
    return len(call.q), call.x.shape[0] if call.first is None else operators.segment_count(call)


def _found(call: Quantiles) -> Tensor:
    keeps_type = call.x.is_floating_point() or call.method not in ("linear", "midpoint")
    return call.x.new_empty(_shape(call), dtype=call.x.dtype if keeps_type else torch.float64)


_QUANTILES = f"Tensor x, {operators.OPTIONAL_SEGMENTS_SCHEMA}, float[] q, str method, bool skipna, bool check"
quantiles = Operator("quantiles", _QUANTILES, Quantiles, _run_quantiles, _found)
# The shares of the two items that decide each quantile, and their positions in `x`, or -1.
neighbours = Operator(
    "quantile_neighbours",
    _QUANTILES,
    Quantiles,
    lambda call: _run_quantiles(call, True),
    lambda call: tuple(call.x.new_empty((*_shape(call), 2), dtype=it) for it in (torch.float64, torch.int64)),
    "(Tensor, Tensor)",
)


def _gradient(grad: Tensor, call: Quantiles, forward: Forward) -> Any:
    shares, places = neighbours(call._replace(x=call.x.detach(), check=False))
    parts = grad.unsqueeze(-1) * shares.to(torch.promote_types(grad.dtype, torch.float32))
    # A neighbour with no share is dropped, or an infinite gradient would become NaN.
    inputs = parts.reshape(-1), None, None, places.masked_fill(shares == 0, -1).reshape(-1), call.x.numel()
    sums = groups.reduce_by_id(groups.ReduceById(*inputs, "sum", None, None, None, True, True, False))
    return (sums.reshape(call.x.shape),)


def _tangent(tangents: list[Any], call: Quantiles, _: Tensor) -> Any:
    shares, places = neighbours(call._replace(x=call.x.detach(), check=False))
    chosen = groups.rows_of(tangents[0].reshape(-1), places.masked_fill(shares == 0, -1).reshape(-1))
    return (chosen.reshape(shares.shape) * shares).sum(-1)


quantiles.differentiate(_gradient, _tangent, lambda _: True)


@opaque.fills
def quantile(x: Any, segments: Any, quantiling: Quantiling, out: Any) -> Any:
    if out is not None or not isinstance(x, Tensor):
        return opaque.plain(_converted.quantile)(x, segments, quantiling, out)
    q, is_list, axis, keepdims, method, skipna, check = quantiling
    shape = None
    if segments is None:
        axes = axes_of(axis, x.ndim)
        kept = [at for at in range(x.ndim) if at not in axes]
        shape = [1 if at in axes else x.shape[at] for at in range(x.ndim) if keepdims or at not in axes]
        x = x.permute(kept + axes).reshape(math.prod(shape), math.prod([x.shape[at] for at in axes]))
    found = quantiles(Quantiles(x, *optional_fields(segments, check, x), list(q), method, skipna, check))  # type: ignore[call-arg]
    found = found if shape is None else found.reshape([len(q), *shape])
    return found if is_list else found.squeeze(0)
