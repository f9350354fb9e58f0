"""Reductions of a whole array, or along axes."""

from typing import Any, Protocol

from . import _native
from ._call import Axis, axis_list, prepare, written
from ._libraries import library_of


def reduce(
    x: Any,
    op: str = "sum",
    *,
    axis: Axis = None,
    keepdims: bool = False,
    initial: Any = None,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """Reduces `x` to an array of its own library and device. A single NumPy result is a scalar.

    Args:
        x: A NumPy, CuPy or PyTorch array of any strides, or a list.
        op: sum, prod, min, max, argmin, argmax, any, all, count, mean, var, std, logsumexp or reproducible_sum.
        axis: The axis or axes to reduce, by default all. argmin and argmax count along them in C order.
        keepdims: Whether those axes stay, with length 1.
        initial: A number that takes part once in every result.
        dtype: Each item is cast to this first, and nothing is widened.
        out: An array of the result's exact shape and type, which is filled and returned.
        stream: The call acts as if this stream were current.
    """
    return _reduce(x, op, axis, keepdims, initial, dtype, out, stream)


# Keywords cost a small call a few percent of its time.
def _reduce(x: Any, op: str, axis: Axis, keepdims: bool, initial: Any, dtype: Any, out: Any, stream: Any) -> Any:
    library = library_of(x)
    if stream is not None:
        with library.using(stream, x):
            return _reduce(x, op, axis, keepdims, initial, dtype, out, None)
    call = prepare(library, x, op, initial, dtype, out)
    result = _native.reduce(call, None if axis is None else axis_list(axis, call[1].ndim), bool(keepdims))
    return library.finish(result) if out is None else written(out)


class Shorthand(Protocol):
    def __call__(
        self,
        x: Any,
        axis: Axis = None,
        *,
        keepdims: bool = False,
        initial: Any = None,
        dtype: Any = None,
        out: Any = None,
        stream: Any = None,
    ) -> Any: ...


def _shorthand(op: str) -> Shorthand:
    def shorthand(
        x: Any,
        axis: Axis = None,
        *,
        keepdims: bool = False,
        initial: Any = None,
        dtype: Any = None,
        out: Any = None,
        stream: Any = None,
    ) -> Any:
        return _reduce(x, op, axis, keepdims, initial, dtype, out, stream)

    shorthand.__name__ = shorthand.__qualname__ = op
    shorthand.__doc__ = f'Short for ``reduce(x, "{op}", ...)``.'
    return shorthand


sum = _shorthand("sum")
prod = _shorthand("prod")
min = _shorthand("min")
max = _shorthand("max")
argmin = _shorthand("argmin")
argmax = _shorthand("argmax")
any = _shorthand("any")
all = _shorthand("all")
mean = _shorthand("mean")
