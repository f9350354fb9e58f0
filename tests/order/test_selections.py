"""The top k and the quantiles, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.libraries import module

import warpfold as wf

METHODS = ("linear", "lower", "higher", "midpoint", "nearest")


def drawn(dtype, *shape):
    return (20 * np.random.default_rng(len(shape)).normal(size=shape)).round(1).astype(dtype)


@pytest.mark.parametrize("dtype", ["?", "i1", "f2", "f4", "i8"])
@pytest.mark.parametrize(("axis", "k"), [(0, 3), (1, 40), (-1, 0), (None, 500)])
def test_the_top_are_the_first_of_a_stable_sort(lib, dtype, axis, k):
    x = drawn(dtype, 700, 6, 9).transpose(1, 0, 2)
    for largest in (False, True):
        order = np.argsort(-x.astype("f8") if largest else x, axis, stable=True).take(range(k), axis)
        values, indices = wf.topk(lib.put(x), k, axis, largest=largest)
        assert_array_equal(lib.get(indices), order, strict=True)
        assert_array_equal(lib.get(values), np.take_along_axis(x, order, axis), strict=True)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("axis", [None, 0, (0, 2), (2, 1), ()])
def test_quantiles_take_any_axes_of_any_layout(lib, method, axis):
    x = drawn("f8" if axis else "i2", 300, 4, 5).transpose(1, 0, 2)
    for q, keepdims in (0.3, False), ([0, 0.5, 0.99], True), (np.linspace(0, 1, 41), False):
        found = lib.get(wf.quantile(lib.put(x), q, axis, method=method, keepdims=keepdims))
        assert_allclose(found, np.quantile(x, q, axis, method=method, keepdims=keepdims), 1e-15, 1e-14, strict=True)


@pytest.mark.parametrize("length", [8, 100, 3000, 70_001])
def test_a_quantile_is_the_same_whatever_others_are_asked_for(lib, length):
    x, q = drawn("f4", 3, length), np.linspace(0, 1, 17)
    x[1, ::3] = np.nan
    for skipna in False, True:
        alone = np.array([lib.get(wf.quantile(lib.put(x), [it], 1, skipna=skipna))[0] for it in q])
        assert_allclose(alone, (np.nanquantile if skipna else np.quantile)(x, q, 1), 1e-5, 1e-5)
        for count in 3, 5, 11, 17:
            assert_array_equal(lib.get(wf.quantile(lib.put(x), q[:count], 1, skipna=skipna)), alone[:count])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("length", [0, 1, 8, 365, 70_001])
def test_medians_are_numpys_to_the_bit(lib, length):
    x = drawn("f4", 6, length)
    x[1], x[2, ::3] = np.nan, np.nan
    assert_array_equal(lib.get(wf.median(lib.put(x), 1)), np.median(x, 1), strict=True)
    assert_array_equal(lib.get(wf.median(lib.put(x), 1, skipna=True)), np.nanmedian(x, 1), strict=True)


def test_a_reversed_or_broadcast_array_has_its_own_median():
    x = drawn("f8", 40, 7)
    for view in x[::-1, ::-2], np.broadcast_to(x[:, :1], (40, 4)), x[3, 3, ...]:
        assert wf.median(view) == np.median(view)


def test_every_kind_of_segments_is_taken(lib):
    x = lib.put(np.array([4.0, 9, 2, 7, 1]))
    by_ids = wf.Segments.from_ids(lib.put(np.array([2, 0, 2, -1, 2])), 3, drop=True)
    assert_array_equal(lib.get(wf.segment_median(x, by_ids)), [9, np.nan, 2])
    assert_array_equal(lib.get(wf.segment_quantile(x, by_ids, [0, 0.25, 0.75, 1]))[:, 2], [1, 1.5, 3, 4])
    values, indices = wf.segment_topk(x, by_ids, 2, largest=False, absolute=True)
    assert (lib.get(values).tolist(), lib.get(indices).tolist()) == (
        [[9, np.inf], [np.inf] * 2, [1, 2]],
        [[1, -1], [-1, -1], [4, 2]],
    )
    assert lib.get(wf.segment_topk(x, by_ids, 1)[1]).tolist() == [[0], [-1], [0]]
    windows = wf.Segments.from_ranges(lib.put(np.array([2, 0])), lib.put(np.array([5, 4])))
    assert lib.get(wf.segment_quantile(x, windows, [0, 0.5, 0.5, 1], method="higher")).T.tolist() == [
        [1, 2, 2, 7],
        [2, 7, 7, 9],
    ]
    assert lib.get(wf.segment_topk(x[:0], [0, 0], 1, empty=5)[0]).tolist() == [[5]]
    assert lib.get(wf.segment_median(x, [0])).shape == lib.get(wf.segment_quantile(x, [0, 5], [])).shape[:1] == (0,)


def test_results_go_to_out(lib):
    x, out = lib.put(drawn("f4", 5, 300)), (lib.put(np.zeros((2, 5), "f4")).T, lib.put(np.zeros((5, 2), "i8")))
    assert wf.topk(x, 2, out=out) is out
    assert_array_equal(lib.get(out[0]), np.sort(lib.get(x))[:, :-3:-1])
    medians = lib.put(np.zeros(5))
    assert wf.median(x, 1, out=medians) is medians
    assert_allclose(lib.get(medians), np.median(lib.get(x).astype("f8"), 1))


def test_times_are_ranked_with_nat_last():
    days = np.array([3, "NaT", 9, 1], "M8[D]")
    assert_array_equal(wf.topk(days, 4)[0], days[[2, 0, 3, 1]], strict=True)
    assert_array_equal(wf.segment_topk(days, [0, 1], 2, largest=False)[0], [days[:2]], strict=True)
    assert_array_equal(wf.segment_topk(days, [0, 1], 2, empty=days[3])[0], [days[[0, 3]]], strict=True)


def test_nulls_count_as_nan():
    column = module("pandas").Series([5, None, 1, 4], dtype="Int32")
    assert np.isnan(wf.median(column)) and wf.median(column, skipna=True) == 4
    assert wf.topk(column, 4)[1].tolist() == [0, 3, 2, 1]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: wf.topk([1, 2], -1), ValueError, "k must be from 0"),
        (lambda: wf.topk([1, 2], 3), ValueError, "k is 3, but there are only 2 items"),
        (lambda: wf.topk([1, 2], 1.5), TypeError, "k must be an integer"),
        (lambda: wf.topk([1j], 1), TypeError, "real items, not complex128"),
        (lambda: wf.topk(([1], [2]), 1), TypeError, "tuple of arrays"),
        (lambda: wf.topk([1], 1, 1), np.exceptions.AxisError, "axis 1"),
        (lambda: wf.segment_topk([[1]], [0, 1], 1), ValueError, "one axis"),
        (lambda: wf.segment_topk([1], [0, 2], 1), ValueError, "must not pass the end"),
        (lambda: wf.segment_topk([1], [0, 1], 1, empty=0.5), ValueError, "empty is 0.5"),
        (lambda: wf.segment_topk([1], [0, 1], 2**62), MemoryError, "more memory"),
        (lambda: wf.segment_median([1], None), TypeError, "needs segments"),
        (lambda: wf.median([1j]), TypeError, "real items"),
        (lambda: wf.quantile([1], 50), ValueError, "from 0 to 1, not 50"),
        (lambda: wf.quantile([1], [0.5, np.nan]), ValueError, "from 0 to 1, not NaN"),
        (lambda: wf.quantile([1], [[0.5]]), TypeError, "q must be a real number or a list"),
        (lambda: wf.quantile([1], 0.5, method="hazen"), ValueError, "choose from linear, lower"),
        (lambda: wf.quantile(np.zeros(0, "i4"), 0.5, method="lower"), ValueError, "no answer for no items of int32"),
        (lambda: wf.segment_quantile([1], [0, 1, 1], 0.5, method="nearest"), ValueError, "segment 1 is empty"),
    ],
)
def test_bad_arguments_are_named(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_any_byte_but_zero_is_true_in_a_quantile(lib):
    x = lib.put(np.array([0, 2], "u1").view("?"))
    assert lib.get(wf.quantile(x, [1], method="lower")).view("u1") == [1]
    assert lib.get(wf.quantile(x, [0.5])) == [0.5]
