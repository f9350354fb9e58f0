"""Segments, and their reduction."""

from contextlib import nullcontext
from typing import Any

from . import _native
from ._call import Call, Division, number, place_list, prepare, written
from ._libraries import library_of


class Segments:
    """A division of items into segments, checked once for any number of calls.

    Segment `i` is the items from ``offsets[i]`` up to ``offsets[i + 1]``. The array is borrowed, not copied:
    once it is checked, leave it as it is.

    Args:
        offsets: n + 1 integers of 32 or 64 bits. They may start above 0, and end before the last item.
        check: Whether to refuse offsets that are negative or decrease. On a GPU that waits for the stream.
            Unchecked, bad offsets give unspecified results, but never touch other memory.
        stream: The check acts as if this stream were current.
    """

    __slots__ = ("_offsets", "_reached")

    def __init__(self, offsets: Any, *, check: bool = True, stream: Any = None) -> None:
        library = library_of(offsets)
        with nullcontext() if stream is None else library.using(stream, offsets):
            self._offsets, view = library.read(offsets, "offsets")
            self._reached = _native.check_offsets(view, bool(check), library.current_stream(view[-1]))

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __repr__(self) -> str:
        return f"<warpfold.Segments: {len(self)} segments>"


def segment_reduce(
    x: Any,
    segments: Any,
    op: str = "sum",
    *,
    empty: Any = None,
    absolute: bool = False,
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
        op: sum, prod, min, max, argmin, argmax, any or all.
        empty: The result of an empty segment. By default that is `initial`, or else the operator's identity.
        absolute: Whether argmin and argmax index `x`, not the segment.
        initial: A number that takes part once in every result.
        dtype: Each item is cast to this first, and nothing is widened.
        check: As for `Segments`, when offsets are given in its place.
        out: An array of the result's exact shape and type, which is filled and returned.
        stream: The call acts as if this stream were current.
    """
    library = library_of(x)
    with nullcontext() if stream is None else library.using(stream, x):
        call = prepare(library, x, op, initial, dtype, out)
        _held, division = divide(segments, check, call)
        empty = None if empty is None else number(empty, "empty")
        result = _native.segment_reduce(call, division, empty, bool(absolute))
    return result if out is None else written(out)


def divide(segments: Any, check: bool, call: Call) -> tuple[Any, Division]:
    """`segments` in the form that the native module takes, after the array that must outlive the call."""
    if isinstance(segments, Segments):
        offsets, reached, check = segments._offsets, segments._reached, False
    elif isinstance(segments, list | tuple | range):
        (offsets, reached), check = _place_list(segments, check, call), False
    else:
        offsets, reached = segments, None
    offsets, view = library_of(offsets).read(offsets, "offsets")
    return offsets, (view, reached, bool(check))


def _place_list(offsets: Any, check: bool, call: Call) -> tuple[Any, tuple[int, int] | None]:
    """Checks a list on the host, and puts it on the device of the call."""
    host, host_view = library_of(offsets).read(offsets, "offsets")
    reached = _native.check_offsets(host_view, bool(check), 0)
    return place_list(host, "offsets", call), reached
