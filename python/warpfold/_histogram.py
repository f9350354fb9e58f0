"""Histograms, over edges, over a grid or over integers."""

from collections.abc import Sequence
from typing import Any, SupportsIndex

from ._call import LISTS, Edges, Samples, integer, is_struct
from ._docstrings import documented
from ._integrations import route
from ._types import ArrayLike, Axis, Map, Out, Stream


@documented
def histogram(
    x: ArrayLike,
    bins: SupportsIndex | ArrayLike = 10,
    range: ArrayLike | None = None,
    *,
    weights: ArrayLike | None = None,
    density: bool = False,
    axis: Axis = None,
    map: Map = None,
    out: Out = None,
    stream: Stream = None,
) -> tuple[Any, Any]:
    """Counts the samples that fall in each bin.

    Bin ``b`` holds the samples with ``edges[b] <= x < edges[b + 1]``, and the last bin holds its upper edge too. NaN
    and samples outside the bins are dropped.

    Args:
        x: The samples, which must be real: an array of any strides, or a list. With a ``map``, it may be a tuple.
        bins: The number of bins of equal width, or else their edges: a list, a NumPy array, or an array on the device
            of ``x``.
        range: The lowest and the highest edge of bins of equal width. The default is the least and the greatest
            sample, for which a GPU call waits.
        weights: What each sample adds to its bin in place of 1, in the shape of ``x``. A tuple of such arrays gives a
            tuple of counts.
        density: Whether each bin is divided by its width and by its histogram's total, so that it integrates to 1.
        axis: The axis or axes that one histogram takes its samples from. The default is all of them. There is a
            histogram for each position of the other axes, and the bins are the last axis of the counts.
        out: An array of the counts' shape, which is filled and returned.

    Returns:
        The counts and the edges, in arrays of the library and device of ``x``. Plain counts are int64.

    Examples:
        >>> wf.histogram([1, 2, 2, 9], bins=2, range=(0, 10))
        (array([3, 1]), array([ 0.,  5., 10.]))
        >>> wf.histogram([[1, 2], [2, 9]], [0, 2, 10], axis=1)[0]  # a histogram for each row
        array([[1, 1],
               [0, 2]])
    """
    bins = bins if type(bins) is int else _bins(bins)
    return route(stream, x, weights, bins).histogram(Samples(x, weights, axis, map), bins, range, bool(density), out)


@documented
def histogramdd(
    sample: ArrayLike,
    bins: SupportsIndex | Sequence[SupportsIndex | ArrayLike] = 10,
    range: Sequence[ArrayLike | None] | None = None,
    *,
    weights: ArrayLike | None = None,
    density: bool = False,
    out: Out = None,
    stream: Stream = None,
) -> tuple[Any, list[Any]]:
    """Counts the points that fall in each bin of a grid. Each coordinate has bins of its own, as in `histogram`.

    Args:
        sample: An array of ``[n, d]``, for ``n`` points of up to 16 real coordinates. A tuple or a list of ``d`` arrays
            has one coordinate in each, as in NumPy.
        bins: The number of bins of equal width on every axis, or a number or edges for each axis.
        range: For each axis, the lowest and the highest edge of its bins of equal width, or None. The default is the
            least and the greatest coordinate, for which a GPU call waits.
        weights: What each point adds to its bin in place of 1. A tuple of such arrays gives a tuple of counts.
        density: Whether each bin is divided by its volume and by the total, so that it integrates to 1.
        out: An array of the counts' shape, or a tuple of them, which is filled and returned.

    Returns:
        The counts, with an axis for each coordinate, and a list of the edges of each. Plain counts are int64.

    Examples:
        >>> x, y = np.array([0.5, 1.5, 2.0]), np.array([7.0, 1.0, 2.0])
        >>> wf.histogramdd((x, y), [2, [0, 5, 10]], [(0, 2), None])
        (array([[0, 1],
               [2, 0]]), [array([0., 1., 2.]), array([ 0,  5, 10])])
        >>> weights = np.array([1.0, 2.0, 3.0])
        >>> wf.histogramdd((x, y), [2, 1], weights=(weights, weights**2))[0]
        (array([[1.],
               [5.]]), array([[ 1.],
               [13.]]))
    """
    sample = tuple(sample) if isinstance(sample, list) and is_struct(tuple(sample)) else sample
    is_listed = hasattr(bins, "__len__") and getattr(bins, "ndim", None) != 0 and not isinstance(bins, str)
    own: Any = [_bins(it) for it in bins] if is_listed else _count(bins, "bins")  # type: ignore[union-attr]
    if range is not None and not (hasattr(range, "__len__") and all(map(_is_range, range))):
        raise ValueError(f"range must have a pair of ends, or None, for each axis, but it is {range!r}")
    way = route(stream, sample, weights, tuple(own) if is_listed else own)
    return way.histogramdd(Samples(sample, weights), own, None if range is None else list(range), bool(density), out)


@documented
def bincount(
    x: ArrayLike,
    weights: ArrayLike | None = None,
    minlength: SupportsIndex = 0,
    *,
    length: SupportsIndex | None = None,
    axis: Axis = None,
    map: Map = None,
    out: Out = None,
    stream: Stream = None,
) -> Any:
    """Counts how often each integer from 0 on occurs: result ``b`` is the number of samples that equal ``b``.

    Args:
        x: The samples, which must be integers or bools after any ``map``: an array of any strides, or a list.
        weights: What each sample adds to its bin in place of 1, in the shape of ``x``. A tuple of such arrays gives a
            tuple of counts.
        minlength: The least number of bins.
        length: The exact number of bins. Samples outside them are then dropped. Without it the greatest sample decides,
            a negative one is an error, and a GPU call waits for the stream.
        axis: The axis or axes that one histogram takes its samples from. The default is all of them. There is a
            histogram for each position of the other axes, and the bins are the last axis of the counts.
        out: An array of the counts' shape, which is filled and returned.

    Returns:
        The counts, as int64, or with ``weights`` as float64.

    Examples:
        >>> wf.bincount([1, 3, 3])
        array([0, 1, 0, 2])
        >>> wf.bincount([1, 3, 3, 7], weights=[0.5, 1, 1, 9], length=4)
        array([0. , 0.5, 0. , 2. ])
    """
    return route(stream, x, weights).bincount(Samples(x, weights, axis, map), *_lengths(minlength, length), out)


def _bins(bins: Any) -> int | Edges:
    """Tells a count of bins from their edges."""
    if isinstance(bins, str):
        raise TypeError(f"bins must be a count or edges: for {bins!r}, pass those of numpy.histogram_bin_edges")
    is_array = (
        hasattr(bins, "ndim")
        or isinstance(bins, LISTS)
        or hasattr(bins, "__len__")
        or hasattr(bins, "__dlpack__")
        or hasattr(bins, "__cuda_array_interface__")
    )
    return Edges(bins) if is_array and getattr(bins, "ndim", None) != 0 else _count(bins, "bins")


def _lengths(minlength: Any, length: Any) -> tuple[int, int | None]:
    if length is None and type(minlength) is int and minlength == 0:
        return 0, None
    least, length = _count(minlength, "minlength"), None if length is None else _count(length, "length")
    if length is not None and least > length:
        raise ValueError(f"minlength is {least}, but length is only {length}")
    return least, length


def _count(value: Any, name: str) -> int:
    count = int(integer(value, name))
    if not 0 <= count < 2**31:
        raise ValueError(f"{name} must be a count of bins, of which there may be at most 2^31 - 1, not {count}")
    return count


def _is_range(given: Any) -> bool:
    return given is None or hasattr(given, "__len__")
