"""The CPU's reductions."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import warpfold as wf

from .. import answers, shapes
from ..race import Call, Row
from .host import COUNT, numba, parallel, torch, uniform_f32


def _ragged_loop(x: Any, offsets: Any, out: Any) -> Any:
    for segment in numba.prange(len(out)):
        total = np.float32(0)
        # Unsigned indices need no test for wrap-around, so the loop vectorises.
        for i in range(np.uint64(offsets[segment]), np.uint64(offsets[segment + 1])):
            total += x[i]
        out[segment] = total
    return out


def _flat(op: str, dtype: str, share: float | None, speedup: float) -> Row:
    # Centred, so that a sum of halves does not overflow.
    x = uniform_f32() if dtype == "f4" else (uniform_f32() - 0.5).astype(dtype)
    expected = getattr(np, op)(x.astype("f8"))
    out = np.empty((), "i8" if op == "argmax" else dtype)
    peers: dict[str, Call] = {"NumPy": lambda: getattr(np, op)(x)}
    if torch:
        peers["PyTorch"] = getattr(torch.from_numpy(x), op)
    rtol = 0 if op != "sum" else 1e-5 if dtype == "f4" else 0.05
    is_right = answers.close_to(np, expected, rtol, 0)
    return Row(lambda: wf.reduce(x, op, out=out), is_right, peers, x.nbytes, share, {"NumPy": speedup})


def _along(axis: int) -> Row:
    x = uniform_f32()[: COUNT // 3 * 3].reshape(-1, 3)
    out, theirs = wf.sum(x, axis), wf.sum(x, axis)
    is_close = answers.close_to(np, x.sum(axis, "f8"), 1e-5)
    peers: dict[str, Call] = {"NumPy": lambda: np.sum(x, axis, out=theirs)}
    if torch:
        peers["PyTorch"] = functools.partial(torch.from_numpy(x).sum, axis)

    def is_right(found: Any) -> bool:
        # Down a column NumPy adds in one chain, and drifts.
        return bool(np.allclose(found, out, rtol=0.01)) if found is theirs else is_close(found)

    return Row(lambda: wf.sum(x, axis, out=out), is_right, peers, x.nbytes + out.nbytes, speedups={"NumPy": 15})


def _ragged(x: Any, offsets: Any, speedups: dict[str, float]) -> Row:
    out, theirs, empty = np.empty(len(offsets) - 1, "f4"), np.empty(len(offsets) - 1, "f4"), offsets[1:] == offsets[:-1]
    starts = np.minimum(offsets[:-1], len(x) - 1).astype(np.intp)
    is_close = answers.close_to(np, answers.segment_sums(np, x, offsets), 1e-4, 1e-3)

    def is_right(found: Any) -> bool:
        # reduceat gives an empty segment its next item. Mending that is not charged to it.
        return is_close(np.where(empty, 0, found) if found is theirs else found)

    peers: dict[str, Call] = {"np.add.reduceat": lambda: np.add.reduceat(x, starts, out=theirs)}
    if numba:
        peers["Numba"] = functools.partial(parallel(_ragged_loop), x, offsets, np.empty_like(out))
    if torch:
        tensor, bounds = torch.from_numpy(x), torch.from_numpy(offsets)
        peers["PyTorch"] = lambda: torch.segment_reduce(tensor, "sum", offsets=bounds, unsafe=True)
    traffic = x.nbytes + offsets.nbytes + out.nbytes
    return Row(lambda: wf.segment_reduce(x, offsets, out=out), is_right, peers, traffic, speedups=speedups)


def _uniform_ragged(mean: int, speedup: float) -> Row:
    offsets = shapes.offsets_of(np, shapes.uniform(2 * mean), COUNT)
    return _ragged(uniform_f32(), offsets, {"np.add.reduceat": speedup, "Numba": 1})


def _real_ragged(path: Path) -> Row:
    return _ragged(*shapes.tiled(np, path, COUNT), speedups={})


def _small() -> Row:
    x, out = uniform_f32()[:100], np.empty((), "f4")
    is_right = answers.close_to(np, x.sum(dtype="f8"), 1e-6)
    return Row(lambda: wf.sum(x, out=out), is_right, {"NumPy": lambda: np.sum(x)}, speedups={"NumPy": 1 / 1.5})


def _small_with(option: str) -> Row:
    """These allocate their results, and may take twice as long as NumPy's plain sum."""
    x, offsets = uniform_f32()[:100], np.arange(0, 101, 10)
    segments, sums = wf.Segments(offsets), x.reshape(10, 10).sum(1, "f8")
    ours, expected = {
        "kept segments": (lambda: wf.segment_reduce(x, segments), sums),
        "checked offsets": (lambda: wf.segment_reduce(x, offsets), sums),
        "a tuple of operators": (lambda: wf.reduce(x, ("min", "max", "mean")), [x.min(), x.max(), x.mean(dtype="f8")]),
    }[option]
    is_right, is_sum = (functools.partial(np.allclose, it) for it in (expected, sums.sum()))
    return Row(ours, is_right, {"NumPy": lambda: np.sum(x)}, speedups={"NumPy": 1 / 2}, is_peer_right=is_sum)


def rows() -> dict[str, Callable[[], Row]]:
    row = functools.partial
    return {
        **{f"{op} f32": row(_flat, op, "f4", 0.85, 1.4) for op in ("sum", "max", "argmax")},
        "sum f16": row(_flat, "sum", "f2", None, 15),
        **{f"ragged sum, mean {n}": row(_uniform_ragged, n, times) for n, times in ((4, 4), (32, 3), (1000, 2))},
        **{f"ragged sum, {name}": row(_real_ragged, path) for name, path in shapes.real_data().items()},
        "rows of 3": row(_along, 1),
        "axis 0 of 3 columns": row(_along, 0),
        "sum of 100 items": _small,
        **{
            f"100 items with {it}": row(_small_with, it)
            for it in ("kept segments", "checked offsets", "a tuple of operators")
        },
    }
