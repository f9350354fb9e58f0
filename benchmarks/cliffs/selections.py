"""Draws the workloads that select by rank. They are held to the array library's own sort, which gives their answers."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import warpfold as wf

from .. import answers
from .draws import Draw
from .filters import Job, job_of


def _lines(draw: Draw) -> tuple[tuple[int, ...], int]:
    rank = draw.rng.choice([1, 2, 2, 2, 3])
    if draw.dtype.kind == "c":
        draw.words.append("its real parts")
    return draw.shape(rank), draw.one_of(*[rank - 1] * 3, 0)


def _real(keys: Any) -> Any:
    return keys.real.copy() if keys.dtype.kind == "c" else keys


def _top(draw: Draw) -> Callable[[], Job]:
    keys_of, (shape, axis), xp = draw.keys(), _lines(draw), draw.xp
    k = draw.length(1, max(1, min(shape[axis] // 4, 2**16)))
    draw.words.append(f"k = {k}")

    def make() -> Job:
        x = _real(keys_of(*shape))

        def call(out: Any = None) -> Any:
            return wf.topk(x, k, axis, largest=False, out=out)

        def peer() -> Any:
            order = xp.argsort(x, axis, kind="stable").take(xp.arange(k), axis)
            return xp.take_along_axis(x, order, axis), order

        return job_of(xp, call, peer, [x], is_sized=False, streams=False)

    return make


def _quantiles(draw: Draw) -> Callable[[], Job]:
    keys_of, (shape, axis), xp = draw.keys(), _lines(draw), draw.xp
    q = draw.one_of((0.5,), (0.5,), (0.99,), (0.25, 0.5, 0.75), (0.1, 0.3, 0.5, 0.7, 0.9))

    def make() -> Job:
        x, ranks = _real(keys_of(*shape)), xp.asarray([int(it * (shape[axis] - 1)) for it in q])

        def peer() -> Any:
            return xp.moveaxis(xp.sort(x, axis).take(ranks, axis), axis, 0)

        call = functools.partial(wf.quantile, x, q, axis, method="lower")
        peers = {"NumPy" if xp is np else "CuPy": peer}
        return Job(call, answers.close_to(xp, peer(), 0, 0), dict(peers), [x], streams=False)

    return make


# With how often each is drawn.
JOBS: dict[str, tuple[Callable[[Draw], Callable[[], Job]], int]] = {"topk": (_top, 1), "quantile": (_quantiles, 1)}
