"""The formulas of `_slopes` on tensors, and the gradients that are their transposes."""

from typing import Any

import torch
from torch import Tensor

from .._slopes import Framework, Reduction, Running, times
from . import operators
from .partitions import Sequences


def _clamped(indices: Tensor, rows: int) -> Any:
    return indices.long().clamp(0, rows - 1)


TORCH = Framework(
    xp=torch,
    cast=lambda x, dtype: x.to(dtype),
    detached=lambda x: x.detach(),
    numbers=lambda count, like: torch.arange(count, device=like.device),
    take=lambda x, indices: operators.take(operators.Take(x, _clamped(indices, x.shape[0]))),
    real_type=lambda dtype: dtype.to_real(),
    is_inexact=lambda dtype: dtype.is_floating_point or dtype.is_complex,
)
working_type = TORCH.working_type


def _conjugate(values: Any) -> Any:
    return None if values is None else values.conj()


def of_reduction(reduction: Reduction, grad: Tensor, wanted: list[Any]) -> tuple[Any, Any]:
    """Gives the gradients of `x` and of the weights, or None for one that is not `wanted`."""
    wide = torch.promote_types(working_type(grad, reduction.x, reduction.weights), wanted[0] or torch.float32)
    each, kept = reduction.groups.spread(grad.to(wide)), TORCH.kept
    rows, weights, active, slopes = reduction.linearised(each)
    each, for_x, for_weights = kept(times(each, _conjugate(slopes)), active), None, None
    if wanted[0]:
        for_x = times(each, _conjugate(kept(weights, active)))
        if reduction.gather is not None:
            for_x = operators.sum_by(operators.SumBy(for_x, _clamped(reduction.gather, reduction.rows), reduction.rows))
    if wanted[1]:
        for_weights = (each * kept(rows, active).conj()).sum_to_size(weights.shape).reshape(reduction.weights.shape)
    return for_x, for_weights


def of_scan(running: Running, grad: Tensor) -> Any:
    sequences: Sequences = running.sequences  # type: ignore[assignment]
    grad = grad.to(working_type(grad, running.x))
    factors, active, slopes = running.linearised(grad.dtype)
    total = sequences.recur_back(factors, sequences.backwards().shift(grad) if running.exclusive else grad)
    return TORCH.kept(times(total, _conjugate(slopes)), active)
