"""Dask's arrays: in any chunks, the results are those of one process."""

import functools
import itertools

import numpy as np
import pytest
from support.chunks import OPTIONS, Chunker, affine
from support.libraries import Lib, module, need
from support.processes import python

import warpfold as wf


@pytest.fixture(params=["numpy", "cluster", "cupy"])
def chunkers(request):
    lib = Lib("cupy" if request.param == "cupy" else "numpy")
    if request.param == "cluster":
        return [Chunker(lib, 100, request.getfixturevalue("client"))]
    return [Chunker(lib, seed, "sync") for seed in range(2 if lib.is_gpu else 6)]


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
