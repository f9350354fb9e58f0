"""The transposes of the linear steps that `tangents` takes, from which JAX makes gradients.

Each is made of such steps too, so derivatives of any order follow. What several items give to one place is reduced by
id, and not added by atomics, so the bits are the same in every run.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.interpreters import ad

from ..._call.fold import Fold
from ..._libraries._base import number
from .. import _slopes
from . import primitives
from .calls import Arguments, Call, call_p
from .steps import JAX, ById, Sequences, cast, clamped, rows_p, signed
from .tangents import groups_of, sum_of_rows


def _reduce(call: Arguments, grad: Any, shape: tuple[int, ...]) -> Any:
    kept = [1 if axis in call["axis"] else length for axis, length in enumerate(shape)]
    return jnp.broadcast_to(grad.reshape(kept), shape)


def _by_group(call: Arguments, grad: Any, shape: tuple[int, ...]) -> Any:
    gather, weights = call["gather"], call["weights"]
    groups = groups_of(call, shape[0] if gather is None else len(gather))
    members = groups.members(grad)
    if gather is None:
        own = None if weights is None else _slopes.aligned(weights, grad.ndim)
        return _slopes.times(groups.spread(grad), JAX.kept(own, _slopes.column(members, grad.ndim)))
    if not grad.size:
        return jnp.zeros_like(grad, shape=shape)
    # The gather and the groups swap their parts, so no temporary holds the gathered rows.
    by_row = ById(jnp.where(members, clamped(gather, shape[0]), -1), shape[0])
    return by_row.reduce(grad, "sum", None, jnp.where(members, signed(groups.ids), 0), weights)


def _scan(call: Arguments, grad: Any, shape: tuple[int, ...]) -> Any:
    sequences = Sequences(call.get("segments"), call.get("axis") or 0, not call["reverse"])
    return sequences.scan(grad, call["fold"].op, call["exclusive"]).reshape(shape)


def _recurrence(call: Arguments, grad: Any, shape: tuple[int, ...]) -> Any:
    """It is the recurrence the other way, whose factors are each one step later."""
    a, (axis, reverse, _) = call["a"], call["stepping"]
    backwards = Sequences(call["segments"], axis, not reverse)
    if isinstance(a, jax.Array):
        a = _slopes.ranked(a, grad.ndim)
        if backwards.segments is not None or a.shape[axis] != 1:
            a = backwards.shift(jnp.broadcast_to(a, (*a.shape[:axis], shape[axis], *a.shape[axis + 1 :])))
    return backwards.recur(a, grad)


def _spmv(call: Arguments, grad: Any, shape: tuple[int, ...]) -> Any:
    """JAX's iterative solvers transpose a product as it is."""
    wide = JAX.working_type(grad)
    return _by_group(sum_of_rows(call["matrix"], wide), cast(grad, wide), shape) * number(call["alpha"], "alpha")


_RULES: dict[str, Callable[[Arguments, Any, tuple[int, ...]], Any]] = {
    "reduce": _reduce,
    "segment_reduce": _by_group,
    "reduce_by_id": _by_group,
    "scan": _scan,
    "segment_scan": _scan,
    "linear_recurrence": _recurrence,
    "spmv": _spmv,
}


def _is_linear(function: str, call: Arguments, unknown: list[Any]) -> bool:
    """Whether a rule covers the call. `jax.linear_transpose` may ask about any."""
    if function not in _RULES or len(unknown) > 1:
        return False
    if function == "linear_recurrence":
        return call["b"] is unknown[0] and call["initial"] is None
    is_sum = call["semiring"] == "plus_times" if function == "spmv" else call["fold"] in map(Fold, _slopes.SUMS)
    return is_sum and call["x"] is unknown[0]


def _transposed(grads: list[Any], *operands: Any, call: Call) -> list[Any]:
    arguments, grads = call.arguments(primitives.as_arrays(operands)), primitives.as_arrays(grads)
    unknown = [it for it in operands if ad.is_undefined_primal(it)]
    if not _is_linear(call.function, arguments, unknown):
        raise ValueError(f"this call of {call.function} has no transpose: use jax.vjp, which linearises it first")
    if type(grads[0]) is ad.Zero:
        return [None] * len(operands)
    with primitives.usual_promotion():
        grad = cast(_RULES[call.function](arguments, grads[0], unknown[0].aval.shape), unknown[0].aval.dtype)
    return [grad if it is unknown[0] else None for it in operands]


def _rows_transposed(grads: list[Any], values: Any, ids: Any) -> list[Any]:
    return [None if type(grads[0]) is ad.Zero else ById(ids, values.aval.shape[0]).reduce(grads[0], "sum"), None]


ad.primitive_transposes[call_p] = _transposed
ad.primitive_transposes[rows_p] = _rows_transposed
