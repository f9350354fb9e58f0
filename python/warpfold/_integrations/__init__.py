"""Decides where a call goes: straight down to the native module, or first to another system that must see it.

A route is a module with the functions of `Primitives`. Those of other systems are imported only when a call needs them.

    _native      arrays that it can read as they are
    _converted   lists, columns with their nulls, and the arrays of other libraries
    _torch       tensors that need a gradient, and any call that is being traced or transformed
    _jax         arrays that JAX is tracing
    _dask        Dask's arrays
    _arrow       columns of lists, which come with no segments; `_arrow.column_route` gives this route
"""

import functools
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol, TypeVar

from .. import _native
from .._call import (
    Edges,
    Grouping,
    Matrix,
    Ordering,
    Quantiling,
    Ranking,
    Samples,
    Sizing,
    Sliding,
    Stepping,
    on_stream,
)
from .._call.fold import Fold
from .._types import Axis

Function = TypeVar("Function", bound=Callable[..., Any])


class Primitives(Protocol):
    """The functions of a route. Their arguments are those of the public functions, and are given by position."""

    def reduce(
        self, x: Any, fold: Fold, axis: Axis, keepdims: bool, out: Any, gather: Any = None, check: bool = True, /
    ) -> Any: ...

    def scan(self, x: Any, fold: Fold, axis: Any, exclusive: bool, reverse: bool, out: Any, /) -> Any: ...

    def segment_reduce(
        self, x: Any, segments: Any, fold: Fold, absolute: bool, gather: Any, weights: Any, check: bool, out: Any, /
    ) -> Any: ...

    def segment_scan(
        self, x: Any, segments: Any, fold: Fold, exclusive: bool, reverse: bool, check: bool, out: Any, /
    ) -> Any: ...

    def linear_recurrence(
        self, a: Any, b: Any, initial: Any, segments: Any, stepping: Stepping, out: Any, /
    ) -> Any: ...

    def rolling(self, x: Any, segments: Any, fold: Fold, sliding: Sliding, out: Any, /) -> Any: ...

    def softmax(self, x: Any, segments: Any, axis: int, log: bool, check: bool, out: Any, /) -> Any: ...

    def reduce_by_key(self, keys: Any, x: Any, fold: Fold, sizing: Sizing, out: tuple[Any, Any] | None, /) -> Any: ...

    def reduce_by_id(
        self, ids: Any, x: Any, fold: Fold, grouping: Grouping, gather: Any, weights: Any, out: Any, /
    ) -> Any: ...

    def unique(self, x: Any, extras: tuple[bool, ...], sizing: Sizing, /) -> Any: ...

    def sort(self, keys: Any, values: Any, segments: Any, ordering: Ordering, out: Any, /) -> Any: ...

    def topk(self, x: Any, segments: Any, ranking: Ranking, out: Any, /) -> tuple[Any, Any]: ...

    def quantile(self, x: Any, segments: Any, quantiling: Quantiling, out: Any, /) -> Any: ...

    def compress(self, condition: Any, x: Any, axis: Any, sizing: Sizing, out: Any, /) -> Any: ...

    def segment_compress(
        self, condition: Any, x: Any, segments: Any, check: bool, sizing: Sizing, out: Any, /
    ) -> Any: ...

    def flatnonzero(self, x: Any, sizing: Sizing, out: Any, /) -> Any: ...

    def partition_by(self, condition: Any, x: Any, out: Any, /) -> Any: ...

    def run_lengths(self, x: Any, sizing: Sizing, out: Any, /) -> Any: ...

    def repeat(self, x: Any, counts: Any, axis: Any, check: bool, sizing: Sizing, out: Any, /) -> Any: ...

    def searchsorted(self, a: Any, v: Any, is_right: bool, out: Any, /) -> Any: ...

    def merge(self, a: Any, b: Any, values: tuple[Any, Any] | None, out: Any, /) -> Any: ...

    def spmv(
        self, matrix: Matrix, x: Any, semiring: str | Fold, alpha: Any, beta: Any, check: bool, out: Any, /
    ) -> Any: ...

    def histogram(
        self, samples: Samples, bins: int | Edges, range: Any, density: bool, out: Any, /
    ) -> tuple[Any, Any]: ...

    def histogramdd(
        self, samples: Samples, bins: int | list[int | Edges], ranges: Any, density: bool, out: Any, /
    ) -> tuple[Any, list[Any]]: ...

    def bincount(self, samples: Samples, minlength: int, length: int | None, out: Any, /) -> Any: ...


class Composite:
    """An argument that is made of arrays, which decide the route of a call as if they were given themselves."""

    # PyTorch 2.6 cannot trace an inherited slot, so the subclass has it.
    __slots__ = ()
    _arrays: tuple[Any, ...]


def route(stream: Any, x: Any, *others: Any) -> Primitives:
    """Gives the route of a call on `x` and its `others` arrays. It must stay fast, and traceable by Dynamo."""
    torch = sys.modules.get("torch")
    is_compiling = torch is not None and torch.compiler.is_dynamo_compiling()
    found: Primitives
    if not is_compiling and _native.are_plain(x, others):
        found = _native
    elif (integration := integration_of(x, *others)) is not None:
        found = integration
    else:
        found = _torch_route() if is_compiling else _converted_route()
    return found if stream is None else _OnStream(found, stream, x)


class _OnStream:
    """A route whose calls act as if a stream were current."""

    def __init__(self, inner: Primitives, stream: Any, x: Any) -> None:
        if inner is sys.modules.get(f"{__name__}._dask"):
            refuse("Dask arrays, whose results are lazy", stream=stream)
        self._inner, self._stream, self._x = inner, stream, x

    def __getattr__(self, name: str) -> Any:
        def call(*arguments: Any) -> Any:
            with on_stream(self._stream, self._x):
                return getattr(self._inner, name)(*arguments)

        return call


def integration_of(*arrays: Any) -> Any:
    """Gives the route of PyTorch, Dask or JAX, if one must see a call on these arrays, and else None."""
    torch = sys.modules.get("torch")
    for array in arrays:
        if array is None:
            continue
        if torch is not None and isinstance(array, torch.Tensor):
            if (array.requires_grad and torch.is_grad_enabled()) or is_traced(torch) or is_transformed(torch):
                return _torch_route() if torch.compiler.is_dynamo_compiling() else _remembered_torch_route()
        elif isinstance(array, (tuple, Composite)):
            if (integration := integration_of(*(array if isinstance(array, tuple) else array._arrays))) is not None:
                return integration
        elif is_dask(array):
            return _dask_route()
        elif is_tracer(array):
            return jax_route()
    return None


def _torch_route() -> Any:
    from . import _torch

    return _torch


# An import statement takes microseconds, but Dynamo warns of a cache.
_remembered_torch_route = functools.cache(_torch_route)


@functools.cache
def _converted_route() -> Primitives:
    from . import _converted

    return _converted


def _dask_route() -> Any:
    from . import _dask

    return _dask


def jax_route() -> Any:
    from . import _jax

    return _jax


def is_tracer(array: Any) -> bool:
    """Whether `array` is one that JAX is tracing."""
    return (core := sys.modules.get("jax.core")) is not None and isinstance(array, core.Tracer)


_pytrees: set[type] = set()


def register_pytree(kind: Any) -> None:
    """Lets objects of a class be the arguments and results of JAX's transforms, if JAX has been imported."""
    if kind not in _pytrees and (trees := sys.modules.get("jax.tree_util")) is not None:
        _pytrees.add(kind)
        # A program may have registered the class itself.
        with suppress(ValueError):
            trees.register_pytree_node(kind, kind._flatten, kind._unflatten)


def is_traced(torch: Any) -> bool:
    """Whether a tracer or a mode intercepts PyTorch's operators. None does while one of those operators runs."""
    return bool(
        torch.compiler.is_dynamo_compiling()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._is_tracing()
        or (torch._C._len_torch_function_stack() and is_pre_dispatch(torch))
    )


def is_transformed(torch: Any) -> bool:
    """Whether forward mode or a transform of `torch.func` is at work. Neither is while an operator runs."""
    return bool(
        torch._C._are_functorch_transforms_active()
        or (torch.autograd.forward_ad._current_level >= 0 and torch._C._is_fwd_grad_enabled())
    )


def is_pre_dispatch(torch: Any) -> bool:
    """Whether a tracer works above the dispatch stack. It also sets a function mode, which is faster to test first."""
    return bool(torch._C._dispatch_tls_is_dispatch_key_included(torch._C.DispatchKey.PreDispatch))


def untraced(function: Function) -> Function:
    """Keeps `torch.compile` out of `function`, and out of the Python code that the native module calls."""
    if (torch := sys.modules.get("torch")) is not None and torch.compiler.is_dynamo_compiling():
        from ._torch import compiled

        return functools.partial(compiled.run_eagerly, function)  # type: ignore[return-value]
    return function


def needs_gradient(array: Any) -> bool:
    """Whether `array`, or any array in a tuple, is a tensor whose gradient is being recorded."""
    if isinstance(array, tuple):
        return any(needs_gradient(it) for it in array)
    torch = sys.modules.get("torch")
    return bool(
        torch is not None and isinstance(array, torch.Tensor) and array.requires_grad and torch.is_grad_enabled()
    )


def may_vary(array: Any) -> bool:
    """Whether `array`, or any array in a tuple, is a tensor that has a derivative, or may have one in a transform."""
    if isinstance(array, tuple):
        return any(may_vary(it) for it in array)
    torch = sys.modules.get("torch")
    return needs_gradient(array) or (torch is not None and isinstance(array, torch.Tensor) and is_transformed(torch))


def detached(array: Any) -> Any:
    if not may_vary(array):
        return array
    return tuple(detached(it) for it in array) if isinstance(array, tuple) else array.detach()


def is_dask(array: Any) -> bool:
    return (dask := sys.modules.get("dask.array")) is not None and isinstance(array, dask.Array)


def refuse(kind: str, **given: Any) -> None:
    """Raises for any `given` option that is set, since this `kind` of array does not take it."""
    for name, value in given.items():
        if value is not None and value is not False:
            raise TypeError(f"{name} is not for {kind}")
