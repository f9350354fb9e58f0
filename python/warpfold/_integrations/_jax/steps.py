"""The few steps of which derivatives are made: the `Framework`, `Groups` and `Sequences` of `_slopes`.

XLA's own gather is fast and fuses with its neighbours, but JAX transposes it to a scatter that adds in any order. So a
gather whose rows may recur is a primitive, whose transpose is a reduction by id.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.interpreters import mlir

from ..._call import Grouping, Sizing, Stepping, first_of
from ..._call.fold import Fold
from .._slopes import SKIPPING, Framework, name_of
from . import primitives
from .calls import Division, run


def distinct_rows(values: Any, ids: Any) -> Any:
    """As `rows_of`, for ids of which none that is in range recurs."""
    if not values.size:
        return jnp.zeros_like(values, shape=(*ids.shape, *values.shape[1:]))
    return values.at[ids].get(mode="fill", fill_value=0, wrap_negative_indices=False)


def _row_types(values: Any, ids: Any) -> list[Any]:
    return [primitives.type_beside(values, (*ids.shape, *values.shape[1:]), values.dtype)]


rows_p = primitives.define("warpfold_rows", _row_types)
mlir.register_lowering(rows_p, mlir.lower_fun(lambda values, ids: [distinct_rows(values, ids)], multiple_results=True))


def rows_of(values: Any, ids: Any) -> Any:
    """Gives the row of each of a list of ids. An id that is out of range takes a row of zeros."""
    return rows_p.bind(*primitives.varying_alike([values, signed(ids)]))[0]


def signed(ids: Any) -> Any:
    """Converts ids to a signed type of 32 or 64 bits. One that wraps to a negative number was out of range anyway."""
    return ids.astype(int if ids.dtype.kind == "u" or ids.dtype.itemsize < 4 else ids.dtype)


def is_within(ids: Any, count: int) -> Any:
    return (signed(ids) >= 0) & (signed(ids) < count)


def clamped(indices: Any, rows: int) -> Any:
    return jnp.clip(signed(indices), 0, rows - 1)


def cast(x: Any, dtype: Any) -> Any:
    """A cast to a real type takes the real part."""
    return (x if jnp.issubdtype(dtype, jnp.complexfloating) else x.real).astype(jax.dtypes.canonicalize_dtype(dtype))


def is_inexact(dtype: Any) -> bool:
    return bool(jnp.issubdtype(dtype, jnp.inexact))


JAX = Framework(
    xp=jnp,
    cast=cast,
    detached=jax.lax.stop_gradient,
    numbers=lambda count, _: jnp.arange(count),
    take=lambda x, indices: rows_of(x, clamped(indices, x.shape[0])),
    real_type=lambda dtype: jnp.finfo(dtype).dtype if is_inexact(dtype) else dtype,
    is_inexact=is_inexact,
)


def repeated(x: Any, counts: Any, axis: int | None, sizing: Sizing) -> Any:
    """The native call fills the items of dropped ids only if it knows their number, so here they are a last segment."""
    if isinstance(counts, Division) and counts.format == "ids" and first_of(x).shape[axis] == counts.segments:
        (offsets, order), fill = counts.arrays, np.asarray(sizing.fill_value)
        padding = [(0, int(at == axis), 0) for at in range(first_of(x).ndim)]
        x = jax.tree.map(lambda it: jax.lax.pad(it, fill.astype(it.dtype), padding), x)
        counts = Division("ids", (jnp.pad(offsets, (0, 1), constant_values=len(order)), order))
    return run("repeat", x=x, counts=counts, axis=axis, check=False, sizing=sizing, out=None)


def _fold(op: str, initial: Any) -> Fold:
    return Fold(op.removeprefix(SKIPPING), initial, skipna=op.startswith(SKIPPING))


class Whole(NamedTuple):
    """One group of all the items, whose results lack the first axis."""

    items: int

    def reduce(self, x: Any, op: str, initial: Any = None) -> Any:
        return run("reduce", x=x, fold=_fold(op, initial), axis=(0,), keepdims=False, out=None, gather=None)

    def spread(self, values: Any) -> Any:
        return jnp.broadcast_to(values, (self.items, *values.shape))

    def members(self, like: Any) -> Any:
        return jnp.ones(self.items, bool)


class ById(NamedTuple):
    ids: Any
    groups: int

    def reduce(self, x: Any, op: str, initial: Any = None, gather: Any = None, weights: Any = None) -> Any:
        options = {"grouping": Grouping(self.groups, True, True, False), "gather": gather, "weights": weights}
        return run("reduce_by_id", ids=self.ids, x=x, fold=_fold(op, initial), out=None, **options)

    def spread(self, values: Any) -> Any:
        return rows_of(values, self.ids)

    def members(self, like: Any) -> Any:
        return is_within(self.ids, self.groups)


class Within(NamedTuple):
    """Segments that are no ranges, with the segment of each item, or -1."""

    segments: Division
    ids: Any

    @classmethod
    def of(cls, segments: Division, items: int) -> "Within":
        return cls(segments, repeated(jnp.arange(segments.segments), segments, 0, Sizing(items, -1)))

    def reduce(self, x: Any, op: str, initial: Any = None) -> Any:
        options = {"absolute": name_of(op).startswith("arg"), "gather": None, "weights": None, "check": False}
        return run("segment_reduce", x=x, segments=self.segments, fold=_fold(op, initial), out=None, **options)

    def spread(self, values: Any) -> Any:
        return rows_of(values, self.ids)

    def members(self, like: Any) -> Any:
        return is_within(self.ids, self.segments.segments)


class Sequences(NamedTuple):
    segments: Division | None
    axis: int
    reverse: bool

    def scan(self, x: Any, op: str, exclusive: bool = False, initial: Any = None) -> Any:
        options = {"fold": _fold(op, initial), "exclusive": exclusive, "reverse": self.reverse, "out": None}
        if self.segments is None:
            return run("scan", x=x, axis=self.axis, **options)
        return run("segment_scan", x=x, segments=self.segments, check=False, **options)

    def shift(self, x: Any) -> Any:
        if self.segments is None:
            padding = [(0, 0, 0)] * x.ndim
            padding[self.axis] = (-1, 1, 0) if self.reverse else (1, -1, 0)
            return jax.lax.pad(x, jnp.zeros((), x.dtype), padding) if x.size else x
        # Steps count from 1, since an exclusive scan starts with 0.
        before = self.scan(jnp.arange(1, x.shape[self.axis] + 1), "first" if self.reverse else "last", True) - 1
        return jnp.moveaxis(distinct_rows(jnp.moveaxis(x, self.axis, 0), before), 0, self.axis)

    def recur(self, a: Any, b: Any) -> Any:
        stepping = Stepping(self.axis, self.reverse, False)
        return run("linear_recurrence", a=a, b=b, initial=None, segments=self.segments, stepping=stepping, out=None)
