"""The calls that filter and expand."""

from typing import Any, SupportsIndex

import numpy as np

from . import _call
from ._call import sizing_of
from ._docstrings import documented
from ._integrations import route
from ._integrations._arrow import column_route
from ._segments import Segments
from ._types import ArrayLike, Condition, Number, Out, Stream


@documented
def compress(
    condition: Condition,
    x: ArrayLike,
    axis: SupportsIndex | None = None,
    *,
    size: SupportsIndex | None = None,
    fill_value: Number = 0,
    return_size: bool = False,
    out: Out = None,
    stream: Stream = None,
) -> Any:
    """Keeps the items that meet a condition, in their order, as ``x[condition]`` does.

    Args:
        x: The items: an array of any strides, or a list. A tuple of arrays of one shape is filtered together.
        axis: The axis whose rows are kept, with one flag for each. None flattens ``x`` in C order.

    Returns:
        The kept items, or a tuple of arrays for a tuple.

    Examples:
        >>> wf.compress([1, 0, 1, 1], [5, 6, 7, 8])
        array([5, 7, 8])
        >>> wf.compress(lambda pt, eta: (pt > 20) & (abs(eta) < 2), ([25.0, 9.0, 40.0], [0.5, 1.0, -2.5]))
        (array([25.]), array([0.5]))
        >>> wf.compress([1, 0, 1, 1], [5, 6, 7, 8], size=2, return_size=True)
        (array([5, 7]), array(3))
    """
    sizing = sizing_of(size, fill_value, return_size)
    return route(stream, x, _flags_of(condition)).compress(condition, x, axis, sizing, out)


@documented
def segment_compress(
    condition: Condition,
    x: ArrayLike,
    segments: Segments | ArrayLike | None,
    *,
    size: SupportsIndex | None = None,
    fill_value: Number = 0,
    return_size: bool = False,
    check: bool = True,
    out: tuple[Out, Out] | None = None,
    stream: Stream = None,
) -> Any:
    """Keeps the rows that meet a condition, as `compress` does along axis 0, and gives their segments too.

    Every segment stays, though it may become empty. A kept row that was in no segment is still in none.

    Args:
        x: The items: an array of any strides, or a list. A tuple of arrays of one shape is filtered together.
        segments: A `Segments`, or its offsets. They must lie one after another, so ranges and unsorted ids are refused.
            Pass None for a column of lists, of Arrow, Polars or Awkward. Any flags are then such a column too.
        out: A pair for the kept rows and for their int64 offsets, which is filled.

    Returns:
        The kept rows, and a `Segments` of them. A column of lists gives only a column, which has its own offsets.

    Examples:
        >>> kept, segments = wf.segment_compress(lambda item: item > 0, [4, -9, -2, 7], [0, 2, 3, 4])
        >>> kept, segments.offsets
        (array([4, 7]), array([0, 1, 1, 2]))
    """
    sizing = sizing_of(size, fill_value, return_size)
    if segments is None:
        return column_route(stream, x).segment_compress(condition, x, None, bool(check), sizing, out)
    way = route(stream, x, _flags_of(condition), segments)
    kept, offsets, *true_size = way.segment_compress(condition, x, segments, bool(check), sizing, out)
    return kept, Segments(offsets, check=False, stream=stream), *true_size


@documented
def flatnonzero(
    x: ArrayLike,
    *,
    size: SupportsIndex | None = None,
    fill_value: SupportsIndex = 0,
    return_size: bool = False,
    out: Out = None,
    stream: Stream = None,
) -> Any:
    """Gives the positions of the items that are not zero. NaN is not zero, and -0.0 is.

    Args:
        x: An array of any strides, or a list. Its items are counted in C order.

    Returns:
        The positions, as int64.

    Examples:
        >>> wf.flatnonzero([0, 2j, -0.0, np.nan])
        array([1, 3])
        >>> wf.flatnonzero([0, 3, 0, 7], size=3, fill_value=-1)
        array([ 1,  3, -1])
    """
    return route(stream, x).flatnonzero(x, sizing_of(size, fill_value, return_size), out)


@documented
def partition_by(condition: Condition, x: ArrayLike, *, out: Out = None, stream: Stream = None) -> tuple[Any, Any]:
    """Puts the rows that meet a condition before the others. Both parts keep their order, and the call never waits.

    Args:
        x: An array of any strides, or a list, with a flag for each row along its first axis. A tuple of arrays of one
            shape is moved together.
        out: An array like ``x``, or a tuple of them, which is filled. It must not be ``x`` itself.

    Returns:
        All the rows, and how many meet the condition, as a 0-d array on their device.

    Examples:
        >>> wf.partition_by(lambda item: item < 0, [5, -6, 7, -8])
        (array([-6, -8,  5,  7]), array(2))
    """
    return route(stream, x, _flags_of(condition)).partition_by(condition, x, out)  # type: ignore[no-any-return]


@documented
def run_lengths(
    x: ArrayLike,
    *,
    size: SupportsIndex | None = None,
    fill_value: Number = 0,
    return_size: bool = False,
    out: tuple[Out, Out] | None = None,
    stream: Stream = None,
) -> Any:
    """Finds each run of equal, neighbouring items. That is a run-length encoding, which `repeat` undoes.

    Args:
        x: An array of one axis, or a tuple of them. Items are compared with ``==``, so each NaN is a run of its own.
        fill_value: What pads the values. It must fit their types. Lengths are padded with 0.
        out: A pair for the values and the lengths, which is filled and returned.

    Returns:
        The first item of each run, and its length as int64.

    Examples:
        >>> wf.run_lengths([7, 7, 3, 3, 3, 7])
        (array([7, 3, 7]), array([2, 3, 1]))
    """
    return route(stream, x).run_lengths(x, sizing_of(size, fill_value, return_size), out)


@documented
def repeat(
    x: ArrayLike,
    counts: Segments | ArrayLike,
    axis: SupportsIndex | None = None,
    *,
    size: SupportsIndex | None = None,
    fill_value: Number = 0,
    return_size: bool = False,
    check: bool = True,
    out: Out = None,
    stream: Stream = None,
) -> Any:
    """Repeats each item by its count. With a `Segments`, it hands each of their items its segment's row of ``x``.

    Args:
        x: The items: an array of any strides, or a list. A tuple of arrays of one shape is repeated together.
        counts: One integer for all, an integer for each item, or a `Segments` that was not made of ranges. Rows then
            come in the order of the segments' own items, for unsorted ids too. Any before the first offset are padded.
        axis: The axis whose rows are repeated. None flattens ``x`` in C order, but with a `Segments` it stands for 0.
        check: Whether to refuse counts that are negative or add up to 2^63. On a GPU the check waits for the stream.
            Unchecked, such counts give unspecified results, but touch no other memory.

    Returns:
        The repeated items, or a tuple of arrays for a tuple.

    Examples:
        >>> wf.repeat([5, 6, 7], [2, 0, 1])
        array([5, 5, 7])
        >>> groups = wf.Segments.from_ids([1, 0, 1], 2)
        >>> wf.repeat(wf.segment_reduce([2.0, 5.0, 4.0], groups, "mean"), groups)  # the mean of each item's group
        array([3., 5., 3.])
    """
    own: Any = _call.size(counts, "counts") if isinstance(counts, (int, np.integer)) else counts
    axis = 0 if axis is None and isinstance(counts, Segments) else axis
    return route(stream, x, own).repeat(x, own, axis, bool(check), sizing_of(size, fill_value, return_size), out)


def _flags_of(condition: Any) -> Any:
    """Gives the array that takes part in choosing a call's route. A function has none."""
    return None if callable(condition) else condition
