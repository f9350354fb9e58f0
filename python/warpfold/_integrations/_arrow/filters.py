"""The filter of each list's items. As in Polars and SQL, an item whose condition is null is dropped."""

from typing import Any

from ..._call import Sizing
from ..._libraries._nullable import common_mask
from .. import refuse
from .columns import KIND, Columns, is_column
from .lists import Lists


def segment_compress(condition: Any, x: Any, segments: None, check: bool, sizing: Sizing, out: Any) -> Any:
    """Gives the column alone, since that has its own offsets."""
    refuse(KIND, size=sizing.size, return_size=sizing.return_size, out=out)
    if is_column(condition):
        columns = Columns(x, flags=condition)
        return columns.of_moved([_flagged(it.emptied(it.list_mask)) for it in columns.chunks])
    if not callable(condition):
        raise TypeError(
            f"beside {KIND}, the condition must be a function or a column of lists of flags, "
            f"not {type(condition).__name__}"
        )
    columns = Columns(x)
    return columns.of_moved([it.emptied(it.list_mask).without_nulls().kept(condition) for it in columns.chunks])


def _flagged(lists: Lists) -> Lists:
    values, mask = lists.fields[-1]
    flags = common_mask(values.astype(bool, copy=False), mask)
    return lists._replace(contents=lists.contents[:-1]).kept(flags)
