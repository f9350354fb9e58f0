"""Reductions of segments, and of runs of equal keys."""

from contextlib import nullcontext
from typing import Any

from . import _native
from ._call import number, prepare, read_beside, view_of_out, written
from ._libraries import library_of
from ._segments import divide


def segment_reduce(
    x: Any,
    segments: Any,
    op: str = "sum",
    *,
    empty: Any = None,
    absolute: bool = False,
    gather: Any = None,
    weights: Any = None,
    initial: Any = None,
    dtype: Any = None,
    check: bool = True,
    out: Any = None,
    stream: Any = None,
) -> Any:
    """Reduces each segment of `x` to one result, in an array of the library and device of `x`.

    Args:
        x: A NumPy, CuPy or PyTorch array, or a list. Segments divide its first axis, and any others stay.
        segments: A `Segments`, or its offsets: an array on the device of `x`, or a list.
        op: sum, prod, min, max, argmin, argmax, any, all, count, mean, var, std, logsumexp or reproducible_sum.
        empty: The result of an empty segment. By default that is `initial`, or else the operator's identity.
        absolute: Whether argmin and argmax index the items as passed, not the segment: `x`, or with `gather` that.
        gather: Item `i` is ``x[gather[i]]``, and the segments divide `gather`. No temporary is made.
        weights: An array with a row for each item, which is broadcast to that item's shape and multiplies it.
        initial: A number that takes part once in every result.
        dtype: Each item is cast to this first, and nothing is widened.
        check: As for `Segments`: of `gather`, and of offsets that are given in place of a `Segments`.
        out: An array of the result's exact shape and type, which is filled and returned.
        stream: The call acts as if this stream were current.
    """
    library = library_of(x)
    with nullcontext() if stream is None else library.using(stream, x):
        call = prepare(library, x, op, initial, dtype, out)
        _held, division = divide(segments, check, call)
        empty = None if empty is None else number(empty, "empty")
        gather, gather_view = (None, None) if gather is None else read_beside(gather, "gather", call)
        weights, weights_view = (None, None) if weights is None else read_beside(weights, "weights", call)
        result = _native.segment_reduce(call, division, empty, bool(absolute), (gather_view, weights_view, bool(check)))
    return result if out is None else written(out)


def reduce_by_key(
    keys: Any, x: Any, op: str = "sum", *, initial: Any = None, dtype: Any = None, out: Any = None, stream: Any = None
) -> tuple[Any, Any]:
    """Gives the first key and the result of each run of equal keys. On a GPU this waits for the stream.

    Args:
        keys: One for each item of the first axis of `x`, compared with ``==``: an array on its device, or a list.
        out: A tuple of two arrays of the results' exact shapes and types, which are filled and returned. On a GPU
            the keys are then read twice.

    The other arguments are those of `segment_reduce`.
    """
    if out is not None and not (isinstance(out, tuple) and len(out) == 2):
        raise TypeError("out must be a tuple of two arrays: for the keys, and for the results")
    library = library_of(x)
    with nullcontext() if stream is None else library.using(stream, x):
        call = prepare(library, x, op, initial, dtype, None)
        _held, view = read_beside(keys, "keys", call)
        if out is not None:
            _native.reduce_by_key((*call[:6], view_of_out(out[1]), call[7]), view, view_of_out(out[0]))
            return written(out[0]), written(out[1])
        runs, (*_, run_keys, results) = _native.reduce_by_key(call, view, None)
    return (run_keys, results) if len(run_keys) == runs else (run_keys[:runs], results[:runs])
