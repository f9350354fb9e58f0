"""The softmax along an axis, or within segments."""

from typing import Any, SupportsIndex

from ._call import single_axis
from ._call.axes import along
from ._docstrings import documented
from ._integrations import route
from ._segments import Segments
from ._types import ArrayLike, Out, Stream


@documented
def softmax(
    x: ArrayLike, axis: SupportsIndex = -1, *, log: bool = False, out: Out = None, stream: Stream = None
) -> Any:
    """Gives the softmax along an axis: ``exp(x[i]) / sum(exp(x[j]))``, over the items ``j`` of the line of ``i``.

    Large items do not overflow, and an item of -inf gives 0. A line that holds NaN or +inf, or nothing but -inf, gives
    NaN throughout.

    Args:
        x: Real numbers: an array of any strides, or a list.
        axis: The axis along which the results add up to 1.
        out: An array of the shape of ``x``, which is filled and returned.

    Returns:
        An array of the shape of ``x``, as float64 for integers and otherwise in its type.

    Examples:
        >>> wf.softmax([[1000.0, 1000.0], [0.0, np.log(3)]])
        array([[0.5 , 0.5 ],
               [0.25, 0.75]])
        >>> wf.softmax([0.0, -2000.0], log=True)
        array([    0., -2000.])
    """
    axis = axis if type(axis) is int else single_axis(axis, x)
    return route(stream, x).softmax(x, None, axis, bool(log), False, out)


@documented
def segment_softmax(
    x: ArrayLike,
    segments: Segments | ArrayLike,
    *,
    axis: SupportsIndex = 0,
    log: bool = False,
    check: bool = True,
    out: Out = None,
    stream: Stream = None,
) -> Any:
    """Gives the softmax of each segment: ``exp(x[i]) / sum(exp(x[j]))``, over the items ``j`` of the segment of ``i``.

    Each column is taken on its own, and large items do not overflow.

    Args:
        x: Real numbers: an array of any strides, or a list.
        segments: A `Segments` that was not made of ranges, or its offsets.
        axis: The axis that the segments divide.
        out: An array of the shape of ``x``, which is filled and returned.

    Returns:
        An array of the shape of ``x``, as float64 for integers and otherwise in its type. An item that is in no segment
        gives 0, with ``log`` too.

    Examples:
        >>> wf.segment_softmax([1000.0, 1000.0, 0.0, np.log(3)], [0, 2, 4])
        array([0.5 , 0.5 , 0.25, 0.75])
    """
    if segments is None:
        raise TypeError("a softmax needs segments: it takes no column of lists")
    if type(axis) is int and axis == 0:
        return _within(x, None, out, segments, log, check, stream)
    return along(axis, _within, x, None, out, segments, log, check, stream)


def _within(x: Any, _: Any, out: Any, segments: Any, log: bool, check: bool, stream: Stream) -> Any:
    return route(stream, x, segments).softmax(x, segments, 0, bool(log), bool(check), out)
