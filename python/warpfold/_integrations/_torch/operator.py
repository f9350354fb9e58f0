"""An operator that PyTorch can differentiate and trace, by whichever of four ways a call needs.

A tracer, a mode or a subclass must see it as a custom operator of `torch.library`. That way is slow, and its first use
imports Dynamo, so an eager call on plain tensors takes an `autograd.Function` if it needs a gradient, and else just
runs. Forward mode and the transforms of `torch.func` take a second `autograd.Function`, which unwraps their tensors and
calls the operator again. All four use the same functions.
"""

from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import torch
from torch import Tensor
from torch.autograd import forward_ad

from ..._libraries._base import code_of
from ..._native import DTYPES
from ..._segments import Segments
from .. import is_traced, is_transformed

# A named tuple of an operator's arguments. Its tensors come first, and only the first three may need a gradient.
Inputs = TypeVar("Inputs", bound=tuple[Any, ...])

# For each tensor of a call, the axis that `torch.vmap` runs along, or None.
BatchAxes: TypeAlias = tuple[int | None, ...]

# Every operator, by its name.
OPERATORS: "dict[str, Operator[Any]]" = {}

_is_legacy_batched = torch._C._functorch.is_legacy_batchedtensor
_PLAIN_TYPES = (Tensor, torch.nn.Parameter)


class Kept(NamedTuple):
    """What an eager call knows of its gather that outlasts the call, so that the gradient need not sort in each
    step."""

    # Where to remember the transpose, if both the gather and the segments are fixed.
    memo: dict[str, Any] | None
    # The segments that the remembered transpose is for, or None if the memo only ever meets the same ones.
    key: Segments | None = None
    # The items, grouped by the row that each one gathers.
    by_row: Segments | None = None


class Form(NamedTuple):
    shape: tuple[int, ...]
    dtype: Any


class Forward(NamedTuple):
    """What a formula knows of the forward call, beside its inputs."""

    # It is None unless the formula keeps it.
    result: Any
    # The shape and the type of the first input, which may not have been kept.
    x: Form
    # The types of the gradients of the first three inputs, or None for one that is not wanted.
    wanted: list[Any]
    kept: Kept | None


def _never(_: Any) -> bool:
    return False


class Operator(Generic[Inputs]):
    """`run` makes the plain call, and `shape` gives only the shapes and types of its results."""

    def __init__(
        self,
        name: str,
        schema: str,
        inputs: type[Inputs],
        run: Callable[[Inputs], Any],
        shape: Callable[[Inputs], Any],
        results: str = "Tensor",
    ) -> None:
        def real(*arguments: Any) -> Any:
            return run(inputs(*arguments))

        def fake(*arguments: Any) -> Any:
            _check_devices(*arguments)
            return shape(inputs(*arguments))

        self._name, self._inputs, self._run, self._tensors = name, inputs, run, schema.count("Tensor")
        self._custom = torch.library.custom_op(
            f"warpfold::{name}", real, mutates_args=(), schema=f"({schema}) -> {results}"
        )
        self._custom.register_fake(fake)
        self._custom.register_vmap(lambda info, axes, *given: self._mapped(inputs(*given), axes, info.batch_size))
        self._overload = getattr(torch.ops.warpfold, name).default
        self._tangent: Callable[[list[Any], Inputs, Tensor], Tensor] | None = None
        self._batched: Callable[[Inputs, BatchAxes, int], Any] = lambda *_: None
        OPERATORS[name] = self

    def differentiate(
        self,
        formula: Callable[[Tensor, Inputs, Forward], tuple[Any, ...]],
        tangent: Callable[[list[Any], Inputs, Tensor], Tensor],
        keeps_x: Callable[[Inputs], bool] = _never,
        keeps_result: Callable[[Inputs], bool] = _never,
    ) -> None:
        """Sets the `formula`, which gives the gradients of up to three first inputs, and that of a `tangent`.

        The first input comes to `formula` as None unless it `keeps_x`. `tangent` takes the inputs' tangents, with None
        for any that has none, and the inputs and the result.
        """
        self._formula, self._tangent, self._keeps_x, self._keeps_result = formula, tangent, keeps_x, keeps_result
        self._custom.register_autograd(
            lambda ctx, grad, *_: self._backward(ctx, grad, ctx.saved_tensors),
            setup_context=lambda ctx, inputs, output: self._save(ctx, self._inputs(*inputs), output, None),
        )

    def batch(self, rule: Callable[[Inputs, BatchAxes, int], Any]) -> None:
        """Sets how one call serves a whole batch of `torch.vmap`'s. Where `rule` gives None, there is a call for each.

        It takes the inputs, their axes and the batch's size. It gives the results, and their axis.
        """
        self._batched = rule

    def __call__(self, inputs: Inputs, kept: Kept | None = None, known: Tensor | None = None) -> Any:
        """`kept` is for the gradient of an eager call. Such a call gives a `known` result in place of running."""
        if is_transformed(torch):
            return self._transformed(inputs)
        # PyTorch 2.6 cannot trace a slice of a named tuple.
        if is_traced(torch) or need_dispatch(tensors := inputs[: self._tensors]):
            return self._overload(*inputs)
        if _is_recorded(tensors):
            return _apply(*tensors, (self, inputs, kept, known))
        return self._run(inputs) if known is None else known

    def may_just_run(self, inputs: Inputs) -> bool:
        """Whether PyTorch need not know of a call."""
        if is_traced(torch) or is_transformed(torch):
            return False
        return not (need_dispatch(tensors := inputs[: self._tensors]) or _is_recorded(tensors))

    def _transformed(self, inputs: Inputs) -> Any:
        if torch.compiler.is_dynamo_compiling():
            from . import compiled

            return compiled.call_operator(self._name, *inputs)
        return _Transformed.apply(*inputs[: self._tensors], _Rest(self, inputs[self._tensors :]))

    def _mapped(self, inputs: Inputs, axes: BatchAxes, size: int) -> tuple[Any, Any]:
        axes = tuple(axes[: self._tensors])
        results, axis = self._batched(inputs, axes, size) or (
            for_each(lambda *own: self(self._inputs(*own, *inputs[len(axes) :])), inputs[: len(axes)], axes, size),
            0,
        )
        return (results, axis) if isinstance(results, Tensor) else (tuple(results), (axis,) * len(results))

    def _save(self, ctx: Any, inputs: Inputs, result: Any, kept: Kept | None) -> None:
        x, count = inputs[0], self._tensors
        ctx.save_for_backward(
            result if self._keeps_result(inputs) else None, x if self._keeps_x(inputs) else None, *inputs[1:count]
        )
        ctx.others, ctx.kept, ctx.x = inputs[count:], kept, Form(x.shape, x.dtype)
        ctx.dtypes = [None if it is None else it.dtype for it in inputs[: min(count, 3)]]

    def _backward(self, ctx: Any, grad: Tensor, saved: Any) -> tuple[Any, ...]:
        result, *tensors = saved
        wanted = [dtype if ctx.needs_input_grad[at] else None for at, dtype in enumerate(ctx.dtypes)]
        found = self._formula(grad, self._inputs(*tensors, *ctx.others), Forward(result, ctx.x, wanted, ctx.kept))
        own = [dtype and cast(found[at], dtype) for at, dtype in enumerate(wanted[: len(found)])]
        return (*own, *[None] * (len(ctx.needs_input_grad) - len(own)))


class _Eager(torch.autograd.Function):  # type: ignore[misc]
    """Its arguments are an operator's tensors, and then the operator with its inputs, and what is kept and known."""

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Any:
        ctx.operator, inputs, kept, known = arguments[-1]
        result = ctx.operator._run(inputs) if known is None else known
        ctx.operator._save(ctx, inputs, result, kept)
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor, *_: Any) -> Any:
        return ctx.operator._backward(ctx, grad, ctx.saved_tensors)


# `Function.apply` first prepares for the transforms of `torch.func`, under which no call comes this way.
_apply = super(torch.autograd.Function, _Eager).apply


class _Rest:
    """An operator, and the inputs after its tensors. It is no tuple, since a transform would take one apart."""

    def __init__(self, operator: Operator[Any], others: tuple[Any, ...]) -> None:
        self.operator, self.others = operator, others

    def inputs(self, tensors: Any) -> Any:
        return self.operator._inputs(*tensors, *self.others)


class _Transformed(torch.autograd.Function):  # type: ignore[misc]
    """Its arguments are an operator's tensors, and then the `_Rest`. One with no derivative takes detached tensors."""

    @staticmethod
    def forward(*arguments: Any) -> Any:
        results = arguments[-1].operator(arguments[-1].inputs(arguments[:-1]))
        return tuple(results) if isinstance(results, list) else results

    @staticmethod
    def setup_context(ctx: Any, arguments: tuple[Any, ...], result: Any) -> None:
        *tensors, ctx.rest = arguments
        if ctx.rest.operator._tangent is not None:
            ctx.set_materialize_grads(False)
            ctx.rest.operator._save(ctx, ctx.rest.inputs(tensors), result, None)
            ctx.save_for_forward(result, *tensors)

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> Any:
        if grad is None:
            return (None,) * len(ctx.needs_input_grad)
        # The function that `torch.func.vjp` gives runs after its transform has ended.
        saved = [it if it is None else torch._C._functorch.unwrap_if_dead(it) for it in ctx.saved_tensors]
        return ctx.rest.operator._backward(ctx, torch._C._functorch.unwrap_if_dead(grad), saved)

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        # PyTorch turns forward mode off here, so an outer level of it would take this tangent for a constant.
        with forward_ad._set_fwd_grad_enabled(True):
            result, *tensors = (
                it if it is None else forward_ad.unpack_dual(it, level=0).primal for it in ctx.saved_tensors
            )
            tangent = ctx.rest.operator._tangent(list(tangents[:-1]), ctx.rest.inputs(tensors), result)
            return cast(tangent, ctx.saved_tensors[0].dtype)

    @staticmethod
    def vmap(info: Any, axes: BatchAxes, *arguments: Any) -> Any:
        return arguments[-1].operator._mapped(arguments[-1].inputs(arguments[:-1]), axes, info.batch_size)


def for_each(function: Callable[..., Any], tensors: tuple[Any, ...], axes: BatchAxes, size: int) -> Any:
    """Calls `function` for each member of a batch, and stacks its result, or each of its results."""
    if size == 0:
        raise ValueError("this call runs once for each member of a batch of torch.vmap's, but the batch is empty")
    pairs = list(zip(tensors, axes, strict=True))
    found = [function(*(it if axis is None else it.select(axis, at) for it, axis in pairs)) for at in range(size)]
    return torch.stack(found) if isinstance(found[0], Tensor) else [torch.stack(it) for it in zip(*found, strict=True)]


def is_watched() -> bool:
    """Whether a backward pass is itself differentiated or transformed, so that it must be made of operators."""
    return bool(torch.is_grad_enabled() or is_transformed(torch))


def need_dispatch(tensors: tuple[Any, ...]) -> bool:
    """Whether any is of a kind that only PyTorch's dispatcher knows how to unwrap."""
    for tensor in tensors:  # A generator takes twice as long.
        if tensor is not None and (type(tensor) not in _PLAIN_TYPES or tensor.is_meta or _is_legacy_batched(tensor)):
            return True
    return False


def _is_recorded(tensors: tuple[Any, ...]) -> bool:
    return torch.is_grad_enabled() and any(it is not None and it.requires_grad for it in tensors[:3])


def _check_devices(first: Tensor, *others: Any) -> None:
    """Refuses a meta tensor beside a real `first`: it sends the call to the fake, whose result would pass for real."""
    for other in others:
        if isinstance(other, Tensor) and other.device.type == "meta" and first.device.type != "meta":
            raise ValueError(f"an array is on meta, where it has no values, but the call runs on {first.device}")


def cast(grad: Tensor, dtype: Any) -> Tensor:
    if grad.dtype == dtype:
        return grad
    return (grad if dtype.is_complex or not grad.is_complex() else grad.real).to(dtype)


def dtype_named(dtype: Any) -> Any:
    """Gives PyTorch's type for any library's."""
    return getattr(torch, DTYPES[code_of(dtype, "dtype")])


def may_wait(tensor: Tensor) -> bool:
    """Whether a check may wait for the stream. Capture forbids that, and its warm-up has checked the same values."""
    return not (tensor.is_cuda and torch.cuda.is_current_stream_capturing())
