"""Converts a call's arrays to Dask arrays whose chunks line up, and checks them."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import dask.array as da
import numpy as np

from ..._call import is_struct
from ..._call.nulls import as_floats
from ..._libraries import library_of
from ..._libraries._base import code_of
from ..._libraries._nullable import Nullable
from ..._libraries._times import time_type
from .. import is_dask
from .._converted.moves import read_times
from .graph import Index

KIND = "Dask arrays, whose results are lazy"


def lazy(array: Any, name: str, chunks: Any = "auto") -> Any:
    # Such arrays are expressions, which cannot be made of a graph, and lack some of the methods used here.
    if hasattr(da.Array, "expr"):
        raise TypeError(
            "warpfold takes no Dask arrays while array.query-planning is on: turn it off before dask.array is "
            "imported, or pass the array's .compute()"
        )
    if is_dask(array):
        if array.dtype.kind not in "mM":
            code_of(array.dtype, name)
        return _without_empty_chunks(array)
    return da.from_array(plain(array, name), chunks, asarray=False)


def _without_empty_chunks(array: Any) -> Any:
    """Drops empty chunks, which Dask's rechunk, broadcast and reshape mishandle. An empty array keeps one."""
    if is_unsized(array) or all(map(all, array.chunks)):
        return array
    return array.rechunk([tuple(filter(None, it)) for it in array.chunks]) if array.size else _empty(array, array.shape)


def _empty(like: Any, shape: tuple[int, ...]) -> Any:
    return da.from_array(np.empty_like(like._meta, like.dtype, shape=shape), -1, asarray=False)


def flattened(array: Any) -> Any:
    """Flattens in C order. The sizes of the chunks may be unknown if only the first axis has several."""
    if array.ndim > 1 and is_unsized(array) and array.npartitions == array.numblocks[0]:
        chunks, meta = ((math.nan,) * array.npartitions,), array._meta.ravel()
        return array.map_blocks(np.ravel, drop_axis=list(range(1, array.ndim)), chunks=chunks, meta=meta)
    if array.ndim == 1:
        return array
    return sized(array, "x").ravel() if array.size else _empty(array, (0,))


def plain(array: Any, name: str) -> Any:
    """Converts `array` to a NumPy or CuPy array, which can be a chunk."""
    if time_type(times := read_times(array)) is not None:
        return np.asanyarray(times)
    array = library_of(array).read(array, name)[0]
    if type(array) is Nullable:
        array = as_floats(array, name)
    if not hasattr(array, "__array_function__"):
        raise TypeError(f"{name} must be a Dask, NumPy or CuPy array beside a Dask array, not {type(array).__name__}")
    return array


def rechunked_alike(arrays: list[Any], what: str) -> list[Any]:
    """Converts `arrays` to Dask arrays, with the chunks of the first that is one already."""
    lead = next(filter(is_dask, arrays), arrays[0])
    lead, arrays = lazy(lead, what), [lazy(it, what, -1) for it in arrays]
    for array in arrays:
        same = (a == b or (math.isnan(a) and math.isnan(b)) for a, b in zip(array.shape, lead.shape, strict=False))
        if array.ndim != lead.ndim or not all(same) or (is_unsized(lead) and array.numblocks != lead.numblocks):
            raise ValueError(f"{what} must have one shape, but there are {lead.shape} and {array.shape}")
    return arrays if is_unsized(lead) else [it.rechunk(lead.chunks) for it in arrays]


def aligned(array: Any, lengths: tuple[float, ...], name: str) -> Any:
    """Cuts an array of one axis into chunks of these `lengths`. Where sizes are unknown, it must be cut so already."""
    if not (is_unsized(array) or math.isnan(sum(lengths))):
        return array.rechunk((lengths,))
    if array.npartitions != len(lengths):
        raise ValueError(
            f"{name} and x have {array.npartitions} and {len(lengths)} chunks, some of unknown sizes: call "
            "compute_chunk_sizes() first"
        )
    return array


def one_array(x: Any, name: str = "x") -> Any:
    if is_struct(x):
        raise TypeError(f"{name} is a tuple of arrays, where one array belongs")
    return lazy(x, name)


def items_of(x: Any) -> Any:
    """Converts `x` to a Dask array, or to a tuple of them with the same chunks."""
    return tuple(rechunked_alike(list(x), "the arrays of x")) if is_struct(x) else lazy(x, "x")


def lead_of(x: Any) -> Any:
    return x[0] if isinstance(x, tuple) else x


def each(x: Any, change: Callable[[Any], Any]) -> Any:
    return tuple(map(change, x)) if isinstance(x, tuple) else change(x)


def rows(x: Any, begin: int, end: int | None = None) -> Any:
    """Slices the first axis of a chunk, which may be a tuple of arrays."""
    return each(x, lambda it: it[begin:end])


def joined(pieces: Sequence[Any], axis: int = 0) -> Any:
    """Concatenates chunks, which may be tuples of arrays. A single one is not copied."""
    if isinstance(pieces[0], tuple):
        return tuple(joined(it, axis) for it in zip(*pieces, strict=True))
    return np.concatenate(pieces, axis) if len(pieces) > 1 else pieces[0]


def copied(x: Any) -> Any:
    """Copies a slice of a chunk, which would otherwise keep the whole chunk in memory."""
    return each(x, lambda it: it.copy())


def sample_of(x: Any) -> Any:
    """Gives a stand-in for `x` of at most one item. A call on it raises the same errors, and gives the same types."""
    return each(x, lambda it: np.ones([int(length != 0) for length in it.shape], it.dtype))


def is_unsized(array: Any) -> bool:
    return any(map(math.isnan, array.shape))


def sized(array: Any, name: str) -> Any:
    """Refuses chunks of unknown sizes, and drops the empty ones."""
    if is_unsized(array):
        raise ValueError(f"this call needs the sizes of the chunks of {name}: call its compute_chunk_sizes() first")
    return _without_empty_chunks(array)


def segmented_items(x: Any, needs_sizes: bool = True) -> Any:
    """Converts `x` for a segmented call, which needs a first axis, and mostly the sizes of the chunks."""
    x = each(items_of(x), lambda it: sized(it, "x") if needs_sizes else it)
    if not lead_of(x).ndim:
        raise ValueError("x must have an axis for the segments to divide, but its shape is ()")
    return x


def firsts_of(lengths: tuple[int, ...]) -> list[int]:
    """Gives the position at which each chunk starts, and then the end."""
    return [0, *itertools.accumulate(lengths)]


def integers(given: Any, name: str) -> Any:
    """Converts offsets, ids or indices to a Dask array of one axis, and of 32 or 64 bits."""
    array = lazy(given, name) if name == "ids" else sized(lazy(given, name), name)
    if array.dtype.kind not in ("biu" if name == "ids" else "iu"):
        raise TypeError(f"{name} must be integers, not {array.dtype}")
    if array.ndim != 1:
        raise ValueError(f"{name} must have one axis, but their shape is {array.shape}")
    return array if array.dtype.itemsize >= 4 else array.astype(np.int32)


def within(array: Any, name: str, limit: int = 2**63) -> Any:
    """Gives the same array, but computing it raises unless each item is from 0 to under `limit`."""
    return array.map_blocks(_within, name, limit, meta=array._meta)


def _within(chunk: Any, name: str, limit: int, block_info: Any = None) -> Any:
    if (bad := (chunk < 0) | (chunk > min(limit - 1, np.iinfo(chunk.dtype).max) if limit else True)).any():
        at, first = int(bad.argmax()), block_info[0]["array-location"][0][0]
        rule = "not be negative" if limit == 2**63 and chunk[at] < 0 else f"be from 0 to under {limit}"
        where = "one" if math.isnan(first) else f"{name}[{first + at}]"
        raise ValueError(f"{name} must {rule}, but {where} is {chunk[at]}")
    return chunk


def check_ids(ids: float, items: float) -> None:
    if ids != items and not math.isnan(ids + items):
        raise ValueError(f"there must be an id for each item, but there are {ids} ids and {items} items")


def to_device(array: Any, x: Any) -> Any:
    """Puts a NumPy array on the device of the chunk `x`, as a list would be. Anything else is returned as it is."""
    x = lead_of(x)
    is_moved = isinstance(array, np.ndarray) and not isinstance(x, np.ndarray | np.generic)
    return library_of(x).place(array, x) if is_moved else array


def to_host(chunk: Any) -> Any:
    return chunk.get() if hasattr(chunk, "get") else chunk


def groups(array: Any, axes: list[int], kept: list[int]) -> dict[Index, list[Index]]:
    """Maps each block of the results to the chunks that reduce to it, in C order."""
    found: dict[Index, list[Index]] = {}
    for at in np.ndindex(array.numblocks):
        found.setdefault(tuple(0 if it in axes else at[it] for it in kept), []).append(at)
    return found
