"""The traced calls that only compare and move items. None makes a check that reads an array."""

from typing import Any

import jax

from ..._call import Ordering, Quantiling, Ranking, Sizing, axes_of, axis_index, first_of
from ..._segments import Segments
from .arguments import array, arrays, constant, division, fixed_sizing, indices, item_count, length_of, taped
from .calls import run
from .folds import refuse_out, run_to_new
from .steps import repeated


def _axis(axis: Any, x: Any) -> int | None:
    rank = first_of(x).ndim
    return None if axis is None else axes_of((axis_index(axis, rank, "an integer or None"),), rank)[0]


def _condition(given: Any) -> Any:
    return taped(given) if callable(given) else jax.lax.stop_gradient(array(given, "the condition"))


def _consecutive(segments: Any, x: Any, function: str) -> Any:
    if isinstance(segments, Segments) and segments._format == "ids" and segments._pending is not None:
        raise ValueError(f"{function} takes no traced ids: if they are sorted, pass the offsets of their segments")
    return division(segments, length_of(x))


def sort(keys: Any, values: Any, segments: Any, ordering: Ordering, out: Any) -> Any:
    keys = arrays(keys, "x" if values is None and not ordering.gives_indices else "keys")
    ordering = ordering._replace(axis=_axis(ordering.axis, keys), check=False)
    options = {"segments": _consecutive(segments, keys, "a ragged sort"), "ordering": ordering}
    return run_to_new("sort", out, keys=keys, values=arrays(values, "values"), **options)


def topk(x: Any, segments: Any, ranking: Ranking, out: Any) -> Any:
    x = array(x, "x")
    ranking = ranking._replace(axis=_axis(ranking.axis, x), empty=constant(ranking.empty, "empty"), check=False)
    return run_to_new("topk", out, x=x, segments=division(segments, length_of(x)), ranking=ranking)


def quantile(x: Any, segments: Any, quantiling: Quantiling, out: Any) -> Any:
    x = array(x, "x")
    axis = tuple(axes_of(quantiling.axis, x.ndim)) if segments is None else None
    options = {"segments": division(segments, length_of(x)), "quantiling": quantiling._replace(axis=axis, check=False)}
    return run_to_new("quantile", out, x=x, gives_neighbours=False, **options)


def compress(condition: Any, x: Any, axis: Any, sizing: Sizing, out: Any) -> Any:
    x, sizing = arrays(x, "x"), fixed_sizing(sizing, "compress")
    return run_to_new("compress", out, condition=_condition(condition), x=x, axis=_axis(axis, x), sizing=sizing)


def segment_compress(condition: Any, x: Any, segments: Any, check: bool, sizing: Sizing, out: Any) -> Any:
    x, sizing = arrays(x, "x"), fixed_sizing(sizing, "segment_compress")
    options = {"segments": _consecutive(segments, x, "segment_compress"), "check": False, "sizing": sizing}
    return run_to_new("segment_compress", out, condition=_condition(condition), x=x, **options)


def flatnonzero(x: Any, sizing: Sizing, out: Any) -> Any:
    return run_to_new("flatnonzero", out, x=arrays(x, "x"), sizing=fixed_sizing(sizing, "flatnonzero"))


def partition_by(condition: Any, x: Any, out: Any) -> Any:
    return run_to_new("partition_by", out, condition=_condition(condition), x=arrays(x, "x"))


def run_lengths(x: Any, sizing: Sizing, out: Any) -> Any:
    return run_to_new("run_lengths", out, x=arrays(x, "x"), sizing=fixed_sizing(sizing, "run_lengths"))


def unique(x: Any, extras: tuple[bool, ...], sizing: Sizing) -> Any:
    return run("unique", x=arrays(x, "x"), extras=extras, sizing=fixed_sizing(sizing, "unique"))


def repeat(x: Any, counts: Any, axis: Any, check: bool, sizing: Sizing, out: Any) -> Any:
    x, size = arrays(x, "x"), None
    axis = _axis(axis, x)
    if isinstance(counts, Segments):
        size, counts = item_count(counts), division(counts)
    elif isinstance(counts, int):
        size = counts * (first_of(x).size if axis is None else first_of(x).shape[axis])
    else:
        counts = indices(counts, "counts")
    sizing = fixed_sizing(sizing._replace(size=size) if sizing.size is None else sizing, "repeat")
    refuse_out(out)
    return repeated(x, counts, axis, sizing)


def searchsorted(a: Any, v: Any, is_right: bool, out: Any) -> Any:
    return run_to_new("searchsorted", out, a=array(a, "a"), v=array(v, "v"), is_right=is_right)


def merge(a: Any, b: Any, values: tuple[Any, Any] | None, out: Any) -> Any:
    values = values and (arrays(values[0], "a_values"), arrays(values[1], "b_values"))
    return run_to_new("merge", out, a=array(a, "a"), b=array(b, "b"), values=values)
