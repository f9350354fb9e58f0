"""`linear_recurrence` as PyTorch sees it, with its derivatives.

The gradient of `b` is a recurrence the other way, ``g[t] = a[t + 1] * g[t + 1] + grad[t]``. That of `a` is then
``g[t] * y[t - 1]``, and that of `initial` is ``a * g`` at the first step.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ... import _native
from ..._call import Stepping, axes_of
from .. import _converted
from .._slopes import heads, initial_states, ranked, states_before
from . import opaque
from .arguments import optional_fields, scalar_of, tensor_of
from .operator import Forward, Operator, is_watched
from .operators import segment_count
from .partitions import Recurrence, Sequences, Within, recurrence, trusted
from .slopes import TORCH, working_type


@opaque.fills
def linear_recurrence(a: Any, b: Any, initial: Any, segments: Any, stepping: Stepping, out: Any) -> Any:
    tensors = [it for it in (b, a, initial) if isinstance(it, Tensor)]
    if out is not None or not tensors or a is None:
        return opaque.plain(_converted.linear_recurrence)(a, b, initial, segments, stepping, out)

    def apart(given: Any, name: str) -> Any:
        if given is None or isinstance(given, (int, float, complex)):
            return None, scalar_of(given, name)
        return tensor_of(given, tensors[0]), None

    b, (a, factor), (initial, start) = tensor_of(b, tensors[0]), apart(a, "a"), apart(initial, "initial")
    options = axes_of((stepping.axis,), b.ndim)[0], stepping.reverse, factor, start
    return recurrence(Recurrence(b, a, initial, *optional_fields(segments, stepping.check, b) + options))


class _Fused(NamedTuple):
    a: Tensor
    grad: Tensor
    states: Tensor
    axis: int
    reverse: bool


def _first_step(call: _Fused | Recurrence) -> int:
    return -1 if call.reverse else 0


def _run_fused(call: _Fused) -> Any:
    dense = [it.resolve_neg().contiguous() for it in call[:3]]
    a, grad, states = (it.clone() if it.data_ptr() % 16 else it for it in dense)
    for_b, for_a = _native.recurrence_gradient(a, grad, states, call.axis, call.reverse)
    for_a.select(call.axis, _first_step(call)).zero_()
    return for_b, for_a


# The gradients of `b` and of `a` in one pass, as if there were no initial state.
_fused = Operator(
    "recurrence_gradient",
    "Tensor a, Tensor grad, Tensor states, int axis, bool reverse",
    _Fused,
    _run_fused,
    lambda call: (call.a.new_empty(call.a.shape), call.a.new_empty(call.a.shape)),
    "(Tensor, Tensor)",
)


def _sequences(call: Recurrence) -> Sequences:
    return Sequences(trusted(call), call.axis, call.reverse)


def _factors(call: Recurrence, rank: int) -> Any:
    return call.factor if call.a is None else ranked(call.a, rank)


def _before(call: Recurrence, states: Tensor) -> Any:
    initial = call.start
    if call.initial is not None:
        groups = None if call.first is None else Within(trusted(call), states.shape[call.axis])
        count = 0 if groups is None else segment_count(call)
        initial = initial_states(TORCH, call.initial, call.axis, states.ndim, groups, count)
    return states_before(TORCH, _sequences(call), states, initial)


def _gradient(grad: Tensor, call: Recurrence, forward: Forward) -> tuple[Any, ...]:
    (_, wants_a, wants_initial), states, first = forward.wanted, forward.result, _first_step(call)
    if grad.numel() == 0:
        return grad, *(None if it is None else torch.zeros_like(it) for it in (call.a, call.initial))
    a, for_a, for_initial = _factors(call, grad.ndim), None, None
    is_alike = wants_a == grad.dtype and grad.is_floating_point() and a.shape == grad.shape
    if is_alike and call.first is None and not is_watched():
        for_b, for_a = _fused(_Fused(a, grad, states, call.axis, call.reverse))
        if (initial := call.start if call.initial is None else ranked(call.initial, grad.ndim - 1)) is not None:
            for_a.select(call.axis, first).copy_(for_b.select(call.axis, first) * initial)
    else:
        for_b = _sequences(call).recur_back(a, grad.to(working_type(grad)) if wants_a or wants_initial else grad)
        for_a = wants_a and (for_b * _before(call, states).conj()).sum_to_size(a.shape)
    if wants_initial:
        a = a.conj().expand(grad.shape) if isinstance(a, Tensor) else a.conjugate()
        if call.first is None:
            own = for_b.select(call.axis, first) * (a.select(call.axis, first) if isinstance(a, Tensor) else a)
        else:
            terms = torch.where(heads(TORCH, _sequences(call), grad), for_b * a, 0).movedim(call.axis, 0)
            own = Within(trusted(call), terms.shape[0]).reduce(terms, "sum").movedim(0, call.axis)
        for_initial = own.sum_to_size(ranked(call.initial, own.ndim).shape).reshape(call.initial.shape)  # type: ignore[union-attr]
    return for_b, wants_a and for_a.reshape(call.a.shape), for_initial  # type: ignore[union-attr]


def _tangent(tangents: list[Any], call: Recurrence, states: Tensor) -> Any:
    (of_b, of_a, of_initial), wide = tangents[:3], working_type(states)
    terms = torch.zeros_like(states, dtype=wide) if of_b is None else of_b.to(wide)
    if of_a is not None:
        terms = terms + ranked(of_a, states.ndim).to(wide) * _before(call, states)
    return _sequences(call).recur(_factors(call, states.ndim), terms, of_initial)


recurrence.differentiate(_gradient, _tangent, keeps_result=lambda call: call.a is not None and call.a.requires_grad)
