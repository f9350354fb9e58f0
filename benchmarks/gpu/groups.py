"""The GPU's reductions by id, distinct keys and grids."""

import functools
from collections.abc import Callable
from typing import Any

import cupy as cp

import warpfold as wf

from .. import answers
from ..race import LEVEL, Call, Row
from .card import torch, uniform_f32

ITEMS = 2**26


def _by_id(groups: int, op: Any = "sum", dtype: str = "f4", power: int = 1, **targets: Any) -> Row:
    rng = cp.random.default_rng(3)
    ids, x = (rng.random(ITEMS) ** power * groups).astype("i4"), rng.standard_normal(ITEMS, dtype)
    counts, sums = cp.bincount(ids, minlength=groups), cp.bincount(ids, x.astype("f8"), groups)
    greatest = cp.full(groups, -cp.inf, dtype)
    cp.maximum.at(greatest, ids, x)
    variances = cp.bincount(ids, (x - (sums / counts)[ids]) ** 2, groups) / counts
    right = {"sum": sums, "max": greatest, "count": counts, "mean": sums / counts, "var": variances}
    expected = cp.stack([right[it] for it in op]) if isinstance(op, tuple) else right[op]
    is_close = answers.close_to(cp, expected, 1e-4, 1e-2 if op == "sum" else 1e-5)
    ours = functools.partial(wf.reduce_by_id, ids, x, groups, op, check=False)
    # A count reads no items.
    traffic = ids.nbytes + (0 if op == "count" else x.nbytes)
    row = Row(ours, lambda it: is_close(cp.stack(it) if isinstance(it, tuple) else it), {}, traffic, **targets)
    if torch and op == "sum":
        indices, tensor = map(torch.from_dlpack, (ids, x))
        row.peers["PyTorch"] = lambda: tensor.new_zeros(groups).index_add_(0, indices, tensor)
        # It adds in one chain.
        row.is_peer_right = answers.close_to(cp, expected, 2e-2, 1)
    return row


def _wide(rows: int, width: int, groups: int, speedup: float) -> Row:
    x, ids = (
        uniform_f32()[: rows * width].reshape(rows, width),
        cp.random.default_rng(3).integers(0, groups, rows, "i4"),
    )
    expected, peers = cp.zeros((groups, width)), dict[str, Call]()
    cp.add.at(expected, ids, x.astype("f8"))
    if torch:
        indices, tensor = map(torch.from_dlpack, (ids, x))
        peers["PyTorch"] = lambda: tensor.new_zeros(groups, width).index_add_(0, indices, tensor)
    ours = functools.partial(wf.reduce_by_id, ids, x, groups, check=False)
    return Row(ours, answers.close_to(cp, expected, 1e-3), peers, speedups={"any": speedup})


def _unique(spread: int, speedup: float) -> Row:
    keys, peers = cp.random.default_rng(3).integers(0, spread, ITEMS) * 7919, dict[str, Call]()
    expected = cp.unique(keys, return_inverse=True)
    if torch:
        peers["PyTorch"] = functools.partial(torch.unique, torch.from_dlpack(keys), return_inverse=True)

    def is_right(found: Any) -> bool:
        return all(cp.array_equal(cp.asarray(ours), theirs) for ours, theirs in zip(found, expected, strict=True))

    return Row(lambda: wf.unique(keys, return_inverse=True), is_right, peers, speedups={"any": speedup})


def _grid() -> Row:
    x, y = uniform_f32().reshape(2, -1)
    # The edges are multiples of 2^-8, so these products are exact. The last bin holds its upper edge.
    across, down = (cp.minimum(it * 256, 255).astype("i4") for it in (x, y))
    is_right = answers.close_to(cp, cp.bincount(across * 256 + down, minlength=2**16), 0, 0)
    return Row(lambda: wf.histogramdd((x, y), 256, [(0, 1)] * 2)[0], is_right, {}, 2 * x.nbytes, 0.7)


def rows() -> dict[str, Callable[[], Row]]:
    row = functools.partial
    return {
        **{f"sum by id, {it:,} groups": row(_by_id, it, share=0.75) for it in (16, 1024, 8192)},
        **{f"sum by id, 2^{it} groups": row(_by_id, 2**it, speedups=LEVEL) for it in (16, 20)},
        "sum by id, 2^20 groups, skewed": row(_by_id, 2**20, power=8, speedups={"any": 20}),
        **{f"{it} by id, 1,024 groups": row(_by_id, 1024, it, share=0.75) for it in ("max", "count", "mean")},
        "sum of f64 by id, 1,024 groups": row(_by_id, 1024, "sum", "f8", share=0.375),
        "count, mean and var by id, 1,024 groups": row(_by_id, 1024, ("count", "mean", "var"), share=0.375),
        **{f"sum by id, {it} wide": row(_wide, ITEMS // it, it, 2**16, 1.7) for it in (16, 128)},
        "sum by id, 3 wide, 1,024 groups": row(_wide, ITEMS // 3, 3, 1024, 1),
        "sum by id, 10,000 x 64 to 2,700 groups": row(_wide, 10_000, 64, 2700, 0.5),
        **{
            f"unique with the inverse, among 10^{it}": row(_unique, 10**it, by)
            for it, by in ((3, 10), (6, 4), (8, 1.5))
        },
        "histogramdd, 256 x 256 even bins": _grid,
    }
