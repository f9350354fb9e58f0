"""A call of each family of kernels, with NumPy's answer to it. Items are whole numbers, whose sums are exact."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

import warpfold as wf

# Its multiples, modulo any smaller count, are a permutation.
_PRIME = 2_654_435_761
_WINDOW = 20


class Case:
    """The answer is worked out when it is first wanted. A call that `waits` for a card cannot be in a graph."""

    def __init__(self, call: Callable[[], Any], answer: Callable[[], Any], waits: bool = False, rtol: float = 0):
        self.call, self.answer, self.waits, self.rtol = call, functools.cache(answer), waits, rtol

    def check(self, name: str, found: Any) -> None:
        found, answer = found.get() if hasattr(found, "get") else found, self.answer()
        is_near = self.rtol and found.shape == answer.shape and np.allclose(found, answer, self.rtol, 0)
        if not (is_near or np.array_equal(found, answer)):
            raise AssertionError(f"the answer of {name} is wrong")


def cases(xp: Any, count: int, seed: int = 0, dtype: str = "f4") -> dict[str, Case]:
    """On NumPy's or CuPy's arrays. A card packs the matrix of the packed product from 2^22 entries on."""
    rng = np.random.default_rng(seed)
    small, ids = rng.integers(0, 4, count, "u1"), rng.integers(0, 300, count, "i4")
    x, order = small.astype(dtype), ((np.arange(count) * _PRIME + seed) % count).astype("i4")
    offsets = np.concatenate([[0], np.sort(rng.integers(0, count, count // 50)), [count]])
    lengths, columns = np.diff(offsets), min(count, 2**17)
    running, owners = np.concatenate([[0], np.cumsum(x, dtype="f8")]), np.repeat(np.arange(len(lengths)), lengths)
    sums, table, kept = np.diff(running[offsets]), slice(count // 8 * 8), int(np.count_nonzero(small > 1))

    items, labels, keys, bounds, places, counts = map(xp.asarray, (x, ids, owners, offsets, order, lengths))
    shuffled, flags, rows = places.astype(dtype), items > 1, xp.arange(len(lengths))
    segments, matrix = wf.Segments(bounds), wf.CSR(bounds, labels, items, shape=(len(sums), count))
    packed = wf.CSR(bounds, places % columns, items, shape=(len(sums), columns)).packed()
    edges = bounds.astype(dtype)

    def summed(terms: Any) -> Any:
        return np.bincount(owners, terms, len(lengths))

    def ordered() -> Any:
        """A counting sort of each segment."""
        return np.repeat(
            np.tile(np.arange(4, dtype="u1"), len(sums)), np.bincount(owners * 4 + small, None, 4 * len(sums))
        )

    def inverse() -> Any:
        positions = np.empty_like(order)
        positions[order] = np.arange(count)
        return positions

    def softmax() -> Any:
        powers = np.exp(np.arange(4.0))[small]
        return powers / summed(powers)[owners]

    def by_ids() -> Any:
        return np.bincount(ids, x, 300)

    def by_ranges() -> Any:
        return wf.segment_reduce(items, wf.Segments.from_ranges(bounds[:-1], bounds[1:]))

    return {
        "sum": Case(lambda: wf.sum(items), lambda: running[-1]),
        "sums of 8 columns": Case(
            lambda: wf.sum(items[table].reshape(-1, 8), 0), lambda: x[table].reshape(-1, 8).sum(0, "f8")
        ),
        "ragged sum": Case(lambda: wf.segment_reduce(items, segments), lambda: sums),
        "ragged cumsum": Case(lambda: wf.segment_scan(items, segments), lambda: running[1:] - running[offsets[owners]]),
        "bincount": Case(lambda: wf.bincount(labels, length=300), lambda: np.bincount(ids, minlength=300)),
        "SpMV": Case(lambda: matrix @ items, lambda: summed(x * x[ids])),
        "packed SpMV": Case(lambda: packed @ items[:columns], lambda: summed(x * x[order % columns])),
        "sum by ranges": Case(by_ranges, lambda: sums, True),
        "sum by shuffled ids": Case(lambda: wf.segment_reduce(items, wf.Segments.from_ids(labels, 300)), by_ids, True),
        "sum by keys": Case(lambda: wf.reduce_by_key(keys, items)[1], lambda: sums[lengths > 0], True),
        "reduce_by_id": Case(lambda: wf.reduce_by_id(labels, items, 300, check=False), by_ids),
        "unique": Case(lambda: wf.unique(labels), lambda: np.flatnonzero(np.bincount(ids)), True),
        "sort": Case(lambda: wf.sort(shuffled), lambda: np.arange(count)),
        "argsort": Case(lambda: wf.argsort(shuffled), inverse),
        "ragged sort": Case(lambda: wf.segment_sort(items, segments), ordered),
        "top 100": Case(lambda: wf.topk(shuffled, 100)[0], lambda: count - 1 - np.arange(100)),
        "median": Case(lambda: wf.median(shuffled), lambda: np.float64(count - 1) / 2),
        "ragged top 1": Case(
            lambda: wf.segment_topk(items, segments, 1)[0],
            lambda: np.where(lengths > 0, ordered()[offsets[1:] - 1], -np.inf)[:, None],
        ),
        "compress": Case(lambda: wf.compress(flags, items, size=kept), lambda: x[small > 1]),
        "repeat": Case(lambda: wf.repeat(rows, counts), lambda: owners, True),
        "searchsorted": Case(lambda: wf.searchsorted(edges, shuffled, "right"), lambda: owners[order] + 1),
        "merge": Case(lambda: wf.merge(keys[::2], keys[1::2]), lambda: owners),
        "ragged softmax": Case(lambda: wf.segment_softmax(items, segments), softmax, rtol=1e-4),
        "rolling sum": Case(
            lambda: wf.rolling(items, _WINDOW, min_periods=1),
            lambda: running[1:] - np.concatenate([np.zeros(_WINDOW - 1), running[:-_WINDOW]]),
        ),
    }


def run_all(own: dict[str, Case]) -> int:
    """They are all queued before any is read. Gives their number."""
    for name, found in [(name, case.call()) for name, case in own.items()]:
        own[name].check(name, found)
    return len(own)


def run_hostile(xp: Any) -> int:
    """Makes unchecked calls on bad offsets and indices, whose results are unspecified. Gives their number."""
    rng, calls = np.random.default_rng(0), 0
    for count, index in itertools.product((5, 70_001), ("i4", "i8")):
        top, x, wide = np.iinfo(index).max, xp.ones(count, "f4"), xp.ones((count, 12), "f4")
        lists = [
            rng.integers(-top, top, count),
            rng.integers(-count, 2 * count, count),
            np.arange(count)[::-1],
            rng.choice([0, count, count + 1, -1, top], count),
        ]
        for bad, other in itertools.pairwise(xp.asarray(it.astype(index)) for it in (*lists, lists[0])):
            matrix, strays = (
                wf.CSR(it, other, x, shape=(count - 1, count), check=False) for it in (bad, xp.arange(count))
            )
            results = [
                *(wf.segment_reduce(it, bad, check=False) for it in (x, wide)),
                *(wf.segment_reduce(it, bad, gather=other, weights=x, check=False) for it in (x, wide)),
                wf.segment_reduce(x, wf.Segments.from_ranges(bad, other, check=False)),
                wf.segment_reduce(x, wf.Segments.from_ids(bad, 99, check=False)),
                wf.segment_scan(x, wf.Segments.from_lengths(bad, check=False)),
                wf.segment_softmax(x, bad, check=False),
                matrix @ x,
                strays @ wide,
                *(wf.reduce_by_id(bad, it, 99, check=False) for it in (x, wide)),
                wf.segment_sort(x, bad, check=False),
                wf.segment_topk(x, bad, 3, check=False),
                wf.segment_median(x, bad, check=False),
                wf.segment_compress(x > 0, x, bad, size=count, check=False),
                wf.repeat(x, bad, size=count, check=False),
                wf.rolling(x, 3, segments=bad, check=False),
            ]
            calls += len(results)
    return calls
