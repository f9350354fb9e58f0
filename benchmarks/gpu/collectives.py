"""The warp and block collectives beside CUB's, in the kernels of `collectives.cu`."""

import ctypes
import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cupy as cp

from ..race import Call, Row
from . import cub
from .card import uniform_f32

_ALGORITHMS = {
    "BLOCK_SUM": ["commutative raking", "raking", "warp reductions"],
    "BLOCK_SCAN": ["raking", "memoized raking", "warp scans"],
    "BLOCK_EXCLUSIVE_SCAN": ["raking", "memoized raking", "warp scans"],
}


def _row(case: tuple[str, ...], rounds: int) -> Row:
    library = cub.build(cp.cuda.Device().compute_capability, "collectives")
    (job, dtype), (threads, items, lanes) = case[:2], map(int, case[2:])
    # Small whole numbers, whose sums are exact in any order.
    x = (uniform_f32()[: 2**26 if rounds == 1 else 2**22 * items] * 9).astype("i4").astype(dtype)
    groups = x.reshape(-1, lanes if job.startswith("WARP") else threads * items)
    y, function = cp.empty_like(groups), getattr(ctypes.CDLL(str(library)), "_".join(case))
    running = cp.cumsum(groups, 1, dtype)

    def run(contestant: int) -> Any:
        if status := function(*map(ctypes.c_int64, (x.data.ptr, y.data.ptr, x.size)), rounds, contestant):
            raise RuntimeError(f"the launch failed with status {status}")
        return y

    def is_right(found: Any) -> bool:
        """It also wipes the answer, so that no contestant can pass on another's."""
        if job.endswith("SUM"):
            right = bool((found[:, 0] == running[:, -1]).all())
        else:
            right = bool((found == (running - groups if "EXCLUSIVE" in job else running)).all())
        y.fill(0)
        return right

    names = [f"CUB {it}" for it in _ALGORITHMS[job]] if job in _ALGORITHMS else ["CUB"]
    peers: dict[str, Call] = {name: functools.partial(run, index) for index, name in enumerate(names, 1)}
    return Row(functools.partial(run, 0), is_right, peers, speedups={"any": 1 / 1.05}, sample_seconds=0.004)


def rows() -> dict[str, Callable[[], Row]]:
    rows: dict[str, Callable[[], Row]] = {}
    if not cub.find_nvcc():
        return rows
    cases = re.findall(
        r"^CASE\((\w+), (\w+), (\d+), (\d+), (\d+)\)", Path(__file__).with_suffix(".cu").read_text(), re.M
    )
    for case in cases:
        job, dtype, threads, items, lanes = case
        shape = f"{lanes} lanes" if job.startswith("WARP") else f"{threads} x {items}"
        for rounds in (1, 64):
            name = f"collective {job.lower().replace('_', ' ')}, {cp.dtype(dtype)}, {shape}, {rounds} times"
            rows[name] = functools.partial(_row, case, rounds)
    return rows
