"""The traced calls that add items up or count them. None makes a check that reads an array."""

from typing import Any

import jax

from ..._call import Edges, Grouping, Matrix, Samples, Sizing, Sliding, Stepping, axes_of, first_of, scan_axis
from ..._call.fold import Fold
from ..._types import Axis
from .. import refuse
from .arguments import (
    array,
    arrays,
    constant,
    division,
    fixed_fold,
    fixed_sizing,
    gather_of,
    indices,
    length_of,
    on_host,
    taped,
)
from .calls import HostArray, run
from .steps import is_inexact


def refuse_out(out: Any) -> None:
    refuse("a call that JAX traces, whose arrays cannot change", out=out)


def run_to_new(function: str, out: Any, /, **arguments: Any) -> Any:
    refuse_out(out)
    return run(function, out=None, **arguments)


def reduce(x: Any, fold: Fold, axis: Axis, keepdims: bool, out: Any, gather: Any = None, check: bool = True) -> Any:
    x = arrays(x, "x")
    options = {"axis": tuple(axes_of(axis, first_of(x).ndim)), "keepdims": keepdims, "check": False}
    return run_to_new("reduce", out, x=x, fold=fixed_fold(fold), gather=gather_of(gather, x), **options)


def scan(x: Any, fold: Fold, axis: Any, exclusive: bool, reverse: bool, out: Any) -> Any:
    x = arrays(x, "x")
    rank = first_of(x).ndim
    axis = None if axis is None or scan_axis(axis, rank) is None else axes_of((axis,), rank)[0]
    return run_to_new("scan", out, x=x, fold=fixed_fold(fold), axis=axis, exclusive=exclusive, reverse=reverse)


def segment_scan(x: Any, segments: Any, fold: Fold, exclusive: bool, reverse: bool, check: bool, out: Any) -> Any:
    x, options = arrays(x, "x"), {"exclusive": exclusive, "reverse": reverse, "check": False}
    segments = division(segments, length_of(x))
    return run_to_new("segment_scan", out, x=x, segments=segments, fold=fixed_fold(fold), **options)


def segment_reduce(
    x: Any, segments: Any, fold: Fold, absolute: bool, gather: Any, weights: Any, check: bool, out: Any
) -> Any:
    x = arrays(x, "x")
    gather = gather_of(gather, x)
    segments = division(segments, length_of(x if gather is None else gather))
    options = {"absolute": absolute, "gather": gather, "weights": arrays(weights, "weights"), "check": False}
    return run_to_new("segment_reduce", out, x=x, segments=segments, fold=fixed_fold(fold), **options)


def reduce_by_id(ids: Any, x: Any, fold: Fold, grouping: Grouping, gather: Any, weights: Any, out: Any) -> Any:
    x, grouping = arrays(x, "x"), grouping._replace(drop=True, check=False)
    options = {"grouping": grouping, "gather": gather_of(gather, x), "weights": arrays(weights, "weights")}
    return run_to_new("reduce_by_id", out, ids=array(ids, "ids"), x=x, fold=fixed_fold(fold), **options)


def reduce_by_key(keys: Any, x: Any, fold: Fold, sizing: Sizing, out: tuple[Any, Any] | None) -> Any:
    options = {"fold": fixed_fold(fold), "sizing": fixed_sizing(sizing, "reduce_by_key")}
    return run_to_new("reduce_by_key", out, keys=array(keys, "keys"), x=arrays(x, "x"), **options)


def linear_recurrence(a: Any, b: Any, initial: Any, segments: Any, stepping: Stepping, out: Any) -> Any:
    def operand(given: Any, name: str) -> Any:
        if given is None or type(given) in (int, float, complex):
            return given
        own = array(given, name)
        # A Python number takes the type of `b`, and so does one that `jit` has made an array.
        return own.astype(jax.numpy.result_type(own, b)) if own.weak_type and is_inexact(b.dtype) else own

    b = array(b, "b")
    stepping = Stepping(axes_of((stepping.axis,), b.ndim)[0], stepping.reverse, False)
    options = {"segments": division(segments, length_of(b, stepping.axis)), "stepping": stepping}
    return run_to_new("linear_recurrence", out, a=operand(a, "a"), b=b, initial=operand(initial, "initial"), **options)


def rolling(x: Any, segments: Any, fold: Fold, sliding: Sliding, out: Any) -> Any:
    x, options = arrays(x, "x"), {"fold": fixed_fold(fold), "sliding": sliding._replace(check=False)}
    return run_to_new("rolling", out, x=x, segments=division(segments, length_of(x)), **options)


def softmax(x: Any, segments: Any, axis: int, log: bool, check: bool, out: Any) -> Any:
    x = arrays(x, "x")
    return run_to_new("softmax", out, x=x, segments=division(segments, length_of(x)), axis=axis, log=log, check=False)


def spmv(matrix: Matrix, x: Any, semiring: str | Fold, alpha: Any, beta: Any, check: bool, out: Any) -> Any:
    lists = indices(matrix.indptr, "indptr"), indices(matrix.indices, "indices"), arrays(matrix.data, "data")
    semiring = semiring if isinstance(semiring, str) else fixed_fold(semiring)
    options = {"alpha": constant(alpha, "alpha"), "beta": constant(beta, "beta"), "check": False}
    return run_to_new("spmv", out, matrix=Matrix(*lists, matrix.shape), x=arrays(x, "x"), semiring=semiring, **options)


def _samples(samples: Samples, density: bool) -> Samples:
    """A count changes only by jumps as its samples and its edges do, but a density changes with its edges."""
    x = arrays(samples.x, "x")
    axis = None if samples.axis is None else tuple(axes_of(samples.axis, first_of(x).ndim))
    x = x if density else jax.lax.stop_gradient(x)
    return Samples(x, arrays(samples.weights, "weights"), axis, taped(samples.map))


def _bins(bins: int | Edges, range: Any, density: bool) -> tuple[int | Edges, Any]:
    """Gives the bins of the call, and any edges as they were given. Only edges on the host are checked."""
    if not isinstance(bins, Edges):
        if range is None:
            raise ValueError("the data decide the range of this histogram, so under JAX's tracing give one, or edges")
        return bins, None
    edges = array(bins.array, "bins")
    host = None if isinstance(bins.array, jax.Array) else HostArray(on_host(bins.array, "bins"))
    return Edges(edges if density else jax.lax.stop_gradient(edges), host), edges


def histogram(samples: Samples, bins: int | Edges, range: Any, density: bool, out: Any) -> tuple[Any, Any]:
    bins, given = _bins(bins, range, density)
    options = {"bins": bins, "range": constant(range, "range"), "density": density}
    counts, edges = run_to_new("histogram", out, samples=_samples(samples, density), **options)
    return counts, edges if given is None else given


def histogramdd(samples: Samples, bins: Any, ranges: Any, density: bool, out: Any) -> tuple[Any, list[Any]]:
    samples = _samples(samples, density)
    rank = len(samples.x) if isinstance(samples.x, tuple) else length_of(samples.x, 1) or 1
    listed, ends = [bins] * rank if isinstance(bins, int) else bins, ranges or []
    each = [_bins(it, ends[axis] if axis < len(ends) else None, density) for axis, it in enumerate(listed)]
    options = {"bins": [it[0] for it in each], "ranges": constant(ranges, "range"), "density": density}
    counts, edges = run_to_new("histogramdd", out, samples=samples, **options)
    return counts, [own if given is None else given for own, (_, given) in zip(edges, each, strict=True)]


def bincount(samples: Samples, minlength: int, length: int | None, out: Any) -> Any:
    if length is None:
        raise ValueError("the data decide the size of the result of bincount, so under JAX's tracing give a length")
    return run_to_new("bincount", out, samples=_samples(samples, False), minlength=minlength, length=length)
