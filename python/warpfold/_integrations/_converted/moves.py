"""The calls that only compare and move items. Nulls are moved as NaN, and times as their integers."""

from collections.abc import Callable, Iterator
from datetime import date, timedelta
from itertools import chain
from itertools import repeat as endless
from typing import Any

import numpy as np

from ... import _native
from ..._call import LISTS, MAX_KEYS, Ordering, Quantiling, Ranking, Sizing, arrays_of, is_struct, members_of, upload
from ..._libraries import NUMPY, library_of
from ..._libraries._nullable import Nullable, rounding_error
from ..._libraries._times import as_integers, as_times, time_type
from ..._segments import Segments
from .arguments import item_array, segments_beside
from .skipped import masked_column, masked_quantile

# What to do with a column of lists, whose name goes in the braces.
_SORT_EACH = "to sort each, call segment_sort({0}, None) or segment_argsort({0}, None)"
_SELECT_EACH = "to select from each, call segment_topk, segment_quantile or segment_median with None for the segments"
_FILTER_EACH = "to filter each, call segment_compress(condition, {}, None)"


def sort(keys: Any, values: Any, segments: Any, ordering: Ordering, out: Any) -> Any:
    keys, times = _moved(keys, "x" if values is None and not ordering.gives_indices else "keys", advice=_SORT_EACH)
    ordering = ordering._replace(times=_bits(times))
    segments = None if segments is None else segments_beside(segments, ordering.check, keys)
    if ordering.gives_indices:
        return _native.sort(keys, None, segments, ordering, out)
    arrays = members_of(keys)
    if values is not None:
        values, own = _moved(values, "values", keys)
        arrays, times = arrays + members_of(values), times + own
    return _as_given(lambda out: _native.sort(keys, values, segments, ordering, out), arrays, times, out)


def topk(x: Any, segments: Any, ranking: Ranking, out: Any) -> tuple[Any, Any]:
    x, times = _moved(_one(x), "x", advice=_SELECT_EACH)
    segments = None if segments is None else segments_beside(segments, ranking.check, x)
    ranking = ranking._replace(empty=_as_integer(ranking.empty, "empty", times), is_time=times[0] is not None)
    return _as_given(lambda out: _native.topk(x, segments, ranking, out), [x], times, out)  # type: ignore[no-any-return]


def quantile(x: Any, segments: Any, quantiling: Quantiling, out: Any) -> Any:
    column = masked_column(_one(x), "x", quantiling.skipna)
    x = item_array(x, "x", _SELECT_EACH) if column is None else column.values
    segments = None if segments is None else segments_beside(segments, quantiling.check, x)
    if column is not None:
        return masked_quantile(column, segments, quantiling, out)
    return _native.quantile(x, segments, quantiling, out)


def _one(x: Any) -> Any:
    if is_struct(x):
        raise TypeError("x is a tuple of arrays, where one array belongs: only a sort compares tuples")
    return x


def compress(condition: Any, x: Any, axis: Any, sizing: Sizing, out: Any) -> Any:
    x, times = _moved(x, "x", advice=_FILTER_EACH)
    flags, sizing = _condition(condition, x, times), _in_integers(sizing, times)
    return _as_given(lambda out: _native.compress(flags, x, axis, sizing, out), members_of(x), times, out)


def segment_compress(condition: Any, x: Any, segments: Any, check: bool, sizing: Sizing, out: Any) -> Any:
    x, times = _moved(x, "x", advice=_FILTER_EACH)
    flags, segments = _condition(condition, x, times), segments_beside(segments, check, x)
    sizing = _in_integers(sizing, times)
    return _as_given(
        lambda out: _native.segment_compress(flags, x, segments, check, sizing, out), members_of(x), times, out
    )


def flatnonzero(x: Any, sizing: Sizing, out: Any) -> Any:
    x = x if time_type(x) is None else as_integers(x)
    return _native.flatnonzero(x if is_struct(x) else without_nulls(x, "x", None), sizing, out)


def partition_by(condition: Any, x: Any, out: Any) -> Any:
    x, times = _moved(x, "x")
    flags = _condition(condition, x, times)
    return _as_given(lambda out: _native.partition_by(flags, x, out), members_of(x), times, out)


def run_lengths(x: Any, sizing: Sizing, out: Any) -> Any:
    x, times = _moved(x, "x")
    sizing = _in_integers(sizing, times)
    return _as_given(lambda out: _native.run_lengths(x, sizing, out, _bits(times)), members_of(x), times, out)


def unique(x: Any, extras: tuple[bool, ...], sizing: Sizing) -> Any:
    arrays, times = _moved(x, "x")
    sizing = _in_integers(sizing, times)
    return _as_given(lambda _: _native.unique(arrays, extras, sizing, _bits(times)), members_of(arrays), times, None)


def repeat(x: Any, counts: Any, axis: Any, check: bool, sizing: Sizing, out: Any) -> Any:
    x, times = _moved(x, "x")
    if isinstance(counts, Segments):
        counts = counts._resolved()
    elif isinstance(counts, LISTS) and not counts:
        # NumPy takes an empty list for floats.
        counts = upload(np.zeros(0, np.int64), "counts", x)
    elif not isinstance(counts, int):
        counts = without_nulls(counts, "counts", x)
    sizing = _in_integers(sizing, times)
    return _as_given(lambda out: _native.repeat(x, counts, axis, check, sizing, out), members_of(x), times, out)


def searchsorted(a: Any, v: Any, is_right: bool, out: Any) -> Any:
    a, v, time = _compared(a, v, "v")
    return _native.searchsorted(a, v, is_right, out, time is not None)


def merge(a: Any, b: Any, values: tuple[Any, Any] | None, out: Any) -> Any:
    a, b, time = _compared(a, b, "b")
    arrays, times = [a], [time]
    if values is not None:
        (ours, own), (theirs, other) = _moved(values[0], "a_values", a), _moved(values[1], "b_values", a)
        if list(map(str, own)) != list(map(str, other)) and len(own) == len(other):
            raise TypeError("a_values and b_values must hold times of the same type: cast them first")
        values, arrays, times = (ours, theirs), arrays + members_of(ours), times + own
    return _as_given(lambda out: _native.merge(a, b, values, out, time is not None), arrays, times, out)


def read_times(given: Any) -> Any:
    """Converts a single time, or each list of NumPy's times, alone or in a tuple of arrays, to an array."""
    if isinstance(given, (date, timedelta)) and getattr(given, "tzinfo", None) is None:
        # pandas' own times have nanoseconds.
        own = given.to_numpy() if hasattr(given, "to_numpy") else given
        return np.asarray(own, "M8" if isinstance(given, date) else "m8")
    if is_struct(given):
        return tuple(map(read_times, given))
    first = given
    while isinstance(first, LISTS) and first:
        first = first[0]
    return np.asarray(given) if isinstance(first, (np.datetime64, np.timedelta64)) else given


def _moved(given: Any, name: str, beside: Any = None, advice: str | None = None) -> tuple[Any, list[Any]]:
    """Converts an array or a tuple of them, and gives the `time_type` of each too. Lists go `beside` any array."""

    def converted(member: Any, name: str) -> Any:
        array = item_array(member if time_type(member) is None else as_integers(member), name, advice)
        if type(array) is Nullable and array.items.are_rounded:
            raise rounding_error(name)
        return upload(array, name, beside) if beside is not None and _is_literal(member) else array

    members = members_of(given := read_times(given))
    arrays = [converted(it, f"{name}[{at}]" if at and beside is None else name) for at, it in enumerate(members)]
    return tuple(arrays) if is_struct(given) else arrays[0], [time_type(it) for it in members]


def _is_literal(given: Any) -> bool:
    """Whether it is a list or a number, which belongs to no device."""
    return isinstance(given, (*LISTS, int, float, complex, np.number, np.bool_))


def _bits(times: list[Any]) -> int:
    return sum(1 << at for at, it in enumerate(times[:MAX_KEYS]) if it is not None)


def _in_integers(sizing: Sizing, times: list[Any]) -> Sizing:
    return sizing._replace(fill_value=_as_integer(sizing.fill_value, "fill_value", times))


def _as_integer(value: Any, name: str, times: list[Any]) -> Any:
    """Converts a value that is a time, for arrays that all hold one type of them."""
    time = read_times(value)
    if (own := time_type(time)) is None:
        return value
    if any(it is None or it != times[0] for it in times) or not (np.isnat(time) or np.can_cast(own, times[0])):
        raise TypeError(f"{name} is of type {own}, so every array must hold times of one type that can hold it")
    return as_integers(time.astype(times[0]))


def without_nulls(given: Any, name: str, beside: Any) -> Any:
    array = item_array(given, name, None)
    if type(array) is Nullable:
        raise ValueError(f"{name} must have no nulls: fill or drop them")
    return upload(array, name, beside) if beside is not None and _is_literal(given) else array


def _condition(condition: Any, x: Any, times: list[Any]) -> Any:
    if not callable(condition):
        return without_nulls(condition, "the condition", x)
    if any(it is not None for it in times):
        raise TypeError("a function cannot take times: give the condition as an array of flags")
    return condition


def _compared(a: Any, other: Any, name: str) -> tuple[Any, Any, Any]:
    """Converts two arrays whose items are compared with each other. It also gives their common `time_type`."""
    a, other = read_times(a), read_times(other)
    if is_struct(a) or is_struct(other):
        raise TypeError(f"{'a' if is_struct(a) else name} is a tuple of arrays, where one array belongs")
    time, own = time_type(a), time_type(other)
    if time is not None and own is not None and time.kind == own.kind:
        time = np.promote_types(time, own)
        a, other = (np.asanyarray(it).astype(time, copy=False) for it in (a, other))
    elif time is not None or own is not None:
        raise TypeError(f"a and {name} must both hold dates, both hold durations, or both hold numbers")
    if _is_literal(a) and not _is_literal(other):
        other = _moved(other, name)[0]
        return _moved(a, "a", other)[0], other, time
    a = _moved(a, "a")[0]
    return a, _moved(other, name, a)[0], time


def _as_given(run: Callable[[Any], Any], arrays: list[Any], times: list[Any], out: Any) -> Any:
    """Calls `run` with any `out`. Its first results are moved items of `arrays`, and get back their types."""
    library = library_of(arrays[0])
    if out is not None:
        results = run(_each(out, iter(times), integers_of_out))
        is_whole = len(arrays_of(results)) == len(arrays_of(out))
        return out if is_whole else _each(results, iter(arrays_of(out)), lambda _, own: own)
    with library.keeping_types():
        results = run(None)

    def restored(result: Any, given: Any) -> Any:
        """A type that the first array's library would narrow goes back to its own library, to keep its bits."""
        if not library.narrows(result):
            return result
        if given is library:
            return library.deliver(result)
        # NumPy's view of such a result would be read-only.
        return np.array(result) if library_of(given) is NUMPY else library_of(given).adopt(result, given)

    return _each(_each(results, chain(arrays, endless(library)), restored), iter(times), as_times)


def integers_of_out(out: Any, wanted: np.dtype[Any]) -> Any:
    if not isinstance(out, np.ndarray) or out.dtype != wanted:
        found = out.dtype if isinstance(out, np.ndarray) else type(out).__name__
        raise TypeError(f"out must be of type {wanted}, not {found}")
    return out.view(np.int64)


def _each(nested: Any, others: Iterator[Any], change: Callable[[Any, Any], Any]) -> Any:
    """Applies `change` to each of some nested arrays and the next of `others`, unless that is None."""
    if isinstance(nested, tuple):
        return tuple(_each(it, others, change) for it in nested)
    return nested if (other := next(others, None)) is None else change(nested, other)
