"""Reductions of a whole array."""

from typing import Any, Protocol

from . import _native
from ._call import prepare, written
from ._libraries import library_of


def reduce(
    x: Any,
    op: str = "sum",
    *,
    initial: Any = None,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """Reduces all of `x` to a NumPy scalar, or to a 0-d array of the library and device of `x`.

    Args:
        x: A NumPy, CuPy or PyTorch array of any strides, or a list.
        op: sum, prod, min, max, argmin, argmax, any or all.
        initial: A number that takes part once in the result.
        dtype: Each item is cast to this first, and nothing is widened.
        out: An array of the result's exact shape and type, which is filled and returned.
        stream: The call acts as if this stream were current.
    """
    library = library_of(x)
    if stream is not None:
        with library.using(stream, x):
            return reduce(x, op, initial=initial, dtype=dtype, out=out)
    result = _native.reduce(prepare(library, x, op, initial, dtype, out))
    return library.finish(result) if out is None else written(out)


class Shorthand(Protocol):
    def __call__(
        self, x: Any, *, initial: Any = None, dtype: Any = None, out: Any = None, stream: Any = None
    ) -> Any: ...


def _shorthand(op: str) -> Shorthand:
    def shorthand(x: Any, *, initial: Any = None, dtype: Any = None, out: Any = None, stream: Any = None) -> Any:
        return reduce(x, op, initial=initial, dtype=dtype, out=out, stream=stream)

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
