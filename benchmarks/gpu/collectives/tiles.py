"""Block loads, stores, exchanges, adjacent differences, head flags and histograms."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ...race import Row
from .cases import Case, as_striped, how_often, launcher, listed, race, repeated, repeats

_TILES, _BINS = 16, 256
_MOVES = ["direct", "vectorised", "transposed", "warp-transposed"]


def _expected(job: str, x: Any, threads: int, valid: int) -> Any:
    """What the kernel makes of the tiles `x`. It loads and stores in striped order, unless the collective does."""
    held, is_valid = as_striped(x, x.shape[1] // threads).copy(), np.arange(x.shape[1]) < valid
    if job.endswith("LOAD") or job == "TO_BLOCKED":
        return as_striped(x * is_valid, threads)
    if job.endswith("STORE") or job == "TO_STRIPED":
        return held * is_valid
    if job == "HISTOGRAM":
        held[:, :: x.shape[1] // threads] = [np.bincount(tile, minlength=_BINS) for tile in x]
    elif job == "DIFFERENCES":
        held[:, 1:] = np.diff(held)
    else:
        held[:, 1:], held[:, 0] = np.diff(held) != 0, 1
    return as_striped(held, threads)


def _row(case: Case, rounds: int, shift: int = 0, distinct: int = _BINS) -> Row:
    (job, dtype), threads, size = case[:2], int(case[2]), int(case[2]) * int(case[3])
    tiles = np.random.default_rng(0).integers(0, 3 if job == "HEAD_FLAGS" else distinct, (_TILES, size)).astype(dtype)
    copies = (2**28 // tiles.itemsize if rounds == 1 else 2**24) // tiles.size
    valid = size * 7 // 8 + 1 if "PARTIAL" in job else size
    x = repeated(tiles, copies, shift * job.endswith("LOAD"))
    y = repeated(np.zeros_like(tiles), copies, shift * job.endswith("STORE"))
    is_right = functools.partial(repeats, tiles=_expected(job, tiles, threads, valid))
    algorithms = _MOVES if job.endswith(("LOAD", "STORE")) else ["atomics", "sort"] if job == "HISTOGRAM" else None
    return race(launcher("tiles", case, y, x, y, x.size, valid, rounds), is_right, algorithms)


def rows() -> dict[str, Callable[[], Row]]:
    rows: dict[str, Callable[[], Row]] = {}
    for case in listed("tiles"):
        job, dtype, threads, items = case
        name = f"collective block {job.lower().replace('_', ' ')}, {np.dtype(dtype)}, {threads} x {items}"
        if job.endswith(("LOAD", "STORE")):
            rows[f"{name}, aligned"] = functools.partial(_row, case, 1)
            rows[f"{name}, misaligned"] = functools.partial(_row, case, 1, shift=1)
        else:
            rows |= {f"{name}, {how_often(rounds)}": functools.partial(_row, case, rounds) for rounds in (1, 64)}
        if job == "HISTOGRAM":
            rows[f"{name}, one bin, 64 times"] = functools.partial(_row, case, 64, distinct=1)
    return rows
