"""Dask arrays in random chunks, and the options that calls on them are tried with."""

import itertools
import time

import numpy as np
import pytest

import warpfold as wf

from .libraries import module


@wf.operator(identity=(1, 0))
def affine(left, right):
    return left[0] * right[0], right[0] * left[1] + right[1]


OPTIONS = [
    {"op": "sum", "initial": 3},
    {"op": ("min", "mean", "var", "count"), "skipna": True},
    {"op": ("logsumexp", "all"), "map": lambda x: x * 0.5, "dtype": "f4", "skipna": True},
]


class Chunker:
    """Makes Dask arrays in random chunks, some of them empty, and holds calls on them to the plain ones."""

    def __init__(self, lib, seed, scheduler):
        self.lib, self.rng, self.scheduler, self.dask = lib, np.random.default_rng(seed), scheduler, module("dask")

    def lazy(self, array):
        if isinstance(array, tuple):
            return tuple(map(self.lazy, array))
        most = 12 if np.ndim(array) == 1 else 4
        cuts = [np.sort(self.rng.integers(0, n + 1, self.rng.integers(most))) for n in np.shape(array)]
        chunks = tuple(tuple(np.diff([0, *it, n]).tolist()) for it, n in zip(cuts, np.shape(array), strict=True))
        return module("dask.array").from_array(self.lib.put(array), chunks, asarray=False)

    def items(self, shape, dtype="f8"):
        """Whole numbers, whose sums are exact, and among floats NaN in runs."""
        items = self.rng.integers(-9, 10, shape).astype(dtype)
        if items.dtype.kind == "f" and items.size:
            items.reshape(-1)[self.rng.integers(items.size) :][: self.rng.integers(items.size // 3 + 1)] = np.nan
        return items

    def offsets(self, count):
        return np.sort(self.rng.integers(0, count + 1, self.rng.choice([1, 2, 5, 90])))

    def keys(self, shape, dtype="f8"):
        """Items with ties, from the whole range of the type, and among floats both zeros, infinities and NaNs."""
        if (dtype := np.dtype(dtype)).kind == "b":
            return self.rng.random(shape) < 0.5
        pool = np.frombuffer(self.rng.bytes(12 * dtype.itemsize), dtype)
        near = (pool[:1].view(f"u{dtype.itemsize}") ^ np.arange(6, dtype="u1")).view(dtype)
        if dtype.kind == "f":
            ends = [0.0, -0.0, 0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan]
        else:
            ends = [0, "NaT"] if dtype.kind == "m" else [0, np.iinfo(dtype).min, np.iinfo(dtype).max]
        return self.rng.choice(np.concatenate([pool, near, np.array(ends, dtype)]), shape)

    def check(self, call, *arrays, exact=False, **options):
        """Arrays are given in chunks, and lists whole. The call itself must compute nothing."""
        with self.dask.config.set(scheduler=lambda *_, **__: pytest.fail("the call computed")):
            lazy = call(*(np.array(it) if isinstance(it, list) else self.lazy(it) for it in arrays), **options)
        expected = call(*(np.array(it) if isinstance(it, list) else it for it in arrays), **options)
        self.assert_same(lazy, expected, exact)

    def await_release(self):
        """A cluster can lose a task's input if its key is sent again, fused otherwise, while it is being released."""
        deadline = time.monotonic() + 1
        while self.scheduler != "sync" and self.scheduler.cluster.scheduler.tasks and time.monotonic() < deadline:
            time.sleep(0.002)

    def assert_same(self, lazy, expected, exact=False):
        if isinstance(expected, (tuple, list)):
            assert type(lazy) is type(expected)
            return [self.assert_same(*pair, exact) for pair in zip(lazy, expected, strict=True)]
        whole, *blocks = self.dask.compute(lazy, *lazy.to_delayed().ravel(), scheduler=self.scheduler)
        self.await_release()
        found = self.lib.get(whole)
        assert lazy.dtype == found.dtype == expected.dtype and found.shape == expected.shape
        for block, shape in zip(blocks, itertools.product(*lazy.chunks), strict=True):
            assert all(np.isnan(said) or said == real for said, real in zip(shape, block.shape, strict=True))
        if exact and expected.dtype.kind == "f":
            np.testing.assert_array_equal(np.signbit(found)[found == 0], np.signbit(expected)[expected == 0])
        if exact or expected.dtype.kind in "bium":
            return np.testing.assert_array_equal(found, expected)
        return np.testing.assert_allclose(found, expected, rtol=100 * np.finfo(found.dtype).eps, atol=1e-12)
