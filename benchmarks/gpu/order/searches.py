"""The GPU's searches and merges."""

import functools
from collections.abc import Callable

import cupy as cp

import warpfold as wf

from ...race import LEVEL, Call, Row
from .. import cub
from ..card import COUNT, cub_library, torch, uniform_f32
from ..filters import equal_to

KEYS = 2**26


def _search(length: int, are_sorted: bool, power: int, speedup: float) -> Row:
    """The items and the keys are uniform numbers to a `power`."""
    table, keys = cp.sort(uniform_f32()[-length:] ** power), uniform_f32()[:KEYS] ** power
    keys, out, peers = cp.sort(keys) if are_sorted else keys, cp.empty(KEYS, "i8"), dict[str, Call]()
    if cub_library:
        peers["CUB"] = cub.peer(cub_library, "search_f32", out, table, keys, out, length, KEYS)
    if torch:
        peers["PyTorch"] = functools.partial(torch.searchsorted, *map(torch.from_dlpack, (table, keys)))
    is_right = equal_to(cp.searchsorted(table, keys))
    return Row(lambda: wf.searchsorted(table, keys, out=out), is_right, peers, speedups={"any": speedup})


def _merge() -> Row:
    x, half = uniform_f32(), COUNT // 2
    a, b, out = cp.sort(x[:half]), cp.sort(x[half:]), cp.empty_like(x)
    peers = {"CUB": cub.peer(cub_library, "merge_f32", out, a, b, out, half, half)} if cub_library else {}
    return Row(lambda: wf.merge(a, b, out=out), equal_to(cp.sort(x)), peers, 2 * x.nbytes, None, LEVEL, ceiling="copy")


def rows() -> dict[str, Callable[[], Row]]:
    row, tables = functools.partial, {"1,000": (1_000, 1.5), "2^20": (2**20, 2), "2^26": (2**26, 2)}
    return {
        **{
            f"search for {kind} keys among {name}": row(_search, length, kind == "sorted", 1, speedup)
            for kind in ("random", "sorted")
            for name, (length, speedup) in tables.items()
        },
        "search for skewed keys among 2^20": row(_search, 2**20, False, 8, LEVEL["any"]),
        "merge": _merge,
    }
