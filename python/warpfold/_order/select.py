"""The top k and the quantiles, along axes or within segments. None sorts the whole array."""

from typing import Any, Literal, SupportsIndex, TypeAlias

from .._call import LISTS, Quantiling, Ranking, size
from .._docstrings import documented
from .._integrations import route
from .._integrations._arrow import column_route
from .._segments import Segments
from .._types import ArrayLike, Axis, Number, Out, Stream

Method: TypeAlias = Literal["linear", "lower", "higher", "midpoint", "nearest"]


@documented
def topk(
    x: ArrayLike,
    k: SupportsIndex,
    axis: SupportsIndex | None = -1,
    *,
    largest: bool = True,
    out: tuple[Out, Out] | None = None,
    stream: Stream = None,
) -> tuple[Any, Any]:
    """Gives the ``k`` greatest items along an axis, best first, and their indices.

    They are the first ``k`` of a stable `sort`. So ties go to the lowest index, and **NaN is taken only if the numbers
    run out**, where PyTorch counts it as the greatest.

    Args:
        x: Real numbers or times: an array of any strides, or a list.
        k: How many items to take, from 0 to the length of the axis.
        axis: The axis to choose along. None flattens ``x`` in C order.
        out: A pair of arrays for the values and the indices, which is filled and returned.

    Returns:
        The values and their int64 indices along that axis. Both have the shape of ``x``, with ``k`` for its length.

    Examples:
        >>> wf.topk([4, 9, 4, 9, 1, 9], 4)
        (array([9, 9, 9, 4]), array([1, 3, 5, 0]))
        >>> wf.topk([[4.0, np.nan], [2.0, 3.0]], 1, axis=0, largest=False)
        (array([[2., 3.]]), array([[1, 1]]))
    """
    return route(stream, x).topk(x, None, Ranking(size(k, "k"), axis, bool(largest)), out)


@documented
def segment_topk(
    x: ArrayLike,
    segments: Segments | ArrayLike | None,
    k: SupportsIndex,
    *,
    largest: bool = True,
    absolute: bool = False,
    empty: Number | None = None,
    check: bool = True,
    out: tuple[Out, Out] | None = None,
    stream: Stream = None,
) -> tuple[Any, Any]:
    """Gives the ``k`` greatest items of each segment, and their indices, as `topk` does.

    Args:
        x: Real numbers or times, in an array of one axis.
        segments: A `Segments` of any kind, or its offsets. Pass None for a column of lists, of Arrow, Polars or
            Awkward.
        k: How many items to take from each segment. A shorter segment leaves spare places, whose index is -1.
        absolute: Whether indices count from the start of ``x``, and not from that of their segment.
        empty: The value of a spare place. The default is -inf or the least integer, the opposite if not ``largest``,
            and NaT for times.
        out: A pair of arrays for the values and the indices, which is filled and returned.

    Returns:
        The values and their int64 indices, each of shape ``(segments, k)``. A column of lists gives two columns of
        lists, with no spare places.

    Examples:
        >>> values, indices = wf.segment_topk([4, 9, 2, 7], [0, 3, 4], 2, empty=0)
        >>> values
        array([[9, 4],
               [7, 0]])
        >>> indices
        array([[ 1,  0],
               [ 0, -1]])
    """
    ranking = Ranking(size(k, "k"), None, bool(largest), bool(absolute), empty, bool(check))
    way = column_route(stream, x) if segments is None else route(stream, x, segments)
    return way.topk(x, segments, ranking, out)


@documented
def quantile(
    x: ArrayLike,
    q: ArrayLike | float,
    axis: Axis = None,
    *,
    method: Method = "linear",
    skipna: bool = False,
    keepdims: bool = False,
    out: Out = None,
    stream: Stream = None,
) -> Any:
    """Gives exact quantiles: for each ``q``, the value at position ``q * (n - 1)`` of the ``n`` sorted items.

    Args:
        x: Real numbers: an array of any strides, or a list.
        skipna: Whether NaN items are left out. Otherwise one of them makes the result NaN. No items give NaN too.

    Returns:
        The quantiles. For a list of ``q``, the first axis is theirs. The methods lower, higher and nearest keep the
        items' type, and the others have that of a `mean`.

    Examples:
        >>> wf.quantile([7, 1, 4, 2], [0, 0.5, 0.9])
        array([1. , 3. , 6.1])
        >>> wf.quantile([[7, 1], [4, 2]], 0.5, axis=1, method="lower")
        array([1, 2])
    """
    quantiling = Quantiling(*_quantiles(q), axis, bool(keepdims), _method(method), bool(skipna))
    return route(stream, x).quantile(x, None, quantiling, out)


@documented
def median(
    x: ArrayLike,
    axis: Axis = None,
    *,
    skipna: bool = False,
    keepdims: bool = False,
    out: Out = None,
    stream: Stream = None,
) -> Any:
    """Gives the middle item, or the mean of the two in the middle. PyTorch's median is the lower of those instead.

    Args:
        x: Real numbers: an array of any strides, or a list.
        skipna: Whether NaN items are left out. Otherwise one of them makes the result NaN. No items give NaN too.

    Returns:
        The medians, in the type of a `mean`.

    Examples:
        >>> wf.median([[5, np.nan, 1], [5, 2, 1]], axis=1)
        array([nan,  2.])
        >>> wf.median([[5, np.nan, 1], [5, 2, 1]], axis=1, skipna=True)
        array([3., 2.])
    """
    quantiling = Quantiling((0.5,), False, axis, bool(keepdims), "midpoint", bool(skipna))
    return route(stream, x).quantile(x, None, quantiling, out)


@documented
def segment_quantile(
    x: ArrayLike,
    segments: Segments | ArrayLike | None,
    q: ArrayLike | float,
    *,
    method: Method = "linear",
    skipna: bool = False,
    check: bool = True,
    out: Out = None,
    stream: Stream = None,
) -> Any:
    """Gives exact quantiles of each segment, as `quantile` does.

    Args:
        x: Real numbers, in an array of one axis.
        segments: A `Segments` of any kind, or its offsets. Pass None for a column of lists, of Arrow, Polars or
            Awkward.
        skipna: Whether NaN items are left out. Otherwise one of them makes the result NaN. No items give NaN too.
        check: Whether to refuse invalid offsets, and an empty segment if the results are integers, which have no NaN.
            On a GPU the check waits for the stream. Unchecked, such an empty segment gives 0.

    Returns:
        A quantile for each segment. For a list of ``q``, the first axis is theirs. A column of lists gives a column, or
        for a list of ``q`` a tuple of them.

    Examples:
        >>> wf.segment_quantile([4, 9, 2, 7, 1], [0, 3, 3, 5], [0.5, 1])
        array([[ 4., nan,  4.],
               [ 9., nan,  7.]])
    """
    quantiling = Quantiling(*_quantiles(q), None, False, _method(method), bool(skipna), bool(check))
    way = column_route(stream, x) if segments is None else route(stream, x, segments)
    return way.quantile(x, segments, quantiling, out)


@documented
def segment_median(
    x: ArrayLike,
    segments: Segments | ArrayLike | None,
    *,
    skipna: bool = False,
    check: bool = True,
    out: Out = None,
    stream: Stream = None,
) -> Any:
    """Gives the `median` of each segment.

    Args:
        x: Real numbers, in an array of one axis.
        segments: A `Segments` of any kind, or its offsets. Pass None for a column of lists, of Arrow, Polars or
            Awkward.
        skipna: Whether NaN items are left out. Otherwise one of them makes the result NaN. No items give NaN too.

    Returns:
        A median for each segment, in the type of a `mean`.

    Examples:
        >>> wf.segment_median([4, 9, 2, 7, 1], wf.Segments.from_ids([0, 1, 0, 0, 1], 2))
        array([4., 5.])
    """
    quantiling = Quantiling((0.5,), False, None, False, "midpoint", bool(skipna), bool(check))
    way = column_route(stream, x) if segments is None else route(stream, x, segments)
    return way.quantile(x, segments, quantiling, out)


def _method(method: Any) -> str:
    if not isinstance(method, str):
        raise TypeError(f"method must be a name, such as 'linear', not {method!r}")
    return method


def _quantiles(q: Any) -> tuple[tuple[float, ...], bool]:
    """Converts `q` to floats on the host, and tells whether it was a list."""
    if any(getattr(it, "requires_grad", False) for it in (q if isinstance(q, LISTS) else [q])):
        raise ValueError("q needs a gradient, but a quantile has one only for its items: pass q.detach()")
    given = q.tolist() if hasattr(q, "tolist") else q
    is_list = isinstance(given, LISTS)
    each = [it.tolist() if hasattr(it, "tolist") else it for it in given] if is_list else [given]
    for it in each:
        if not isinstance(it, (int, float)):
            raise TypeError(f"q must be a real number or a list of them, but it holds {it!r}")
    return tuple(map(float, each)), is_list
