"""The calls that group by ids and by keys."""

from typing import Any, SupportsIndex

from . import _call
from ._call import Grouping, are_gathers, sizing_of
from ._call.axes import along
from ._call.fold import Fold, fold_of, with_gathers
from ._call.keys import distinct
from ._docstrings import documented
from ._integrations import route
from ._operators import Op
from ._segments import Segments
from ._types import ArrayLike, DType, Map, Number, Numbers, Out, Stream


@documented
def reduce_by_id(
    ids: ArrayLike,
    x: ArrayLike,
    num_segments: SupportsIndex,
    op: Op = "sum",
    *,
    drop: bool = False,
    axis: SupportsIndex = 0,
    empty: Numbers | None = None,
    absolute: bool = True,
    gather: Segments | ArrayLike | None = None,
    weights: ArrayLike | None = None,
    ddof: float = 0,
    initial: Numbers | None = None,
    dtype: DType = None,
    skipna: bool = False,
    map: Map = None,
    check: bool = True,
    out: Out = None,
    stream: Stream = None,
) -> Any:
    """Reduces the items of each id to one result, in any order of the ids, with the same bits every run.

    Result ``s`` is ``reduce(x[ids == s], op, axis=0)``. That is `segment_reduce` over `Segments.from_ids`, in one call.
    Without ``check`` it never waits for a GPU, nor does it with ``drop`` unless it has a ``gather`` to check.

    Args:
        ids: One integer or bool for each item along ``axis``, from 0 to under ``num_segments``.
        num_segments: The number of results along ``axis``. One whose id never occurs is that of an empty segment.
        axis: The axis of ``x`` that the ids run along.
        absolute: Whether argmin and argmax count from the start of ``x``, or of any ``gather``, and not among the items
            of their id.
        gather: The row of ``x`` that each item is, as for `segment_reduce`. There is then an id for each index.

    Returns:
        An array like ``x`` with ``num_segments`` along ``axis``, or a tuple of them for a tuple of operators.

    Examples:
        >>> wf.reduce_by_id([2, 0, 2, 0], [4, 9, 2, 7], 3)
        array([16,  0,  6])
        >>> wf.reduce_by_id([0, -1, 1, 0], [4.0, 9.0, 2.0, 7.0], 2, ("count", "mean", "argmax"), drop=True)
        (array([2, 1]), array([5.5, 2. ]), array([3, 2]))
    """
    fold = fold_of(op, ddof, initial, dtype, skipna, map, empty)
    grouping = Grouping(_call.size(num_segments, "num_segments"), bool(drop), bool(absolute), bool(check))
    if type(axis) is int and axis == 0:
        return _reduce_by_id(x, weights, out, ids, fold, grouping, gather, stream)
    return along(axis, _reduce_by_id, x, weights, out, ids, fold, grouping, gather, stream)


def _reduce_by_id(
    x: Any, weights: Any, out: Any, ids: Any, fold: Fold, grouping: Grouping, gather: Any, stream: Stream
) -> Any:
    if type(gather) is tuple and are_gathers(gather):
        x, fold = with_gathers(x, fold, gather)
    return route(stream, x, ids, weights, gather).reduce_by_id(ids, x, fold, grouping, gather, weights, out)


@documented
def unique(
    x: ArrayLike,
    *,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    size: SupportsIndex | None = None,
    fill_value: Number = 0,
    return_size: bool = False,
    stream: Stream = None,
) -> Any:
    """Gives the distinct items, sorted, with all NaNs as one and both zeros as one.

    Args:
        x: An array of any strides, or a list, which is flattened in C order. A tuple of up to 16 arrays of one shape is
            compared member by member, the first one first.
        return_index: Whether to give the first position of each distinct item too.
        return_inverse: Whether to give each item's position among the distinct ones too, in the shape of ``x``. Those
            are ids for `reduce_by_id`.
        return_counts: Whether to give how often each distinct item occurs too.
        fill_value: What pads the distinct items. It must fit their types. Positions and counts are padded with 0.

    Returns:
        The distinct items, or a tuple of arrays for a tuple. Whatever else is asked for follows, as int64, in the order
        of the arguments.

    Examples:
        >>> wf.unique([70, 30, 70, 70], return_inverse=True, return_counts=True)
        (array([30, 70]), array([1, 0, 1, 1]), array([1, 3]))
        >>> wf.unique(([1, 0, 1], [2.5, 9.0, 2.5]))
        (array([0, 1]), array([9. , 2.5]))
    """
    extras = bool(return_index), bool(return_inverse), bool(return_counts)
    return distinct(route(stream, x), x, extras, sizing_of(size, fill_value, return_size))
