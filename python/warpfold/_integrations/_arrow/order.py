"""Sorts, top k and quantiles of lists. Nulls come last, after any NaN, and a quantile leaves them out.

A null is sorted as the last number of its type, if no item has that value: a descending sort of the int8 [3, None, 5]
is that of [3, -128, 5]. Otherwise the keys are tuples, whose first member tells the nulls from the numbers.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import _native
from ..._call import Ordering, Quantiling, Ranking, Sizing
from ..._call.fold import Fold
from ..._libraries._nullable import Masked, common_mask
from .. import refuse
from .columns import KIND, Columns
from .lists import Lists, offsets_of

# A top k has k places for every list. Beyond this many places for each item, a sort is the smaller job.
_MOST_PLACES = 4


def sort(keys: Any, values: None, segments: None, ordering: Ordering, out: Any) -> Any:
    refuse(KIND, absolute=ordering.absolute, out=out)
    columns = Columns(keys, "keys" if ordering.gives_indices else "x")

    def sort_chunk(lists: Lists) -> Lists:
        keys = _keys(lists, ordering.descending)
        if ordering.gives_indices:
            return lists.holding(_native.sort(keys, None, lists.offsets, ordering, None))
        if isinstance(keys, tuple):
            order = _order(keys, lists, ordering.descending)
            return lists.moved(lambda it: it.take(order))
        return _holding_keys(lists, _native.sort(keys, None, lists.offsets, ordering, None), ordering.descending)

    chunks = list(map(sort_chunk, columns.chunks))
    return columns.of_lists(chunks) if ordering.gives_indices else columns.of_moved(chunks)


def topk(x: Any, segments: None, ranking: Ranking, out: Any) -> tuple[Any, Any]:
    """Gives the first k items of each sorted list, so a short list has no spare places."""
    refuse(KIND, absolute=ranking.absolute, empty=ranking.empty, out=out)
    columns = Columns(x)
    items, indices = columns.each(lambda lists: _top(lists, ranking))
    return columns.of_moved(items), columns.of_lists(indices)


def _top(lists: Lists, ranking: Ranking) -> tuple[Lists, Lists]:
    keys, lengths = _keys(lists, ranking.largest), lists.lengths
    k = min(ranking.k, int(lengths.max(initial=0)))
    lengths = np.minimum(lengths, k)
    top = lists._replace(offsets=offsets_of(lengths), size=None if lists.size is None else min(lists.size, ranking.k))
    if isinstance(keys, tuple) or k * len(lengths) > _MOST_PLACES * len(keys):
        order, starts = _order(keys, lists, ranking.largest), np.repeat(lists.offsets[:-1], lengths)
        places = np.arange(len(starts)) - np.repeat(top.offsets[:-1], lengths)
        chosen = order.take(starts + places)
        return top.moved(lambda it: it.take(chosen)), top.holding(chosen - starts)
    values, indices = (it.ravel() for it in _native.topk(keys, lists.offsets, ranking._replace(k=k), None))
    if top.offsets[-1] < len(indices):
        values, indices = _native.compress(indices >= 0, (values, indices), None, Sizing(), None)
    return _holding_keys(top, values, ranking.largest), top.holding(indices)


def quantile(x: Any, segments: None, quantiling: Quantiling, out: Any) -> Any:
    """Gives a tuple of columns for a list of quantiles."""
    refuse(KIND, out=out)
    columns = Columns(x)
    if columns.is_struct:
        raise TypeError("a quantile takes one column of lists of numbers, not structs or a tuple of columns")

    def select(lists: Lists) -> list[Masked]:
        lists = lists.without_nulls()
        (values,) = lists.values
        # The check of the call would also refuse an empty list of integers, which here gives null.
        _native.check_segments(lists.offsets, None, True)
        results = _native.quantile(values, lists.offsets, quantiling._replace(is_list=True, check=False), None)
        counts = Fold("count", skipna=True).segment_reduce(values, lists.offsets)[0] if quantiling.skipna else None
        mask = common_mask((lists.lengths if counts is None else counts) > 0, lists.list_mask)
        return [Masked(it, mask) for it in results]

    results = tuple(columns.of_numbers(it) for it in columns.each(select))
    return results if quantiling.is_list else results[0]


def _order(keys: Any, lists: Lists, descending: bool) -> Any:
    """Gives the positions in the chunk of the items of each sorted list."""
    return _native.sort(keys, None, lists.offsets, Ordering(None, descending, gives_indices=True, absolute=True), None)


def _keys(lists: Lists, descending: bool) -> Any:
    """Gives a tuple of keys without nulls, in the order of the items, or one array that stands for the items."""
    keys = []
    for fields, struct_mask in lists.contents:
        if struct_mask is not None:
            keys.append(struct_mask if descending else ~struct_mask)
        for values, own_mask in fields:
            if (mask := common_mask(own_mask, struct_mask)) is None:
                keys.append(values)
                continue
            last = _last(values.dtype, descending)
            if own_mask is not None and (_are_last(values, descending) & mask).any():
                keys.append(mask if descending else ~mask)
            keys.append(np.where(mask, values, last))
    return keys[0] if len(keys) == 1 else tuple(keys)


def _holding_keys(lists: Lists, keys: NDArray[Any], descending: bool) -> Lists:
    """Fills the lists with moved keys of one array, in which any nulls are the last number."""
    return lists.holding(keys, None if lists.fields[0].mask is None else ~_are_last(keys, descending))


def _last(dtype: np.dtype[Any], descending: bool) -> Any:
    """Gives the number that a sort puts last."""
    if dtype.kind in "iu":
        return dtype.type(np.iinfo(dtype).min if descending else np.iinfo(dtype).max)
    return dtype.type(np.nan if dtype.kind == "f" else not descending)


def _are_last(values: NDArray[Any], descending: bool) -> Any:
    return np.isnan(values) if values.dtype.kind == "f" else values == _last(values.dtype, descending)
