"""The ways to name segments."""

from contextlib import nullcontext
from typing import Any

from . import _native
from ._call import Call, Division, place_list, size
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

    __slots__ = ("_lists", "_naming", "_reached")

    _naming: str
    _lists: tuple[Any, ...]
    _reached: tuple[int, int] | None

    def __init__(self, offsets: Any, *, check: bool = True, stream: Any = None) -> None:
        library = library_of(offsets)
        with nullcontext() if stream is None else library.using(stream, offsets):
            offsets, view = library.read(offsets, "offsets")
            self._naming, self._lists = "offsets", (offsets,)
            division = ("offsets", view, None, None, bool(check))
            self._reached = _native.check_segments(division, library.current_stream(view[-1]))

    @classmethod
    def from_ranges(cls, begins: Any, ends: Any, *, check: bool = True, stream: Any = None) -> "Segments":
        """Segment `i` is the items from ``begins[i]`` up to ``ends[i]``. Both arrays are borrowed.

        Ranges may leave gaps, overlap and come in any order, so they serve reductions only.
        """
        library, self = library_of(begins), cls.__new__(cls)
        with nullcontext() if stream is None else library.using(stream, begins):
            (begins, view), (ends, ends_view) = library.read(begins, "begins"), library_of(ends).read(ends, "ends")
            self._naming, self._lists = "ranges", (begins, ends)
            division = ("ranges", view, ends_view, None, bool(check))
            self._reached = _native.check_segments(division, library.current_stream(view[-1]))
        return self

    @classmethod
    def from_starts(cls, starts: Any, count: int, *, check: bool = True, stream: Any = None) -> "Segments":
        """Each segment ends where the next starts, and the last at `count`."""
        return cls._made("starts", starts, size(count, "count"), check, stream)

    @classmethod
    def from_lengths(cls, lengths: Any, *, check: bool = True, stream: Any = None) -> "Segments":
        """Segments of these lengths, one after another from item 0."""
        return cls._made("lengths", lengths, 0, check, stream)

    @classmethod
    def from_ids(cls, ids: Any, num_segments: int, *, check: bool = True, stream: Any = None) -> "Segments":
        """Segment `i` is the items whose id is `i`, in their order. There must be an id for each item.

        Unsorted ids are grouped here, once, and then serve reductions only. On a GPU this waits, checked or not.
        """
        return cls._made("ids", ids, size(num_segments, "num_segments"), check, stream)

    @classmethod
    def _made(cls, naming: str, given: Any, count: int, check: bool, stream: Any) -> "Segments":
        library, self = library_of(given), cls.__new__(cls)
        with nullcontext() if stream is None else library.using(stream, given):
            given, view = library.read(given, naming)
            handle = library.current_stream(view[-1])
            self._reached, lists = _native.make_segments(naming, (library, given), view, count, bool(check), handle)
        self._naming, self._lists = naming, tuple(lists)
        return self

    def __len__(self) -> int:
        return library_of(self._lists[0]).read(self._lists[0], self._naming)[1][2][0] - (self._naming != "ranges")

    def __repr__(self) -> str:
        return f"<warpfold.Segments: {len(self)} segments>"


def divide(segments: Any, check: bool, call: Call) -> tuple[Any, Division]:
    """`segments` in the form that the native module takes, after the arrays that must outlive the call."""
    lists: tuple[Any, ...] = (segments,)
    naming, reached = "offsets", None
    if isinstance(segments, Segments):
        naming, lists, reached, check = segments._naming, segments._lists, segments._reached, False
    elif isinstance(segments, list | tuple | range):
        if isinstance(segments, tuple) and len(segments) == 2 and hasattr(segments[0], "__len__"):
            raise TypeError("segments is a pair of arrays: for begins and ends, pass Segments.from_ranges of them")
        on_host = Segments(segments, check=check)
        lists, reached, check = (place_list(on_host._lists[0], "offsets", call),), on_host._reached, False
    first, view = library_of(lists[0]).read(lists[0], naming)
    second, second_view = library_of(lists[1]).read(lists[1], naming) if len(lists) > 1 else (None, None)
    return (first, second), (naming, view, second_view, reached, bool(check))
