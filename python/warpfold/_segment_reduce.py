"""Segmented reductions, and reductions of runs of equal keys."""

from typing import Any, SupportsIndex

from ._call import are_gathers, sizing_of
from ._call.axes import along
from ._call.fold import Fold, fold_of, with_gathers
from ._docstrings import documented
from ._integrations import route
from ._integrations._arrow import column_route
from ._operators import Op
from ._segments import Segments

# Pickles from release 0.1.0 look for it here.
from ._softmax import segment_softmax as segment_softmax
from ._types import ArrayLike, DType, Map, Number, Numbers, Out, Stream


@documented
def segment_reduce(
    x: ArrayLike,
    segments: Segments | ArrayLike | None,
    op: Op = "sum",
    *,
    axis: SupportsIndex = 0,
    empty: Numbers | None = None,
    absolute: bool = False,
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
    """Reduces each segment to one result, such as the sum of each row of a ragged array.

    Result ``s`` is ``reduce(x[offsets[s] : offsets[s + 1]], op, axis=0)``. With ``gather`` and ``weights``, item ``i``
    is ``x[gather[i]] * weights[i]``, and no temporary array is made of those items.

    Args:
        axis: The axis that the segments divide.
        absolute: Whether argmin and argmax count from the start of ``x``, or of any ``gather``, and not from the start
            of the segment.
        gather: The row of ``x`` that each item is. The segments then divide ``gather``. Indices that serve many calls
            may be given as ``Segments.from_ids(indices, len(x))``, which is checked and grouped only once. A tuple has
            the indices of each array of ``x``, or None for an array that is not gathered. If ``x`` is one array, the
            ``map`` is handed a number of it for each member of the tuple.

    Returns:
        An array like ``x`` with ``len(segments)`` along ``axis``, or a tuple of them for a tuple of operators.

    Examples:
        The offsets ``[0, 2, 2, 5]`` cut five items into ``[5, 6]``, ``[]`` and ``[3, 8, 4]``:

        >>> x, offsets = np.array([5, 6, 3, 8, 4]), [0, 2, 2, 5]
        >>> wf.segment_reduce(x, offsets)
        array([11,  0, 15])
        >>> wf.segment_reduce(x, offsets, ("max", "argmax"), empty=(0, None))
        (array([6, 0, 8]), array([ 1, -1,  1]))

        A weighted mean is a weighted sum over the sum of the weights:

        >>> weights = np.array([1, 3, 1, 0, 1])
        >>> wf.segment_reduce(x, [0, 2, 5], weights=weights) / wf.segment_reduce(weights, [0, 2, 5])
        array([5.75, 3.5 ])

        Two gathers hand a map both ends of each edge, here to add up the pull of springs on each of two points:

        >>> wf.segment_reduce(x, [0, 2, 3], gather=([0, 0, 1], [1, 3, 0]), map=lambda own, other: other - own)
        array([ 4, -1])
    """
    fold = fold_of(op, ddof, initial, dtype, skipna, map, empty)
    if type(axis) is int and axis == 0:
        # The usual call is spared a Python frame, which shows in a small one's time.
        if gather is None and segments is not None:
            way = route(stream, x, weights, segments)
            return way.segment_reduce(x, segments, fold, bool(absolute), None, weights, bool(check), out)
        return _reduce(x, weights, out, segments, fold, absolute, gather, check, stream)
    if segments is None and axis != 0:
        raise TypeError("with no segments, x must be a column of lists, which takes no axis: each list is a segment")
    return along(axis, _reduce, x, weights, out, segments, fold, absolute, gather, check, stream)


def _reduce(
    x: Any, weights: Any, out: Any, segments: Any, fold: Fold, absolute: bool, gather: Any, check: bool, stream: Stream
) -> Any:
    if type(gather) is tuple and are_gathers(gather):
        x, fold = with_gathers(x, fold, gather)
    way = column_route(stream, x) if segments is None else route(stream, x, weights, gather, segments)
    return way.segment_reduce(x, segments, fold, bool(absolute), gather, weights, bool(check), out)


@documented
def reduce_by_key(
    keys: ArrayLike,
    x: ArrayLike,
    op: Op = "sum",
    *,
    ddof: float = 0,
    initial: Numbers | None = None,
    dtype: DType = None,
    skipna: bool = False,
    map: Map = None,
    size: SupportsIndex | None = None,
    fill_value: Number = 0,
    return_size: bool = False,
    out: tuple[Out, Out] | None = None,
    stream: Stream = None,
) -> Any:
    """Reduces each run of equal, neighbouring keys to one result.

    **Equal keys that are apart give separate results.** To group those, use `Segments.from_keys`. On a GPU this call
    waits for the stream unless it is given a ``size``, because the keys decide how many results there are.

    Args:
        keys: One key for each row of ``x``, as a list or as an array on the device of ``x``. Keys are compared with
            ``==``, so each NaN or NaT is a run of its own.
        fill_value: What pads both the keys and the results, so it must fit the types of both.
        out: A tuple of two arrays of the results' exact shapes, which are filled and returned. Without a ``size``,
            a GPU then reads the keys twice.

    Returns:
        The key of each run, and its result.

    Examples:
        >>> wf.reduce_by_key([5, 5, 1, 5], [4, 9, 2, 7])
        (array([5, 1, 5]), array([13,  2,  7]))
        >>> wf.reduce_by_key([5, 5, 1, 5], [4, 9, 2, 7], size=4, fill_value=-1)
        (array([ 5,  1,  5, -1]), array([13,  2,  7, -1]))
    """
    if out is not None and not (isinstance(out, tuple) and len(out) == 2 and out[1] is not None):
        raise TypeError("out must be a tuple of two arrays: for the keys, and for the results")
    fold = fold_of(op, ddof, initial, dtype, skipna, map)
    return route(stream, x, keys).reduce_by_key(keys, x, fold, sizing_of(size, fill_value, return_size), out)
