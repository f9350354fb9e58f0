"""The calls that add items up or count them. Nulls are masked, checked or refused, by the rules of `_call.nulls`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ... import _group, _native, _reduce, _rolling, _scan, _segment_reduce
from ..._call import (
    LISTS,
    Edges,
    Grouping,
    Matrix,
    Samples,
    Sizing,
    Sliding,
    Stepping,
    are_gathers,
    first_of,
    is_struct,
    members_of,
    placed,
    upload,
)
from ..._call.fold import Fold
from ..._call.nulls import check_edges, check_out, check_results, check_totals, check_weighted, resolve
from ..._libraries import NUMPY, library_of
from ..._libraries._base import HOST
from ..._libraries._dlpack import DLPack
from ..._libraries._nullable import Nullable
from ..._libraries._times import as_integers, as_times, time_type
from ..._segments import Segments
from ..._types import Axis
from .arguments import item_array, segments_beside
from .moves import integers_of_out, run_lengths
from .skipped import skip_nulls

# What to do with a column of lists, whose name goes in the braces.
_REDUCE_EACH = "to reduce each, call segment_reduce({}, None)"
_SCAN_EACH = "to scan each, call segment_scan({}, None)"


def reduce(x: Any, fold: Fold, axis: Axis, keepdims: bool, out: Any, gather: Any = None, check: bool = True) -> Any:
    if gather is not None:
        x = _items(x)
        return _native.reduce(x, fold, axis, keepdims, out, _gathers(x, gather), check)
    x, fold = _checked_items(x, fold, out, partial(_reduce.reduce, axis=axis), _REDUCE_EACH)
    return _native.reduce(x, fold, axis, keepdims, out)


def scan(x: Any, fold: Fold, axis: Any, exclusive: bool, reverse: bool, out: Any) -> Any:
    again = partial(_scan.scan, axis=axis, exclusive=exclusive, reverse=reverse)
    x, fold = _checked_items(x, fold, out, again, _SCAN_EACH)
    return _native.scan(x, fold, axis, exclusive, reverse, out)


def segment_scan(x: Any, segments: Any, fold: Fold, exclusive: bool, reverse: bool, check: bool, out: Any) -> Any:
    again = partial(_scan.segment_scan, segments=segments, exclusive=exclusive, reverse=reverse, check=check)
    x, fold = _checked_items(x, fold, out, again, _SCAN_EACH)
    return _native.segment_scan(x, segments_beside(segments, check, x), fold, exclusive, reverse, check, out)


def segment_reduce(
    x: Any, segments: Any, fold: Fold, absolute: bool, gather: Any, weights: Any, check: bool, out: Any
) -> Any:
    x, fold = (x, fold) if are_gathers(gather) else skip_nulls(x, fold, weights)
    x = _items(x, _REDUCE_EACH)
    segments = segments_beside(segments, check, x)
    again = partial(_segment_reduce.segment_reduce, segments=segments, check=check)
    x, fold, gather, weights = _picked_items(x, fold, gather, weights, out, again)
    return _native.segment_reduce(x, segments, fold, absolute, gather, weights, check, out)


def reduce_by_id(ids: Any, x: Any, fold: Fold, grouping: Grouping, gather: Any, weights: Any, out: Any) -> Any:
    x, fold = (x, fold) if are_gathers(gather) else skip_nulls(x, fold, weights)
    x = _items(x)
    ids = _operand(ids, "ids", x)
    again = partial(_group.reduce_by_id, ids, num_segments=grouping.num_segments, drop=True, check=grouping.check)
    x, fold, gather, weights = _picked_items(x, fold, gather, weights, out, again)
    return _native.reduce_by_id(ids, x, fold, grouping, gather, weights, out)


def _picked_items(given: Any, fold: Fold, gather: Any, weights: Any, out: Any, again: Callable[..., Any]) -> Any:
    """As `_checked_items`, for converted items with any gather and weights, which it gives too."""
    if are_gathers(gather):
        return given, fold, _gathers(given, gather), _operand(weights, "weights", given)
    x, masked = _without_nulls(given, fold, out)
    gather = gather._resolved() if isinstance(gather, Segments) else _operand(gather, "gather", x)
    first, weights, again = first_of(given), _operand(weights, "weights", x), partial(again, gather=gather)
    if weights is None and _has_nulls(given):
        column = next(it for it in members_of(given) if type(it) is Nullable)
        indices = gather._ids_for(len(column)) if isinstance(gather, Segments) else gather
        check_results(members_of(given), fold, again, None if gather is None else _size(indices, "gather"))
    elif Nullable in (type(first), type(weights)):
        check_weighted(first, weights, fold, again)
        if not fold.skipna and fold.map is None:
            check_out("x" if type(first) is Nullable else "weights", fold.op, out)
    return x, masked, gather, weights


def _gathers(x: tuple[Any, ...], gathers: tuple[Any, ...]) -> tuple[Any, ...]:
    """Converts the gathers of each array of `x`. If there are too many or too few, the native module says so."""
    if _has_nulls(x):
        raise ValueError("x has nulls, which this gather does not take: fill or drop them")

    def indices(at: int, given: Any) -> Any:
        if isinstance(given, Segments):
            return given._resolved()._ids_for(library_of(x[at]).read(x[at], "x")[1].shape[0])
        return _operand(given, "gather", x)

    return tuple(indices(at, it) for at, it in enumerate(gathers)) if len(gathers) == len(x) else gathers


def linear_recurrence(a: Any, b: Any, initial: Any, segments: Any, stepping: Stepping, out: Any) -> Any:
    def operand(given: Any, name: str) -> Any:
        array = given if given is None or type(given) in (int, float, complex) else _operand(given, name, b)
        if type(array) is Nullable:
            raise ValueError(f"{name} has nulls, which a recurrence does not take: fill or drop them")
        return array

    b = operand(item_array(b, "b", None), "b")
    segments = None if segments is None else segments_beside(segments, stepping.check, b)
    return _native.linear_recurrence(operand(a, "a"), b, operand(initial, "initial"), segments, stepping, out)


def rolling(x: Any, segments: Any, fold: Fold, sliding: Sliding, out: Any) -> Any:
    again = partial(_rolling.rolling, segments=segments, empty=0, **sliding._asdict())
    x, fold = _checked_items(x, fold, out, again)
    segments = None if segments is None else segments_beside(segments, sliding.check, x)
    return _native.rolling(x, segments, fold, sliding, out)


def softmax(x: Any, segments: Any, axis: int, log: bool, check: bool, out: Any) -> Any:
    x = _without_nulls(_items(x), Fold("softmax"), out)[0]
    return _native.softmax(x, None if segments is None else segments_beside(segments, check, x), axis, log, check, out)


def reduce_by_key(keys: Any, x: Any, fold: Fold, sizing: Sizing, out: tuple[Any, Any] | None) -> Any:
    def again(x: Any, **options: Any) -> Any:
        return _segment_reduce.reduce_by_key(keys, x, **options)[1]

    x, fold = _checked_items(x, fold, out and out[1], again)
    if time_type(keys) is None or keys.ndim != 1:
        return _native.reduce_by_key(placed(keys, "keys", x), x, fold, sizing, out)
    # Each NaT is a run of its own, which its integer would not be. So the keys are the numbers of the runs.
    firsts, lengths = run_lengths(keys, Sizing(), None)
    numbers, own = np.repeat(np.arange(len(firsts)), lengths), out and (integers_of_out(out[0], firsts.dtype), out[1])
    found, *others = _native.reduce_by_key(numbers, x, fold, sizing, own)
    found[: len(firsts)] = as_integers(firsts)[: len(found)]
    return out[0] if out else as_times(found, firsts.dtype), *others


def spmv(matrix: Matrix, x: Any, semiring: str | Fold, alpha: Any, beta: Any, check: bool, out: Any) -> Any:
    scale = int(alpha) if isinstance(alpha, (int, np.integer)) else 1

    def again(data: Any, x: Any) -> Any:
        return _native.spmv(matrix._replace(data=data), x, semiring, scale, 0, check, None)

    data, given = _array(matrix.data, "data"), _items(x)
    x, fold = _without_nulls(given, Fold(semiring) if isinstance(semiring, str) else semiring, out)
    if type(data) is Nullable:
        if semiring == "or_and":
            raise ValueError("data has nulls, which or_and would count as true: fill or drop them")
        check_out("data", fold.op, out)
    if Nullable in (type(data), type(given)) and isinstance(semiring, str) and not isinstance(given, tuple):
        check_totals(again, abs(scale) * _size(matrix.indices, "indices"), data=data, x=given)
    named = semiring if isinstance(semiring, str) else fold
    return _native.spmv(matrix._replace(data=data), x, named, alpha, beta, check, out)


def histogram(samples: Samples, bins: int | Edges, range: Any, density: bool, out: Any) -> tuple[Any, Any]:
    def again(weights: Any) -> Any:
        return _native.histogram(samples._replace(weights=weights), bins, range, False, None)[0]

    samples = _samples(samples, out)
    bins = _edges(bins.array, samples) if isinstance(bins, Edges) else bins
    _check_weights(samples, density, again)
    return _native.histogram(samples, bins, range, density, out)


def histogramdd(samples: Samples, bins: Any, ranges: Any, density: bool, out: Any) -> tuple[Any, list[Any]]:
    def again(weights: Any) -> Any:
        return _native.histogramdd(samples._replace(weights=weights), bins, ranges, False, None)[0]

    lists = [_array(it, "sample") for it in members_of(samples.x)]
    samples = Samples(tuple(lists) if is_struct(samples.x) else lists[0], _weights(samples.weights, lists[0], out))
    if not isinstance(bins, int):
        # One array of points stands for every axis.
        each = (Samples(lists[min(axis, len(lists) - 1)]) for axis in range(len(bins)))
        bins = [_edges(it.array, own) if isinstance(it, Edges) else it for it, own in zip(bins, each, strict=True)]
    _check_weights(samples, density, again)
    return _native.histogramdd(samples, bins, ranges, density, out)


def bincount(samples: Samples, minlength: int, length: int | None, out: Any) -> Any:
    # NumPy takes an empty list for floats.
    is_empty = isinstance(samples.x, LISTS) and not samples.x
    samples = _samples(samples._replace(x=np.zeros(0, np.int64)) if is_empty else samples, out)
    if _has_nulls(samples.x) and (samples.map is not None or samples.x.items.are_integers):
        raise ValueError("x must have no nulls: fill or drop them")
    return _native.bincount(samples, minlength, length, out)


def _array(given: Any, name: str) -> Any:
    """Converts whatever NumPy's adapter takes, and leaves other libraries' arrays to the native module."""
    return NUMPY.read(given, name)[0] if given is not None and library_of(given) is NUMPY else given


def _size(array: Any, name: str) -> int:
    return library_of(array).read(array, name)[1].size


def _operand(given: Any, name: str, x: Any) -> Any:
    return placed(given, name, x) if isinstance(given, LISTS) else _array(given, name)


def _items(x: Any, advice: str | None = None) -> Any:
    if is_struct(x):
        return tuple(item_array(it, f"x[{at}]" if at else "x", advice) for at, it in enumerate(x))
    return item_array(x, "x", advice)


def _has_nulls(x: Any) -> bool:
    return Nullable in map(type, members_of(x))


def _without_nulls(x: Any, fold: Fold, out: Any) -> tuple[Any, Fold]:
    """Gives plain arrays in place of `x`, and the fold with any mask of the items that take part."""
    if not _has_nulls(x):
        return x, fold
    arrays, mask = resolve(members_of(x), fold, out)
    return tuple(arrays) if isinstance(x, tuple) else arrays[0], fold._replace(mask=mask)


def _checked_items(
    x: Any, fold: Fold, out: Any, again: Callable[..., Any], advice: str | None = None
) -> tuple[Any, Fold]:
    """As `_without_nulls`, for an `x` that is yet to be converted. `again` is as for `check_results`."""
    x, fold = skip_nulls(x, fold)
    x = _items(x, advice)
    resolved = _without_nulls(x, fold, out)
    if _has_nulls(x):
        check_results(members_of(x), fold, again)
    return resolved


def _samples(samples: Samples, out: Any) -> Samples:
    # Only a map takes a tuple of arrays.
    x = _array(samples.x, "x") if samples.map is None else _items(samples.x)
    if samples.map is not None and _has_nulls(x):
        # The map reads nulls as NaN. This refuses the integers that floats would round.
        resolve(members_of(x), Fold("count", map=samples.map), None)
    return samples._replace(x=x, weights=_weights(samples.weights, x, out))


def _weights(given: Any, x: Any, out: Any) -> Any:
    arrays = [_operand(it, "weights", x) for it in members_of(given)]
    if Nullable in map(type, arrays):
        check_out("weights", "sum", out)
    return tuple(arrays) if is_struct(given) else arrays[0]


def _check_weights(samples: Samples, density: bool, again: Callable[..., Any]) -> None:
    for weights in members_of(samples.weights):
        if type(weights) is Nullable and not density:
            check_totals(again, _size(members_of(samples.x)[0], "x"), weights=weights)


def _edges(given: Any, samples: Samples) -> Edges:
    """Brings edges to the library and the device of the samples."""
    x = members_of(samples.x)[0]
    library, own_library = library_of(x), library_of(given)
    (edges, view), (x, x_view) = own_library.read(given, "bins"), library.read(x, "x")
    if type(x) is Nullable and samples.map is None:
        check_edges(x, view, edges)
    if isinstance(given, LISTS) or (own_library is NUMPY and x_view.device_id != HOST):
        return Edges(upload(edges, "edges", x), edges)
    if type(library_of(edges)) is type(library) or view.device_id != x_view.device_id:
        return Edges(edges)
    library_of(edges).check_export()
    is_exported = isinstance(library, DLPack) or view.owner is not None
    return Edges(library.adopt(edges, x) if is_exported else library.place(edges, x))
