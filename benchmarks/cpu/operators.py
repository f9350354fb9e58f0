"""Users' operators and maps, and several operators at once, on the CPU."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import warpfold as wf

from .. import answers, shapes
from ..race import LEVEL, Call, Row
from ..users import affine, ordered_plus, plus
from .host import COUNT, numba, uniform_f32


def _affine_loop(scales: Any, shifts: Any, products: Any, sums: Any) -> Any:
    product, total = np.float32(1), np.float32(0)
    for i in range(len(scales)):
        product, total = product * scales[i], scales[i] * total + shifts[i]
        products[i], sums[i] = product, total
    return products, sums


def _affine() -> Row:
    scales, shifts, outs = uniform_f32(), uniform_f32()[::-1].copy(), tuple(np.empty((2, COUNT), "f4"))
    peers: dict[str, Call] = {}
    if numba:
        peers["serial Numba"] = functools.partial(numba.njit(_affine_loop), scales, shifts, *outs)

    def is_right(found: Any) -> bool:
        """Each result follows from the one before it."""
        follows = answers.close_to(np, scales[1:] * found[1][:-1] + shifts[1:], 1e-5)(found[1][1:])
        return follows and found[1][0] == shifts[0] and answers.close_to(np, np.cumprod(scales), 1e-5)(found[0])

    ours = functools.partial(wf.scan, (scales, shifts), affine, out=outs)
    return Row(ours, is_right, peers, 16 * COUNT, speedups={"serial Numba": 1}, ceiling="copy")


def _sum(op: wf.Operator, mean: int | None) -> Row:
    x, offsets = uniform_f32(), None if mean is None else shapes.offsets_of(np, shapes.uniform(2 * mean), COUNT)
    expected = x.sum(dtype="f8") if mean is None else answers.segment_sums(np, x, offsets)
    call = functools.partial(wf.reduce, x) if mean is None else functools.partial(wf.segment_reduce, x, offsets)
    return Row(lambda: call(op), answers.close_to(np, expected, 1e-5), {"built in": lambda: call("sum")}, x.nbytes)


def _xor() -> Row:
    x, xor = uniform_f32().view("u4"), wf.operator(identity=0, commutative=True)(lambda left, right: left ^ right)
    numpys = functools.partial(np.bitwise_xor.reduce, x)
    return Row(
        lambda: wf.reduce(x, xor), answers.close_to(np, numpys(), 0, 0), {"NumPy": numpys}, x.nbytes, None, LEVEL
    )


def _mapped(function: Callable[[Any], Any], dtype: str) -> Row:
    x = (uniform_f32() * 1000).astype(dtype)
    is_right = answers.close_to(np, function(x).sum(dtype="f8"), 1e-5)
    return Row(lambda: wf.sum(x, map=function), is_right, {"NumPy": lambda: function(x).sum()}, x.nbytes, None, LEVEL)


def _dot() -> Row:
    x, y = uniform_f32(), uniform_f32()[::-1].copy()
    # BLAS adds in long chains of f32, which round worse.
    is_right, is_near = (answers.close_to(np, (x * y).sum(dtype="f8"), error) for error in (1e-5, 1e-2))
    peers: dict[str, Call] = {"NumPy": lambda: (x * y).sum(), "np.dot": lambda: np.dot(x, y)}
    return Row(lambda: wf.sum((x, y), map=lambda a, b: a * b), is_right, peers, 8 * COUNT, is_peer_right=is_near)


def _described(skipna: bool) -> Row:
    x = np.where(uniform_f32()[::-1] < 0.02, np.nan, uniform_f32()) if skipna else uniform_f32()
    ops = ("min", "max", "mean", "var")
    functions = [getattr(np, "nan" * skipna + op) for op in ops]
    is_close = answers.close_to(np, np.array([function(x.astype("f8")) for function in functions]), 1e-5)
    peers: dict[str, Call] = {"NumPy": lambda: [function(x) for function in functions]}
    return Row(lambda: wf.reduce(x, ops, skipna=skipna), lambda found: is_close(np.array(found)), peers, x.nbytes)


def rows() -> dict[str, Callable[[], Row]]:
    row = functools.partial
    return {
        "affine scan": _affine,
        "user's sum": row(_sum, plus, None),
        "user's sum, in order": row(_sum, ordered_plus, None),
        "user's ragged sum, mean 32": row(_sum, plus, 32),
        "user's xor": _xor,
        "sum of v // 7, i64": row(_mapped, lambda v: v // 7, "i8"),
        "sum of v // 7, i32": row(_mapped, lambda v: v // 7, "i4"),
        "sum of v ** 3, f32": row(_mapped, lambda v: v**3, "f4"),
        "fused dot product": _dot,
        "min, max, mean and var": row(_described, False),
        "min, max, mean and var, skipna": row(_described, True),
    }
