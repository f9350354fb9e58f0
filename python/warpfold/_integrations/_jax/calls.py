"""The primitive of JAX's that stands for any native call, and the running of that call for XLA.

A call's arguments are taken apart into operands, which are JAX's arrays, and constants. The native function first runs
on abstract buffers, which makes its checks and tells its results. The compiled program holds only a name for the rest,
which the handler brings back to `execute`. So a program runs only in the process that traced it.
"""

import hashlib
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.interpreters import mlir
from numpy.typing import NDArray

from ... import _native
from ..._libraries._base import code_of, numpy_dtype
from ..._operators import Operator
from ..._segments import from_parts
from . import primitives

# The keyword arguments of a native function.
Arguments = dict[str, Any]

_TARGET = "warpfold"
# Stands for an operand among the constants.
_OPERAND = object()


class Division(NamedTuple):
    """Segments as the native module reads them: offsets, offsets and an order, or the two lists of ranges."""

    format: str
    arrays: tuple[Any, ...]

    @property
    def segments(self) -> int:
        return int(self.arrays[0].shape[0]) - (self.format != "ranges")


class HostArray:
    """A NumPy array that stays on the host, as a constant of a call."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array.copy()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self._array, dtype, copy=copy)

    def __repr__(self) -> str:
        return repr((self._array.dtype, self._array.shape, self._array.tobytes()))


_CONSTANTS = HostArray, np.generic


class Call:
    """A native call, less its operands. Making one makes the checks that read no array."""

    def __init__(self, function: str, leaves: list[Any], structure: Any) -> None:
        self.function, self._structure = function, structure
        self._leaves = [_OPERAND if isinstance(it, jax.Array) else it for it in leaves]
        operands = [(code_of(it.dtype, "an array"), it.shape) for it in leaves if isinstance(it, jax.Array)]
        buffers = _native.abstract_buffers(operands)
        found, self.nesting = jax.tree.flatten(self.run(buffers))
        # The shape and the type of each result, and of each array that the call allocates.
        self.results = [(tuple(it.shape), _narrowed(numpy_dtype(it.code))) for it in found]
        made = sorted((it for it in found if it.place is not None), key=lambda it: it.place)
        self.allocations = [(tuple(it.shape), numpy_dtype(it.code)) for it in made]
        # Where each result lies among the operands and then the allocations. A histogram gives back its edges.
        self.sources = [buffers.index(it) if it.place is None else len(buffers) + it.place for it in found]
        # Whether each result is a min or a max, whose identity must not wrap when it is narrowed.
        fold = self.arguments(buffers).get("fold")
        ops = fold.ops if fold and function != "reduce_by_key" and len(fold.ops) == len(found) else [None] * len(found)
        self.saturates = [it in ("min", "max") for it in ops]
        for buffer in (*buffers, *found):
            check_size(math.prod(buffer.shape))
        text = repr((function, structure, [_text(it) for it in self._leaves], operands, self.results))
        self.name = hashlib.sha256(text.encode()).hexdigest()[:32]

    def arguments(self, operands: Iterable[Any]) -> Arguments:
        given = iter(operands)
        return self._structure.unflatten([next(given) if it is _OPERAND else it for it in self._leaves])  # type: ignore[no-any-return]

    def each_operand(self, values: Iterable[Any]) -> Arguments:
        """Nests a value for each operand as the arguments are, with None for each constant."""
        given = iter(values)
        return self._structure.unflatten([next(given) if it is _OPERAND else None for it in self._leaves])  # type: ignore[no-any-return]

    def run(self, buffers: Sequence[_native.Buffer]) -> Any:
        arguments = self.arguments(buffers)
        for name, value in arguments.items():
            if type(value) is Division:
                arguments[name] = from_parts(value.format, value.arrays, None, None)
        return getattr(_native, self.function)(**arguments)

    def __repr__(self) -> str:
        return self.function


# A program may still be running when JAX drops it, so a call is never forgotten.
_calls: dict[str, Call] = {}


def _text(constant: Any) -> Any:
    if isinstance(constant, Operator):
        # No other operator takes this address while the call holds it.
        return id(constant)
    return ... if constant is _OPERAND else constant


def _narrowed(dtype: Any) -> Any:
    return jax.dtypes.canonicalize_dtype(dtype)


def check_size(count: int) -> None:
    if count >= 2**31 and not jax.config.jax_enable_x64:
        raise ValueError(f"{count} items are too many for the 32-bit indices of a traced call: set jax_enable_x64")


def run(function: str, /, **arguments: Any) -> Any:
    """Makes a call of the native module, on JAX's arrays."""
    leaves, structure = jax.tree.flatten(arguments)
    # A transform may hand back the NumPy array that it was given, or a wrapper of it.
    leaves = [jnp.asarray(it) if hasattr(it, "__array__") and not isinstance(it, _CONSTANTS) else it for it in leaves]
    call = Call(function, leaves, structure)
    call = _calls.setdefault(call.name, call)
    operands = primitives.varying_alike([primitives.whole(it) for it in leaves if isinstance(it, jax.Array)])
    return call.nesting.unflatten(call_p.bind(*operands, call=call))


def execute(name: str, buffers: list[_native.Buffer]) -> None:
    """Makes a call on XLA's buffers. The native handler calls this."""
    if (call := _calls.get(name)) is None:
        raise ValueError("this program holds a call of warpfold's that runs only in the process that traced it")
    call.run(buffers)


def _lowered(*operands: Any, call: Call) -> list[Any]:
    # XLA has 64-bit types even where JAX is set not to use them.
    with jax.enable_x64(True):
        shapes = [jax.ShapeDtypeStruct(*it) for it in call.allocations]
        arrays = [*operands, *jax.ffi.ffi_call(_TARGET, shapes)(*operands, call=call.name)]
        return [
            (arrays[at].clip(-(2**31), 2**31 - 1) if saturates and dtype == "i4" else arrays[at]).astype(dtype)
            for at, (_, dtype), saturates in zip(call.sources, call.results, call.saturates, strict=True)
        ]


def _types(*operands: Any, call: Call) -> list[Any]:
    return [primitives.type_beside(operands[0], *it) for it in call.results]


call_p = primitives.define("warpfold_call", _types)
for _platform, _xlas_name in (("cpu", "cpu"), ("cuda", "CUDA")):
    jax.ffi.register_ffi_target(_TARGET, _native.xla_handler(_platform == "cuda"), platform=_xlas_name)
    mlir.register_lowering(call_p, mlir.lower_fun(_lowered, multiple_results=True), platform=_platform)
