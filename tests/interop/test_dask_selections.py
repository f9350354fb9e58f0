"""Selections, filters, searches and windows of Dask's arrays, and what is refused."""

import itertools

import numpy as np
import pytest
from support.chunks import OPTIONS, Chunker, affine
from support.libraries import Lib, module

import warpfold as wf


@pytest.fixture(params=["numpy", "cupy"])
def local_chunkers(request):
    return [Chunker(Lib(request.param), seed, "sync") for seed in range(3)]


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


def test_segments_from_lazy_keys_are_refused_by_name():
    with pytest.raises(TypeError, match="from_keys takes no Dask array"):
        wf.Segments.from_keys(module("dask.array").arange(6, chunks=2))
