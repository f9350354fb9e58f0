"""Makes the arrays of a `CSR` from traced ones, by grouping its entries."""

from typing import Any

import jax.numpy as jnp

from .arguments import arrays, indices
from .calls import Division, run
from .steps import Within, distinct_rows, is_within, signed


def from_coo(rows: Any, columns: Any, data: Any, shape: tuple[int, int]) -> tuple[Any, Any, Any]:
    """An entry that lies outside the shape is dropped: it comes after the last row's end."""
    rows, columns, data = indices(rows, "rows"), indices(columns, "columns"), arrays(data, "data")
    for name, own in (("rows", rows), ("columns", columns)):
        if own.dtype.kind not in "iu":
            raise TypeError(f"{name} must be integers, not {own.dtype}")
    shapes = [it.shape for it in (rows, columns, data) if it is not None]
    if rows.ndim != 1 or len(set(shapes)) > 1:
        raise ValueError(f"rows, columns and any data must be lists of one length, but their shapes are {shapes}")
    indptr, order = run("group", ids=jnp.where(is_within(columns, shape[1]), signed(rows), -1), count=shape[0])
    return indptr, distinct_rows(columns, order), None if data is None else distinct_rows(data, order)


def transpose(indptr: Any, columns: Any, data: Any, shape: tuple[int, int]) -> tuple[Any, Any, Any]:
    columns = indices(columns, "indices")
    rows = Within.of(Division("offsets", (indices(indptr, "indptr"),)), columns.size).ids
    return from_coo(columns, rows, data, (shape[1], shape[0]))
