"""Flat columns of Arrow, Polars and Awkward whose nulls `skipna` skips. Their items keep their own type."""

from typing import Any

import numpy as np

from ... import _native
from ..._call import Quantiling, Sizing, is_struct, members_of
from ..._call.fold import Fold
from ..._libraries._columns import to_masked
from ..._libraries._nullable import Masked, Nullable, common_mask
from .arguments import item_array

# These are the usual arguments, whose small calls must not pay for a search for columns.
_PLAIN = (np.ndarray, list)
# The methods of a quantile that give one of the items.
_PICKING = ("lower", "higher", "nearest")


def masked_column(given: Any, name: str, skipna: bool) -> Masked | None:
    """Reads a column or a table that has nulls. Gives None for anything else."""
    if type(given) in _PLAIN or (masked := to_masked(given, name)) is None:
        return None
    if not skipna:
        raise ValueError(f"{name} has nulls: pass skipna=True to skip them, or fill or drop them")
    return masked


def skip_nulls(x: Any, fold: Fold, weights: Any = None) -> tuple[Any, Fold]:
    """Gives the values of any columns in `x` that have nulls, and the fold with their mask.

    Weighted items can have no mask. Their nulls become NaN, as pandas' do, and so do any nulls beside pandas'.
    """
    if type(x) in _PLAIN:
        return x, fold
    named = {f"x[{at}]" if at else "x": it for at, it in enumerate(members_of(x))}
    columns = {name: own for name, it in named.items() if (own := masked_column(it, name, fold.skipna)) is not None}
    if not columns:
        return x, fold
    arrays = {
        name: columns[name].values if name in columns else item_array(it, name, None) for name, it in named.items()
    }
    # The native module names shapes that differ.
    are_alike = len({it.values.shape for it in columns.values()}) == 1
    if weights is None and are_alike and Nullable not in map(type, arrays.values()):
        fold = fold._replace(mask=common_mask(*(it.mask for it in columns.values())))
    else:
        arrays |= {name: it.to_items().to_numpy() for name, it in columns.items()}
    return tuple(arrays.values()) if is_struct(x) else arrays["x"], fold


def masked_quantile(column: Masked, segments: Any, quantiling: Quantiling, out: Any) -> Any:
    """A quantile takes no mask, so its nulls are NaN. Integers that it picks are then converted back."""
    items = column.to_items()
    if not (items.are_integers and quantiling.method in _PICKING):
        return _native.quantile(np.asarray(items.to_numpy()), segments, quantiling, out)
    distinct = None
    if items.are_rounded:
        # Floats hold the integers' ranks exactly.
        distinct, ranks = _native.unique(items.values, (False, True, False), Sizing())
        items = items._replace(values=ranks.reshape(items.values.shape))
    found = np.asarray(_native.quantile(np.asarray(items.to_numpy()), segments, quantiling, None))
    dtype, is_empty = column.values.dtype, np.isnan(found)
    if quantiling.check and is_empty.any():
        raise ValueError(
            f"a result has no items but nulls, and the method {quantiling.method} has no answer for no items of "
            f"{dtype}, which has no NaN"
        )
    found = np.where(is_empty, 0, found)
    picked = found.astype(dtype) if distinct is None else np.where(is_empty, dtype.type(0), distinct[found.astype(int)])
    # The quantile of one item is that item, so this call only checks and fills any `out`.
    return _native.quantile(picked[..., None], None, Quantiling((0.0,), False, -1, False, "lower", False), out)
