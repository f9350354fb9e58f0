"""The GPU's sorts: of whole arrays beside CUB's radix sort, and of segments beside its stable segmented sort."""

import functools
from collections.abc import Callable
from typing import Any

import cupy as cp

import warpfold as wf

from ... import answers, shapes
from ...race import LEVEL, Call, Row
from .. import cub
from ..card import COUNT, cub_library, torch, uniform_f32

RAGGED = 2**26
# No keys may take longer than 1.1 times CUB's time.
WORST = 1 / 1.1


def _uniform(dtype: str, count: int) -> Any:
    return cp.random.default_rng(5).integers(0, 2**32, count * cp.dtype(dtype).itemsize // 4, "u4").view(dtype)


def _normal(count: int) -> Any:
    return cp.random.default_rng(5).standard_normal(count, "f4")


def _clumped(dtype: str, spread: int, count: int, size: int = 128) -> Any:
    """Clumps of about `size` keys, each within `spread` of its centre. From afar they look evenly spread."""
    draws = cp.random.default_rng(6).integers(0, count // size * spread, count)
    return _uniform(dtype, count // size)[draws // spread] ^ (draws % spread).astype(dtype)


KEYS: dict[str, Callable[[int], Any]] = {
    "uniform u32": functools.partial(_uniform, "u4"),
    "uniform u64": functools.partial(_uniform, "u8"),
    "u64 under 10^6": lambda count: _uniform("u8", count) % 10**6,
    "normal f32": _normal,
    "f32 by Zipf's law": lambda count: cp.floor(2 ** (24 * uniform_f32()[:count])),
    "sorted f32": lambda count: cp.sort(_normal(count)),
    "reversed f32": lambda count: -cp.sort(_normal(count)),
    "few distinct u32": lambda count: (_uniform("u4", count) >> 28) * cp.uint32(0x0F1E2D3B),
    "u32, half of them equal": lambda count: cp.where(uniform_f32()[:count] < 0.5, cp.uint32(9), _uniform("u4", count)),
    "u32 in two clusters": lambda count: _uniform("u4", count) & cp.uint32(0x8003FFFF),
    "u32, 128 copies of each": functools.partial(_clumped, "u4", 1),
    "u64, 128 copies of each": functools.partial(_clumped, "u8", 1),
    "u32 in clumps of 128": functools.partial(_clumped, "u4", 4),
    "u64 in clumps of 128": functools.partial(_clumped, "u8", 256),
    "u32 in clumps of 24": functools.partial(_clumped, "u4", 4, size=24),
    "u32 in clumps of 10": functools.partial(_clumped, "u4", 4, size=10),
}


def _is_stable_order(x: Any, order: Any, ids: Any = None) -> bool:
    """Whether `order` stays within each of the `ids`, and keys and then positions rise along it."""
    keys = x[order]
    rises = (keys[1:] > keys[:-1]) | ((keys[1:] == keys[:-1]) & (order[1:] > order[:-1]))
    return bool(rises.all() if ids is None else (rises | (ids[1:] != ids[:-1])).all() and (ids[order] == ids).all())


def _flat(name: str, has_values: bool, count: int, speedup: float) -> Row:
    x = KEYS[name](count)
    outs, tag = (cp.empty_like(x), cp.empty(count, "u4")), f"{x.dtype.kind}{8 * x.itemsize}"
    expected, values, peers = cp.sort(x), cp.arange(count if has_values else 0, dtype="u4"), {}
    if cub_library and has_values:
        peers["CUB"] = cub.peer(cub_library, f"radix_pairs_{tag}", outs, x, outs[0], values, outs[1], count)
    elif cub_library:
        peers["CUB"] = cub.peer(cub_library, f"radix_keys_{tag}", outs[0], x, outs[0], count)

    def is_right(found: Any) -> bool:
        """It also wipes the answer, so that no contestant can pass on another's."""
        keys, order = found if has_values else (found, None)
        right = bool((keys == expected).all()) and (order is None or _is_stable_order(x, order))
        outs[0].fill(0), outs[1].fill(0)
        return right

    ours: Call = (
        functools.partial(wf.sort_by_key, x, values, out=outs) if has_values else lambda: wf.sort(x, out=outs[0])
    )
    return Row(ours, is_right, peers, speedups={"any": speedup})


def _ragged(law: shapes.Law | int, gives_indices: bool, speedup: float) -> Row:
    """A number stands for rows of that length."""
    is_rows = isinstance(law, int)
    count = RAGGED // law * law if isinstance(law, int) else RAGGED
    offsets = cp.arange(0, count + 1, law, "i4") if isinstance(law, int) else shapes.offsets_of(cp, law, count)
    x, ids = uniform_f32()[:count], answers.segment_ids(cp, offsets)
    # These keys are not negative, so their bits are in their order.
    expected = cp.sort(ids.astype("u8") << 32 | x.view("u4")).astype("u4").view("f4")
    keys, order, theirs, peers = cp.empty_like(x), cp.empty(count, "i8"), cp.empty(count, "u4"), {}
    cut = offsets, len(offsets) - 1, count
    if cub_library and gives_indices:
        peers["CUB"] = cub.peer(
            cub_library, "seg_pairs_f32", theirs, x, keys, cp.arange(count, dtype="u4"), theirs, *cut
        )
    elif cub_library:
        peers["CUB"] = cub.peer(cub_library, "seg_keys_f32", keys, x, keys, *cut)
    if torch and is_rows:
        table = torch.from_dlpack(x).reshape(-1, law)
        peers["PyTorch"] = lambda: torch.sort(table, stable=True).values

    def ours() -> Any:
        if isinstance(law, int):
            return wf.sort(x.reshape(-1, law), out=keys.reshape(-1, law))
        if gives_indices:
            return wf.segment_argsort(x, offsets, absolute=True, check=False, out=order)
        return wf.segment_sort(x, offsets, check=False, out=keys)

    def is_right(found: Any) -> bool:
        found = cp.asarray(found).ravel()
        right = _is_stable_order(x, found, ids) if gives_indices else bool((found == expected).all())
        found.fill(0)
        return right

    return Row(ours, is_right, peers, speedups={"any": speedup})


def rows() -> dict[str, Callable[[], Row]]:
    row, level = functools.partial, LEVEL["any"]
    of_keys = dict.fromkeys(KEYS, WORST) | {"uniform u32": 1.5, "uniform u64": 2.2, "normal f32": 1.25}
    of_keys |= {"f32 by Zipf's law": level, "sorted f32": level}
    of_pairs = {"uniform u32": level, "uniform u64": 1.7, "u64 under 10^6": 2.2, "u64 in clumps of 128": WORST}
    lengths: dict[str, tuple[shapes.Law, float, float]] = {
        "0..8": (shapes.uniform(8), level, level),
        "0..64": (shapes.uniform(64), level, level),
        "0..512": (shapes.uniform(512), 10, 8),
        "0..8192": (shapes.uniform(8192), 1.4, 1.3),
        "0..2^21": (shapes.uniform(2**21), 4.5, 4.5),
        "power law": (shapes.power_law, 9, 9),
        "one of 2^25, the rest of 8": (shapes.one_giant, 70, 70),
    }
    widths = {8: level, 100: level, 1024: 1.8, 2**17: 1.5}
    return {
        **{f"sort, {name}": row(_flat, name, False, COUNT, speedup) for name, speedup in of_keys.items()},
        **{f"sort of pairs, {name}": row(_flat, name, True, COUNT, speedup) for name, speedup in of_pairs.items()},
        **{f"sort of 2^{n} pairs, normal f32": row(_flat, "normal f32", True, 2**n, level) for n in (16, 20, 24)},
        **{f"ragged sort, {name}": row(_ragged, law, False, speedup) for name, (law, speedup, _) in lengths.items()},
        **{f"ragged argsort, {name}": row(_ragged, law, True, speedup) for name, (law, _, speedup) in lengths.items()},
        **{f"sort along rows of {width}": row(_ragged, width, False, speedup) for width, speedup in widths.items()},
    }
