"""A chunk of lists as NumPy arrays, whichever library it came from. A mask is false at the nulls, or else None."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ... import _native
from ..._call import Sizing
from ..._libraries._nullable import Mask, Masked, common_mask


class Content(NamedTuple):
    """The items of all the lists of one column. Plain numbers are one field."""

    fields: list[Masked]
    struct_mask: Mask = None

    def moved(self, move: Callable[[Any], Any]) -> "Content":
        """Applies `move` to each array, the masks too."""
        fields = [Masked(move(values), None if mask is None else move(mask)) for values, mask in self.fields]
        return Content(fields, None if self.struct_mask is None else move(self.struct_mask))


class Lists(NamedTuple):
    """One chunk of one or more columns whose lists have the same lengths. A null list may still cover items."""

    # They start at 0, and end at the number of items.
    offsets: NDArray[Any]
    list_mask: Mask
    # The length of every list, if their type fixes it.
    size: int | None
    contents: list[Content]

    @property
    def lengths(self) -> NDArray[Any]:
        return np.diff(self.offsets)

    @property
    def fields(self) -> list[Masked]:
        return [field for content in self.contents for field in content.fields]

    @property
    def values(self) -> tuple[NDArray[Any], ...]:
        return tuple(it.values for it in self.fields)

    def item_mask(self) -> Mask:
        """Marks the items that are not null, and have no null field."""
        return common_mask(*(it.struct_mask for it in self.contents), *(it.mask for it in self.fields))

    def holding(self, values: Any, mask: Mask = None) -> "Lists":
        """Gives these lists with other numbers in them."""
        return self._replace(contents=[Content([Masked(values, mask)])])

    def moved(self, move: Callable[[Any], Any]) -> "Lists":
        return self._replace(contents=[it.moved(move) for it in self.contents])

    def between(self, first: int, end: int) -> "Lists":
        """Gives a view of the lists from `first` up to `end`."""
        offsets, mask = self.offsets[first : end + 1], None if self.list_mask is None else self.list_mask[first:end]
        view = self.moved(lambda it: it[offsets[0] : offsets[-1]])
        return view._replace(offsets=from_zero(offsets), list_mask=mask)

    def kept(self, condition: Any) -> "Lists":
        """Keeps the items whose flags are set. For items that have no masks, a function may take the flags' place."""
        arrays: list[Any] = []
        self.moved(arrays.append)
        kept, offsets = _native.segment_compress(condition, tuple(arrays), self.offsets, True, Sizing(), None)
        remaining = iter(kept)
        return self.moved(lambda _: next(remaining))._replace(offsets=offsets, size=None)

    def without_nulls(self) -> "Lists":
        """Drops the items that are null, or have a null field."""
        bare = self._replace(contents=[Content([Masked(it.values) for it in own.fields]) for own in self.contents])
        return bare if (mask := self.item_mask()) is None else bare.kept(mask)

    def emptied(self, list_mask: Mask) -> "Lists":
        """Makes the lists null and empty where `list_mask` is false."""
        lists = self._replace(list_mask=list_mask)
        if list_mask is None or not (lengths := self.lengths)[~list_mask].any():
            return lists
        return lists.kept(np.repeat(list_mask, lengths))


class Column(Protocol):
    """One library's column of lists. It has at least one chunk, and makes results of its own kind."""

    chunks: list[Lists]
    is_struct: bool

    def of_numbers(self, numbers: Masked) -> Any:
        """Makes a chunk of results that has a number for each list."""

    def of_lists(self, lists: Lists, is_moved: bool) -> Any:
        """Makes a chunk of lists of one content: the column's own items if `is_moved`, and else numbers."""

    def joined(self, chunks: list[Any]) -> Any:
        """Makes a whole result of its chunks."""


def from_zero(offsets: NDArray[Any]) -> NDArray[Any]:
    return offsets - offsets[0] if offsets[0] else offsets


def offsets_of(lengths: NDArray[Any]) -> NDArray[np.int64]:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def items_error(name: str, kind: Any) -> TypeError:
    return TypeError(f"the lists of {name} must hold bools, integers or floats, or structs of those, not {kind}")


def column_error(name: str, kind: Any, is_table: bool) -> TypeError:
    advice = ": for several columns, pass a tuple of them" if is_table else ""
    return TypeError(f"with no segments, {name} must be a column of lists, not of {kind}{advice}")
