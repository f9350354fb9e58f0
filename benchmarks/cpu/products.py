"""The CPU's sparse products, and its other ways to name segments."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import warpfold as wf

from .. import answers, shapes
from ..race import Call, Row, installed
from .host import COUNT, uniform_f32

ROW = 32


def _product(is_banded: bool, dtype: str) -> Row:
    rows, rng = COUNT // ROW, np.random.default_rng(2)
    if is_banded:
        indices = (np.arange(rows)[:, None] + np.arange(-ROW // 2, ROW // 2)) % rows
    else:
        indices = np.sort(rng.integers(0, rows, (rows, ROW)))
    return _race_product(indices, uniform_f32().astype(dtype), rng)


def _race_product(indices: Any, data: Any, rng: np.random.Generator) -> Row:
    """`indices` has a row for each of the matrix's."""
    (rows, entries), dtype = indices.shape, data.dtype
    lists = np.arange(rows + 1, dtype="i4") * entries, indices.astype("i4").ravel(), data
    matrix, x, out = wf.CSR(*lists, shape=(rows, rows)), rng.random(rows).astype(dtype), np.empty(rows, dtype)
    peers: dict[str, Call] = {}
    if installed("scipy"):
        theirs = installed("scipy.sparse").csr_array(lists[::-1], shape=matrix.shape)
        peers["SciPy"] = lambda: theirs @ x
    is_right = answers.close_to(np, (x[indices] * data.reshape(rows, entries)).sum(1, "f8"), 1e-5)
    traffic = sum(array.nbytes for array in (*lists, x, out))
    return Row(lambda: wf.spmv(matrix, x, out=out), is_right, peers, traffic, speedups={"SciPy": 1.5})


def _stencil() -> Row:
    """The Laplacian of a periodic grid, which has five entries a row."""
    side, rng = 2048, np.random.default_rng(2)
    rows = side * side
    indices = np.sort((np.arange(rows)[:, None] + [-side, -1, 0, 1, side]) % rows).astype("i4")
    return _race_product(indices, rng.random(indices.size), rng)


def _named(how: str) -> Row:
    """Segments of 0 to 64 items. Grouping is part of the time."""
    x, offsets = uniform_f32(), np.unique(shapes.offsets_of(np, shapes.uniform(64), COUNT))
    ids, segments = answers.segment_ids(np, offsets), len(offsets) - 1
    if how == "shuffled ids":
        np.random.default_rng(2).shuffle(ids)
    calls: dict[str, Call] = {
        "ranges": lambda: wf.segment_reduce(x, wf.Segments.from_ranges(offsets[:-1], offsets[1:])),
        "keys": lambda: wf.reduce_by_key(ids, x)[1],
        "shuffled ids": lambda: wf.segment_reduce(x, wf.Segments.from_ids(ids, segments)),
    }
    peers: dict[str, Call] = {"np.bincount": lambda: np.bincount(ids, x)}
    return Row(calls[how], answers.close_to(np, np.bincount(ids, x), 1e-5), peers)


def rows() -> dict[str, Callable[[], Row]]:
    rows: dict[str, Callable[[], Row]] = {
        f"sum by {how}": functools.partial(_named, how) for how in ("ranges", "keys", "shuffled ids")
    }
    for name, dtype in (("f32", "f4"), ("f64", "f8")):
        rows |= {
            f"SpMV {name}, {how}": functools.partial(_product, how == "banded", dtype) for how in ("banded", "random")
        }
    return rows | {"SpMV f64, 5-point stencil": _stencil}
