"""The GPU's reductions."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cupy as cp
import numpy as np

import warpfold as wf
from warpfold import _native
from warpfold._call.fold import Fold

from .. import answers, shapes
from ..race import LEVEL, Call, Row
from . import cub
from .card import COUNT, cub_library, first_call, items_of, scratch_limit, torch, uniform_f32


def scratch(x: Any, op: str, segments: Any = None, axes: list[int] | None = None) -> tuple[int, int]:
    return _native.scratch_size(x, Fold(op), axes, segments), scratch_limit(x)


def _flat(op: str, dtype: str, share: float, cub_name: str) -> Row:
    x = items_of(dtype)
    expected = getattr(x.astype("c16" if dtype == "c8" else "f8"), op)()
    out = cp.empty_like(wf.reduce(x, op))
    peers: dict[str, Call] = {"CuPy": getattr(x, op)}
    if torch:
        peers["PyTorch"] = getattr(torch.as_tensor(x), op)
    if cub_library:
        theirs = cp.empty((), "f4" if dtype == "f2" else out.dtype)
        results = (cp.empty((), dtype), theirs) if op == "argmax" else (theirs,)
        peers["CUB"] = cub.peer(cub_library, cub_name, theirs, x, *results, len(x))
    rtol = 0 if op != "sum" or dtype == "u1" else 2e-3 if dtype == "f2" else 1e-5
    is_right = answers.close_to(cp, expected, rtol, 0)
    return Row(lambda: wf.reduce(x, op, out=out), is_right, peers, x.nbytes, share, LEVEL, scratch=scratch(x, op))


def _along(dtype: str, length: int, axis: int, share: float, has_peers: bool = True) -> Row:
    """Sums along one axis of rows of that length."""
    x = items_of(dtype)[: COUNT // length * length].reshape(-1, length)
    out = wf.sum(x, axis)
    # CuPy takes seconds over some of these shapes.
    expected = cp.asarray(torch.as_tensor(x).sum(axis, dtype=torch.float64)) if torch else x.sum(axis, "f8")
    is_right = answers.close_to(cp, expected, *{"u1": (0, 0), "f2": (2e-3, 2e-2)}.get(dtype, (1e-4, 0)))
    row = Row(lambda: wf.sum(x, axis, out=out), is_right, {}, x.nbytes + out.nbytes, share, LEVEL)
    row.scratch = scratch(x, "sum", axes=[axis])
    if not has_peers:
        row.sample_seconds = 0.002
        return row
    row.peers["CuPy"] = lambda: x.sum(axis)
    if torch:
        row.peers["PyTorch"] = functools.partial(torch.as_tensor(x).sum, axis)
    if cub_library and axis == 1:
        theirs = cp.empty_like(out)
        row.peers["CUB"] = cub.peer(cub_library, "rows_sum_f32", theirs, x, theirs, *x.shape)
    return row


def _layout(op: str, view: Callable[[Any], Any], axis: Any) -> Row:
    x = view(uniform_f32().reshape(2**14, 2**14))
    out = wf.reduce(x, op, axis=axis)
    is_right = answers.close_to(cp, getattr(cp.ascontiguousarray(x, "f8"), op)(axis), 1e-4 if op == "sum" else 0, 0)
    peers: dict[str, Call] = {"CuPy": lambda: getattr(x, op)(axis)}
    if torch and min(x.strides) >= 0:
        peers["PyTorch"] = functools.partial(getattr(torch.as_tensor(x), op), axis)
    return Row(lambda: wf.reduce(x, op, axis=axis, out=out), is_right, peers, x.nbytes + out.nbytes, None, LEVEL)


LAYOUTS: dict[str, tuple[str, Callable[[Any], Any], Any]] = {
    "sum, misaligned": ("sum", lambda x: x.ravel()[1:], None),
    "sum, transposed, axis 0": ("sum", lambda x: x.T, 0),
    "sum, reversed, axis 1": ("sum", lambda x: x[::-1, ::-1], 1),
    "sum, sliced, axis 0": ("sum", lambda x: x[:, 1:-2], 0),
    "sum, sliced, axis 1": ("sum", lambda x: x[:, 1:-2], 1),
    "sum, NCHW, all but C": ("sum", lambda x: x.reshape(-1, 64, 32, 32), (0, 2, 3)),
    "sum, [n, 1024, 2], axes 0 and 2": ("sum", lambda x: x.reshape(-1, 1024, 2), (0, 2)),
    "argmax, reversed": ("argmax", lambda x: x[::-1, ::-1], None),
    "argmax, transposed": ("argmax", lambda x: x.T, None),
    "argmax, transposed, axis 1": ("argmax", lambda x: x.T, 1),
}


def _wide(width: int, law: shapes.Law, share: float | None, order: str = "C") -> Row:
    x = uniform_f32()[: COUNT // width * width].reshape(-1, width, order=order)
    offsets = shapes.offsets_of(cp, law, len(x))
    out = cp.empty((len(offsets) - 1, width), "f4")
    peers: dict[str, Call] = {}
    if torch:
        tensor, bounds = torch.as_tensor(x), torch.as_tensor(offsets)
        peers["PyTorch"] = lambda: torch.segment_reduce(tensor, "sum", offsets=bounds, unsafe=True)
    is_right = answers.close_to(cp, answers.segment_sums(cp, x, offsets), 1e-3, 1e-3)

    def ours() -> Any:
        return wf.segment_reduce(x, wf.Segments(offsets, check=False), out=out)

    traffic = x.nbytes + offsets.nbytes + out.nbytes
    return Row(ours, is_right, peers, traffic, share, LEVEL, scratch=scratch(x, "sum", offsets))


def _ragged(x: Any, offsets: Any, op: str, share: float | None) -> Row:
    segments = len(offsets) - 1
    out, filled = cp.empty(segments, "f4" if op == "sum" else "i8"), offsets[1:] > offsets[:-1]
    expected = (answers.segment_sums if op == "sum" else answers.segment_argmax)(cp, x, offsets)
    rtol = 1e-4 if op == "sum" else 0
    peers: dict[str, Call] = {}
    narrow, theirs, by_key = (
        offsets.astype("i4"),
        cp.empty((segments, 1 if op == "sum" else 2), "f4"),
        cp.empty_like(out),
    )
    if cub_library:
        answer = theirs if op == "sum" else theirs.view("i4")[:, 0]
        peers["CUB"] = cub.peer(cub_library, f"seg_{op}_f32", answer, x, theirs, narrow, segments)
    if cub_library and op == "sum":
        # Its keys are given free, and it leaves empty segments out.
        arguments = (answers.segment_ids(cp, offsets), cp.empty(segments, "i4"), x, by_key, cp.empty(1, "i4"), len(x))
        peers["CUB by key"] = cub.peer(cub_library, "by_key_f32", by_key, *arguments)
    if torch and op == "sum":
        tensor, bounds = torch.as_tensor(x), torch.as_tensor(offsets)
        peers["PyTorch"] = lambda: torch.segment_reduce(tensor, "sum", offsets=bounds, unsafe=True)

    def is_right(found: Any) -> bool:
        if found is out:
            return answers.close_to(cp, expected, rtol, 1e-3)(found)
        # Peers have their own conventions for empty segments.
        found = found[: int(filled.sum())] if found is by_key else cp.asarray(found)[filled]
        return answers.close_to(cp, expected[filled], rtol, 1e-3)(found)

    def ours() -> Any:
        return wf.segment_reduce(x, wf.Segments(offsets, check=False), op, out=out)

    traffic = x.nbytes + offsets.nbytes + out.nbytes
    return Row(ours, is_right, peers, traffic, share, LEVEL, scratch=scratch(x, op, offsets))


def _drawn_ragged(law: shapes.Law, op: str, share: float | None) -> Row:
    return _ragged(uniform_f32(), shapes.offsets_of(cp, law, COUNT), op, share)


def _real_ragged(path: Path) -> Row:
    x, offsets = shapes.tiled(cp, path, COUNT)
    return _ragged(x, offsets, "sum", None)


def _small(count: int) -> Row:
    x = uniform_f32()[:count]
    is_right = answers.close_to(cp, x.sum(dtype="f8"), 1e-5)
    return Row(lambda: wf.sum(x), is_right, {"CuPy": lambda: cp.sum(x)}, speedups={"CuPy": 1})


LAWS: dict[str, tuple[shapes.Law, float]] = {
    "0..8": (shapes.uniform(8), 0.85),
    "0..64": (shapes.uniform(64), 0.88),
    "0..512": (shapes.uniform(512), 0.92),
    "0..8192": (shapes.uniform(8192), 0.95),
    "0..2^21": (shapes.uniform(2**21), 0.95),
    "power law": (shapes.power_law, 0.85),
    "one of 2^27, the rest of 8": (shapes.one_giant, 0.82),
    "90% empty": (shapes.mostly_empty, 0.82),
}


SWEEP_LENGTHS = [
    *(1, 2, 3, 4, 5, 7, 8, 13, 16, 17, 31, 32, 63, 64, 100, 129, 256, 257, 511, 700, 1000, 1024, 2047, 3001, 4096),
    *(4099, 10_001, 2**16, 2**16 + 1, 300_007, 2**20, 2**20 + 1, 2**22 - 1, 2**24 - 1, 2**24),
]


def sweep_rows() -> dict[str, Callable[[], Row]]:
    return {
        f"{np.dtype(dtype)}, axis {axis}, length {length}": functools.partial(_along, dtype, length, axis, 0.7, False)
        for dtype in ("u1", "f2", "f4", "f8")
        for axis in (1, 0)
        for length in SWEEP_LENGTHS
    }


def rows() -> dict[str, Callable[[], Row]]:
    row = functools.partial
    rows: dict[str, Callable[[], Row]] = {
        "sum f32": row(_flat, "sum", "f4", 0.97, "sum_f32"),
        "sum f64": row(_flat, "sum", "f8", 0.97, "sum_f64"),
        "sum complex64": row(_flat, "sum", "c8", 0.97, "sum_c64"),
        "max f32": row(_flat, "max", "f4", 0.96, "max_f32"),
        "argmax f32": row(_flat, "argmax", "f4", 0.96, "argmax_f32"),
        "sum f16": row(_flat, "sum", "f2", 0.92, "sum_f16"),
        "sum u8": row(_flat, "sum", "u1", 0.85, "sum_u8"),
        "argmax u8": row(_flat, "argmax", "u1", 0.85, "argmax_u8"),
    }
    rows |= {f"rows of {n}": row(_along, "f4", n, 1, 0.87 if n == 3 else 0.93) for n in (3, 16, 100, 1024, 2**20)}
    rows |= {f"axis 0 of {n} columns": row(_along, "f4", n, 0, 0.9) for n in (3, 1024)}
    rows |= {f"layout: {name}": row(_layout, *how) for name, how in LAYOUTS.items()}
    rows |= {f"ragged sum, {name}": row(_drawn_ragged, law, "sum", share) for name, (law, share) in LAWS.items()}
    rows |= {f"ragged sum, 0..2^{n}": row(_drawn_ragged, shapes.uniform(2**n), "sum", None) for n in (11, 17, 24)}
    for name in ("0..8", "0..512", "power law"):
        rows[f"ragged argmax, {name}"] = row(_drawn_ragged, LAWS[name][0], "argmax", 0.75)
    rows |= {f"ragged, 64 wide, {name}": row(_wide, 64, *LAWS[name]) for name in ("0..64", "power law")}
    rows |= {f"ragged, {n} wide, 0..64": row(_wide, n, shapes.uniform(64), None) for n in (2, 3, 8, 33, 1001, 4096)}
    rows["ragged, 64 wide, 0..64, Fortran order"] = row(_wide, 64, shapes.uniform(64), None, "F")
    rows |= {f"ragged sum, {name}": row(_real_ragged, path) for name, path in shapes.real_data().items()}
    rows |= {f"sum of 2^{bits} items, CuPy": row(_small, 2**bits) for bits in (10, 15, 20)}
    for job in ("sum", "ragged sum"):
        rows[f"first {job}, empty cache"] = row(first_call, job, False)
        rows[f"first {job}, full cache"] = row(first_call, job, True)
    return rows
