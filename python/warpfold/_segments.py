"""`Segments`, and the formats in which segments can be given.

Offsets and ranges are borrowed as they are. Starts, lengths and ids are converted to offsets once, and unsorted ids
also to an order, which lists the items of each segment in turn::

    from_lengths([1, 3])       offsets [0, 1, 4]
    from_ids([1, 0, 1, 0], 2)  offsets [0, 2, 4], order [1, 3, 0, 2]

A check records the extent, the range of items that the segments cover, so that a later call need only compare that with
the length of its input. Arrays that are lazy or being traced have no values yet. Such segments stay pending, and are
converted and checked by the call that uses them.
"""

from typing import Any, SupportsIndex

import numpy as np

from . import _native, _pickles
from ._call import LISTS, Extent, Sizing, first_of, members_of, on_stream, size
from ._call.fold import widened
from ._call.keys import distinct
from ._call.lifetimes import makes_private, note_private, share
from ._docstrings import documented
from ._integrations import Composite, integration_of, is_dask, is_tracer, jax_route, register_pytree, route, untraced
from ._libraries import library_of
from ._types import ArrayLike, Stream

_NARROW_INTEGERS = frozenset(map(_native.DTYPES.index, ("int8", "int16", "uint8", "uint16")))
# The keys of the pickled state. Each holds the slot that has its name, after an underscore.
_STATE_KEYS = ("format", "arrays", "extent", "pending", "chunk_ends", "keys")
# Stands in the place of `check` for ids of which the bad ones are dropped.
DROP = 2


class Segments(Composite):
    """A division of an array's items into segments, which is checked once for any number of calls.

    Segment ``s`` is the items from ``offsets[s]`` up to, but not including, ``offsets[s + 1]``. The offsets are
    borrowed, not copied, so do not change them afterwards. The ``from_`` methods make segments of other descriptions.

    Args:
        offsets: One more integer than there are segments, on the device of the items. They may start above 0, and end
            before the last item.
        check: Whether to refuse offsets that are negative or decrease. On a GPU the check waits for the stream.
            Unchecked, invalid offsets give unspecified results, but touch no other memory.
        stream: The GPU stream of the check. The default is the library's current stream.

    Examples:
        >>> segments = wf.Segments([0, 2, 2, 5])
        >>> len(segments)
        3
        >>> wf.segment_reduce([5, 6, 3, 8, 4], segments)
        array([11,  0, 15])
    """

    __slots__ = ("_arrays", "_chunk_ends", "_extent", "_format", "_keys", "_longest", "_memo", "_pending")

    _format: str
    _extent: Extent
    # The most items of a segment, if a check on a GPU found it. Sorts trust it; a pickle leaves it out.
    _longest: int | None
    # Any count, and `check` or `DROP`, while the arrays are traced or lazy and so are kept as they were given.
    _pending: tuple[int, int] | None
    _keys: Any
    # The last offset of each of Dask's chunks, once they are checked.
    _chunk_ends: tuple[int, ...] | None
    # What is worked out on first use: the ids, and what the gradient of a `gather` needs.
    _memo: dict[str, Any]

    def __init__(self, offsets: ArrayLike, *, check: bool = True, stream: Stream = None) -> None:
        self._initialize("offsets", (offsets,), 0, bool(check), stream)

    @classmethod
    @documented
    def from_ranges(
        cls, begins: ArrayLike, ends: ArrayLike, *, check: bool = True, stream: Stream = None
    ) -> "Segments":
        """Makes segment ``s`` of the items from ``begins[s]`` up to, but not including, ``ends[s]``.

        Ranges may leave gaps, overlap and come in any order, so they serve reductions but not scans.

        Args:
            begins: The first item of each segment. The array is borrowed, not copied.
            ends: The item after the last of each segment. It is borrowed too.

        Returns:
            The segments.

        Examples:
            >>> wf.segment_reduce([4, 9, 2, 7], wf.Segments.from_ranges([0, 1], [3, 4]))
            array([15, 18])
        """
        return _create("ranges", (begins, ends), 0, bool(check), stream)

    @classmethod
    @documented
    def from_starts(
        cls, starts: ArrayLike, count: SupportsIndex, *, check: bool = True, stream: Stream = None
    ) -> "Segments":
        """Makes segments that each end where the next one starts.

        Args:
            starts: The first item of each segment. They must not decrease.
            count: Where the last segment ends, which is usually the number of items.

        Returns:
            The segments.

        Examples:
            >>> wf.segment_reduce([4, 9, 2, 7], wf.Segments.from_starts([0, 3], 4))
            array([15,  7])
        """
        return _create("starts", (starts,), size(count, "count"), bool(check), stream)

    @classmethod
    @documented
    def from_lengths(cls, lengths: ArrayLike, *, check: bool = True, stream: Stream = None) -> "Segments":
        """Makes segments of these lengths, one after another from item 0.

        Args:
            lengths: The number of items in each segment.

        Returns:
            The segments.

        Examples:
            >>> wf.segment_reduce([4, 9, 2, 7], wf.Segments.from_lengths([1, 0, 3]))
            array([ 4,  0, 18])
        """
        return _create("lengths", (lengths,), 0, bool(check), stream)

    @classmethod
    @documented
    def from_ids(
        cls,
        ids: ArrayLike,
        num_segments: SupportsIndex,
        *,
        drop: bool = False,
        check: bool = True,
        stream: Stream = None,
    ) -> "Segments":
        """Makes segment ``s`` of the items whose id is ``s``, in their order. Reducing those is a group-by.

        Unsorted ids are sorted here, so keep the result for further calls. For one reduction, `reduce_by_id` is faster.
        On a GPU this call waits for the stream, even without ``check``. The result may also be the ``gather`` of
        `segment_reduce`.

        Args:
            ids: One integer or bool for each item, from 0 to under ``num_segments``.
            num_segments: The number of segments. One whose id never occurs is empty.

        Returns:
            The segments.

        Examples:
            >>> wf.segment_reduce([4, 9, 2, 7], wf.Segments.from_ids([2, 0, 2, 0], 3))
            array([16,  0,  6])
        """
        return _create("ids", (ids,), size(num_segments, "num_segments"), DROP if drop else bool(check), stream)

    @classmethod
    @documented
    def from_keys(cls, keys: ArrayLike, *, stream: Stream = None) -> "Segments":
        """Makes a segment of the items of each distinct key, in the order that `unique` gives the keys.

        On a GPU this call waits for the stream.

        Args:
            keys: One number or time for each item. A tuple of up to 16 such arrays is compared member by member.

        Returns:
            The segments, which show their `keys`.

        Examples:
            >>> groups = wf.Segments.from_keys([70, 30, 70, 30])
            >>> groups.keys, wf.segment_reduce([4, 9, 2, 7], groups)
            (array([30, 70]), array([16,  6]))
        """
        if any(map(is_tracer, members_of(keys))):
            raise ValueError("the data decide the number of keys, so under JAX's tracing use unique and from_ids")
        found, ids = distinct(route(stream, keys), keys, (False, True, False), Sizing(), "keys")
        if is_dask(ids):
            raise TypeError("from_keys takes no Dask array: pass the inverse of unique to from_ids, with a count")
        if ids.ndim != 1:
            raise ValueError(f"keys must have one axis, but their shape is {tuple(ids.shape)}")
        segments = _create("ids", (ids,), first_of(found).shape[0], False, stream)
        segments._keys = found
        return segments

    @property
    def offsets(self) -> Any:
        """Where each segment starts, and last where they end, as an array of the library that they were made from.

        For unsorted ids, these count the items in the order of their ids. Ranges have none. Do not write to the array.

        Examples:
            >>> wf.Segments.from_ids([2, 0, 2, 0], 3).offsets
            array([0, 2, 2, 4], dtype=int32)
        """
        if self._format == "ranges":
            raise AttributeError("segments of ranges have no offsets, since they may overlap or leave gaps")
        if self._format == "offsets":
            return self._arrays[0]
        if self._pending is not None and (integration := integration_of(*self._arrays)) is not None:
            return integration.offsets_of(self)
        return _delivered(self._resolved()._arrays[0])

    @property
    def lengths(self) -> Any:
        """The number of items in each segment, as a new array of the library that they were made from.

        Examples:
            >>> wf.Segments([0, 2, 2, 5]).lengths
            array([2, 0, 3])
        """
        if self._format == "ranges":
            return self._arrays[1] - self._arrays[0]
        offsets = self.offsets
        return offsets[1:] - offsets[:-1]

    @property
    def order(self) -> Any:
        """The items' positions, segment by segment and then in their own order. Any that were dropped come last.

        So ``x[order]`` lies between the `offsets`. Only segments of ids or keys have one. Do not write to the array.

        Examples:
            >>> wf.Segments.from_ids([2, 0, -1, 0], 3, drop=True).order
            array([1, 3, 0, 2], dtype=int32)
        """
        if self._format != "ids":
            raise AttributeError(f"segments of {self._format} have no order: only those of ids or keys do")
        if self._pending is not None and (integration := integration_of(*self._arrays)) is not None:
            return integration.order_of(self)
        own = self._resolved()
        offsets, *order = own._arrays
        if is_tracer(offsets):
            return jax_route().order_of(own)
        return _delivered(order[0] if order else untraced(_native.numbers)(offsets, (own._extent or (0, 0))[1]))

    @property
    def ids(self) -> Any:
        """The segment of each item, or -1 for one that is in none. Ranges have none. Do not write to the array.

        Offsets do not know how many items follow their last, so they give ``offsets[-1]`` ids.

        Examples:
            >>> wf.Segments([1, 3, 3, 4]).ids
            array([-1,  0,  0,  2], dtype=int32)
        """
        if self._format == "ranges":
            raise AttributeError("segments of ranges have no ids, since an item may be in several")
        return jax_route().ids_of(self) if is_tracer(self._arrays[0]) else untraced(Segments._ids)(self)

    @property
    def keys(self) -> Any:
        """The key of each segment, or a tuple of arrays for a tuple. Only segments of keys have any.

        Examples:
            >>> wf.Segments.from_keys(([1, 0, 1], [5, 9, 5])).keys
            (array([0, 1]), array([9, 5]))
        """
        if self._keys is None:
            raise AttributeError(f"segments of {self._format} have no keys: only those of Segments.from_keys do")
        return self._keys

    def _initialize(self, segment_format: str, arrays: tuple[Any, ...], count: int, check: int, stream: Any) -> None:
        self._format, self._arrays, self._memo = segment_format, arrays, {}
        self._extent = self._longest = self._pending = self._chunk_ends = self._keys = None
        if (integration := integration_of(*arrays)) is not None and integration.defers(arrays):
            self._pending = (count, check)
            self._chunk_ends = integration.validate(self) if check else None
        else:
            untraced(Segments._read)(self, count, check, stream)

    @makes_private
    def _read(self, count: int, check: int, stream: Any) -> None:
        register_pytree(Segments)
        segment_format, arrays = self._format, self._arrays
        with on_stream(stream, arrays[0]):
            first = read_indices(arrays[0], "begins" if segment_format == "ranges" else segment_format)
            if segment_format in ("offsets", "ranges"):
                ends = read_indices(arrays[1], "ends") if arrays[1:] else None
                self._arrays, found = (first, ends)[: len(arrays)], _native.check_segments(first, ends, bool(check))
            else:
                found, self._arrays = _native.make_segments(segment_format, first, count, bool(check), check == DROP)
            self._extent, self._longest = found
            note_private(self._arrays, arrays)

    def _drops(self) -> bool:
        """Whether these are segments of ids, of which some were or may be dropped."""
        if self._pending is not None:
            return self._pending[1] == DROP
        is_shuffled = self._format == "ids" and len(self._arrays) > 1
        return is_shuffled and self._extent is not None and self._extent[1] < self._arrays[1].shape[0]

    def _check_gather(self, rows: int) -> None:
        if self._format != "ids":
            raise TypeError(f"gather must be indices or a Segments.from_ids of them, not segments of {self._format}")
        if len(self) != rows:
            raise ValueError(f"gather was made for {len(self)} rows, but x has {rows}")
        if self._drops():
            raise ValueError("gather was made with drop, but each of its items needs a row")

    def _ids_for(self, rows: int) -> Any:
        """Gives the ids that these segments were made of, as the indices of a gather from so many `rows`."""
        self._check_gather(rows)
        return self._ids() if self._pending is None else self._arrays[0]

    def _ids(self) -> Any:
        """Segments that were never checked may change between calls, so their ids are not remembered."""
        if "ids" in self._memo:
            return self._memo["ids"]
        ids = self._resolved()._rebuild_ids()
        return ids if self._extent is None else self._memo.setdefault("ids", ids)

    @makes_private
    def _rebuild_ids(self) -> Any:
        """The ids that were given are not kept, since their owner may change them, and few callers want them back."""
        offsets = self._arrays[0]
        if (place := library_of(offsets).device_and_stream(offsets)) is not None and _native.is_capturing(*place):
            raise ValueError("a Segments makes its ids once, for a gather too: use them before the graph's capture")
        numbers, axis, check = _native.numbers(offsets, len(self)), 0, False
        ids = _native.repeat(numbers, self, axis, check, Sizing(fill_value=-1), None)
        share([ids])
        return ids

    def _resolved(self) -> "Segments":
        """Gives these segments with their arrays read and converted, for a call that runs now."""
        if self._pending is None:
            return self
        segments = from_parts(self._format, self._arrays, None, None)
        segments._read(*self._pending, None)
        return segments

    def _parts(self) -> tuple[Any, ...]:
        """Gives the arguments of `from_parts`."""
        return self._format, self._arrays, self._extent, self._pending

    def _flatten(self) -> tuple[Any, Any]:
        """Gives the children of JAX's pytree, and its static part, which compiles a function anew if it changes.

        So the extent is left out, but for ids, of which it tells how many were dropped.
        """
        if self._pending is None and self._format != "ids":
            return (self._arrays, self._keys), ("ranges" if self._format == "ranges" else "offsets", None, (0, False))
        return (self._arrays, self._keys), (self._format, self._extent, self._pending)

    @staticmethod
    def _unflatten(static: Any, children: Any) -> "Segments":
        segments = from_parts(static[0], children[0], *static[1:])
        segments._keys = children[1]
        return segments

    def _is_consecutive(self) -> bool:
        """Whether the segments are known to lie one after another."""
        return len(self._arrays) == 1 and not (self._format == "ids" and self._pending)

    def __getstate__(self) -> _pickles.State:
        return {"version": _pickles.VERSION} | {key: getattr(self, f"_{key}") for key in _STATE_KEYS}

    def __setstate__(self, state: _pickles.State | tuple[None, dict[str, Any]]) -> None:
        if isinstance(state, tuple):
            # Release 0.1.0 pickled its slots, under these names.
            slots = [state[1][it] for it in ("_naming", "_lists", "_reached", "_pending", "_chunk_ends")]
            state = dict(zip(_STATE_KEYS, slots, strict=False), version=1)
        _pickles.check_version(state, "Segments")
        state = {"keys": None} | state
        for key in _STATE_KEYS:
            setattr(self, f"_{key}", state[key])
        self._longest, self._memo = None, {}
        note_private(self._arrays)

    def __len__(self) -> int:
        first = self._arrays[0]
        if self._format == "ids" and self._pending:
            return self._pending[0]
        shape = first.shape if hasattr(first, "shape") else library_of(first).read(first, self._format)[1].shape
        has_end = self._format == "offsets" or not (self._pending or self._format == "ranges")
        return int(shape[0]) - has_end

    def __repr__(self) -> str:
        return f"<warpfold.Segments: {len(self)} segments>"


def _create(segment_format: str, arrays: tuple[Any, ...], count: int, check: int, stream: Any = None) -> Segments:
    segments = object.__new__(Segments)
    segments._initialize(segment_format, arrays, count, check, stream)
    return segments


def from_parts(
    segment_format: str, arrays: tuple[Any, ...], extent: Extent, pending: tuple[int, int] | None
) -> Segments:
    """Assembles a `Segments` without reading or checking its arrays."""
    segments = object.__new__(Segments)
    segments._format, segments._arrays, segments._extent, segments._pending = segment_format, arrays, extent, pending
    segments._longest, segments._chunk_ends, segments._keys, segments._memo = None, None, None, {}
    return segments


def grouped(ids: Any, count: int, drop: bool = False) -> Segments:
    """Groups ids with no check, and so with no wait."""
    (extent, _), arrays = _native.make_segments("grouping", ids, count, False, drop)
    return from_parts("ids", arrays, extent, None)


def read_indices(given: Any, name: str) -> Any:
    """Converts offsets, ids or indices to an array that calls can read as it is."""
    array, view = library_of(given).read(given, name)
    is_narrow = view.code in _NARROW_INTEGERS or (name == "ids" and _native.DTYPES[view.code] == "bool")
    return widened(array) if is_narrow else array


def _delivered(array: Any) -> Any:
    """Only the libraries of the array API narrow their results, and `torch.compile` cannot trace an adapter."""
    is_final = isinstance(array, np.ndarray) or not hasattr(array, "__array_namespace__")
    return array if is_final else library_of(array).deliver(array)


def segments_of(segments: Any, check: bool) -> Segments:
    """Converts a call's `segments` for an integration that runs it later. An array of offsets is read only then."""
    if isinstance(segments, Segments):
        return segments
    if isinstance(segments, LISTS):
        if is_pair(segments):
            raise TypeError("segments is a pair of arrays: for begins and ends, pass Segments.from_ranges of them")
        return Segments(segments, check=check)
    return from_parts("offsets", (segments,), None, (0, check))


def is_pair(segments: Any) -> bool:
    return isinstance(segments, tuple) and len(segments) == 2 and hasattr(segments[0], "__len__")
