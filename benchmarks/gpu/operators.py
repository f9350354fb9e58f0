"""Users' operators and maps, and several operators at once, on the GPU."""

import functools
from collections.abc import Callable
from typing import Any

import cupy as cp
from cupy import cublas

import warpfold as wf

from .. import answers, shapes
from ..race import LEVEL, Call, Row
from ..users import affine, ordered_plus, plus
from .card import COUNT, uniform_f32


def _sum(op: wf.Operator, law: shapes.Law | None, speedups: dict[str, float]) -> Row:
    x, offsets = uniform_f32(), law and shapes.offsets_of(cp, law, COUNT)
    expected = x.sum(dtype="f8") if offsets is None else answers.segment_sums(cp, x, offsets)
    out = cp.empty(expected.shape, "f4")
    call = (
        functools.partial(wf.reduce, x)
        if offsets is None
        else functools.partial(wf.segment_reduce, x, offsets, check=False)
    )
    traffic = x.nbytes + (0 if offsets is None else offsets.nbytes + out.nbytes)
    peers: dict[str, Call] = {"built in": lambda: call("sum", out=out)}
    return Row(lambda: call(op, out=out), answers.close_to(cp, expected, 1e-5), peers, traffic, speedups=speedups)


def _dot() -> Row:
    x, y, out = uniform_f32(), uniform_f32()[::-1].copy(), cp.empty((), "f4")
    is_right = answers.close_to(cp, (x * y).sum(dtype="f8"), 1e-4)
    # CuPy's own dot product of two vectors does not call cuBLAS.
    peers: dict[str, Call] = {"CuPy": lambda: cp.dot(x, y), "cuBLAS": lambda: cublas.dot(x, y)}
    return Row(lambda: wf.sum((x, y), map=lambda a, b: a * b, out=out), is_right, peers, 2 * x.nbytes, 0.95)


def _described(law: shapes.Law, skipna: bool, share: float | None) -> Row:
    x, offsets = uniform_f32(), shapes.offsets_of(cp, law, COUNT)
    x = cp.where(x[::-1] < 0.02, cp.float32("nan"), x) if skipna else x
    ids, is_present, outs = (
        answers.segment_ids(cp, offsets),
        x == x,
        tuple(cp.empty(len(offsets) - 1, "f4") for _ in range(4)),
    )
    counts, sums, squares = (
        answers.segment_sums(cp, cp.nan_to_num(x**power) * is_present, offsets) for power in range(3)
    )
    extremes = cp.full(len(counts), cp.inf, "f4"), cp.full(len(counts), -cp.inf, "f4")
    for function, extreme in zip((cp.minimum, cp.maximum), extremes, strict=True):
        function.at(extreme, ids[is_present], x[is_present])
    filled, expected = counts > 0, cp.stack([*extremes, sums / counts, squares / counts - (sums / counts) ** 2])
    is_close = answers.close_to(cp, expected[:, filled], 1e-5)

    def ours() -> Any:
        return wf.segment_reduce(x, offsets, ("min", "max", "mean", "var"), skipna=skipna, check=False, out=outs)

    traffic = x.nbytes + offsets.nbytes + 4 * outs[0].nbytes
    return Row(ours, lambda found: is_close(cp.stack(found)[:, filled]), {}, traffic, share)


def _affine(is_interleaved: bool, share: float | None) -> Row:
    count = COUNT // 2
    members = uniform_f32().reshape(count, 2).T if is_interleaved else uniform_f32().reshape(2, count)
    (scales, shifts), outs = members, tuple(cp.empty_like(members))

    def is_right(found: Any) -> bool:
        """Each result follows from the one before it."""
        follows = answers.close_to(cp, scales[1:] * found[1][:-1] + shifts[1:], 1e-5)(found[1][1:])
        return follows and bool(found[1][0] == shifts[0]) and answers.close_to(cp, cp.cumprod(scales), 1e-5)(found[0])

    return Row(
        lambda: wf.scan((scales, shifts), affine, out=outs), is_right, {}, 2 * members.nbytes, share, ceiling="copy"
    )


def rows() -> dict[str, Callable[[], Row]]:
    row, level, uniform = functools.partial, {"built in": LEVEL["any"]}, shapes.uniform
    return {
        "user's sum": row(_sum, plus, None, level),
        "user's sum, in order": row(_sum, ordered_plus, None, level),
        "user's ragged sum, 0..512": row(_sum, ordered_plus, uniform(512), level),
        "fused dot product": _dot,
        "min, max, mean and var, 0..512": row(_described, uniform(512), False, 0.75),
        "min, max, mean and var, 0..512, skipna": row(_described, uniform(512), True, None),
        "min, max, mean and var, 0..8": row(_described, uniform(8), False, None),
        "affine scan, two arrays": row(_affine, False, 0.8),
        "affine scan, one array of pairs": row(_affine, True, 0.8),
    }
