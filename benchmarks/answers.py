"""The right answers, by other means than any contestant's, with NumPy or CuPy."""

from collections.abc import Callable
from typing import Any


def close_to(xp: Any, expected: Any, rtol: float, atol: float = 1e-5) -> Callable[[Any], bool]:
    def is_right(found: Any) -> bool:
        found = xp.asarray(found).reshape(xp.shape(expected))
        return bool(xp.allclose(found, expected, rtol=rtol, atol=atol, equal_nan=True))

    return is_right


def segment_sums(xp: Any, x: Any, offsets: Any) -> Any:
    """Differences of running totals in f64. A segment with a NaN gives NaN."""

    def totals(values: Any) -> Any:
        # One flat scan, column after column, is far faster on a card than a scan along an axis.
        running = xp.concatenate([xp.zeros(1), xp.cumsum(values.T.ravel(), dtype="f8")])
        starts = len(x) * xp.arange(x[0].size).reshape(x.shape[1:])
        bounds = offsets.reshape(-1, *[1] * (x.ndim - 1)) + starts
        return running[bounds[1:]] - running[bounds[:-1]]

    is_nan = xp.isnan(x)
    return xp.where(totals(is_nan) > 0, xp.nan, totals(xp.where(is_nan, 0, x))) if is_nan.any() else totals(x)


def segment_ids(xp: Any, offsets: Any) -> Any:
    return xp.searchsorted(offsets[1:], xp.arange(int(offsets[-1]), dtype=offsets.dtype), "right").astype("i4")


def segment_argmax(xp: Any, x: Any, offsets: Any) -> Any:
    """For f32 that is not negative, whose bits are in the order of its values."""
    ids, best = segment_ids(xp, offsets), xp.zeros(len(offsets) - 1, "u8")
    xp.maximum.at(best, ids, x.view("u4").astype("u8") << 32 | ~xp.arange(len(x), dtype="u4"))
    return xp.where(offsets[1:] > offsets[:-1], (~best.astype("u4")).astype("i8") - offsets[:-1], -1)


def segment_cumsums(xp: Any, x: Any, offsets: Any) -> Any:
    """Differences of running totals in f64, for offsets that cover a flat `x`."""
    running = xp.concatenate([xp.zeros(1), xp.cumsum(x, dtype="f8")])
    return running[1:] - running[offsets[segment_ids(xp, offsets)]]


def axis_cumsums(xp: Any, x: Any, axis: int) -> Any:
    """The same along one axis of a table."""
    rows = x if axis == 1 else x.T
    running = xp.cumsum(rows.ravel(), dtype="f8").reshape(rows.shape)
    running -= running[:, :1] - rows[:, :1]
    return running if axis == 1 else running.T


def searched(xp: Any, x: Any, edges: Any) -> Any:
    """The bin of each sample, all of which lie within the edges."""
    common = xp.result_type(x.dtype, edges.dtype, "f4")
    return xp.searchsorted(edges[1:-1].astype(common), xp.ascontiguousarray(x, common), "right")


def searched_counts(xp: Any, x: Any, edges: Any, weights: Any = None) -> Any:
    return xp.bincount(searched(xp, x, edges), weights, len(edges) - 1)
