"""Sorts, against NumPy's stable one."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.libraries import module

import warpfold as wf
from warpfold._call import MAX_KEYS

NAN = np.nan


def drawn(dtype, shape, seed=0):
    """Keys with many ties, and for floats with both zeros, infinities, and NaNs of any sign and payload."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    bits = rng.integers(0, 256, (*shape, dtype.itemsize), "u1").view(dtype)[..., 0]
    few = rng.choice([0.0, -0.0, 1, -1, np.inf, -np.inf, NAN] if dtype.kind == "f" else [0, 1, 100], shape)
    return few.astype(dtype) if dtype.kind == "b" else np.where(rng.random(shape) < 0.5, bits, few.astype(dtype))


def stable_order(x, axis=-1, descending=False):
    if descending:
        x = -x if x.dtype.kind == "f" else ~x
    return np.argsort(x, axis, stable=True)


def assert_same_bits(found, expected):
    assert (found.dtype, found.shape, found.tobytes()) == (expected.dtype, expected.shape, expected.tobytes())


def test_the_order_of_special_keys(lib):
    def order(keys, **options):
        return lib.get(wf.argsort(lib.put(np.array(keys, "f4")), **options)).tolist()

    assert order([2, -NAN, -np.inf, NAN, 1]) == [2, 4, 0, 1, 3]
    assert order([0.0, -0.0, -1, 0.0, -0.0]) == [2, 0, 1, 3, 4]
    assert order([1, 3, NAN, 1, 3], descending=True) == [1, 4, 0, 3, 2]
    keys = lib.put(np.array([complex(0, NAN), 1 + 2j, complex(NAN, -5), 1 - 2j, 7], "c8"))
    assert lib.get(wf.argsort(keys)).tolist() == [3, 1, 4, 0, 2]
    assert lib.get(wf.argsort(keys, descending=True)).tolist() == [4, 1, 3, 0, 2]


@pytest.mark.parametrize("dtype", ["?", "i1", "f2", "f4", "i8", "f8"])
def test_sorts_give_numpys_answers_and_keep_each_bit(lib, dtype):
    for seed, (shape, axis) in enumerate([((0,), 0), ((1,), -1), ((70_001,), 0), ((3, 9_000), 1), ((500, 33), -1)]):
        x, descending = drawn(dtype, shape, seed), seed % 2 == 0
        order, given = stable_order(x, axis, descending), lib.put(x)
        assert_same_bits(lib.get(wf.argsort(given, axis, descending=descending)), order)
        found = lib.get(wf.sort(given, axis, descending=descending))
        assert_array_equal(found, np.take_along_axis(x, order, axis))
        # Tied zeros and NaNs may come in any order, but in the same one on every device.
        assert_same_bits(found, wf.sort(x, axis, descending=descending))
        assert_same_bits(*(np.sort(it.view(f"u{x.itemsize}"), axis) for it in (found, x)))


@pytest.mark.parametrize("axis", [None, 0, 1, -1])
def test_any_axis_of_any_layout_is_sorted_into_any_out(lib, axis):
    whole = drawn("f4", (7, 40, 12))
    x, given = whole[1:, ::3].swapaxes(0, 2), lib.put(whole)[1:, ::3].swapaxes(0, 2)
    order, room = stable_order(x, axis), lib.put(np.zeros((x.size, 2), "i8"))
    out = room[:, 1].reshape(order.shape)
    assert wf.argsort(given, axis, out=out) is out
    assert_array_equal(lib.get(room), np.stack([0 * order.ravel(), order.ravel()], 1))
    if axis is not None:
        wf.sort(given, axis, out=given)
        assert_array_equal(lib.get(given), np.sort(x, axis))


@pytest.mark.parametrize("in_place", [False, True])
def test_tuples_of_keys_move_tuples_of_values(lib, in_place):
    keys, values = (
        (drawn("?", (20_000,)), drawn("f4", (20_000,), 1)),
        (drawn("i2", (20_000, 3)), drawn("f8", (20_000,))),
    )
    order = np.lexsort(keys[::-1])
    for own_keys, own_values in (keys, values), (keys[1:], values[1:]):
        given = tuple(map(lib.put, own_keys)), tuple(map(lib.put, own_values))
        found = wf.sort_by_key(*given, out=given if in_place else None)
        for result, before in zip(found[0] + found[1], own_keys + own_values, strict=True):
            assert_same_bits(lib.get(result), before[order if len(own_keys) == 2 else stable_order(keys[1])])


def test_segments_are_sorted_and_other_items_stay(lib):
    lengths = np.random.default_rng(0).permutation([0, 0, 1, 9_000, 20_000, *range(300)])
    offsets = 5 + np.cumsum([0, *lengths])
    x, ties = drawn("f4", (offsets[-1] + 3,)), drawn("i1", (offsets[-1] + 3,), 1)
    places = np.arange(len(x))
    ids = np.searchsorted(offsets, places, "right")
    inside, starts = (ids > 0) & (ids < len(offsets)), offsets[ids - 1]
    for keys in (x,), (ties, x):
        order = np.lexsort((*keys[::-1], np.where(inside, starts, places)))
        for segments in lib.put(offsets), offsets.tolist(), wf.Segments(lib.put(offsets)):
            given = tuple(map(lib.put, keys))
            assert_array_equal(lib.get(wf.segment_argsort(given, segments, absolute=True)), order)
            assert_array_equal(lib.get(wf.segment_argsort(given, segments)), np.where(inside, order - starts, -1))
            assert_array_equal(lib.get(wf.segment_sort(given, segments)[-1]), x[order])


@pytest.mark.parametrize("dtype", ["M8[s]", ">M8[D]", "m8[ns]"])
def test_times_keep_their_type_and_nat_is_last(dtype):
    times = np.array([5, -(2**63), -7, 9, 5]).astype(dtype)
    assert_same_bits(wf.sort(times), np.sort(times).astype(times.dtype.newbyteorder("=")))
    assert wf.argsort(times, descending=True).tolist() == [3, 0, 4, 2, 1]
    assert wf.segment_argsort(([1, 0, 1, 1, 1], times), [0, 4, 5]).tolist() == [1, 2, 0, 3, 0]
    assert_array_equal(wf.sort_by_key(np.array([4, 3, 2, 1, 0]), times)[1], times[::-1])
    out = np.empty(5, times.dtype.newbyteorder("="))
    assert wf.sort(times, out=out) is out and np.isnat(out[-1])
    with pytest.raises(TypeError, match=r"out must be of type .*64.*, not int64"):
        wf.sort(times, out=np.empty(5, "i8"))


def test_a_list_of_times_is_an_array_of_them():
    times = np.array([["2021", "NaT"], ["2019", "2020"]], "M8[Y]")
    listed = [list(row) for row in times]
    for found, expected in zip(wf.sort_by_key(listed, (listed,), 0), wf.sort_by_key(times, (times,), 0), strict=True):
        assert_array_equal(found, expected, strict=True)


def test_a_0d_array_has_an_argsort_but_no_axis_to_sort_as_in_numpy(lib):
    x = lib.put(np.array(5))
    assert [lib.get(it).tolist() for it in (wf.argsort(x), wf.argsort(x, 0), wf.sort(x, None))] == [[0], [0], [5]]
    for call in lambda: wf.sort(x), lambda: wf.argsort(x, 1):
        with pytest.raises(np.exceptions.AxisError):
            call()


def test_the_last_key_that_fits_may_be_a_time():
    times = np.array(["NaT", "2020"], "M8[Y]")
    keys = (*[np.zeros(2)] * (MAX_KEYS - 1), times)
    assert wf.argsort(keys).tolist() == [1, 0]
    with pytest.raises(ValueError, match=f"from 1 to {MAX_KEYS} arrays, not {MAX_KEYS + 1}"):
        wf.argsort((*keys, times))


def test_nulls_are_sorted_as_nan_unless_that_would_round():
    pandas = module("pandas")
    assert wf.argsort(pandas.Series([3, None, 1], dtype="Int8")).tolist() == [2, 0, 1]
    assert wf.argsort(pandas.Series(pandas.to_datetime(["2021-01-01", None, "2020-01-01"]))).tolist() == [2, 0, 1]
    with pytest.raises(ValueError, match="null"):
        wf.sort(pandas.Series([2**53 + 1, None], dtype="Int64"))


def test_bad_sorts_are_named_and_write_nothing(lib):
    x, three, out = lib.put([4, 9, 2, 7]), lib.put([1, 2, 3]), lib.put([5, 5, 5, 5])
    ranges, ids = wf.Segments.from_ranges(x[:1], x[:1]), wf.Segments.from_ids(lib.put([1, 0, 1, 0]), 2)
    refusals = [
        (lambda: wf.sort(x, 1, out=out), np.exceptions.AxisError, "axis 1 is out of bounds"),
        (lambda: wf.sort(x, (0,), out=out), TypeError, "axis must be an integer or None"),
        (lambda: wf.sort(three, out=out), ValueError, r"out must have shape \(3,\)"),
        (lambda: wf.sort(lib.put([1.0, 2, 3, 4]), out=out), TypeError, "out must be of type float64"),
        (lambda: wf.sort(out[1:], out=out[:3]), ValueError, "out overlaps x"),
        (lambda: wf.argsort(out, out=out), ValueError, "out overlaps keys"),
        (lambda: wf.argsort((x, three), out=out), ValueError, r"keys\[1\] has shape \(3,\)"),
        (lambda: wf.sort_by_key(x, three, out=(out, three)), ValueError, r"values have shape \(3,\), but keys"),
        (lambda: wf.sort_by_key(x, out, out=(out, x)), ValueError, "out overlaps values"),
        (lambda: wf.sort_by_key(x, x, out=out), TypeError, r"out must be like the results, \(array, array\)"),
        (lambda: wf.sort_by_key(x, None), TypeError, "for the keys alone, call sort"),
        (lambda: wf.segment_sort(x, ranges, out=out), ValueError, "takes no ranges"),
        (lambda: wf.segment_argsort(x, ids, out=out), ValueError, "needs sorted ids"),
        (lambda: wf.segment_sort(x, [0, 5], out=out), ValueError, "offsets must not pass the end"),
        (lambda: wf.segment_sort(x.reshape(2, 2), [0, 2]), ValueError, "must have one axis"),
        (lambda: wf.segment_sort(x, None), TypeError, "needs segments"),
    ]
    for call, kind, message in refusals:
        with pytest.raises(kind, match=message):
            call()
    assert lib.get(out).tolist() == [5] * 4


def test_segments_show_their_offsets_and_lengths(lib):
    offsets, lengths = lib.put([0, 2, 2, 4]), [2, 0, 2]
    of_ids, ranges = wf.Segments.from_ids(lib.put([2, 0, 2, 0]), 3), wf.Segments.from_ranges(offsets[:-1], offsets[1:])
    for segments in wf.Segments(offsets), wf.Segments.from_lengths(lib.put(lengths)), of_ids:
        assert (lib.get(segments.offsets).tolist(), lib.get(segments.lengths).tolist()) == ([0, 2, 2, 4], lengths)
    assert lib.get(ranges.lengths).tolist() == lengths and not hasattr(ranges, "offsets")
