"""The CPU's scans. Their ceiling is a copy."""

import functools
from collections.abc import Callable

import numpy as np

import warpfold as wf

from .. import answers, shapes
from ..race import Call, Row
from .host import COUNT, torch, uniform_f32


def _cumsum(dtype: str, shape: tuple[int, ...], axis: int, speedups: dict[str, float]) -> Row:
    x = (uniform_f32() if dtype == "f4" else (uniform_f32() * 1000).astype(dtype)).reshape(shape)
    out, expected = np.empty_like(x), np.cumsum(x, axis, "f8")
    peers: dict[str, Call] = {"NumPy": lambda: np.cumsum(x, axis, out=out)}
    if torch:
        peers["PyTorch"] = functools.partial(torch.cumsum, torch.from_numpy(x), axis, out=torch.from_numpy(out))
    is_right = answers.close_to(np, expected, 1e-5 if dtype == "f4" else 0, 0)
    row = Row(lambda: wf.cumsum(x, axis, out=out), is_right, peers, 2 * x.nbytes, speedups=speedups, ceiling="copy")
    # NumPy adds f32 in one chain, which drifts.
    row.is_peer_right = answers.close_to(np, expected, 0.1 if dtype == "f4" else 0, 0)
    return row


def _ragged(mean: int) -> Row:
    x, offsets = uniform_f32(), shapes.offsets_of(np, shapes.uniform(2 * mean), COUNT)
    out, is_right = np.empty_like(x), answers.close_to(np, answers.segment_cumsums(np, x, offsets), 1e-5)
    traffic = 2 * x.nbytes + offsets.nbytes
    return Row(lambda: wf.segment_scan(x, offsets, out=out), is_right, traffic=traffic, ceiling="copy")


def rows() -> dict[str, Callable[[], Row]]:
    row = functools.partial
    return {
        # First, because NumPy's was seen to take three times as long once its f32 one had run in the process.
        "cumsum i64": row(_cumsum, "i8", (-1,), 0, {"NumPy": 1.2}),
        "cumsum f32": row(_cumsum, "f4", (-1,), 0, {"NumPy": 6}),
        **{f"cumsum along rows of {n}": row(_cumsum, "f4", (-1, n), 1, {}) for n in (16, 4096)},
        **{f"cumsum down {n} columns": row(_cumsum, "f4", (-1, n), 0, {}) for n in (2, 64, 2**16)},
        **{f"ragged cumsum, mean {n}": row(_ragged, n) for n in (4, 1000)},
    }
