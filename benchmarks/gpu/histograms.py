"""The GPU's histograms."""

import functools
from collections.abc import Callable
from typing import Any

import cupy as cp

import warpfold as wf
from warpfold import _native
from warpfold._call import Samples

from .. import answers, shapes
from ..race import LEVEL, Row
from . import cub
from .card import cub_library, first_call, items_of, torch, uniform_f32

# Given samples, and room for the counts or None, counts them.
Count = Callable[[Any, Any], Any]


def _row(x: Any, count: Count, expected: Any, share: float | None) -> Row:
    out = count(x, None)
    rtol = 0 if out.dtype == "i8" else 1e-6
    return Row(lambda: count(x, out), answers.close_to(cp, expected, rtol, 0), {}, x.nbytes + out.nbytes, share, LEVEL)


def _add_cub(row: Row, name: str, x: Any, bins: int, *arguments: Any) -> None:
    if cub_library:
        theirs = cp.empty(bins, "u4")
        row.peers["CUB"] = cub.peer(cub_library, name, theirs, x, theirs, *arguments, len(x))


def _bincount(bins: int) -> Count:
    return lambda x, out: wf.bincount(x, length=bins, out=out)


def _even(bins: int, **options: Any) -> Count:
    return lambda x, out: wf.histogram(x, bins, (0, 1), out=out, **options)[0]


def _between(edges: Any) -> Count:
    return lambda x, out: wf.histogram(x, edges, out=out)[0]


def _labels(bins: int, law: str = "uniform") -> Any:
    if bins == 256:
        return cp.tile(shapes.labels(cp, uniform_f32(), bins, law).astype("u1"), 4)
    return shapes.labels(cp, uniform_f32(), bins, law)


def _squares(bins: int) -> Any:
    return (cp.linspace(0, 1, bins + 1) ** 2).astype("f4")


def _logarithmic() -> Any:
    return cp.concatenate([cp.zeros(1), cp.logspace(-6, 0, 256)])


def _integers(bins: int, law: str, share: float | None, speedup: float | None = None) -> Row:
    x = _labels(bins, law)
    row = _row(x, _bincount(bins), cp.bincount(x, minlength=bins), share)
    row.peers["CuPy"] = lambda: cp.bincount(x, minlength=bins)
    if torch:
        row.peers["PyTorch"] = functools.partial(torch.bincount, torch.as_tensor(x), minlength=bins)
    # CUB wants a table for each block, which for more bins is gigabytes.
    if bins <= 2**16:
        _add_cub(row, "hist_u8" if bins == 256 else "hist_i32", x, bins, *([] if bins == 256 else [bins]))
    row.speedups = {"any": speedup} if speedup else LEVEL
    return row


def _floats(bins: int, is_even: bool, share: float) -> Row:
    x, edges = uniform_f32(), cp.linspace(0, 1, bins + 1).astype("f4") if is_even else _squares(bins)
    row = _row(x, _even(bins) if is_even else _between(edges), answers.searched_counts(cp, x, edges), share)
    row.peers["CuPy"] = lambda: cp.histogram(x, bins if is_even else edges, (0, 1))[0]
    if torch and is_even:
        row.peers["PyTorch"] = functools.partial(torch.histc, torch.as_tensor(x), bins, 0, 1)
    _add_cub(row, "hist_f32" if is_even else "hist_edges_f32", x, bins, *([] if is_even else [edges]), bins)
    row.scratch = _native.histogram_scratch_size(Samples(x), edges), 8 * bins + 2**25
    return row


def _weighted() -> Row:
    x, weights, edges = uniform_f32(), uniform_f32()[::-1].copy(), cp.linspace(0, 1, 257).astype("f4")
    expected = answers.searched_counts(cp, x, edges, weights.astype("f8"))
    row = _row(x, _even(256, weights=weights), expected, 0.85)
    row.traffic, row.speedups = row.traffic + weights.nbytes, {"any": 2}
    row.is_peer_right = answers.close_to(cp, expected, 1e-2)
    row.peers["CuPy"] = lambda: cp.histogram(x, 256, (0, 1), weights=weights)[0]
    if torch:
        # On a card it has no weighted histogram, so it is given each sample's bin free.
        labels = torch.as_tensor((x * 256).astype("i4"))
        row.peers["PyTorch"] = functools.partial(torch.bincount, labels, torch.as_tensor(weights), 256)
    return row


def _weighted_labels(bins: int) -> Row:
    x, weights = _labels(bins), uniform_f32()[::-1].copy()
    expected = cp.bincount(x, weights.astype("f8"), bins)
    row = _row(x, lambda x, out: wf.bincount(x, weights, length=bins, out=out), expected, None)
    row.traffic, row.is_peer_right = row.traffic + weights.nbytes, answers.close_to(cp, expected, 1e-2)
    row.peers["CuPy"] = lambda: cp.bincount(x, weights, bins)
    if torch:
        row.peers["PyTorch"] = functools.partial(torch.bincount, torch.as_tensor(x), torch.as_tensor(weights), bins)
    return row


def _weighted_rows(bins: int, length: int) -> Row:
    x, weights = uniform_f32().reshape(-1, length), uniform_f32()[::-1].reshape(-1, length).copy()
    slots = answers.searched(cp, x, cp.linspace(0, 1, bins + 1).astype("f4")) + bins * cp.arange(len(x))[:, None]
    expected = cp.bincount(slots.ravel(), weights.ravel().astype("f8"), len(x) * bins)
    row = _row(x, _even(bins, weights=weights, axis=1), expected, None)
    row.traffic += weights.nbytes
    return row


def _with_squares(bins: int) -> Row:
    """Its peer takes a pass for each array of weights."""
    x, weights, edges = uniform_f32(), uniform_f32()[::-1].copy(), cp.linspace(0, 1, bins + 1).astype("f4")
    both = weights, weights**2
    is_close = answers.close_to(
        cp, cp.stack([answers.searched_counts(cp, x, edges, it.astype("f8")) for it in both]), 1e-6
    )
    peers = {"two calls": lambda: [_even(bins, weights=it)(x, None) for it in both]}
    return Row(lambda: _even(bins, weights=both)(x, None), lambda it: is_close(cp.stack(it)), peers, 3 * x.nbytes)


def _skewed(kind: str, bins: int, law: str) -> Row:
    """Its one peer is warpfold itself, on uniform samples."""
    weights = uniform_f32() if kind == "weighted" else None
    if kind == "bincount":
        count, x, uniform = _bincount(bins), _labels(bins, law), _labels(bins)
        expected, theirs = (cp.bincount(it, minlength=bins) for it in (x, uniform))
    else:
        edges = _squares(bins) if kind == "edges" else cp.linspace(0, 1, bins + 1).astype("f4")
        count = _between(edges) if kind == "edges" else _even(bins, weights=weights)
        x, uniform = shapes.skewed(cp, uniform_f32(), law), uniform_f32()[::-1].copy()
        wide = None if weights is None else weights.astype("f8")
        expected, theirs = (answers.searched_counts(cp, it, edges, wide) for it in (x, uniform))
    row = _row(x, count, expected, None if weights is None else 0.5)
    row.traffic += 0 if weights is None else weights.nbytes
    row.peers["uniform"] = functools.partial(count, uniform, count(uniform, None))
    row.is_peer_right, row.speedups = answers.close_to(cp, theirs, 1e-6, 0), {"uniform": 0.8}
    return row


def _other(dtype: str, bins: Any, shape: tuple[int, ...] = (-1,), axis: int | None = None) -> Row:
    x = items_of(dtype)
    x = x[: len(x) // abs(shape[-1]) * abs(shape[-1])].reshape(shape)
    ends = (0, 256) if dtype == "u1" else (-0.5, 0.5) if dtype == "f2" else (0, 1)
    edges = wf.histogram(x[:0], bins() if callable(bins) else bins, ends)[1]
    rows = x.reshape(1, -1) if axis is None else x if axis == 1 else x.T
    counters = len(edges) - 1
    slots = answers.searched(cp, rows, edges) + counters * cp.arange(len(rows))[:, None]
    expected = cp.bincount(slots.ravel(), minlength=len(rows) * counters)
    given = edges if callable(bins) else bins
    return _row(x, lambda x, out: wf.histogram(x, given, ends, axis=axis, out=out)[0], expected, None)


def rows() -> dict[str, Callable[[], Row]]:
    row = functools.partial
    rows: dict[str, Callable[[], Row]] = {
        "bincount of 2^30 u8, uniform": row(_integers, 256, "uniform", 0.93),
        "bincount of 2^30 u8, all equal": row(_integers, 256, "equal", 0.93),
        "histogram, 256 even bins": row(_floats, 256, True, 0.93),
        "histogram, 2048 even bins": row(_floats, 2048, True, 0.88),
        "histogram, 256 edges": row(_floats, 256, False, 0.8),
        "histogram, 2048 edges": row(_floats, 2048, False, 0.7),
        "bincount i32, 65,536 bins": row(_integers, 2**16, "uniform", 0.75),
        "bincount i32, 2^20 bins": row(_integers, 2**20, "uniform", None, 1.5),
        "bincount i32, 2^18 bins": row(_integers, 2**18, "uniform", None),
        "bincount i32, 2^22 bins": row(_integers, 2**22, "uniform", None),
        "histogram, 256 bins, weighted": _weighted,
        **{f"bincount i32, 2^{it} bins, weighted": row(_weighted_labels, 2**it) for it in (20, 24)},
        "histogram, 256 bins, weighted, rows of 1,024": row(_weighted_rows, 256, 1024),
        "histogram, 256 bins, weights and their squares": row(_with_squares, 256),
        "histogram f64, 256 even bins": row(_other, "f8", 256),
        "histogram f16, 256 even bins": row(_other, "f2", 256),
        "histogram, 65,536 even bins": row(_other, "f4", 2**16),
        "histogram, 256 f64 edges by logarithm": row(_other, "f4", _logarithmic),
        "histogram u8, 3 channels": row(_other, "u1", 256, (-1, 3), 0),
        "histogram, 64 bins, 128 columns": row(_other, "f4", 64, (-1, 128), 0),
        "histogram, 16 bins, rows of 256": row(_other, "f4", 16, (-1, 256), 1),
        "histogram, 1024 edges, rows of 2^14": row(_other, "f4", lambda: _squares(1024), (-1, 2**14), 1),
        "histogram, 256 bins, rows of 2^18": row(_other, "f4", 256, (-1, 2**18), 1),
    }
    jobs = [("bincount", 256), ("even", 256), ("even", 2048), ("edges", 256), ("edges", 2048), ("weighted", 256)]
    for kind, bins in [*jobs, ("weighted", 2**14), ("bincount", 2**16), ("bincount", 2**20), ("bincount", 2**22)]:
        rows |= {f"skew, {kind} {bins:,}, {law}": row(_skewed, kind, bins, law) for law in shapes.SKEWS}
    rows["first histogram, empty cache"] = row(first_call, "histogram", False)
    rows["first histogram, full cache"] = row(first_call, "histogram", True)
    return rows
