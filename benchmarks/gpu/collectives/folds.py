"""Warp and block reductions and scans."""

import functools
from collections.abc import Callable
from typing import Any

import cupy as cp

from ...race import Row
from ..card import uniform_f32
from .cases import Case, how_often, launcher, listed, race

_ALGORITHMS = {
    "BLOCK_SUM": ["commutative raking", "raking", "warp reductions"],
    "BLOCK_SCAN": ["raking", "memoized raking", "warp scans"],
    "BLOCK_EXCLUSIVE_SCAN": ["raking", "memoized raking", "warp scans"],
}


def _row(case: Case, rounds: int) -> Row:
    (job, dtype), (threads, items, lanes) = case[:2], map(int, case[2:])
    # Small whole numbers, whose sums are exact in any order.
    x = (uniform_f32()[: 2**26 if rounds == 1 else 2**22 * items] * 9).astype("i4").astype(dtype)
    groups = x.reshape(-1, lanes if job.startswith("WARP") else threads * items)
    y, running = cp.empty_like(groups), cp.cumsum(groups, 1, dtype)

    def is_right(found: Any) -> bool:
        """It also wipes the answer, so that no contestant can pass on another's."""
        if job.endswith("SUM"):
            right = bool((found[:, 0] == running[:, -1]).all())
        else:
            right = bool((found == (running - groups if "EXCLUSIVE" in job else running)).all())
        y.fill(0)
        return right

    return race(launcher("folds", case, y, x, y, x.size, rounds), is_right, _ALGORITHMS.get(job))


def rows() -> dict[str, Callable[[], Row]]:
    rows: dict[str, Callable[[], Row]] = {}
    for case in listed("folds"):
        job, dtype, threads, items, lanes = case
        shape = f"{lanes} lanes" if job.startswith("WARP") else f"{threads} x {items}"
        for rounds in (1, 64):
            name = f"collective {job.lower().replace('_', ' ')}, {cp.dtype(dtype)}, {shape}, {how_often(rounds)}"
            rows[name] = functools.partial(_row, case, rounds)
    return rows
