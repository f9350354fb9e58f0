"""Reductions and scans of lists. The mask of the items is the call's own, so null items are skipped in place."""

from typing import Any

from ..._call.fold import Fold
from ..._libraries._nullable import Mask, Masked, common_mask
from ..._operators.builtin import needs_items
from .. import refuse
from .columns import KIND, Columns
from .lists import Lists


def segment_reduce(
    x: Any, segments: None, fold: Fold, absolute: bool, gather: Any, weights: Any, check: bool, out: Any
) -> Any:
    refuse(KIND, absolute=absolute, gather=gather, weights=weights, out=out)
    columns = Columns(x)

    def reduce(lists: Lists) -> list[Masked]:
        items, mask = columns.items(lists), lists.item_mask()
        results = fold.segment_reduce(items, lists.offsets, mask=mask)
        nullable = _nullable(fold, items, len(results))
        answered = common_mask(lists.list_mask, _have_items(items, lists, mask, fold)) if any(nullable) else None
        return [
            Masked(it, answered if is_nullable else lists.list_mask)
            for it, is_nullable in zip(results, nullable, strict=True)
        ]

    results = [columns.of_numbers(it) for it in columns.each(reduce)]
    return fold.grouped(columns.items(columns.chunks[0]), results)


def segment_scan(x: Any, segments: None, fold: Fold, exclusive: bool, reverse: bool, check: bool, out: Any) -> Any:
    refuse(KIND, out=out)
    columns = Columns(x)

    def scan(lists: Lists) -> list[Lists]:
        mask = lists.item_mask()
        results = fold.segment_scan(columns.items(lists), lists.offsets, exclusive, reverse, mask)
        return [lists.holding(it, mask) for it in results]

    results = [columns.of_lists(it) for it in columns.each(scan)]
    return fold.grouped(columns.items(columns.chunks[0]), results)


def _have_items(items: Any, lists: Lists, mask: Mask, fold: Fold) -> Any:
    if fold.skipna:
        counting = fold._replace(op="count", initial=None, empty=None)
        return counting.segment_reduce(items, lists.offsets, mask=mask)[0] > 0
    if mask is not None:
        return Fold("any").segment_reduce(mask, lists.offsets)[0]
    return lists.offsets[1:] > lists.offsets[:-1]


def _nullable(fold: Fold, items: Any, count: int) -> list[bool]:
    """Tells, for each of the `count` results, whether a list of no items gives null, as in Polars and SQL."""
    places, nullable = fold.grouped(items, range(count)), [False] * count
    if not isinstance(fold.op, tuple):
        return [needs_items(fold.op) and fold.initial is None and fold.empty is None] * count
    for index, (op, place) in enumerate(zip(fold.op, places, strict=True)):
        if needs_items(op):
            nullable[place] = all(
                (it[index] if isinstance(it, tuple) else it) is None for it in (fold.initial, fold.empty)
            )
    return nullable
