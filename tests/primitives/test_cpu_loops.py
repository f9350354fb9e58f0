"""The CPU's special loops, on the inputs that tell each from the general one."""

import itertools
import statistics
from itertools import accumulate

import numpy as np
import pytest
from support.processes import on_linux, python

import warpfold as wf

GUARDED = """
import ctypes, mmap, numpy as np, warpfold as wf
wf.set_num_threads(1)
x = np.frombuffer(mmap.mmap(-1, 8 << 20), "f4")
x[:9], x[9] = np.nan, 1
assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(x.ctypes.data + (1 << 20)), ctypes.c_size_t(7 << 20), 0) == 0
print(wf.any(x), wf.all(x), wf.any(x, skipna=True), wf.all(x, skipna=True), wf.any(x, map=lambda it: it > 0))
print(wf.max(x.view(bool)), wf.min(x.view(bool)))
"""


@on_linux
def test_any_and_all_stop_before_memory_that_cannot_be_read():
    assert python("-c", GUARDED) == "True False True False True\nTrue False\n"


@pytest.mark.parametrize("dtype", ["?", "i2", "f4", "c16"])
def test_one_item_anywhere_decides_any_and_all(dtype):
    count = 1_500_001
    for op, usual in (("any", 0), ("all", 1)):
        x = np.full(count, usual, dtype)
        assert wf.reduce(x, op) == usual
        for place in (0, 40_000, count // 2, count - 1):
            x[place] = 1 - usual
            assert wf.reduce(x, op) == 1 - usual
            assert wf.reduce(x, (op, "count")) == (1 - usual, count)
            x[place] = usual


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "i4", "u8", "f2", "f4", "f8", "c8"])
@pytest.mark.parametrize("shape", [(7, 8), (8, 8), (9_001, 3), (700, 129), (40, 2_500)])
def test_argmax_and_argmin_give_the_first_of_equals_along_either_axis(dtype, shape):
    rng = np.random.default_rng(0)
    x = rng.random(shape) < 0.01 if dtype == "?" else rng.integers(0, 200, shape)
    x = x.astype(dtype)
    if x.dtype.kind in "fc":
        x[rng.random(shape) < 0.001] = np.nan
    # Whole columns of the identity have no item that beats it.
    flat = x.copy()
    flat[:, :2] = (-np.inf, np.inf) if x.dtype.kind in "fc" else (0, np.invert(x.dtype.type(0)))
    for op in ("argmax", "argmin"):
        for items, axis in ((x, 0), (x, 1), (flat, 0)):
            np.testing.assert_array_equal(wf.reduce(items, op, axis=axis), getattr(np, op)(items, axis))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("share", [0, 0.02, 0.9, 1])
def test_skipna_gives_the_answer_of_the_other_items(dtype, share):
    rng = np.random.default_rng(0)
    x = np.where(rng.random(300_000) < share, np.nan, rng.integers(-2, 3, 300_000)).astype(dtype)
    offsets = np.cumsum([0, *rng.integers(0, 9, 500), *rng.integers(0, 400, 50), 100_000])
    ops = {"sum": 0, "min": np.inf, "max": -np.inf, "count": 0, "mean": np.nan, "last": np.nan}

    def expected(items, op):
        kept = items[~np.isnan(items)].astype("f8")
        return (
            ops[op]
            if not len(kept)
            else len(kept)
            if op == "count"
            else kept[-1]
            if op == "last"
            else getattr(kept, op)()
        )

    for op in ops:
        cases = [
            (wf.reduce(x, op, skipna=True), [x]),
            (wf.reduce(x.reshape(-1, 20), op, axis=0, skipna=True), x.reshape(-1, 20).T),
            (wf.segment_reduce(x, offsets, op, skipna=True), np.split(x, offsets)[1:-1]),
        ]
        for found, parts in cases:
            wanted = np.array([expected(it, op) for it in parts]).astype(found.dtype)
            np.testing.assert_allclose(np.ravel(found), wanted, 1e-3 if op == "mean" else 0, 1e-7)


def test_a_short_segments_bits_do_not_depend_on_its_neighbours():
    rng = np.random.default_rng(0)
    lengths = rng.integers(0, 9, 320)
    x = rng.standard_normal(lengths.sum()).astype("f4")
    x[: lengths[:9].sum()] = -0.0
    together = wf.segment_reduce(x, wf.Segments.from_lengths(lengths))
    apart = [wf.segment_reduce(it, [0, len(it)])[0] for it in np.split(x, np.cumsum(lengths)[:-1])]
    assert together.tobytes() == np.array(apart).tobytes()


@pytest.mark.parametrize("dtype", ["?", "u1", "i4", "i8", "f2", "f4", "f8", "c8"])
def test_a_running_extreme_moves_at_any_place_however_long_it_stood(dtype):
    for place in (64, 127, 128, 1_000, 40_000, 69_999):
        x = np.zeros(70_000, dtype)
        x[place] = 1
        np.testing.assert_array_equal(wf.scan(x, "max"), np.maximum.accumulate(x))
        np.testing.assert_array_equal(wf.scan(x == 0, "min"), np.minimum.accumulate(x == 0))
        if x.dtype.kind == "f":
            x[place] = np.nan
            np.testing.assert_array_equal(wf.scan(x, "min"), np.minimum.accumulate(x))


@pytest.mark.parametrize("dtype", ["i4", "i8", "f2", "f4", "f8"])
@pytest.mark.parametrize("options", [{}, {"exclusive": True}, {"reverse": True}, {"initial": 3}])
def test_a_scan_has_the_same_bits_wherever_its_results_lie(dtype, options):
    rng = np.random.default_rng(0)
    offsets = np.cumsum([5, *rng.integers(0, 9, 3_000), 70_000, *rng.integers(0, 400, 50)])
    for shape in [(offsets[-1] + 9,), (offsets[-1] + 9, 3)]:
        x = (rng.normal(size=shape) * 9).astype(dtype)
        apart, spaced, own = np.empty_like(x), np.empty((*shape, 2), dtype)[..., 0], x.copy()
        for items, out in ((x, apart), (x, spaced), (own, own)):
            wf.segment_scan(items, offsets, dtype=dtype, out=out, **options)
        assert apart.tobytes() == spaced.tobytes() == own.tobytes()


def test_halves_round_as_numpys_do():
    every = np.arange(2**16, dtype="u2").view("f2")
    pairs = np.stack([every, np.random.default_rng(0).permutation(every)])
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(wf.sum(pairs, 0), pairs.astype("f4").sum(0).astype("f2"), strict=True)


@pytest.mark.parametrize("share", [0.02, 0.3, 0.5, 0.7])
@pytest.mark.parametrize("op", ["sum", "max", "argmin", "mean"])
def test_empty_segments_change_no_other_result(op, share):
    rng = np.random.default_rng(0)
    lengths = rng.choice([1, 3, 8, 9, 128, 129], 2_000) * (rng.random(2_000) < share)
    x, offsets = rng.integers(-99, 99, lengths.sum()).astype("f8"), np.cumsum([0, *lengths])
    expected = [getattr(np, op)(it) if len(it) else -7 for it in np.split(x, offsets[1:-1])]
    np.testing.assert_array_equal(wf.segment_reduce(x, offsets, op, empty=-7), expected)


@pytest.mark.parametrize("count", [2, 9, 100, 5_000])
@pytest.mark.parametrize("first", [0, 1, 2.5, 2.8, 30, 1e6])
def test_a_variance_keeps_its_digits_wherever_the_first_item_lies(count, first):
    x = 1e9 + np.random.default_rng(0).normal(size=count)
    x[0] = 1e9 + first
    np.testing.assert_allclose(wf.var(x), statistics.pvariance(x.tolist()), 1e-13)


@pytest.mark.parametrize("dtype", ["i1", "i2", "u2", "i4", "u4", "i8"])
@pytest.mark.parametrize("count", [900, 300_000])
def test_bincount_drops_what_lies_outside_its_length(dtype, count):
    limits = np.iinfo(dtype)
    x = np.random.default_rng(0).choice([limits.min, limits.max, *range(max(limits.min, -3), 103)], count).astype(dtype)
    expected = np.bincount(x[(x >= 0) & (x < 100)], minlength=100)
    np.testing.assert_array_equal(wf.bincount(x, length=100), expected, strict=True)


SIMPLE = {
    "add": 0,
    "multiply": 1,
    "bitwise_and": -1,
    "bitwise_or": 0,
    "bitwise_xor": 0,
    "minimum": "max",
    "maximum": "min",
}


@pytest.mark.parametrize("dtype", ["i2", "i4", "u4", "i8", "u8"])
@pytest.mark.parametrize("name", SIMPLE)
def test_an_operator_of_one_function_gives_numpys_answers(name, dtype):
    function, limits, identity = getattr(np, name), np.iinfo(dtype), SIMPLE[name]
    identity = getattr(limits, identity) if isinstance(identity, str) else np.array(identity).astype(dtype).item()
    op = wf.operator(identity=identity)(lambda a, b: function(b, a))
    x = np.random.default_rng(0).integers(limits.min, limits.max, (9_001, 11), dtype) | 1
    offsets = [0, 0, 3, 200, 9_001]
    for items in (x, x[:, 0].copy()):
        parts = [function.reduce(it, 0, dtype, initial=identity) for it in np.split(items, offsets[1:-1])]
        np.testing.assert_array_equal(wf.segment_reduce(items, offsets, op), np.array(parts), strict=True)
        np.testing.assert_array_equal(wf.scan(items, op, axis=0), function.accumulate(items, 0, dtype), strict=True)
    assert wf.reduce(x, op) == function.reduce(x, None, dtype)


def test_operators_that_only_look_simple_keep_their_meaning():
    assert wf.reduce(np.arange(99), wf.operator(identity=0)(lambda a, b: b | b)) == 98
    assert wf.segment_reduce(np.arange(3), [0, 0, 3], wf.operator(identity=0)(wf.maximum)).tolist() == [0, 2]
    # Out of order, these would overflow.
    assert wf.reduce(np.tile([1e308, -1e308], 512), wf.operator(identity=0)(lambda a, b: a + b)) == 0


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("reverse", [False, True])
def test_a_large_scan_in_place_reads_every_item_as_it_was(step, reverse):
    x = np.full(2_500_000, 7)[::step]
    wf.scan(x, reverse=reverse, out=x)
    np.testing.assert_array_equal(x[:: -1 if reverse else 1], np.arange(7, 7 * len(x) + 1, 7))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("shape", [(3, 9), (4, 9), (50, 200), (9_001, 9), (300, 2_500)])
def test_logsumexp_down_columns_keeps_ties_infinities_and_nan(dtype, shape):
    x = (np.random.default_rng(0).normal(size=shape) * 3).astype(dtype)
    x[:, 0], x[:, 1], x[1:, 2], x[1:3, 3], x[-1, 4], x[:, 5], x[1, 5] = 7, -np.inf, -np.inf, np.inf, np.nan, -20, 0
    with np.errstate(all="ignore"):
        expected = np.logaddexp.reduce(x.astype("f8"), 0)
    near = np.finfo(dtype)
    np.testing.assert_allclose(wf.reduce(x, "logsumexp", axis=0), expected, max(30 * near.eps, 1e-12), near.tiny)


def test_repeated_values_do_not_build_up_rounding_errors():
    for value in np.random.default_rng(0).uniform(1, 9, 20):
        x = np.where(np.arange(8192) % 7 == 0, 0, value)
        np.testing.assert_allclose(wf.var(x), statistics.pvariance(x.tolist()), 3e-14)
        x = np.full((250, 65), -value, "f4")
        x[0] = 0
        expected = np.logaddexp.reduce(x.astype("f8"), 0)
        np.testing.assert_allclose(wf.reduce(x, "logsumexp", axis=0), expected, 4 * np.finfo("f4").eps)


@pytest.mark.parametrize("count", [1000, 10**7])
def test_a_long_bincount_starts_from_zeros_whatever_its_memory_held(count):
    bins = 2**20
    ids = np.random.default_rng(count).integers(0, bins, (2, count // 2))
    for weights in (None, np.ones(ids.size)):
        expected = np.bincount(ids.ravel(), weights, bins)
        np.testing.assert_array_equal(wf.bincount(ids.ravel(), weights, bins), expected, strict=True)
        out = np.full_like(expected, 7)
        np.testing.assert_array_equal(wf.bincount(ids.ravel(), weights, bins, out=out), expected)
    by_row = [np.bincount(it, minlength=bins) for it in ids]
    np.testing.assert_array_equal(wf.bincount(ids, length=bins, axis=1), by_row)


def lengths_around(rng, *edges):
    """Short segments of every length, with those on either side of each edge among them."""
    lengths = [*rng.integers(0, 12, 300), *(edge + step for edge in edges for step in (-1, 0, 1))]
    return np.cumsum([0, *rng.permutation(lengths)])


@pytest.mark.parametrize("dtype", ["?", "i1", "u1"])
@pytest.mark.parametrize("op", ["min", "max", "argmin", "argmax", "any", "all"])
def test_segments_of_bytes_take_in_no_neighbour(dtype, op):
    rng = np.random.default_rng(0)
    offsets = np.unique(lengths_around(rng, 16, 32, 128))
    x = (rng.integers(0, 256, offsets[-1]) * (rng.random(offsets[-1]) < (0.1 if op == "any" else 0.9))).astype(dtype)
    assert wf.segment_reduce(x, offsets, op).tolist() == [getattr(it, op)() for it in np.split(x, offsets[1:-1])]


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2"])
def test_a_mean_of_the_largest_narrow_integers_does_not_wrap(dtype):
    for value in (1,) if dtype == "?" else (np.iinfo(dtype).min, np.iinfo(dtype).max):
        x = np.full((2**18, 2), value, dtype)
        assert wf.mean(x) == value and (wf.mean(x, 0) == value).all()
        assert (wf.segment_reduce(x.ravel(), [0, 5, x.size], "mean") == value).all()


@pytest.mark.parametrize("width", [2, 3, 4, 7, 8, 9, 16, 17, 32, 33])
@pytest.mark.parametrize("dtype", ["i1", "i8", "f2", "f4"])
def test_narrow_rows_take_in_no_other_column_or_segment(dtype, width):
    rng = np.random.default_rng(width)
    offsets = lengths_around(rng, 32, 64, 200)
    grid = rng.integers(-9, 10, (offsets[-1], width + 1)).astype(dtype)
    for x in (grid[:, :width], grid[:, 1:].copy()):
        parts = np.split(x.astype("f8"), offsets[1:-1])
        for op in ("sum", "min", "mean"):
            expected = [getattr(it, op)(0) if len(it) else np.zeros(width) for it in parts]
            found = wf.segment_reduce(x, offsets, op, empty=0)
            np.testing.assert_array_equal(found, np.array(expected).astype(found.dtype))
        for op, ufunc in (("sum", np.add), ("max", np.maximum)):
            expected = np.concatenate([ufunc.accumulate(it) for it in parts])
            np.testing.assert_array_equal(wf.segment_scan(x, offsets, op), expected)


@pytest.mark.parametrize("width", [3, 5, 12])
def test_the_bits_of_short_segments_of_rows_do_not_depend_on_where_they_lie(width):
    x = np.random.default_rng(0).standard_normal((20, width)).astype("f4")
    sums = wf.segment_reduce(np.tile(x, (9, 1)), np.arange(10) * len(x))
    assert (sums == sums[0]).all()


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("op", ["min", "max"])
def test_a_running_extreme_keeps_nan_and_the_first_of_equal_zeros(dtype, op):
    rng, pick = np.random.default_rng(0), min if op == "min" else max
    offsets = lengths_around(rng, 64, 500)
    x = rng.choice([0.0, -0.0, -1 if op == "max" else 1, np.nan], offsets[-1], p=[0.3, 0.3, 0.395, 0.005]).astype(dtype)
    # Python's own min and max keep the first of equals.
    runs = [
        it for part in np.split(x, offsets[1:-1]) for it in accumulate(part, lambda a, b: b if b != b else pick(a, b))
    ]
    assert wf.segment_scan(x, offsets, op).tobytes() == np.array(runs, dtype).tobytes()


@pytest.mark.parametrize("mean", [3, 700, 60_000])
@pytest.mark.parametrize("reverse", [False, True])
def test_a_ragged_scan_is_right_wherever_its_tasks_are_cut(mean, reverse):
    rng = np.random.default_rng(mean)
    offsets = np.concatenate([[0], np.cumsum(rng.integers(0, 2 * mean, 900_000 // mean))])
    x = rng.integers(-9, 10, offsets[-1])
    totals = np.concatenate([[0], np.cumsum(x)])
    owners = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    expected = totals[offsets[owners + 1]] - totals[:-1] if reverse else totals[1:] - totals[offsets[owners]]
    np.testing.assert_array_equal(wf.segment_scan(x, offsets, reverse=reverse), expected)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("jitter", [0, 1e-7, 0.2, 0.49])
def test_edges_that_are_nearly_even_are_still_compared_exactly(dtype, jitter):
    rng = np.random.default_rng(0)
    edges = (np.arange(101) + jitter * rng.uniform(-1, 1, 101)).astype(dtype) / 7
    x = np.concatenate([edges, np.nextafter(edges, -1), np.nextafter(edges, 99), rng.uniform(-1, 16, 20_000)])
    x = x.astype(dtype)
    np.testing.assert_array_equal(wf.histogram(x, edges)[0], np.histogram(x, edges)[0])


@pytest.mark.parametrize("shape", [(1, 40), (5, 3), (3_001, 2), (700, 19), (67, 1_100)])
@pytest.mark.parametrize("axis", [0, 1])
def test_variances_far_from_zero_keep_their_digits_along_either_axis(shape, axis):
    x = np.random.default_rng(0).normal(1e4, 1, shape).astype("f4")
    np.testing.assert_allclose(wf.var(x, axis=axis), x.astype("f8").var(axis), rtol=2e-3, atol=1e-7)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_logsumexp_of_short_segments_holds_infinities_and_nothing(dtype):
    rng = np.random.default_rng(0)
    offsets = np.concatenate([[0], np.cumsum(rng.integers(0, 9, 3_000))])
    x = rng.normal(0, 300, offsets[-1]).astype(dtype)
    x[rng.integers(0, len(x), 900)] = rng.choice([-np.inf, np.inf, np.nan], 900, p=[0.8, 0.1, 0.1])
    with np.errstate(invalid="ignore"):
        expected = [np.logaddexp.reduce(part, initial=-np.inf) for part in np.split(x.astype("f8"), offsets[1:-1])]
    found = wf.segment_reduce(x, offsets, "logsumexp")
    np.testing.assert_allclose(found, expected, rtol=8 * np.finfo(dtype).eps, atol=8 * np.finfo(dtype).eps)


@pytest.mark.parametrize("width", [5, 300, 9_000])
def test_rows_cut_from_wider_ones_give_the_answer_of_a_copy(width):
    x = np.random.default_rng(0).normal(size=(400_000 // width, width + 11)).astype("f4")[:, 3:-8]
    for op in ("sum", "max", "argmin", "var"):
        for axis in (None, 0, 1):
            np.testing.assert_array_equal(wf.reduce(x, op, axis=axis), wf.reduce(x.copy(), op, axis=axis))


@pytest.mark.parametrize("dtype", ["u2", "i4", "i8"])
@pytest.mark.parametrize("bins", [3000, 40_000])
def test_a_common_sample_is_counted_beside_rare_and_dropped_ones(dtype, bins):
    rng, count = np.random.default_rng(0), 400_000
    common = np.repeat([7, bins - 1, bins + 5, 0], count // 4)
    x = np.where(rng.random(count) < 0.9, common, rng.integers(0, bins + 50, count)).astype(dtype)
    for weights in (None, rng.integers(0, 9, count).astype("f8")):
        np.testing.assert_array_equal(wf.bincount(x, weights, length=bins), np.bincount(x, weights)[:bins], strict=True)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_samples_beside_edges_that_crowd_some_cells_fall_on_their_side(dtype):
    edges = np.r_[np.linspace(0, 1, 300) ** 4, 1, 1].astype(dtype)
    x = np.repeat(np.r_[edges, np.nextafter(edges, -1), np.nextafter(edges, 2), np.nan].astype(dtype), 16)
    for own in (edges, edges[:-2], edges[[0, -1]]):
        np.testing.assert_array_equal(wf.histogram(x, own)[0], np.histogram(x, own)[0])


@pytest.mark.parametrize(("dtype", "index"), [("f4", "i4"), ("f8", "i8"), ("f8", "u4")])
@pytest.mark.parametrize("groups", [5, 700, 50_000])
def test_a_sum_by_dense_ids_has_the_bits_of_one_by_strided_ids(dtype, index, groups):
    rng, count = np.random.default_rng(0), 300_003
    x, ids = rng.standard_normal(count).astype(dtype), rng.integers(-2, groups + 2, count).astype(index)
    found, kept = wf.reduce_by_id(ids, x, groups, drop=True), (ids >= 0) & (ids < groups)
    np.testing.assert_allclose(found, np.bincount(ids[kept], x[kept], groups), 1e-6, 1e-9)
    np.testing.assert_array_equal(found, wf.reduce_by_id(np.repeat(ids, 2)[::2], x, groups, drop=True))
    with pytest.raises(ValueError, match="ids"):
        wf.reduce_by_id(np.r_[np.zeros(count - 1, index), groups].astype(index), x, groups)


@pytest.mark.parametrize("op", ["sum", "max", "mean"])
def test_short_windows_of_every_length_in_long_segments(op):
    x, offsets = np.random.default_rng(0).integers(-99, 99, 2600).astype("f4"), [0, 3, 3, 1540, 2600]
    for window in range(1, 67):
        padded = [np.r_[np.full(window, np.nan), part] for part in np.split(x, offsets[1:-1])]
        windows = np.concatenate([np.lib.stride_tricks.sliding_window_view(it, window)[1:] for it in padded])
        found = wf.rolling(x, window, op, segments=offsets, min_periods=1)
        np.testing.assert_allclose(found, getattr(np, "nan" + op)(windows, 1), 1e-6)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("ties", [(), (0.0, -0.0), (-0.0, 0.0), (-np.nan, np.nan), (np.nan, -np.nan)])
def test_many_distinct_floats_keep_the_first_of_those_that_tie(dtype, ties):
    x = np.random.default_rng(0).normal(size=(70_000, 2)).astype(dtype)[:, 0]
    x[[40_000, 69_999][: len(ties)]] = ties
    _, firsts, counts = np.unique(x, return_index=True, return_counts=True)
    assert wf.unique(x).tobytes() == x[firsts].tobytes()
    np.testing.assert_array_equal(wf.unique(x, return_counts=True)[1], counts)


def test_the_bytes_of_distinct_bools_do_not_depend_on_their_counts():
    keys = np.arange(1_000).repeat(2), np.tile(np.array([2, 3], "u1"), 1_000).view("?")
    assert wf.unique(keys)[1].tobytes() == wf.unique(keys, return_counts=True)[0][1].tobytes()


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i2", "?", "c8"])
@pytest.mark.parametrize("name", ["argmin", "argmax"])
def test_an_extreme_of_a_few_items_is_the_first_nan_or_the_first_that_ties(dtype, name):
    values = np.array([0, -0.0, 1, -1, *([np.nan, np.inf, -np.inf] if dtype[0] in "fc" else [])]).astype(dtype)
    for shape in itertools.product([400], range(2, 8), [1, 3]):
        x = np.random.default_rng(0).choice(values, shape)
        np.testing.assert_array_equal(getattr(wf, name)(x, axis=1), getattr(np, name)(x, axis=1))


def test_results_that_are_halves_round_as_a_cast_does():
    x = np.random.default_rng(0).standard_normal((50, 300)).astype("f2") * 4
    np.testing.assert_array_equal(wf.softmax(x, axis=0), wf.softmax(x.astype("f4"), axis=0).astype("f2"))
