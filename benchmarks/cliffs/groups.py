"""Draws the workloads that group by ids and by keys. The array library is their peer, and gives their answers."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import warpfold as wf

from .. import answers
from .draws import Draw
from .filters import Job, job_of

# With more groups or bins than this, a job is held to its peer alone.
MOST_GROUPS = 8192


def _by_id(draw: Draw) -> Callable[[], Job]:
    width = draw.length(2, 128) if draw.rng.random() < 0.25 else 1
    rows, xp = draw.count // width, draw.xp
    groups, power, index = draw.length(2, max(2, rows)), draw.one_of(1, 1, 8), draw.one_of("i4", "i8")
    op = draw.one_of("sum", "sum", "max") if draw.dtype.kind != "c" and draw.dtype.itemsize >= 4 else draw.one_of("sum")
    draw.words += [f"{groups} groups", f"{width} wide"]
    # One chain of narrow floats would stall, so the peer adds in 64 bits.
    wide = {"f": "f8", "c": "c16"}.get(draw.dtype.kind, "i8") if op == "sum" else draw.dtype

    def make() -> Job:
        ids = xp.minimum((xp.random.default_rng(3).random(rows) ** power * groups).astype(index), groups - 1)
        x = draw.items(rows, *[width] * (width > 1))

        def peer() -> Any:
            results = xp.zeros((groups, *x.shape[1:]), wide)
            to, items = results, x.astype(wide, copy=False)
            if wide == "c16":
                # CuPy scatters no complex numbers.
                to, items = (it.reshape(-1, width).view("f8") for it in (to, items))
            (xp.add if op == "sum" else xp.maximum).at(to, ids, items)
            return results

        call = functools.partial(wf.reduce_by_id, ids, x, groups, op, initial=0, check=False)
        is_right = answers.close_to(xp, peer(), 1e-3 if draw.dtype.kind in "fc" else 0, 1e-2)
        return Job(call, is_right, {"NumPy" if xp is np else "CuPy": peer}, [ids, x], groups <= MOST_GROUPS, "read")

    return make


def _unique(draw: Draw) -> Callable[[], Job]:
    keys_of, xp = draw.keys(), draw.xp
    options = dict.fromkeys(draw.one_of("", "return_inverse", "return_counts").split(), True)

    def make() -> Job:
        keys = keys_of(draw.count // 2)

        def call(out: Any = None) -> Any:
            return wf.unique(keys, **options)

        # NumPy 2.5 can give some halves twice and out of order, so the answer is that of the same keys as singles.
        exact = keys.astype("f4") if keys.dtype == np.float16 else keys
        job = job_of(xp, call, lambda: xp.unique(exact, **options), [keys], is_sized=False, streams=False)
        return job._replace(peers=dict.fromkeys(job.peers, lambda: xp.unique(keys, **options)))

    return make


def _grid(draw: Draw) -> Callable[[], Job]:
    axes, xp = draw.one_of(2, 2, 3), draw.xp
    bins = draw.length(2, 2 ** (20 // axes))
    draw.words.append(f"{bins} bins each")

    def make() -> Job:
        points, ranges = (
            draw.items(draw.count // axes, axes).real,
            [(-0.4, 0.4) if draw.dtype.kind in "fc" else (0, 99)] * axes,
        )

        def call(out: Any = None) -> Any:
            return wf.histogramdd(points, bins, ranges, out=out)[0]

        peer, streams = (lambda: xp.histogramdd(points, bins, ranges)[0]), bins**axes <= 8 * MOST_GROUPS
        return job_of(xp, call, peer, [points], is_sized=False, streams=streams)._replace(ceiling="read")

    return make


# With how often each is drawn.
JOBS: dict[str, tuple[Callable[[Draw], Callable[[], Job]], int]] = {
    "reduce_by_id": (_by_id, 4),
    "unique": (_unique, 2),
    "histogramdd": (_grid, 1),
}
