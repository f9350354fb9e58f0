"""Arrays whose nulls have become NaN, and what that conversion loses.

A `Nullable` is the array of floats that a call reads. It keeps the `Items` that it was made of, so that `_call.nulls`
can still mask the nulls or read the exact integers. The Int64 column [7, None] becomes the floats [7.0, nan], with the
values [7, 0] and the validity mask [True, False].
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

# It is false at the nulls, or is None if there are none.
Mask: TypeAlias = NDArray[np.bool_] | None


class Masked(NamedTuple):
    """Numbers as they lie in a column, with anything under their nulls."""

    values: NDArray[Any]
    mask: Mask = None

    def to_items(self) -> "Items":
        values, mask = self
        return Items(values if mask is None else np.where(mask, values, values.dtype.type(0)), mask)


class Nullable(np.ndarray[Any, Any]):
    """Floats with NaN for the nulls, as pandas, Polars and PyArrow give them to NumPy."""

    items: "Items"


class Items(NamedTuple):
    """A column or a table, with its nulls kept apart."""

    # The values are in their own type, with 0 under the nulls.
    values: NDArray[Any]
    valid: Mask = None
    # Whether a column's integers were rounded to the type that it shares with the others.
    were_rounded: bool = False

    @property
    def are_integers(self) -> bool:
        return self.values.dtype.kind in "biu"

    @property
    def are_rounded(self) -> bool:
        """Whether converting the values to floats rounds any. Integers that become float32 have at most 16 bits."""
        if not self.are_integers:
            return self.were_rounded
        return largest(self.values) > exact_limit(np.float64) and not are_equal(self.values.astype(float), self.values)

    def with_null_rows(self, present: NDArray[np.bool_] | None) -> "Items":
        """Scatters these rows to where `present` is true, and makes the other rows null."""
        if present is None:
            return self
        shape = (len(present), *self.values.shape[1:])
        values, valid = np.zeros(shape, self.values.dtype), np.zeros(shape, bool)
        values[present], valid[present] = self.values, True if self.valid is None else self.valid
        return Items(values, valid, self.were_rounded)

    def to_numpy(self, floats: DTypeLike = np.float64) -> NDArray[Any]:
        """Gives the values, or if there are nulls a `Nullable`, in which integers have the type `floats`."""
        if self.valid is None:
            return self.values
        array = self.values.astype(floats if self.are_integers else self.values.dtype)
        np.copyto(array, np.nan, where=~self.valid)
        return self.read_as(array)

    def read_as(self, floats: NDArray[Any]) -> "Nullable":
        """Gives a view of `floats` that remembers these items."""
        nullable = floats.view(Nullable)
        nullable.items = self
        return nullable


def common_mask(*masks: Mask) -> Mask:
    """Marks the places that are null in none of the masks."""
    given = [it for it in masks if it is not None]
    return functools.reduce(np.logical_and, given) if given else None


def stacked(parts: Sequence[Items], axis: int, by_column: bool = False) -> Items:
    """Stacks `parts` along `axis`. With `by_column` each stays contiguous: the layout decides a sum's last bits."""

    def stack(arrays: list[NDArray[Any]]) -> NDArray[Any]:
        return np.moveaxis(np.stack(arrays), 0, axis) if by_column else np.stack(arrays, axis)

    values = stack([it.values for it in parts])
    if all(it.valid is None for it in parts):
        return Items(values)
    valid = stack([np.ones(it.values.shape, bool) if it.valid is None else it.valid for it in parts])
    return Items(values, valid, values.dtype.kind in "fc" and any(it.are_rounded for it in parts))


def nulls_at_nan(floats: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """Makes a `Nullable` of `floats`, in which every NaN is a null, and the others are exactly of `dtype`."""
    valid = ~np.isnan(floats)
    return Items(np.where(valid, floats, 0).astype(dtype), valid).read_as(floats)


def items_of(array: NDArray[Any]) -> Items:
    return array.items if type(array) is Nullable else Items(array)


def exact_limit(floats: Any) -> int:
    """Gives the magnitude up to which the type `floats` holds every integer."""
    return 1 << (np.finfo(floats).nmant + 1)


def largest(integers: NDArray[Any]) -> int:
    """Gives the largest magnitude among `integers`."""
    return max(int(integers.max(initial=0)), -int(integers.min(initial=0)))


def fit(floats: NDArray[Any], integers: Any) -> Any:
    """Marks the floats within the range of that integer type. The others, and NaN, have no integer to lose."""
    return (floats >= float(np.iinfo(integers).min)) & (floats <= float(np.iinfo(integers).max))


def are_equal(floats: NDArray[Any], integers: NDArray[Any]) -> bool:
    """Compares floats with integers exactly. NumPy's own comparison would round the integers."""
    kind = np.iinfo(integers.dtype)
    are_within = ((floats >= float(kind.min)) & (floats < float(kind.max + 1))).all()
    return bool(are_within and (floats.astype(integers.dtype) == integers).all())


def rounding_error(name: str, remedy: str = "") -> ValueError:
    return ValueError(
        f"{name} has nulls, so it is read as floats, which would round a large integer here: "
        f"{remedy}fill or drop the nulls, or convert {name} to floats to accept the rounding"
    )
