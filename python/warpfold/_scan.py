"""Scans along an axis, or within segments."""

from numbers import Complex
from typing import Any, SupportsIndex

import numpy as np

from ._call import Stepping, single_axis
from ._call.axes import along
from ._call.fold import Fold, fold_of
from ._docstrings import documented
from ._integrations import route
from ._integrations._arrow import column_route
from ._libraries._base import number
from ._operators import Op
from ._segments import Segments
from ._types import ArrayLike, DType, Map, Number, Numbers, Out, Stream


@documented
def scan(
    x: ArrayLike,
    op: Op = "sum",
    *,
    axis: SupportsIndex | None = 0,
    exclusive: bool = False,
    reverse: bool = False,
    ddof: float = 0,
    initial: Numbers | None = None,
    dtype: DType = None,
    skipna: bool = False,
    map: Map = None,
    out: Out = None,
    stream: Stream = None,
) -> Any:
    """Gives the running results of an operator along an axis, such as running totals or running maxima.

    With ``op="sum"``, result ``i`` is ``initial + x[0] + ... + x[i]``.

    Args:
        op: Any operator of `reduce` but argmin and argmax, or a tuple of them.
        axis: The axis to scan along. None flattens ``x`` in C order.
        out: An array of the result's shape, or a tuple of them, which is filled and returned. It may be ``x`` itself.

    Returns:
        An array of the shape of ``x``, in the type that `reduce` would give, or a tuple of them for a tuple of
        operators.

    Examples:
        >>> wf.scan([3, 1, 4, 1], "max")
        array([3, 3, 4, 4])
        >>> wf.scan([3, 1, 4, 1], exclusive=True)  # lengths become starts
        array([0, 3, 4, 8])
        >>> wf.scan([4, np.nan, 2, np.nan], "last", skipna=True)  # a forward fill
        array([4., 4., 2., 2.])
    """
    fold = fold_of(op, ddof, initial, dtype, skipna, map)
    return route(stream, x).scan(x, fold, axis, bool(exclusive), bool(reverse), out)


@documented
def cumsum(
    x: ArrayLike,
    axis: SupportsIndex | None = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    initial: Numbers | None = None,
    dtype: DType = None,
    skipna: bool = False,
    map: Map = None,
    out: Out = None,
    stream: Stream = None,
) -> Any:
    """Gives the running totals: result ``i`` is ``x[0] + ... + x[i]``. It is short for a `scan` with "sum".

    Args:
        axis: The axis to scan along. By default ``x`` is flattened, as in NumPy.

    Returns:
        The running totals. Integers give 64 bits unless ``dtype`` is given, and floats keep their type.

    Examples:
        >>> wf.cumsum([[1, 2], [3, 4]])
        array([ 1,  3,  6, 10])
        >>> wf.cumsum([[1, 2], [3, 4]], axis=1, reverse=True)
        array([[3, 2],
               [7, 4]])
    """
    fold = fold_of("sum", 0, initial, dtype, skipna, map)
    return route(stream, x).scan(x, fold, axis, bool(exclusive), bool(reverse), out)


@documented
def cumprod(
    x: ArrayLike,
    axis: SupportsIndex | None = None,
    *,
    exclusive: bool = False,
    reverse: bool = False,
    initial: Numbers | None = None,
    dtype: DType = None,
    skipna: bool = False,
    map: Map = None,
    out: Out = None,
    stream: Stream = None,
) -> Any:
    """Gives the running products: result ``i`` is ``x[0] * ... * x[i]``. It is short for a `scan` with "prod".

    Args:
        axis: The axis to scan along. By default ``x`` is flattened, as in NumPy.

    Returns:
        The running products. Integers give 64 bits unless ``dtype`` is given, and floats keep their type.

    Examples:
        >>> wf.cumprod([2.0, 0.5, 3.0])
        array([2., 1., 3.])
    """
    fold = fold_of("prod", 0, initial, dtype, skipna, map)
    return route(stream, x).scan(x, fold, axis, bool(exclusive), bool(reverse), out)


@documented
def segment_scan(
    x: ArrayLike,
    segments: Segments | ArrayLike | None,
    op: Op = "sum",
    *,
    axis: SupportsIndex = 0,
    exclusive: bool = False,
    reverse: bool = False,
    ddof: float = 0,
    initial: Numbers | None = None,
    dtype: DType = None,
    skipna: bool = False,
    map: Map = None,
    check: bool = True,
    out: Out = None,
    stream: Stream = None,
) -> Any:
    """Scans each segment on its own, so that the running result starts afresh at each segment's first item.

    With ``op="sum"``, result ``i`` in segment ``s`` is ``x[offsets[s]] + ... + x[i]``. Over unsorted ids or keys, each
    result is at its item's place. Ranges are refused, since they may overlap.

    Args:
        op: Any operator of `reduce` but argmin and argmax, or a tuple of them.
        axis: The axis that the segments divide.

    Returns:
        An array of the shape of ``x``, or a tuple of them for a tuple of operators. An item that is in no segment gives
        the operator's identity.

    Examples:
        >>> wf.segment_scan([5, 6, 3, 8, 4], [0, 2, 5])  # the segments are [5, 6] and [3, 8, 4]
        array([ 5, 11,  3, 11, 15])
        >>> wf.segment_scan([5, 6, 3, 8, 4], [0, 2, 5], "count", exclusive=True)  # each item's place in its segment
        array([0, 1, 0, 1, 2])
        >>> wf.segment_scan([5, 6, 3, 8], wf.Segments.from_ids([1, 0, 1, 0], 2))  # a running total for each id
        array([ 5,  6,  8, 14])
    """
    fold = fold_of(op, ddof, initial, dtype, skipna, map)
    if type(axis) is int and axis == 0:
        return _segment_scan(x, None, out, segments, fold, exclusive, reverse, check, stream)
    return along(axis, _segment_scan, x, None, out, segments, fold, exclusive, reverse, check, stream)


def _segment_scan(
    x: Any, _: Any, out: Any, segments: Any, fold: Fold, exclusive: bool, reverse: bool, check: bool, stream: Stream
) -> Any:
    way = column_route(stream, x) if segments is None else route(stream, x, segments)
    return way.segment_scan(x, segments, fold, bool(exclusive), bool(reverse), bool(check), out)


@documented
def linear_recurrence(
    a: Number | ArrayLike,
    b: ArrayLike,
    axis: SupportsIndex = 0,
    *,
    segments: Segments | ArrayLike | None = None,
    initial: Number | ArrayLike | None = None,
    reverse: bool = False,
    check: bool = True,
    out: Out = None,
    stream: Stream = None,
) -> Any:
    """Gives the states ``y[t] = a[t] * y[t - 1] + b[t]`` of a first-order linear recurrence, along an axis.

    That is a moving average, a discounted return, or a layer of a state-space model. It takes one parallel pass.
    That pass multiplies factors together, and **their product may overflow or underflow where no state does**. For
    long runs of factors far from 1, use float64.

    Args:
        a: The factors: an array that is broadcast to the shape of ``b``, or any number, which takes its type.
        b: The terms: an array of any strides, or a list.
        axis: The axis of the steps.
        segments: A `Segments` that was not made of ranges, or its offsets. They divide ``axis`` into sequences that
            each start afresh. An item that is in no segment gives 0.
        initial: The state before each sequence's first step, which by default is 0. An array is broadcast to the shape
            of ``b`` without ``axis``, or with the number of ``segments`` in its place.
        reverse: Whether the steps run backwards, so that ``y[t] = a[t] * y[t + 1] + b[t]``.
        out: An array of the shape of ``b``, which is filled and returned. It may be ``b`` itself.

    Returns:
        The states, in the shape of ``b`` and in the type that NumPy gives ``a * initial + b``. Halves are worked out in
        float32, integers wrap, and bools give int64.

    Examples:
        >>> wf.linear_recurrence(0.5, [0.0, 0.0, 8.0], reverse=True)  # discounted returns
        array([2., 4., 8.])
        >>> wf.linear_recurrence([2, 2, 10, 10], [1, 1, 3, 4], segments=[0, 2, 4], initial=[5, 0])
        array([11, 23,  3, 34])
    """
    a, initial = _operand(a, "a"), None if initial is None else _operand(initial, "initial")
    stepping = Stepping(
        axis if type(axis) is int and -64 < axis < 64 else single_axis(axis, b), bool(reverse), bool(check)
    )
    way = route(stream, b, None if type(a) is float else a, initial, segments)
    return way.linear_recurrence(a, b, initial, segments, stepping, out)


def _operand(given: Any, name: str) -> Any:
    """Converts any number to one of Python's, and leaves an array as it is."""
    return number(given, name) if isinstance(given, (Complex, np.generic)) else given
