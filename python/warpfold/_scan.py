"""Scans along an axis, or within segments."""

from contextlib import nullcontext
from typing import Any, SupportsIndex

from . import _native
from ._call import axis_index, prepare, written
from ._libraries import library_of
from ._segments import divide


def scan(
    x: Any,
    op: str = "sum",
    *,
    axis: SupportsIndex | None = 0,
    exclusive: bool = False,
    reverse: bool = False,
    initial: Any = None,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """Gives each item of `x` the result of the items up to it, in an array of the library and device of `x`.

    Args:
        x: A NumPy, CuPy or PyTorch array of any strides, or a list.
        op: Any operator of `reduce` but argmin and argmax.
        axis: The axis to scan along. None flattens `x`, in C order.
        exclusive: Whether an item is left out of its own result. The first is then `initial`, or the identity.
        reverse: Whether results are of the items from each to the end.
        initial: A number that takes part once in every result.
        dtype: Each item is cast to this first, and nothing is widened.
        out: An array of the result's exact shape and type, which is filled and returned. It may be `x` itself.
        stream: The call acts as if this stream were current.
    """
    return _scan(x, op, axis, bool(exclusive), bool(reverse), initial, dtype, out, stream)


def cumsum(
    x: Any,
    axis: SupportsIndex | None = None,
    *,
    initial: Any = None,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """Short for ``scan(x, "sum", axis=axis, ...)``. By default it flattens `x`."""
    return _scan(x, "sum", axis, False, False, initial, dtype, out, stream)


def cumprod(
    x: Any,
    axis: SupportsIndex | None = None,
    *,
    initial: Any = None,
    dtype: Any = None,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """Short for ``scan(x, "prod", axis=axis, ...)``. By default it flattens `x`."""
    return _scan(x, "prod", axis, False, False, initial, dtype, out, stream)


def _scan(
    x: Any, op: str, axis: Any, exclusive: bool, reverse: bool, initial: Any, dtype: Any, out: Any, stream: Any
) -> Any:
    library = library_of(x)
    if stream is not None:
        with library.using(stream, x):
            return _scan(x, op, axis, exclusive, reverse, initial, dtype, out, None)
    call = prepare(library, x, op, initial, dtype, out)
    if axis is not None:
        rank = len(call[2][2])
        axis = axis_index(axis, rank, "an integer or None")
        # NumPy scans a 0-d array as a list of one item.
        if rank == 0 and axis in (0, -1):
            axis = None
    result = _native.scan(call, axis, exclusive, reverse)
    return result if out is None else written(out)


def segment_scan(
    x: Any,
    segments: Any,
    op: str = "sum",
    *,
    exclusive: bool = False,
    reverse: bool = False,
    initial: Any = None,
    dtype: Any = None,
    check: bool = True,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """Scans each segment of `x` on its own. The result has the shape of `x`; items in no segment give the identity.

    Args:
        x: A NumPy, CuPy or PyTorch array, or a list. Segments divide its first axis.
        segments: A `Segments`, or its offsets: an array on the device of `x`, or a list.
        check: As for `Segments`, when offsets are given in its place.

    The other arguments are those of `scan`.
    """
    library = library_of(x)
    with nullcontext() if stream is None else library.using(stream, x):
        call = prepare(library, x, op, initial, dtype, out)
        _held, division = divide(segments, check, call)
        result = _native.segment_scan(call, division, bool(exclusive), bool(reverse))
    return result if out is None else written(out)
