"""A call of each family of kernels, with NumPy's answer to it. Items are whole numbers, whose sums are exact."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import warpfold as wf


class Case(NamedTuple):
    call: Callable[[], Any]
    answer: Any


def cases(xp: Any, count: int, seed: int = 0, dtype: str = "f4") -> dict[str, Case]:
    """On NumPy's or CuPy's arrays. The first six never wait."""
    rng = np.random.default_rng(seed)
    x, ids = rng.integers(0, 4, count, "u1").astype(dtype), rng.integers(0, 300, count, "i4")
    offsets = np.concatenate([[0], np.sort(rng.integers(0, count, count // 50)), [count]])
    running, weighted = (np.concatenate([[0], np.cumsum(it, dtype="f8")]) for it in (x, x * x[ids]))
    sums, owners = np.diff(running[offsets]), np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    items, labels, keys, bounds = map(xp.asarray, (x, ids, owners, offsets))
    segments, matrix = wf.Segments(bounds), wf.CSR(bounds, labels, items, shape=(len(sums), count))
    table = slice(count // 8 * 8)
    return {
        "sum": Case(lambda: wf.sum(items), running[-1]),
        "columns": Case(lambda: wf.sum(items[table].reshape(-1, 8), 0), x[table].reshape(-1, 8).sum(0, "f8")),
        "segments": Case(lambda: wf.segment_reduce(items, segments), sums),
        "scan": Case(lambda: wf.segment_scan(items, segments), running[1:] - running[offsets[owners]]),
        "histogram": Case(lambda: wf.bincount(labels, length=300), np.bincount(ids, minlength=300)),
        "product": Case(lambda: matrix @ items, np.diff(weighted[offsets])),
        "ranges": Case(lambda: wf.segment_reduce(items, wf.Segments.from_ranges(bounds[:-1], bounds[1:])), sums),
        "ids": Case(lambda: wf.segment_reduce(items, wf.Segments.from_ids(labels, 300)), np.bincount(ids, x, 300)),
        "keys": Case(lambda: wf.reduce_by_key(keys, items)[1], sums[np.diff(offsets) > 0]),
    }


def check(name: str, found: Any, answer: Any) -> None:
    if not np.array_equal(found.get() if hasattr(found, "get") else found, answer):
        raise AssertionError(f"the answer of {name} is wrong")


def run_all(own: dict[str, Case]) -> int:
    """They are all queued before any is read. Gives their number."""
    for name, found in [(name, case.call()) for name, case in own.items()]:
        check(name, found, own[name].answer)
    return len(own)
