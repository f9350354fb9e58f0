"""Dask's arrays: in any chunks, the results are those of one process."""

import functools
import itertools
import time

import numpy as np
import pytest
from support.libraries import Lib, module, need
from support.processes import cluster_client, python

import warpfold as wf


@wf.operator(identity=(1, 0))
def affine(left, right):
    return left[0] * right[0], right[0] * left[1] + right[1]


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


@pytest.fixture(scope="module")
def client():
    with cluster_client() as client:
        yield client


@pytest.fixture(params=["numpy", "cluster", "cupy"])
def chunkers(request):
    lib = Lib("cupy" if request.param == "cupy" else "numpy")
    if request.param == "cluster":
        return [Chunker(lib, 100, request.getfixturevalue("client"))]
    return [Chunker(lib, seed, "sync") for seed in range(2 if lib.is_gpu else 6)]


@pytest.fixture(params=["numpy", "cupy"])
def local_chunkers(request):
    return [Chunker(Lib(request.param), seed, "sync") for seed in range(3)]


OPTIONS = [
    {"op": "sum", "initial": 3},
    {"op": ("min", "mean", "var", "count"), "skipna": True},
    {"op": ("logsumexp", "all"), "map": lambda x: x * 0.5, "dtype": "f4", "skipna": True},
]
POSITIONS = {"op": ("argmin", "argmax"), "skipna": True}


def test_reductions_along_any_axes(chunkers):
    for it, axis in itertools.product(chunkers, [None, 1, (2, 0), ()]):
        for options in (*OPTIONS, POSITIONS):
            it.check(wf.reduce, it.items((9, 7, 5)), axis=axis, keepdims=axis == 1, **options)
        it.check(
            wf.reduce, (it.items((9, 7, 5), "i8") | 1, it.items((9, 7, 5), "i8")), op=affine, axis=axis, initial=(3, 4)
        )


def test_accumulators_travel_and_not_results(chunkers):
    for it in chunkers:
        it.check(wf.sum, np.repeat(np.array([2, -2], "f2"), 40_000))
        it.check(wf.mean, np.full(1_000, 255, "u1"))
        it.check(wf.prod, np.repeat(np.array([2.0**100, 2.0**-100], "f4"), 50))
        it.check(wf.cumsum, np.ones(3_000, "f2"))
        x = (it.rng.normal(size=50_000) * 2.0 ** it.rng.integers(-60, 60, 50_000)).astype("f4")
        found = wf.reduce(it.lazy(x), "reproducible_sum").compute(scheduler=it.scheduler)
        assert it.lib.get(found).tobytes() == wf.reduce(x, "reproducible_sum").tobytes()


def test_segments_that_span_chunks(chunkers):
    cases = [*OPTIONS, POSITIONS, {**POSITIONS, "absolute": True}, {"op": "max", "skipna": True, "empty": 77}]
    for it, shape in itertools.product(chunkers, [(200,), (60, 3)]):
        for index, options in enumerate(cases):
            offsets = it.offsets(shape[0])
            it.check(
                wf.segment_reduce, it.items(shape), offsets if index % 2 == len(shape) % 2 else list(offsets), **options
            )
        pairs = it.items(shape, "i8") | 1, it.items(shape, "i8")
        it.check(wf.segment_reduce, pairs, it.offsets(shape[0]), op=affine, initial=(3, 4), empty=(7, 7))


@pytest.mark.parametrize(("exclusive", "reverse"), list(itertools.product([False, True], repeat=2)))
def test_scans(chunkers, exclusive, reverse):
    rules = {"exclusive": exclusive, "reverse": reverse}
    for it in chunkers:
        for axis, options in zip([None, 0, -1], OPTIONS, strict=True):
            it.check(wf.scan, it.items((40, 5)), axis=axis, **options, **rules)
        for shape, given in [((200,), np.array), ((60, 3), list)]:
            pairs = it.items(shape, "i8") | 1, it.items(shape, "i8")
            it.check(wf.scan, pairs, op=affine, initial=(3, 4), **rules)
            it.check(wf.segment_scan, pairs, given(it.offsets(shape[0])), op=affine, initial=(3, 4), **rules)
            it.check(wf.segment_scan, it.items(shape), given(it.offsets(shape[0])), **OPTIONS[1], **rules)


@pytest.mark.parametrize("shape", [(0,), (1,), (1, 1), (4, 1), (0, 4, 3), (3, 0)])
def test_axes_of_one_item_or_none_may_lie_in_any_chunks(shape):
    for seed in range(6):
        it, rows = Chunker(Lib("numpy"), seed, "sync"), shape[0]
        x, ids = it.items(shape), np.zeros(rows, "i8")
        it.check(wf.sum, (x, x), map=lambda a, b: a * b)
        it.check(wf.cumsum, x)
        it.check(lambda x, weights: wf.histogram(x, 2, (0, 1), weights=weights)[0], x, np.ones(shape))
        it.check(lambda x, ids: wf.segment_reduce(x, wf.Segments.from_ids(ids, 2)), x, ids)
        it.check(wf.segment_reduce, x, [0, rows], gather=ids, weights=np.ones(rows))


def test_every_way_to_name_segments(chunkers):
    for it in chunkers:
        x, offsets, ids = it.items((80, 2), "i4"), it.offsets(80), it.rng.integers(0, 30, 80)
        begins = it.rng.integers(0, 80, 20)
        segment_formats = [
            (wf.Segments, offsets),
            (functools.partial(wf.Segments.from_starts, count=80), offsets),
            (wf.Segments.from_lengths, np.diff(offsets)),
            (functools.partial(wf.Segments.from_ids, num_segments=31), ids),
            (functools.partial(wf.Segments.from_ids, num_segments=31), np.sort(ids)),
            (wf.Segments.from_ranges, begins, np.minimum(begins + it.rng.integers(0, 50, 20), 80)),
        ]
        options = {"op": ("sum", "argmax"), "initial": (5, None), "empty": (-7, None), "absolute": True}
        for (make, *lists), given in itertools.product(segment_formats, [it.lazy, it.lib.put]):
            with it.dask.config.set(scheduler=it.scheduler):
                segments = make(*map(given, lists))
            assert len(segments) == len(make(*lists))
            it.assert_same(
                wf.segment_reduce(it.lazy(x), segments, **options), wf.segment_reduce(x, make(*lists), **options)
            )


@pytest.mark.filterwarnings("ignore:Increasing number of chunks")
def test_runs_of_keys_gathers_and_weights(chunkers):
    for it in chunkers:
        keys = np.repeat(it.rng.integers(0, 3, 30), it.rng.integers(1, 12, 30)).astype("f4")
        keys[5:7] = np.nan
        it.check(wf.reduce_by_key, keys, it.items((len(keys), 2)), op=("sum", "argmax"), skipna=True)
        gather, weights = it.rng.integers(0, 20, 70), it.items((70, 3), "i2")
        for given in (np.array, list):
            it.check(
                lambda x, offsets, gather, weights: wf.segment_reduce(x, offsets, gather=gather, weights=weights),
                *(it.items((20, 2, 3), "i4"), it.offsets(70), given(gather), weights),
            )


def test_first_last_and_ddof_cross_chunks(chunkers):
    for it, skipna in itertools.product(chunkers[:3], [False, True]):
        options = {"op": ("first", "last", "var"), "ddof": 1, "skipna": skipna}
        x, offsets, ids = it.items((60, 3)), it.offsets(60), it.rng.integers(0, 30, 60)
        for axis in (None, (2, 1)):
            it.check(wf.reduce, it.items((9, 7, 5)), axis=axis, **options)
        it.check(wf.std, x, axis=0, ddof=2.5, skipna=skipna)
        it.check(wf.segment_reduce, x, offsets, empty=77, **options)
        it.check(wf.reduce_by_key, np.sort(ids), x, **options)
        it.check(lambda x, ids, **rest: wf.segment_reduce(x, wf.Segments.from_ids(ids, 31), **rest), x, ids, **options)
        for reverse in (False, True):
            it.check(wf.scan, x, reverse=reverse, **options)
            it.check(wf.segment_scan, x, list(offsets), reverse=reverse, exclusive=True, **options)


def test_first_and_last_follow_c_order_and_not_that_of_the_chunks():
    x = np.array([[np.nan, 1], [2, np.nan]])
    lazy = module("dask.array").from_array(x, (2, 1))
    assert [wf.reduce(lazy, op, skipna=True).compute() for op in ("first", "last")] == [1, 2]


def test_histograms_of_mapped_samples(chunkers):
    for it, axis in itertools.product(chunkers[:3], [None, 0]):
        a, b, weights = it.items((50, 6), "i2"), it.items((50, 6), "i1"), it.items((50, 6), "i4")
        it.check(wf.histogram, a, bins=5, axis=axis, map=lambda a: a / 4)
        it.check(wf.histogram, (a, b), [-9, 0, 5, 90], axis=axis, map=np.multiply, density=True)
        it.check(lambda x, weights: wf.histogram(x, 4, weights=weights, map=np.subtract), (a, b), weights)
        it.check(wf.bincount, a, axis=axis, map=abs)
        it.check(wf.bincount, (a, b), weights, axis=axis, map=lambda a, b: a * a + abs(b))


def test_histograms(chunkers):
    for it in chunkers:
        x, weights = it.rng.normal(size=(50, 6)).astype("f4"), it.rng.random((50, 6)).astype("f2")
        whole = it.rng.integers(0, 40, (50, 6)).astype("u1")
        for samples, axis in [(x, None), (whole, 0)]:
            it.check(wf.histogram, samples, bins=7, axis=axis)
            it.check(wf.histogram, samples, bins=5, range=(-1, 20), axis=axis, density=True)
            it.check(wf.histogram, samples, [-3, 0, 1, 30], axis=axis)
            it.check(wf.histogram, samples, np.array([-3, 0.5, 1, 30]), axis=axis)
            it.check(lambda x, weights, axis=axis: wf.histogram(x, 2, weights=weights, axis=axis), samples, weights)
            it.check(wf.bincount, whole, axis=axis, minlength=3)
            it.check(wf.bincount, whole, weights, axis=axis, length=9)
        it.check(lambda x: wf.histogram(x, 3, (x[3, 3], 9)), x)


METHODS = ["linear", "lower", "higher", "midpoint", "nearest"]


def test_quantiles_have_the_bits_of_the_call_in_memory(local_chunkers):
    types = ["f8", "i8", "f4", "u8", "f2", "i1", "?", "u2", "i4", "f8"]
    for it in local_chunkers:
        for dtype, method in zip(types, itertools.cycle(METHODS)):
            q = [0, 0.5, 1, *it.rng.random(3)]
            it.check(wf.quantile, it.keys(101, dtype), q=q, method=method, skipna=True, exact=True)
        it.check(wf.median, it.rng.normal(size=3_000), exact=True)
        it.check(wf.median, it.rng.integers(-5, 900, 3_000), exact=True)


def test_quantiles_along_any_axes(local_chunkers):
    for it in local_chunkers:
        for axis, skipna in [(None, False), (1, True), ((2, 0), False), ((), True)]:
            x = it.items((6, 7, 5), "f4")
            it.check(wf.quantile, x, q=[0.3, 0.9], axis=axis, skipna=skipna, keepdims=axis == 1, exact=True)
        # These lines are too many to count, and these quantiles too.
        it.check(wf.median, it.items((9, 300)), axis=0, exact=True)
        it.check(wf.quantile, it.keys(20_000, "i2").astype("f4"), q=np.linspace(0, 1, 700), exact=True)


def test_no_task_of_a_median_gives_more_than_a_chunk():
    da, sizeof, sizes = module("dask.array"), module("dask.sizeof").sizeof, []
    x = np.random.default_rng(0).normal(size=40 * 20_000)
    watch = module("dask.callbacks").Callback(posttask=lambda key, result, *_: sizes.append(sizeof(result)))
    for items in (x, np.ones_like(x), np.sort(x), x[:20_000].repeat(40).reshape(-1, 2)):
        lazy = da.from_array(items, (20_000 // items[0].size, *items.shape[1:]))
        with watch:
            np.testing.assert_array_equal(wf.median(lazy, 0).compute(scheduler="sync"), np.median(items, 0))
    assert x.nbytes / 40 <= max(sizes) < x.nbytes / 39


def test_the_top_k(local_chunkers):
    for it in local_chunkers:
        for k, dtype in [(0, "f4"), (3, "u8"), (40, "f2"), (90, "f8")]:
            it.check(wf.topk, it.keys(90, dtype), k=k, largest=k != 40, exact=True)
        for axis in (None, 0, -1):
            it.check(wf.topk, it.keys((7, 4, 6), "f4"), k=5, axis=axis, exact=True)


def test_ragged_sorts(local_chunkers):
    for it, given in itertools.product(local_chunkers, [np.array, list]):
        pairs = it.items(70, "i1") // 4, it.keys(70, "f4")
        it.check(wf.segment_sort, it.keys(70), given(it.offsets(70)), exact=True)
        it.check(wf.segment_sort, pairs, given(it.offsets(70)), descending=True, exact=True)
        it.check(wf.segment_argsort, pairs, given(it.offsets(70)))
        it.check(wf.segment_argsort, it.keys(70, "i2"), given(it.offsets(70)), absolute=True)


def test_ragged_top_k_and_quantiles(local_chunkers):
    for it, given in itertools.product(local_chunkers, [np.array, list]):
        it.check(wf.segment_topk, it.keys(70), given(it.offsets(70)), k=3, exact=True)
        it.check(wf.segment_topk, it.keys(70, "i4"), given(it.offsets(70)), k=9, largest=False, absolute=True, empty=7)
        it.check(wf.segment_quantile, it.keys(70, "f4"), given(it.offsets(70)), q=[0.2, 1], skipna=True, exact=True)
        it.check(wf.segment_median, it.items(70, "i8"), given(it.offsets(70)), exact=True)


def by_id(call, count):
    return lambda x, ids, **options: call(x, wf.Segments.from_ids(ids, count, drop=True), **options)


def test_unsorted_ids_are_shuffled(local_chunkers):
    for it in local_chunkers:
        for given, count, absolute in [(np.array, 13, True), (list, 3, False)]:
            ids = given(it.rng.integers(-1, 12, 70))
            it.check(by_id(wf.segment_topk, count), it.keys(70, "f4"), ids, k=7, absolute=absolute, exact=True)
            it.check(by_id(wf.segment_quantile, count), it.items(70), ids, q=[0.5, 0.9], exact=True)


@pytest.mark.parametrize(("chunks", "count"), [(9, 0), (9, 2), (17, 40), (70, 50)])
def test_a_shuffle_of_several_stages_keeps_the_order_of_ties(chunks, count):
    it, da = Chunker(Lib("numpy"), chunks, "sync"), module("dask.array")
    x, ids, call = it.items(3 * chunks, "i1") // 6, it.rng.geometric(0.1, 3 * chunks) - 1, by_id(wf.segment_topk, count)
    found = call(da.from_array(x, 3), da.from_array(ids, 3), k=30, absolute=True)[1].compute(scheduler="sync")
    np.testing.assert_array_equal(found, call(x, ids, k=30, absolute=True)[1], strict=True)


def test_filters(local_chunkers):
    for it in local_chunkers:
        x, flags = it.items((9, 6)), it.items((9, 6), "f4").clip(0)
        it.check(wf.compress, flags, x, exact=True)
        it.check(wf.compress, list(flags.ravel()), x, size=60, fill_value=-1, return_size=True)
        it.check(wf.compress, flags[0], (x, it.items((9, 6), "i2")), axis=-1, return_size=True)
        it.check(wf.compress, flags[:, 0], x, axis=0, size=2)
        it.check(lambda *x: wf.compress(lambda a, b: a > b, x, size=9), it.items(80), it.items(80, "i1"))


def test_distinct_items(local_chunkers):
    extras = {"return_index": True, "return_inverse": True, "return_counts": True}
    for it in local_chunkers:
        it.check(wf.unique, it.keys(90, "u8"))
        it.check(wf.unique, it.keys((9, 8), "f4"), exact=True, **extras)
        it.check(
            wf.unique, (it.keys(40, "?"), it.keys(40)), size=it.rng.integers(40), fill_value=1, exact=True, **extras
        )
        it.check(wf.unique, it.items(30, "c8"), return_inverse=True, return_size=True)


def test_grids(local_chunkers):
    for it in local_chunkers:
        points, weights = it.rng.normal(size=(50, 3)).astype("f4"), it.rng.random(50).astype("f2")
        pair = points[:, 0], it.items(50, "i8")
        it.check(wf.histogramdd, points, bins=3, exact=True)
        it.check(wf.histogramdd, pair, bins=[4, [-9, 0, 7]], range=[(-1, 1), None], density=True)
        it.check(lambda x, w, edges: wf.histogramdd(x, [edges, 2], weights=w), pair, (weights, pair[1]), np.arange(4.0))
        it.check(lambda x: wf.histogramdd(x, 2, [(x[3], 9)]), pair[0])


def test_searches(local_chunkers):
    for it, side in itertools.product(local_chunkers, ["left", "right"]):
        table, keys = np.sort(it.keys(60, "f4")), it.keys((5, 6), "f4")
        # A table is cut only if it exceeds this.
        with it.dask.config.set({"array.chunk-size": 64 if side == "left" else "1MiB"}):
            it.check(wf.searchsorted, table, keys, side=side)
            it.check(wf.searchsorted, np.sort(it.items((5, 30), "i4")), it.items((5, 6)), side=side)
        it.check(wf.searchsorted, list(table), keys, side=side)
        it.check(wf.searchsorted, table, v=0, side=side)
        it.check(wf.searchsorted, np.arange(9, dtype="u8") + 2**60, v=[2**60 + 2, -1], side=side)


def test_windows(local_chunkers):
    positions = {"op": ("argmax", "mean", "argmin"), "skipna": True}
    for it in local_chunkers:
        for window, options in zip([1, 4, 70], OPTIONS, strict=True):
            it.check(wf.rolling, it.items((4, 50)), window=window, axis=-1, min_periods=1, **options)
        it.check(wf.rolling, it.items(60), window=9, min_periods=4, empty=(2, None, -7), **positions)
        it.check(wf.rolling, (it.items(60, "i8") | 1, it.items(60, "i8")), window=20, op=affine, empty=(7, 7))
        for given, options in [(np.array, {"op": "argmin", "empty": 3}), (list, {"min_periods": 1, **positions})]:
            x, offsets = it.items((60, 3)), given(it.offsets(60))
            it.check(lambda x, offsets, **rest: wf.rolling(x, 6, segments=offsets, **rest), x, offsets, **options)


def test_the_softmax(local_chunkers):
    for it, log in itertools.product(local_chunkers, [False, True]):
        x = it.rng.normal(size=(60, 3)) + np.array([0, 1e15, 0])
        x[:, 2] = it.rng.choice([-np.inf, np.inf, np.nan, 1], 60, p=[0.7, 0.02, 0.02, 0.26])
        it.check(wf.segment_softmax, x, it.offsets(60), log=log)
        it.check(wf.segment_softmax, it.items((2, 60), "f2") / 4, list(it.offsets(60)), axis=1, log=log)
        it.check(by_id(wf.segment_softmax, 9), x, (list if log else np.array)(it.rng.integers(-1, 10, 60)), log=log)
        it.check(wf.softmax, it.items((5, 9), "i2"), axis=int(log), log=log)


def test_the_tasks_of_selections_and_windows_travel_to_workers(client):
    rng, offsets = np.random.default_rng(0), np.array([1, 5, 5, 28])

    def calls(x, ids):
        groups = wf.Segments.from_ids(ids, 3)
        return [
            *(wf.median(x), *wf.topk(x, 3), wf.compress(lambda it: it > 0, x, size=9), wf.histogramdd((x, ids), 2)[0]),
            *(*wf.unique(ids, return_inverse=True), wf.searchsorted(np.arange(3), x), wf.rolling(x, 12, "max")),
            *(call(x, it) for call in (wf.segment_softmax, wf.segment_median) for it in (offsets, groups)),
            *(wf.segment_sort(x, offsets), *wf.segment_topk(x, groups, 2, absolute=True)),
        ]

    arrays = rng.normal(size=30), rng.integers(0, 3, 30)
    found = client.compute(calls(*(module("dask.array").from_array(it, 8) for it in arrays)), sync=True)
    for own, expected in zip(found, calls(*arrays), strict=True):
        np.testing.assert_allclose(own, expected, rtol=1e-14)


def test_times_are_compared_and_moved():
    it = Chunker(Lib("numpy"), 0, "sync")
    times = it.keys(40, "m8[s]")
    it.check(wf.topk, times, k=39)
    it.check(wf.unique, times, return_inverse=True)
    it.check(wf.compress, it.keys(40, "?"), times)
    it.check(wf.segment_sort, times, [0, 9, 40])
    it.check(wf.searchsorted, np.sort(times), v=[np.timedelta64(0, "m")])
    it.check(by_id(wf.segment_topk, 3), times, np.arange(40) % 3, k=20)
    for call in (wf.sum, wf.median, wf.histogram, wf.cumsum):
        with pytest.raises(TypeError, match="not timedelta64"):
            call(it.lazy(times))


@pytest.mark.parametrize("least", [0, 99], ids=["some", "none"])
def test_the_results_of_a_filter_serve_as_they_are(least):
    it = Chunker(Lib("numpy"), 3, "sync")
    x, k = it.items(100, "i4"), 0 if least else 20
    for call in (
        lambda x: wf.quantile(x, [0.1, 0.5]),
        lambda x: wf.topk(x, k),
        lambda x: wf.compress(x > 4, x, return_size=True),
        lambda x: wf.unique(x, return_index=True, return_inverse=True),
        lambda x: wf.histogramdd((x, x * x), 2),
        lambda x: wf.searchsorted(wf.unique(x), x),
        lambda x: wf.rolling(x, 7, "argmax", min_periods=1),
        lambda x: wf.reduce_by_id(x % 3, x, 3, ("mean", "last")),
        lambda x: by_id(wf.segment_median, 3)(x, x % 4),
        lambda x: by_id(wf.segment_softmax, 3)(x, x % 4),
    ):
        it.check(lambda x, call=call: call(wf.compress(x > least, x)), x)


@pytest.mark.parametrize("shape", [(), (0,), (1,), (0, 3), (3, 0)])
def test_selections_of_nothing_and_of_one_number(shape):
    it = Chunker(Lib("numpy"), 1, "sync")
    x = it.rng.random(shape)
    it.check(wf.quantile, x, q=[0.5], axis=0)
    it.check(wf.quantile, x, q=[])
    it.check(wf.topk, x, k=min(x.size, 1), axis=None)
    it.check(wf.compress, x, x, size=2)
    it.check(wf.unique, x, return_inverse=True)
    it.check(wf.searchsorted, x.ravel(), x)
    it.check(wf.rolling, x, window=2)
    it.check(wf.softmax, x)
    for call in (wf.segment_sort, wf.segment_median, wf.segment_softmax):
        it.check(call, x.ravel(), [0, x.size, x.size])


def test_graphs_grow_with_the_chunks_and_no_faster():
    da = module("dask.array")

    def sizes(count):
        x, offsets = da.ones(10 * count, chunks=10), np.arange(0, 10 * count, 35)
        results = [wf.median(x), wf.topk(x, 5)[0], wf.unique(x, return_inverse=True)[1], wf.compress(x, x)]
        results += [wf.histogramdd((x, x))[0], wf.searchsorted(x, x), wf.rolling(x, 5 * count)]
        results += [call(x, offsets) for call in (wf.segment_sort, wf.segment_median, wf.segment_softmax)]
        return np.array([sum(map(len, it.dask.get_all_dependencies().values())) for it in results])

    assert (sizes(120) < 3.3 * sizes(40)).all()


def test_a_chunk_waits_only_for_those_that_its_segments_reach():
    da, read = module("dask.array"), set()
    x = da.ones(200, chunks=10).map_blocks(lambda it, block_id: read.add(block_id[0]) or it, meta=np.ones(0))
    offsets = np.arange(0, 201, 25)
    for result in (wf.segment_sort(x, offsets), wf.segment_softmax(x, offsets), wf.rolling(x, 8)):
        result[105:115].compute(scheduler="sync")
    assert {10, 11} <= read <= set(range(7, 13))


def test_what_is_left_out_is_refused_by_name():
    x = module("dask.array").arange(9, chunks=2)
    calls = {
        "sort": [x],
        "argsort": [x],
        "sort_by_key": [x, x],
        "flatnonzero": [x],
        "run_lengths": [x],
        "merge": [x, x],
    }
    calls |= {"partition_by": [x, x], "repeat": [x, 2], "segment_compress": [x, x, [0]], "linear_recurrence": [x, x]}
    for name, arguments in calls.items():
        with pytest.raises(TypeError, match=rf"\b{name} takes no Dask array: pass its \.compute\(\)"):
            getattr(wf, name)(*arguments)


def test_bad_selections_are_refused():
    da = module("dask.array")
    x, ids, ranges = da.arange(9, chunks=2), wf.Segments.from_ids([1, 0, 0] * 3, 3), wf.Segments.from_ranges([0], [2])
    at_once = [
        (ValueError, "k is 10, but there are only 9", lambda: wf.topk(x, 10)),
        (ValueError, "from 0 to 1, not 2", lambda: wf.quantile(x, 2)),
        (TypeError, "complex", lambda: wf.median(x * 1j)),
        (TypeError, "tuple of arrays", lambda: wf.topk((x, x), 1)),
        (ValueError, r"flags have shape \(8,\) and x has shape \(9,\)", lambda: wf.compress(x[1:], x)),
        (ValueError, "compute_chunk_sizes", lambda: wf.compress([1, 0], x[x > 6])),
        (ValueError, "compute_chunk_sizes", lambda: wf.segment_sort(x[x > 6], [0, 2])),
        (ValueError, "min_periods", lambda: wf.rolling(x, 2, min_periods=3)),
        (ValueError, "rolling of a Dask array takes offsets", lambda: wf.rolling(x * 1.0, 2, segments=ids)),
        (ValueError, "ragged sort of a Dask array takes offsets", lambda: wf.segment_sort(x, ids)),
        (ValueError, "not ranges", lambda: wf.segment_median(x, ranges)),
        (ValueError, "no ranges", lambda: wf.segment_softmax(x, ranges)),
        (ValueError, "one axis", lambda: wf.segment_topk(x[None], [0, 1], 1)),
        (ValueError, "2 coordinates, but there are bins for 1", lambda: wf.histogramdd((x, x), [2])),
        (ValueError, "all axes but the last", lambda: wf.searchsorted(x[None], x)),
        (TypeError, "out is not for Dask", lambda: wf.median(x, out=np.zeros(()))),
    ]
    for kind, message, call in at_once:
        with pytest.raises(kind, match=message):
            call()
    with pytest.raises(ValueError, match="condition must have no nulls"):
        wf.compress(module("pandas").array([True] * 8 + [None]), x)
    later = {
        "k is 3, but there are only 2": wf.topk(x[x > 6], 3)[0],
        "no answer for no items": wf.quantile(x[x > 9], 0.5, method="lower"),
        "segment 3 is empty": wf.segment_quantile(x, [0, 1, 3, 7, 7], 0.5, method="lower"),
        "segment 2 is empty": wf.segment_quantile(x, ids, 0.5, method="nearest"),
        "under 8, but one is 8": wf.reduce_by_id(x[x > 6], x[x > 6], 8),
        "finite": wf.histogramdd((x, x * np.nan))[0],
    }
    for message, result in later.items():
        with pytest.raises(ValueError, match=message):
            result.compute(scheduler="sync")


def test_arrays_of_nothing_and_of_one_number():
    it = Chunker(Lib("numpy"), 0, "sync")
    none = np.zeros((0, 3), "f4")
    for x in (none, np.array(5, "i2")):
        it.check(wf.sum, x)
        it.check(wf.cumsum, x)
        it.check(wf.histogram, x)
    it.check(wf.segment_reduce, none, np.array([0, 0, 0]), op="max")
    it.check(wf.segment_reduce, np.ones(5), np.array([2]))
    it.check(wf.reduce_by_key, none[:, 0], none)
    it.check(
        lambda x, lengths: wf.segment_reduce(x, wf.Segments.from_lengths(lengths, check=False)), none, np.zeros(0, int)
    )


def test_chunks_of_unknown_sizes_serve_where_no_position_matters():
    it = Chunker(Lib("numpy"), 0, "sync")
    x = it.items(100, "i4")
    it.check(lambda x: wf.reduce(x[x > 0], ("sum", "max")), x)
    it.check(lambda x: wf.bincount(x[x > 0]), x)
    it.check(lambda x: wf.histogram(x[x > 0]), x)
    for call in (wf.argmax, wf.cumsum):
        with pytest.raises(ValueError, match="compute_chunk_sizes"):
            call((lazy := it.lazy(x))[lazy > 0])


def test_bad_arguments_are_refused_at_once_and_bad_values_when_they_are_computed():
    da = module("dask.array")
    x, lazy = da.ones(9, chunks=2), functools.partial(da.from_array, chunks=2)
    at_once = [
        (ValueError, "no operator", lambda: wf.reduce(x, "total")),
        (ValueError, "no items", lambda: wf.min(x[:0])),
        (np.exceptions.AxisError, "out of bounds", lambda: wf.cumsum(x, 1)),
        (ValueError, "one shape", lambda: wf.sum((x, x[1:]), map=lambda a, b: a)),
        (TypeError, "out is not for Dask", lambda: wf.sum(x, out=np.zeros(()))),
        (TypeError, "integers", lambda: wf.segment_reduce(x, x)),
        (ValueError, r"offsets\[1\] is 10", lambda: wf.segment_reduce(x, [0, 10])),
        (ValueError, r"offsets\[2\] is 1", lambda: wf.Segments(lazy([0, 3, 1]))),
        (ValueError, "an id for each item", lambda: wf.segment_reduce(x, wf.Segments.from_ids([0, 0], 1))),
        (ValueError, "absolute=True", lambda: wf.segment_reduce(x, wf.Segments.from_ranges([0], [2]), "argmin")),
        (ValueError, "pass wf.Segments", lambda: wf.segment_reduce(da.ones(400, chunks=1), da.arange(400, chunks=1))),
        (TypeError, r"\.compute\(\)", lambda: wf.CSR([0, 1], [0], shape=(1, 9)) @ x),
    ]
    for kind, message, call in at_once:
        with pytest.raises(kind, match=message):
            call()
    later = {
        r"offsets\[2\] is 1 and offsets\[1\] is 3": wf.segment_reduce(x, lazy([0, 3, 1])),
        r"pass the end, but offsets\[3\] is 10": wf.segment_scan(x, lazy([0, 1, 2, 10])),
        r"negative, but lengths\[2\] is -1": wf.segment_reduce(
            x, wf.Segments.from_lengths(lazy([1, 2, -1]), check=False)
        ),
        r"under 2, but ids\[8\] is 2": wf.segment_reduce(x, wf.Segments.from_ids(lazy([0] * 8 + [2]), 2)),
        r"gather\[2\] is -1": wf.segment_reduce(x, [0, 3], gather=lazy([0, 1, -1])),
    }
    for message, result in later.items():
        with pytest.raises(ValueError, match=message):
            result.compute(scheduler="sync")


def test_checked_offsets_need_tasks_only_where_chunks_meet():
    da = module("dask.array")
    result = wf.segment_reduce(da.ones(800, chunks=2), wf.Segments(da.arange(0, 801, 2, chunks=1)))
    assert len(result.dask) < 20 * 400 and (result.compute(scheduler="sync") == 2).all()


def test_calls_that_differ_share_no_task():
    dask, da = module("dask"), module("dask.array")
    x, offsets = da.arange(40, chunks=7), da.from_array([0, 3, 4, 9, 15, 22, 23, 30, 38, 40], 3)
    for call in (wf.segment_reduce, wf.segment_scan):
        assert call(x, offsets).name != call(x, wf.Segments(offsets)).name
    assert dask.compute(*[wf.sum(x[:4], map=lambda it: it**power) for power in (1, 2, 3)]) == (6, 14, 36)  # noqa: B023


def test_the_results_of_calls_that_differ_in_their_extras_are_computed_together():
    dask, x = module("dask"), np.arange(24).reshape(8, 3) % 5
    lazy = module("dask.array").from_array(x, (2, 3))
    lazy, x = lazy[lazy[:, 0] > 0] + 1, x[x[:, 0] > 0] + 1
    for extras in itertools.permutations(["return_inverse", "return_counts"]):
        found = dask.compute(*(wf.unique(lazy, return_size=True, **{it: True}) for it in extras))
        np.testing.assert_equal(found, [wf.unique(x, return_size=True, **{it: True}) for it in extras])
    keys, inverse = wf.unique(lazy, return_inverse=True)
    for total in (keys.sum() + inverse.sum(), inverse.sum() + keys.sum()):
        assert total.compute() == sum(it.sum() for it in wf.unique(x, return_inverse=True))


def test_ranges_that_are_partly_lazy_or_of_nothing():
    it, x = Chunker(Lib("numpy"), 0, "sync"), np.arange(-20.0, 20)
    it.check(lambda x: wf.histogram(x, 2, (5, x[-1])), x)
    it.check(lambda x: wf.histogram(x, 2, (x[0], -3)), x)
    it.check(lambda x: wf.histogram(x[x > 40], 2), x)
    with pytest.raises(ValueError, match=r"x\[20\] is -1"):
        wf.bincount(it.lazy(-np.eye(1, 30, 20, int)[0])).compute()
    with pytest.raises(TypeError, match=r"\.compute\(\)"):
        wf.sum([it.lazy(x), it.lazy(x)])


def test_query_planning_is_refused_by_name():
    need("dask", hasattr(module("dask.array"), "array_expr_enabled"))
    program = """if True:
        import dask.array as da, warpfold as wf
        x = da.arange(10, chunks=3)
        for call in (wf.sum, wf.cumsum, wf.histogram, wf.bincount, wf.Segments, lambda x: wf.reduce_by_key(x, x)):
            try:
                call(x)
            except TypeError as error:
                print(error)
        print(wf.sum(x.compute()))
    """
    *errors, total = python("-c", program, DASK_ARRAY__QUERY_PLANNING="True").splitlines()
    assert (len(errors), total) == (6, "45") and all("array.query-planning is on" in it for it in errors)


def test_lazy_segments_show_lazy_offsets_and_lengths():
    given = module("dask.array").from_array(np.array([0, 2, 2]), 2)
    assert wf.Segments.from_lengths(given).offsets.compute().tolist() == [0, 0, 2, 4]
    assert wf.Segments.from_starts(given, 5).lengths.compute().tolist() == [2, 0, 3]
    with pytest.raises(TypeError, match="Dask's ids are never grouped"):
        _ = wf.Segments.from_ids(given, 3).offsets
