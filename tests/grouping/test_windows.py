"""Sliding windows, against pandas and against a reduction of each window."""

import numpy as np
import pytest
from support.libraries import module

import warpfold as wf


def of_each_window(x, window, op, bounds=None, least=None, empty=np.nan, **options):
    """Reduces ranges on the CPU."""
    bounds, rows = np.array([0, len(x)] if bounds is None else bounds), np.arange(len(x))
    begins = np.maximum(rows - window + 1, bounds[np.maximum(np.searchsorted(bounds, rows, "right") - 1, 0)])
    ranges = wf.Segments.from_ranges(np.minimum(begins, rows), rows + 1)
    found = wf.segment_reduce(x, ranges, op, absolute=op in ("argmin", "argmax"), **options)
    counts = wf.segment_reduce(x, ranges, "count", skipna=options.get("skipna", False))
    counts[(rows < bounds[0]) | (rows >= bounds[-1])] = -1
    found[counts < (window if least is None else least)] = empty
    return found


@pytest.mark.parametrize("window", [1, 2, 7, 20, 64, 1_000, 5_000, 30_000])
@pytest.mark.parametrize(("dtype", "op"), [("f4", "sum"), ("f8", "var"), ("i2", "argmin"), ("f4", "first")])
def test_each_window_of_a_series_and_of_its_segments(lib, window, dtype, op):
    rng = np.random.default_rng(window)
    x = rng.integers(-99, 99, 24_001).astype(dtype)
    for bounds, least in [(None, None), (np.sort(np.r_[3, 3, rng.integers(3, 23_990, 6)]), (window + 2) // 3)]:
        segments = None if bounds is None else lib.put(bounds)
        found = wf.rolling(lib.put(x), window, op, segments=segments, min_periods=least, empty=-7)
        np.testing.assert_allclose(lib.get(found), of_each_window(x, window, op, bounds, least, -7), 1e-12)


@pytest.mark.parametrize("shape", [(700, 3), (9, 70), (5, 300, 40), (2, 6_000, 33)])
@pytest.mark.parametrize("window", [4, 130, 5_000])
def test_each_axis_in_either_order_of_memory(lib, shape, window):
    x = np.random.default_rng(0).integers(0, 1000, shape).astype("i4")
    for axis in range(x.ndim):
        lines, op = np.moveaxis(x, axis, 0), "argmax" if window < 999 and axis % 2 == 0 else "sum"
        expected = of_each_window(lines, window, op, least=1, empty=0) if op == "argmax" else np.cumsum(lines, 0)
        if op == "sum":
            expected[window:] -= expected[:-window].copy()
        found = lib.get(wf.rolling(lib.put(x), window, op, axis=axis, min_periods=1))
        np.testing.assert_array_equal(found, np.moveaxis(expected, 0, axis))
    found = wf.rolling(lib.put(x).T if x.ndim == 2 else lib.put(x)[0].T, window, axis=1, min_periods=1)
    np.testing.assert_array_equal(lib.get(found).T, wf.rolling(x if x.ndim == 2 else x[0], window, min_periods=1))


@pytest.mark.parametrize("least", [None, 0, 1, 4])
def test_nan_is_absent_as_in_pandas(lib, least):
    pandas, rng = module("pandas"), np.random.default_rng(0)
    x = np.where(rng.random((3_000, 2)) < 0.3, np.nan, rng.normal(size=(3_000, 2)))
    theirs, ops = pandas.DataFrame(x).rolling(6, min_periods=least), ("sum", "mean", "std", "max")
    found = wf.rolling(lib.put(x), 6, ops, min_periods=least, skipna=True, ddof=1)
    for op, ours in zip(ops, found, strict=True):
        ours = lib.get(ours)
        np.testing.assert_allclose(np.where(np.isinf(ours), np.nan, ours), getattr(theirs, op)(), 1e-6, 1e-7)


def test_a_huge_value_leaves_no_trace(lib):
    found = wf.rolling(lib.put(np.array([1e20, 1, 1, np.inf, 1, 1, np.nan, 1, 1])), 2, min_periods=1)
    np.testing.assert_array_equal(lib.get(found), [1e20, 1e20, 2, np.inf, np.inf, 2, np.nan, np.nan, 2])


@pytest.mark.parametrize("window", [3, 700])
@pytest.mark.parametrize("odd", [1e9 + 1, 1e15, 1e200, np.inf, np.nan])
def test_a_variance_keeps_its_digits_beside_a_large_mean_and_an_odd_item(lib, window, odd):
    x = 1e9 + np.random.default_rng(0).integers(0, 9, 5_000)
    x[[2_100, 3_001]], x[4_000:] = odd, 1e9
    with np.errstate(all="ignore"):
        expected = np.lib.stride_tricks.sliding_window_view(x - 1e9, window).var(1)
    found = lib.get(wf.rolling(lib.put(x), window, "var"))[window - 1 :]
    np.testing.assert_allclose(found, expected, 1e-5)
    assert not found[4_000:].any()


def test_a_long_window_of_floats_keeps_its_digits(lib):
    found = lib.get(wf.rolling(lib.put(np.full(3_000_000, 0.1, "f4")), 1_000_000, "mean"))
    np.testing.assert_allclose(found[999_999:], 0.1, 3e-5)


@pytest.mark.parametrize("window", [3, 50, 4_500])
def test_an_operator_that_does_not_commute_keeps_its_order(lib, window):
    compose = wf.operator(identity=(1, 0))(lambda f, g: (f[0] * g[0], f[1] * g[0] + g[1]))
    rng = np.random.default_rng(0)
    x, bounds = (rng.choice([-1, 1, 3], (9_000, 2)), rng.integers(0, 9, (9_000, 2))), [0, 10, 11, 8_000, 9_000]
    rows = np.arange(9_000)
    begins = np.maximum(rows - window + 1, np.repeat(bounds[:-1], np.diff(bounds)))
    expected = wf.segment_reduce(x, wf.Segments.from_ranges(begins, rows + 1), compose)
    found = wf.rolling(tuple(map(lib.put, x)), window, compose, segments=bounds, min_periods=1)
    np.testing.assert_array_equal([lib.get(it) for it in found], expected)


def test_unsorted_ids_leave_each_result_at_its_place(lib):
    x, ids = lib.put(np.array([5.0, 1.0, 3.0, 9.0, 4.0, 2.0])), lib.put(np.array([1, 0, 1, -1, 1, 0]))
    groups = wf.Segments.from_ids(ids, 2, drop=True)
    sums, places = wf.rolling(x, 2, ("sum", "argmax"), segments=groups, min_periods=1)
    np.testing.assert_array_equal(lib.get(sums), [5, 1, 8, np.nan, 7, 3])
    np.testing.assert_array_equal(lib.get(places), [0, 1, 0, -1, 4, 5])


@pytest.mark.parametrize("op", ["sum", "reproducible_sum"])
def test_initial_takes_part_in_each_window_and_each_short_segment(lib, op):
    x = lib.put(np.arange(1.0, 6))
    assert lib.get(wf.rolling(x, 2, op, initial=100, min_periods=1)).tolist() == [101, 103, 105, 107, 109]
    assert lib.get(wf.segment_reduce(x, [0, 2, 5], op, initial=100)).tolist() == [103, 112]
    assert lib.get(wf.segment_reduce(lib.put(np.ones((5, 9))), [0, 2, 5], op, initial=100))[:, 8].tolist() == [102, 103]


def test_the_options_of_a_reduction(lib):
    x, out = lib.put(np.array([[1, -2, 3, -4]], "i1")), lib.put(np.zeros((1, 4)))
    assert wf.rolling(x, 2, axis=-1, map=abs, initial=10, empty=0, out=out) is out
    np.testing.assert_array_equal(lib.get(out), [[0, 13, 15, 17]])
    found = wf.rolling(x, 2**62, "max", axis=1, segments=[0, 1, 4], dtype="f4", min_periods=2)
    np.testing.assert_array_equal(lib.get(found), [[np.nan, np.nan, 3, 3]])
    assert lib.get(wf.rolling(lib.put(np.zeros((0, 3))), 4)).shape == (0, 3)


def test_nulls_are_absent_or_nan():
    column = module("pandas").Series([1, None, 3, 4], dtype="Int64")
    np.testing.assert_array_equal(wf.rolling(column, 2), [np.nan, np.nan, np.nan, 7])
    np.testing.assert_array_equal(wf.rolling(column, 2, min_periods=1, skipna=True), [1, 1, 3, 7])
    np.testing.assert_array_equal(wf.rolling(column, 2, dtype="i8", empty=-1), [-1, -1, -1, 7])


def test_errors_name_their_cause():
    x = np.arange(4.0)
    for kind, message, call in [
        (ValueError, "window must be at least 1, not 0", lambda: wf.rolling(x, 0)),
        (ValueError, "window must be", lambda: wf.rolling(x, -1)),
        (TypeError, "window must be an integer", lambda: wf.rolling(x, 2.0)),
        (ValueError, "min_periods must be at most the window, 2, not 3", lambda: wf.rolling(x, 2, min_periods=3)),
        (ValueError, "sum gives int64, which has no NaN", lambda: wf.rolling([1, 2], 2)),
        (ValueError, "mean gives bool", lambda: wf.rolling(x, 2, "mean", out=np.zeros(4, bool))),
        (ValueError, "argmax gives int64", lambda: wf.rolling(x, 2, ("sum", "argmax"))),
        (ValueError, "no ranges", lambda: wf.rolling(x, 2, segments=wf.Segments.from_ranges([0], [1]))),
        (ValueError, "offsets", lambda: wf.rolling(x, 2, segments=[0, 5])),
        (ValueError, "overlaps x", lambda: wf.rolling(x, 2, out=x)),
        (np.exceptions.AxisError, "axis 1", lambda: wf.rolling(x, 2, axis=1)),
        (TypeError, "axis must be an integer", lambda: wf.rolling(x, 2, axis=None)),
    ]:
        with pytest.raises(kind, match=message):
            call()


def test_bad_offsets_that_are_not_checked_still_write_only_the_results(lib):
    rng = np.random.default_rng(0)
    x, whole = lib.put(np.ones(700_000, "f4")), lib.put(np.full(700_200, 7, "f4"))
    for offsets in (rng.integers(-5, 800_000, 300), rng.integers(0, 2**62, 9), np.array([700_000, 0])):
        wf.rolling(x, 900, segments=lib.put(offsets), check=False, out=whole[100:-100])
        wf.segment_softmax(x, lib.put(offsets), check=False, out=whole[100:-100])
        assert (lib.get(whole)[np.r_[:100, -100:0]] == 7).all()


@pytest.mark.parametrize(("shape", "window"), [((40_000,), 20), ((40_000,), 1_000), ((3_000, 40), 100)])
def test_a_variance_far_from_zero_keeps_its_digits_beside_outliers(lib, shape, window):
    x = (1e4 + np.random.default_rng(0).standard_normal(shape)).astype("f4")
    x.flat[[7_680, 11_521, 20_003, 30_000]] = 1e15, -1e15, np.inf, np.nan
    with np.errstate(invalid="ignore"):
        expected = np.lib.stride_tricks.sliding_window_view(x.astype("f8"), window, 0).std(-1, ddof=1)
    np.testing.assert_allclose(lib.get(wf.rolling(lib.put(x), window, "std", ddof=1))[window - 1 :], expected, 1e-5)
