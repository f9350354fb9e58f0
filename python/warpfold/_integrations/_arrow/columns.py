"""Lines up the columns of a call, so that it can run on each chunk, and puts its results together again."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from ..._libraries._columns import is_of
from ..._libraries._nullable import Masked, common_mask
from .awkward import AwkwardColumn
from .lists import Column, Lists

KIND = "a column of lists"


def is_column(value: Any) -> bool:
    return is_of(value, "awkward", "Array") or any(hasattr(value, f"__arrow_c_{it}__") for it in ("array", "stream"))


def check_column(x: Any) -> None:
    for member in x if isinstance(x, tuple) and x else (x,):
        if not is_column(member):
            raise TypeError(
                "this call needs segments, which may be None only for Arrow columns of lists and jagged Awkward "
                f"arrays, not {type(member).__name__}"
            )


class Columns:
    """The column that a call is given, or its tuple of them, which is one column of structs."""

    def __init__(self, x: Any, name: str = "x", flags: Any = None) -> None:
        """Any column of `flags` is the last content of each chunk."""
        self._is_tuple = isinstance(x, tuple)
        given = {f"{name}[{at}]": it for at, it in enumerate(x)} if self._is_tuple else {name: x}
        named = {label: _column(it, label) for label, it in given.items()}
        self._columns = list(named.values())
        self.is_struct = self._is_tuple or self._columns[0].is_struct
        if flags is not None:
            named["the condition"] = column = _column(flags, "the condition")
            if column.is_struct:
                raise TypeError("the lists of the condition must hold flags, not structs")
        self.chunks = self._columns[0].chunks if len(named) == 1 else _zipped(named)

    def items(self, lists: Lists) -> Any:
        """Gives a chunk's items as a call on arrays takes them."""
        return lists.values if self.is_struct else lists.values[0]

    def of_numbers(self, chunks: Sequence[Masked]) -> Any:
        """Makes a column like the first, with a number for each list."""
        first = self._columns[0]
        return first.joined([first.of_numbers(it) for it in chunks])

    def of_lists(self, chunks: Sequence[Lists]) -> Any:
        """Makes a column like the first, of lists of numbers."""
        first = self._columns[0]
        return first.joined([first.of_lists(it, False) for it in chunks])

    def of_moved(self, chunks: Sequence[Lists]) -> Any:
        """Makes a column like each that was given, of its own items."""
        made = [
            column.joined([column.of_lists(it._replace(contents=[it.contents[at]]), True) for it in chunks])
            for at, column in enumerate(self._columns)
        ]
        return tuple(made) if self._is_tuple else made[0]

    def each(self, call: Callable[[Lists], Sequence[Any]]) -> list[tuple[Any, ...]]:
        """Runs a call that has several results on each chunk. It gives the chunks of each result."""
        return list(zip(*map(call, self.chunks), strict=True))


def _column(given: Any, name: str) -> Column:
    if is_of(given, "awkward", "Array"):
        return AwkwardColumn(given, name)
    from .arrow import ArrowColumn

    return ArrowColumn(given, name)


def _zipped(columns: dict[str, Column]) -> list[Lists]:
    """Cuts the columns wherever a chunk of one of them ends, and joins the parts that lie side by side."""
    names = list(columns)
    bounds = [np.cumsum([0, *(len(it.offsets) - 1 for it in column.chunks)]) for column in columns.values()]
    for name, own in zip(names, bounds, strict=True):
        if own[-1] != bounds[0][-1]:
            raise ValueError(f"{name} has {own[-1]} lists, but {names[0]} has {bounds[0][-1]}")
    chunks = []
    for first, end in list(pairwise(np.unique(np.concatenate(bounds)))) or [(0, 0)]:
        parts = []
        for column, own in zip(columns.values(), bounds, strict=True):
            at = min(int(np.searchsorted(own, first, "right")), len(column.chunks)) - 1
            parts.append(column.chunks[at].between(first - own[at], end - own[at]))
        chunks.append(_side_by_side(parts, names, first))
    return chunks


def _side_by_side(parts: list[Lists], names: list[str], first: int) -> Lists:
    """A list that is null in one column is null in all, whatever its length there. `first` is the first one's row."""
    list_mask = common_mask(*(it.list_mask for it in parts))
    size = parts[0].size if len({it.size for it in parts}) == 1 else None
    if not all(np.array_equal(it.offsets, parts[0].offsets) for it in parts[1:]):
        parts = [it.emptied(list_mask) for it in parts]
        lengths = parts[0].lengths
        for name, own in zip(names, (it.lengths for it in parts), strict=True):
            if len(rows := np.flatnonzero(own != lengths)):
                row = rows[0]
                raise ValueError(
                    f"list {first + row} of {name} has {own[row]} items, but that of {names[0]} has {lengths[row]}"
                )
    return Lists(parts[0].offsets, list_mask, size, [it.contents[0] for it in parts])
