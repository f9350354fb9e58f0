"""Reductions by id, against NumPy and against `segment_reduce`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.libraries import module
from support.reference import DTYPES, OPS, assert_same, by_segment, exact_items

import warpfold as wf

NAN = np.nan
IDS, X = [0, -1, 1, 0], [4, 9, 2, 7]


@pytest.mark.parametrize("op", OPS)
def test_every_type_gives_numpys_answers(op):
    rng = np.random.default_rng(0)
    ids = np.concatenate([np.arange(7), rng.integers(0, 7, 3000)])
    order, offsets = np.argsort(ids, kind="stable"), np.cumsum([0, *np.bincount(ids)])
    for dtype in DTYPES:
        x = exact_items(rng, op, dtype, (len(ids), 2))
        expected = by_segment(op, x[order], offsets, 0)
        assert_same(wf.reduce_by_id(ids, x, 7, op, absolute=False), expected)
        if op.startswith("arg"):
            assert_same(wf.reduce_by_id(ids, x, 7, op), order[offsets[:-1, None] + expected])


@pytest.mark.parametrize(
    "options",
    [
        {"op": ("count", "mean", "std", "first", "last"), "ddof": 1, "skipna": True},
        {"op": ("min", "argmax"), "skipna": True, "empty": (5, None), "absolute": True},
        {"op": "max", "empty": -3},
        {"op": ("sum", "prod"), "initial": 2, "dtype": "f4"},
        {"op": "logsumexp", "skipna": True},
        {"op": "reproducible_sum", "skipna": True},
        {"op": "sum", "map": lambda it: it > 0},
        {"op": wf.operator(identity=0)(lambda a, b: wf.where(b == 0, a, b))},
    ],
)
@pytest.mark.parametrize("shape", [(), (3,), (4, 5)])
def test_it_takes_the_options_of_segment_reduce(lib, options, shape):
    rng = np.random.default_rng(1)
    ids, x = rng.integers(-1, 90, 300, "i2"), rng.normal(size=(300, *shape))
    x[rng.random(x.shape) < 0.2] = NAN
    found = wf.reduce_by_id(lib.put(ids), lib.put(x), 88, drop=True, **options)
    is_kept = (ids >= 0) & (ids < 88)
    expected = wf.segment_reduce(x, wf.Segments.from_ids(np.where(is_kept, ids, 88), 89), **options)
    for ours, theirs in zip(*(it if isinstance(it, tuple) else (it,) for it in (found, expected)), strict=True):
        assert_allclose(lib.get(ours), theirs[:88], rtol=1e-5, atol=1e-6, strict=True)


def test_items_may_be_gathered_and_weighted(lib):
    table = lib.put(np.array([[1.0, 10], [2, 20]]))
    found = wf.reduce_by_id([1, 0, 1], table, 2, ("sum", "argmax"), gather=[0, 0, 1], weights=[2, 3, 4])
    assert [lib.get(it).tolist() for it in found] == [[[3, 30], [10, 100]], [[1, 1], [2, 2]]]
    with pytest.raises(ValueError, match=r"gather\[2\] is 2"):
        wf.reduce_by_id([1, 0, 1], table, 2, gather=[0, 0, 2])


@pytest.mark.parametrize("axis", [1, -1])
def test_the_calls_of_segments_take_any_axis(lib, axis):
    rng = np.random.default_rng(2)
    x, weights = rng.random((2, 6, 6, 6))
    ids, first = [2, 0, 2, 1, 0, 2], np.moveaxis(x, axis, 0)
    groups, given = wf.Segments.from_ids(lib.put(np.array(ids)), 3), lib.put(x)
    on_host = wf.Segments.from_ids(ids, 3)
    sums = wf.segment_reduce(first * np.moveaxis(weights, axis, 0), on_host)
    for call, expected in [
        (lambda **it: wf.reduce_by_id(ids, given, 3, weights=lib.put(weights), **it), sums),
        (lambda **it: wf.segment_reduce(given, groups, weights=lib.put(weights), **it), sums),
        (lambda **it: wf.segment_reduce(given, [0, 6], weights=ids, **it), np.tensordot(ids, first, 1)[None]),
        (lambda **it: wf.segment_scan(given, groups, **it), wf.segment_scan(first, on_host)),
        (lambda **it: wf.segment_softmax(given, [0, 2, 6], **it), wf.segment_softmax(first, [0, 2, 6])),
    ]:
        expected = np.moveaxis(expected, 0, axis)
        out = lib.put(np.zeros_like(expected))
        assert call(axis=axis, out=out) is out
        assert_allclose([lib.get(out), lib.get(call(axis=axis))], [expected] * 2)
    with pytest.raises(np.exceptions.AxisError):
        wf.reduce_by_id(ids, given, 3, axis=3)


@pytest.mark.parametrize("groups", [5, 3000, 400_000])
def test_the_bits_do_not_depend_on_the_threads(groups):
    rng = np.random.default_rng(3)
    ids, x = rng.integers(0, groups, 2**20), rng.normal(size=2**20) * 10.0 ** rng.integers(-9, 9, 2**20)
    results = []
    try:
        for threads in (1, 2, 7):
            wf.set_num_threads(threads)
            results.append(b"".join(it.tobytes() for it in wf.reduce_by_id(ids, x, groups, ("sum", "var", "prod"))))
    finally:
        wf.set_num_threads(2)
    assert len(set(results)) == 1


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_a_long_complex_sum_keeps_its_accuracy_and_its_parts_apart(lib, dtype):
    x, ids = np.full(2**20, 0.1 - 0.3j, dtype), np.zeros(2**20, "i4")
    x[0], ids[0] = complex(np.inf, 2), 1
    found = lib.get(wf.reduce_by_id(lib.put(ids), lib.put(x), 2**19))
    assert_allclose(found[0], complex(x[1]) * (2**20 - 1), rtol=8 * np.finfo(dtype).eps)
    assert (found[1].real, found[1].imag) == (np.inf, 2)


@pytest.mark.parametrize("groups", [2, 100_000])
def test_rising_times_keep_their_variance(lib, groups):
    steps = np.arange(2**20)
    for x in (17 * 10**17 + steps * 1024, 1.7e12 + steps / 2**12):
        found = wf.reduce_by_id(lib.put(steps % 2), lib.put(x), groups, "var")
        assert_allclose(lib.get(found)[0], (x - x[0])[::2].var(), rtol=1e-4)


def test_variances_that_overflow_are_infinite_and_those_of_infinities_nan(lib):
    x = lib.put(np.array([1.7e308, -1.7e308, 1.7e308, np.inf, 1, 1, np.inf, np.inf, 1.7e308, 1.7e308]))
    found = wf.reduce_by_id(lib.put(np.array([0, 0, 0, 1, 1, 2, 2, 3, 4, 4])), x, 6, "var")
    assert_array_equal(lib.get(found), [np.inf, NAN, NAN, NAN, 0, NAN])


def test_another_axis_takes_lists_of_weights_and_explains_its_shapes(lib):
    ids, x = lib.put(np.array([0, 1, 1])), lib.put(np.ones((2, 3)))
    for weights, expected in [([1, 2, 3], [[1, 5], [1, 5]]), ([[1, 2, 3], [4, 5, 6]], [[1, 5], [4, 11]])]:
        assert_array_equal(lib.get(wf.reduce_by_id(ids, x, 2, axis=1, weights=weights)), expected)
    with pytest.raises(ValueError, match=r"shape \(3, 2\), not \(2, 3\).*axis 1 moved to the front"):
        wf.reduce_by_id(ids, x, 3, axis=1, out=lib.put(np.zeros((3, 2))))


def test_bad_ids_are_named_and_nothing_is_written(lib):
    x, out = lib.put(np.array(X)), lib.put(np.full(2, 5))
    assert lib.get(wf.reduce_by_id(IDS, x, 2, drop=True)).tolist() == [11, 2]
    for ids, count, error, message in [
        (IDS, 2, ValueError, r"ids\[1\] is -1"),
        ([0, 0, 0, 2], 2, ValueError, r"under 2, but ids\[3\] is 2"),
        ([0, 1], 2, ValueError, "2 ids and 4 items"),
        ([0.0] * 4, 2, TypeError, "ids must be integers"),
        ([[0] * 4], 2, ValueError, "one dimension"),
        (IDS, -1, ValueError, "num_segments must be from 0"),
        (IDS, 2**60 - 2, MemoryError, "segments need"),
    ]:
        with pytest.raises(error, match=message):
            wf.reduce_by_id(ids, x, count, out=out)
    assert lib.get(out).tolist() == [5, 5]
    assert lib.get(wf.reduce_by_id([], x[:0], 2, "max", empty=3)).tolist() == [3, 3]


@pytest.mark.parametrize(
    ("rows", "width", "groups"), [(9000, 1, 50), (9000, 20, 700), (70_000, 20, 9), (300_000, 1, 40_000)]
)
def test_every_method_finds_a_bad_id_as_it_runs(lib, rows, width, groups):
    x, ids = lib.put(np.ones((rows, width), "f4")), np.arange(rows) % groups
    assert lib.get(wf.reduce_by_id(lib.put(ids), x, groups)).sum() == rows * width
    for at, bad in [(0, groups), (rows // 2, 2**32), (rows - 1, -1)]:
        with pytest.raises(ValueError, match=rf"ids\[{at}\] is {bad}"):
            wf.reduce_by_id(lib.put(np.where(np.arange(rows) == at, bad, ids)), x, groups)


def test_columns_keep_their_nulls_and_their_codes():
    pd = module("pandas")
    codes, _ = pd.factorize(pd.Series(["b", None, "a", "b"]))
    large = pd.Series([2**60 + 1, 5, None, 2], dtype="Int64")
    assert wf.reduce_by_id(codes, large, 2, drop=True, skipna=True, dtype="i8").tolist() == [2**60 + 3, 0]
    table = pd.DataFrame({"a": [1, None], "b": [2, 8], "c": [4, 16]}, dtype="Int64")
    assert wf.reduce_by_id([1, 0, 1], table, 2, axis=1, skipna=True).tolist() == [[2, 5], [8, 16]]
    with pytest.raises(ValueError, match="ids must have no nulls"):
        wf.reduce_by_id(large, X, 2)


def test_dask_and_jax_give_the_same():
    da, jnp = module("dask.array"), module("jax.numpy")
    x = np.array([X, X[::-1]], "f4")
    expected = wf.reduce_by_id(IDS, x, 3, ("sum", "argmax"), drop=True, axis=1)
    for given, ids in [(da.from_array(x, (1, 3)), IDS), (x, da.from_array(IDS, 2)), (jnp.array(x), jnp.array(IDS))]:
        assert_array_equal(
            list(map(np.asarray, wf.reduce_by_id(ids, given, 3, ("sum", "argmax"), drop=True, axis=1))), expected
        )
    lazy = da.from_array(X, 3)
    assert wf.segment_reduce(lazy, wf.Segments.from_ids(IDS, 2, drop=True)).compute().tolist() == [11, 2]
    assert wf.reduce_by_id(lazy > 4, lazy, 2).compute().tolist() == [6, 16]
    with pytest.raises(ValueError, match=r"ids\[1\] is -1"):
        wf.reduce_by_id(IDS, lazy, 2).compute()
