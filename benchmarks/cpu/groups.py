"""The CPU's reductions by id, distinct keys and grids. Every contestant allocates its result."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import warpfold as wf

from .. import answers
from ..race import Call, Row, installed
from .host import COUNT, numba, parallel, torch, uniform_f32

KEYS = 2**24

pandas = installed("pandas")
polars = installed("polars")


def _ids(groups: int, power: int, dtype: str) -> Any:
    return (np.random.default_rng(3).random(COUNT) ** power * groups).astype(dtype)


def _privatised_sums(ids: Any, x: Any, groups: int, threads: int) -> Any:
    tables, share = np.zeros((threads, groups)), -(-len(x) // threads)
    for thread in numba.prange(threads):
        for i in range(thread * share, min(len(x), (thread + 1) * share)):
            tables[thread, ids[i]] += x[i]
    return tables.sum(axis=0)


def _sum(groups: int, power: int = 1, dtypes: tuple[str, str] = ("i4", "f4")) -> Row:
    ids, x = _ids(groups, power, dtypes[0]), uniform_f32().astype(dtypes[1], copy=False)
    peers: dict[str, Call] = {"np.bincount": lambda: np.bincount(ids, x, groups)}
    if numba:
        peers["Numba"] = functools.partial(parallel(_privatised_sums), ids, x, groups, numba.get_num_threads())
    if torch:
        indices, tensor = torch.from_numpy(ids), torch.from_numpy(x)
        peers["PyTorch"] = lambda: tensor.new_zeros(groups).index_add_(0, indices, tensor)
    is_right, speedups = answers.close_to(np, np.bincount(ids, x, groups), 1e-6), {"np.bincount": 1.5, "any": 1}
    row = Row(lambda: wf.reduce_by_id(ids, x, groups), is_right, peers, ids.nbytes + x.nbytes, None, speedups)
    # PyTorch adds in one chain of the items' type.
    row.is_peer_right = answers.close_to(np, np.bincount(ids, x, groups), 5e-2)
    return row


def _moments(groups: int) -> Row:
    ids, x = _ids(groups, 1, "i4"), uniform_f32()
    counts = np.bincount(ids)
    means = np.bincount(ids, x) / counts
    expected = counts, means, np.bincount(ids, (x - means[ids]) ** 2) / counts
    peers: dict[str, Call] = {}
    if polars:
        table, column = polars.DataFrame({"id": ids, "x": x}), polars.col("x")
        each = {"count": column.count(), "mean": column.mean(), "var": column.var(0)}
        peers["Polars"] = lambda: table.group_by("id").agg(**each).sort("id").drop("id").to_numpy().T
    ours = functools.partial(wf.reduce_by_id, ids, x, groups, ("count", "mean", "var"))
    return Row(ours, answers.close_to(np, expected, 1e-4), peers, speedups={"any": 1})


def _unique(spread: int) -> Row:
    keys = np.random.default_rng(3).integers(0, spread, KEYS) * 7919
    expected = np.unique(keys, return_inverse=True)
    peers: dict[str, Call] = {"NumPy": lambda: np.unique(keys, return_inverse=True)}
    if pandas:
        peers["pandas"] = lambda: pandas.factorize(keys, sort=True)[::-1]

    def is_right(found: Any) -> bool:
        return all(map(np.array_equal, found, expected))

    return Row(lambda: wf.unique(keys, return_inverse=True), is_right, peers, speedups={"NumPy": 4, "pandas": 1})


def _grid() -> Row:
    x, y = uniform_f32().reshape(2, -1)
    ranges = [(0, 1)] * 2
    peers: dict[str, Call] = {"NumPy": lambda: np.histogramdd((x, y), 256, ranges)[0]}
    if torch:
        points = torch.from_numpy(np.stack([x, y], 1))
        peers["PyTorch"] = lambda: torch.histogramdd(points, 256, range=[0, 1, 0, 1]).hist
    is_right = answers.close_to(np, peers["NumPy"](), 0, 0)
    return Row(lambda: wf.histogramdd((x, y), 256, ranges)[0], is_right, peers, 4 * COUNT, None, {"any": 1})


def rows() -> dict[str, Callable[[], Row]]:
    row = functools.partial
    return {
        **{f"sum by id, {it:,} groups": row(_sum, it) for it in (16, 8192, 2**16, 2**20)},
        f"sum by id, {2**20:,} groups, skewed": row(_sum, 2**20, 8),
        **{f"sum of f64 by i64 id, {it:,} groups": row(_sum, it, 1, ("i8", "f8")) for it in (1024, 2**20)},
        "count, mean and var by id, 8,192 groups": row(_moments, 8192),
        **{f"unique with the inverse, among {it:,}": row(_unique, it) for it in (10**3, 10**6, 10**8)},
        "histogramdd, 256 x 256 even bins": _grid,
    }
