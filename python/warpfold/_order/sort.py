"""Stable sorts along an axis, or within segments."""

from typing import Any, SupportsIndex

from .._call import Ordering, scan_axis
from .._docstrings import documented
from .._integrations import route
from .._integrations._arrow import column_route
from .._segments import Segments
from .._types import ArrayLike, Out, Stream


@documented
def sort(
    x: ArrayLike, axis: SupportsIndex | None = -1, *, descending: bool = False, out: Out = None, stream: Stream = None
) -> Any:
    """Gives the items in order along an axis. NaN and NaT come last, in a descending sort too.

    Complex numbers are ordered by their real parts, and then by their imaginary ones.

    Args:
        x: The items: an array of any strides, or a list. A tuple of arrays of one shape is compared member by member,
            the first one first.
        axis: The axis to sort along. None flattens ``x`` in C order.
        out: An array of the result's shape and type, or a tuple of them, which is filled and returned. It may be ``x``
            itself.

    Returns:
        The sorted items, with the bits that they had, or a tuple of arrays for a tuple.

    Examples:
        >>> wf.sort([3, np.nan, 1, 2], descending=True)
        array([ 3.,  2.,  1., nan])
        >>> wf.sort([[4, 1], [2, 3]], axis=0)
        array([[2, 1],
               [4, 3]])
    """
    return route(stream, x).sort(x, None, None, Ordering(axis, bool(descending)), out)


@documented
def argsort(
    keys: ArrayLike,
    axis: SupportsIndex | None = -1,
    *,
    descending: bool = False,
    out: Out = None,
    stream: Stream = None,
) -> Any:
    """Gives the indices that put the keys in the order of `sort`. Keys that tie keep their own order.

    Args:
        axis: The axis to sort along. None flattens ``keys`` in C order.

    Returns:
        The indices along that axis, as int64.

    Examples:
        >>> wf.argsort([1, 3, np.nan, 1, 3], descending=True)
        array([1, 4, 0, 3, 2])
        >>> wf.argsort(([1, 0, 1], [5, 9, 2]))  # by the first array, and then by the second
        array([1, 2, 0])
    """
    # NumPy's argsort, unlike its sort, takes a 0-d array as a list of one key, as its scans do.
    if getattr(keys, "ndim", None) == 0 and axis is not None:
        axis = scan_axis(axis, 0)
    return route(stream, keys).sort(keys, None, None, Ordering(axis, bool(descending), True), out)


@documented
def sort_by_key(
    keys: ArrayLike,
    values: ArrayLike,
    axis: SupportsIndex | None = -1,
    *,
    descending: bool = False,
    out: tuple[Out, Out] | None = None,
    stream: Stream = None,
) -> tuple[Any, Any]:
    """Puts the keys in the order of `sort`, and moves each value with its key. Keys that tie keep their own order.

    Args:
        values: An array of the keys' shape, or a tuple of them. Beside keys of one axis it may have more axes, and its
            rows then move.
        axis: The axis to sort along. None flattens the keys, and values of their shape, in C order.
        out: A pair for the keys and the values, which is filled and returned. Each may be the input that it replaces.

    Returns:
        The sorted keys and their values. Each is a tuple if it was given as one.

    Examples:
        >>> wf.sort_by_key([2, 1, 2, 0], [10.0, 20.0, 30.0, 40.0])
        (array([0, 1, 2, 2]), array([40., 20., 10., 30.]))
    """
    # A route would take None for a sort of the keys alone, and give no pair.
    if values is None:
        raise TypeError("values must be an array or a tuple of them: for the keys alone, call sort")
    ordering = Ordering(axis, bool(descending))
    return route(stream, keys, values).sort(keys, values, None, ordering, out)  # type: ignore[no-any-return]


@documented
def segment_sort(
    x: ArrayLike,
    segments: Segments | ArrayLike | None,
    *,
    descending: bool = False,
    check: bool = True,
    out: Out = None,
    stream: Stream = None,
) -> Any:
    """Sorts each segment on its own, as `sort` does. Items that are in no segment stay where they are.

    Args:
        x: The items: an array of one axis, or a tuple of them, which is compared member by member.
        segments: A `Segments`, or its offsets. They must lie one after another, so ranges and unsorted ids are refused.
            Pass None for a column of lists, of Arrow, Polars or Awkward, whose null items then come last.
        out: An array like ``x``, or a tuple of them, which is filled and returned. It may be ``x`` itself.

    Returns:
        The sorted items, or a tuple of arrays for a tuple. A column of lists gives one of its own kind.

    Examples:
        >>> wf.segment_sort([4, 9, 2, 7, 1], [0, 3, 3, 5])
        array([2, 4, 9, 1, 7])
    """
    ordering = Ordering(None, bool(descending), False, False, bool(check))
    return _within(segments, x, ordering, out, stream)


@documented
def segment_argsort(
    keys: ArrayLike,
    segments: Segments | ArrayLike | None,
    *,
    descending: bool = False,
    absolute: bool = False,
    check: bool = True,
    out: Out = None,
    stream: Stream = None,
) -> Any:
    """Gives the indices that sort each segment on its own, as `argsort` does.

    Args:
        keys: An array of one axis, or a tuple of them, which is compared member by member.
        segments: A `Segments`, or its offsets. They must lie one after another, so ranges and unsorted ids are refused.
            Pass None for a column of lists, of Arrow, Polars or Awkward, whose null items then come last.
        absolute: Whether indices count from the start of ``keys``, and not from that of their segment.

    Returns:
        The indices, as int64. An item that is in no segment gives -1, or with ``absolute`` its own index. A column
        of lists gives a column of lists.

    Examples:
        >>> wf.segment_argsort([4, 9, 2, 7, 1], [0, 3, 3, 5])
        array([2, 0, 1, 1, 0])
        >>> wf.segment_argsort([4, 9, 2, 7, 1], [0, 3, 3, 5], absolute=True)
        array([2, 0, 1, 4, 3])
    """
    ordering = Ordering(None, bool(descending), True, bool(absolute), bool(check))
    return _within(segments, keys, ordering, out, stream)


def _within(segments: Any, keys: Any, ordering: Ordering, out: Any, stream: Any) -> Any:
    way = column_route(stream, keys) if segments is None else route(stream, keys, segments)
    return way.sort(keys, None, segments, ordering, out)
