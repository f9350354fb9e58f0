"""Plain calls that no operator describes, such as those with a user's function, where PyTorch must still see them.

To the compiler such a call is one opaque operator. Its arguments are taken apart into tensors, numbers and a constant
*recipe*, which is remembered under a name. So the graph is good only in this process, and cannot be exported. Within a
transform of `torch.func`, the call runs on the unwrapped tensors, and has no derivative.
"""

import functools
import hashlib
import inspect
import operator
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from ... import _native
from ..._call import (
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
    members_of,
)
from ..._call.fold import Fold, ops_of
from ..._operators import Operator as UsersOperator
from ..._segments import Segments, from_parts
from .. import _converted, is_transformed, needs_gradient, untraced
from .._slopes import aligned
from .operator import BatchAxes, for_each, may_wait
from .operators import Take, take

Function = TypeVar("Function", bound=Callable[..., Any])

_TUPLES = {
    it.__name__: it
    for it in (Edges, Fold, Grouping, Matrix, Ordering, Quantiling, Ranking, Samples, Sizing, Sliding, Stepping)
}
# Older compilers cannot follow this module, or cannot tell an export.
_IS_RECENT = torch.__version__ >= "2.10"
# Older ones cannot make a constant of a function that the compiled code defines.
_UNFIXED_FLAGS = 0 if torch.__version__ >= "2.11" else inspect.CO_NESTED
_DTYPES = [getattr(torch, name) for name in _native.DTYPES]
# The name of a function of `_converted`, the recipe of its arguments, and the types of its results.
_recipes: dict[str, tuple[str, Any, Any]] = {}


class Size(NamedTuple):
    """A count among a call's arguments, which may be symbolic. Any other integer is a constant."""

    value: int


class Check(NamedTuple):
    """Whether to check, which is skipped where the graph is captured."""

    value: bool


class _Parts(NamedTuple):
    tensors: list[Tensor]
    sizes: list[int]
    floats: list[float]


def _taken_apart(value: Any, parts: _Parts) -> Any:
    """Gives the recipe of `value`, and adds what varies to `parts`."""
    if isinstance(value, Tensor):
        parts.tensors.append(value)
        return "tensor", (value.dtype, value.ndim)
    if type(value) is Size:
        parts.sizes.append(value.value)
        return "size", None
    if isinstance(value, float):
        parts.floats.append(value)
        return "float", None
    if type(value) is Check:
        return "check", value.value
    if isinstance(value, Segments):
        naming, arrays, extent, pending = value._parts()
        extent, pending = extent and (Size(extent[0]), Size(extent[1])), pending and (Size(pending[0]), pending[1])
        return "segments", _taken_apart((naming, arrays, extent, pending), parts)
    if isinstance(value, UsersOperator) and torch.compiler.is_dynamo_compiling():
        return "operator", _taken_apart((value._function, value._identity, value._commutative), parts)
    if type(value) in (tuple, list) or type(value).__name__ in _TUPLES:
        return type(value).__name__, tuple([_taken_apart(it, parts) for it in value])
    # This makes a symbolic integer a constant.
    return "constant", operator.index(value) if type(value) is int else value


def _put_together(recipe: Any, make: Callable[[str, Any], Any]) -> Any:
    """`make` gives each part that varies."""
    kind, own = recipe
    if (made := make(kind, own)) is not None:
        return made
    if kind == "constant":
        return own
    if kind in ("segments", "operator"):
        return (from_parts if kind == "segments" else _users_operator)(*_put_together(own, make))
    members = [_put_together(it, make) for it in own]
    return _TUPLES[kind](*members) if kind in _TUPLES else tuple(members) if kind == "tuple" else members


@functools.cache
def _users_operator(function: Any, identity: Any, commutative: bool) -> UsersOperator:
    return UsersOperator(function, identity=identity, commutative=commutative)


def _arguments(recipe: Any, parts: _Parts) -> Any:
    given: dict[str, Iterator[Any]] = dict(zip(("tensor", "size", "float"), map(iter, parts), strict=True))

    def make(kind: str, own: Any) -> Any:
        return own and may_wait(parts.tensors[0]) if kind == "check" else next(given[kind]) if kind in given else None

    return _put_together(recipe, make)


def _leaves(results: Any) -> list[Any]:
    return [leaf for it in results for leaf in _leaves(it)] if isinstance(results, (tuple, list)) else [results]


def _nested(like: Any, leaves: Iterator[Any]) -> Any:
    return type(like)([_nested(it, leaves) for it in like]) if isinstance(like, (tuple, list)) else next(leaves)


def remember(function: str, recipe: Any) -> str:
    """Gives the recipe's name. A call on one item on the CPU tells the types of its results."""
    floats = iter(range(1, 2**31))

    def tiny(kind: str, own: Any) -> Any:
        if kind == "Edges":
            return Edges(torch.arange(2, device="cpu").to(own[0][1][0]))
        if kind == "segments":
            return Segments(torch.arange(2, device="cpu"))
        if kind == "Matrix":
            indices, data = (_put_together(it, tiny) for it in own[1:3])
            return Matrix(torch.arange(2, device="cpu"), indices, data, (1, 1))
        if kind == "tensor":
            return torch.zeros((1,) * own[1], dtype=own[0], device="cpu")
        return float(next(floats)) if kind == "float" else {"size": 1, "check": False}.get(kind)

    results = getattr(_converted, function)(*_put_together(recipe, tiny))
    # The text of a function has its address, which no other takes while the recipe holds it.
    name = hashlib.sha256(repr((function, recipe)).encode()).hexdigest()
    _recipes[name] = function, recipe, _nested(results, (it.dtype for it in _leaves(results)))
    return name


_SCHEMA = "(Tensor[] tensors, SymInt[] sizes, float[] floats, str name, SymInt[] shapes, int[] types) -> Tensor[]"


@torch.library.custom_op("warpfold::opaque", mutates_args=(), schema=_SCHEMA)  # type: ignore[untyped-decorator]
def _opaque(
    tensors: list[Tensor], sizes: list[int], floats: list[float], name: str, shapes: list[int], types: list[int]
) -> list[Tensor]:
    if name not in _recipes:
        raise ValueError("this graph holds a call of warpfold's that runs only in the process that compiled it")
    function, recipe, dtypes = _recipes[name]
    results = _leaves(getattr(_converted, function)(*_arguments(recipe, _Parts(tensors, sizes, floats))))
    if [it.dtype for it in results] != _leaves(dtypes):
        raise TypeError("a function now gives another type than when this graph was compiled: compile it again")
    # A histogram gives back the edges that it was given, which an operator must not.
    return [it.clone() if any(it is own for own in tensors) else it.contiguous() for it in results]


@_opaque.register_fake  # type: ignore[untyped-decorator]
def _(tensors: list[Tensor], sizes: Any, floats: Any, name: str, shapes: list[int], types: list[int]) -> list[Tensor]:
    """`types` has the code of each result's type and then its rank. `shapes` has their lengths end to end."""
    lengths, pairs = iter(shapes), zip(types[::2], types[1::2], strict=True)
    return [
        tensors[0].new_empty([next(lengths) for _ in range(rank)], dtype=_DTYPES[int(code)]) for code, rank in pairs
    ]


def _shaped(dtypes: Any, shapes: Any) -> list[tuple[Any, Any]]:
    """Pairs each result's type with its shape. A list is the shape of all the results below it."""
    if isinstance(shapes, list):
        return [(dtype, shapes) for dtype in _leaves(dtypes)]
    return [pair for at, own in enumerate(dtypes) for pair in _shaped(own, shapes[at])]


def call(function: str, arguments: tuple[Any, ...], shapes: Any) -> Any:
    """Makes a call of `_converted` as an operator. Its results have the `shapes`, which are nested in tuples."""
    from . import compiled

    parts = _Parts([], [], [])
    name = compiled.constant_recipe(function, _taken_apart(arguments, parts))
    return compiled.call_opaque(name, parts.tensors, parts.sizes, parts.floats, shapes)


def run(name: str, tensors: list[Tensor], sizes: list[int], floats: list[float], shapes: Any) -> Any:
    """The part of `call` that the compiler need not read."""
    dtypes = _recipes[name][2]
    results = _shaped(dtypes, shapes)
    lengths = [length for _, shape in results for length in shape]
    types = [number for dtype, shape in results for number in (_DTYPES.index(dtype), len(shape))]
    return _nested(dtypes, iter(_opaque(list(tensors), list(sizes), list(floats), name, lengths, types)))


def _is_compiling() -> bool:
    """Whether `torch.compile` is at work, and not a strict export."""
    # To PyTorch 2.11's compiler, `is_exporting()` is always true.
    return bool(_IS_RECENT and torch.compiler.is_dynamo_compiling() and not torch.compiler._is_exporting_flag)


def is_wanted(out: Any, fold: Any, x: Any, *others: Any) -> bool:
    """Whether a call with the functions of any `fold`, on arrays or tuples of them, is to be an opaque operator."""
    if not _is_compiling() or is_transformed(torch) or out is not None:
        return False
    if isinstance(fold, Fold):
        are_fixed = all(is_fixed(it._function, 2) for it in ops_of(fold) if isinstance(it, UsersOperator))
        if not (are_fixed and is_fixed(fold.map, len(members_of(x)))):
            return False
    members = [it for array in (x, *others) for it in members_of(array) if it is not None]
    return all(isinstance(it, Tensor) for it in members) and not needs_gradient(tuple(members))


def is_fixed(function: Any, arguments: int) -> bool:
    """Whether its code alone says what it does. The compiler can neither make a constant of a closure nor guard it."""
    if not isinstance(function, FunctionType):
        return function is None or type(function).__name__ in ("ufunc", "builtin_function_or_method")
    code = function.__code__
    return not (
        code.co_freevars or code.co_kwonlyargcount or code.co_argcount > arguments or code.co_flags & _UNFIXED_FLAGS
    )


def inlined(x: Any, map: Any, gathers: Any = None, weights: Any = None) -> Any:
    """Has the compiler itself trace a `map` of floats that is not fixed, and gives its results. Else it gives None.

    `gathers` gives the indices of each array of `x`.
    """
    if map is None or not is_wanted(None, None, x, weights) or is_fixed(map, len(members_of(x))):
        return None
    # On other types, PyTorch's stand-in for NumPy gives other answers than a map's.
    if not all(
        it.dtype in (torch.float32, torch.float64) for it in [*members_of(x), *([] if weights is None else [weights])]
    ):
        return None
    items = members_of(x)
    if gathers is not None:
        items = [it if own is None else take(Take(it, own)) for it, own in zip(items, gathers(), strict=True)]
    if weights is not None:
        items = [it * aligned(weights, it.ndim) for it in items]
    found = map(*[it.numpy() for it in items])
    each = [torch.as_tensor(it, device=items[0].device) for it in (found if isinstance(found, tuple) else (found,))]
    results = [it.expand(items[0].shape) for it in each]
    return tuple(results) if isinstance(found, tuple) else results[0]


class _Call:
    """A plain call, less its tensors. It notes how its results are nested."""

    def __init__(self, function: Callable[..., Any], recipe: Any, parts: _Parts) -> None:
        self._function, self._recipe, self._numbers = function, recipe, parts[1:]
        self.nesting: Any = None

    def __call__(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        results = self._function(*_arguments(self._recipe, _Parts(list(tensors), *self._numbers)))
        self.nesting = _nested(results, iter(lambda: 0, None))
        return tuple(it.clone() if any(it is own for own in tensors) else it for it in _leaves(results))


class _Constant(torch.autograd.Function):  # type: ignore[misc]
    """Its arguments are a `_Call` and its tensors."""

    @staticmethod
    def forward(run: _Call, *tensors: Tensor) -> Any:
        return run(*tensors)

    @staticmethod
    def setup_context(ctx: Any, _: Any, results: tuple[Tensor, ...]) -> None:
        ctx.are_discrete = [not (it.is_floating_point() or it.is_complex()) for it in results]

    @staticmethod
    def backward(ctx: Any, *_: Any) -> Any:
        raise ValueError(
            "this call has no formula for a derivative: the manual's PyTorch page lists those that have one"
        )

    @staticmethod
    def jvp(ctx: Any, *_: Any) -> Any:
        return (None,) * len(ctx.are_discrete) if all(ctx.are_discrete) else _Constant.backward(ctx)

    @staticmethod
    def vmap(info: Any, axes: BatchAxes, run: _Call, *tensors: Tensor) -> Any:
        results = for_each(functools.partial(_Constant.apply, run), tensors, axes[1:], info.batch_size)
        return tuple(results), (0,) * len(results)


def _as_constant(function: Callable[..., Any], *arguments: Any) -> Any:
    parts = _Parts([], [], [])
    run = _Call(function, _taken_apart(arguments, parts), parts)
    results = _Constant.apply(run, *parts.tensors)
    return _nested(run.nesting, iter(results))


def plain(function: Function) -> Function:
    """Has `function` run on plain tensors: outside a compiled graph, and below any transform."""
    return untraced(functools.partial(_as_constant, function) if is_transformed(torch) else function)  # type: ignore[return-value]


def fills(function: Function) -> Function:
    """Lets a route's function, whose last argument is `out`, take one in a compiled graph, by a copy."""

    def filling(*arguments: Any) -> Any:
        if (out := arguments[-1]) is None or not _is_compiling():
            return function(*arguments)
        results = function(*arguments[:-1], None)
        own, found = _leaves(out), _leaves(results)
        if len(own) > len(found) or not all(_are_alike(it, found[at]) for at, it in enumerate(own)):
            return function(*arguments)
        return _nested(results, iter([it.copy_(found[at]) for at, it in enumerate(own)] + found[len(own) :]))

    return filling  # type: ignore[return-value]


def _are_alike(out: Any, result: Any) -> bool:
    if not (isinstance(out, Tensor) and isinstance(result, Tensor)) or result.requires_grad:
        return False
    return bool(out.shape == result.shape and out.dtype == result.dtype and out.device == result.device)
