"""Arrow's list columns, of PyArrow and Polars."""

import tracemalloc

import numpy as np
import pytest
from support.libraries import module

import warpfold as wf

NEED_ITEMS = ("min", "max", "argmin", "argmax", "mean", "var", "std")


def random_column(pa, rng, dtype, kind):
    """Sliced and chunked, with null lists that cover items, and null items over values that would show."""
    chunks = []
    for _ in range(rng.integers(1, 4)):
        lengths = rng.integers(0, rng.choice([3, 9, 40_000], p=[0.45, 0.45, 0.1]), rng.integers(4, 30))
        offsets = np.cumsum([rng.integers(3), *lengths])
        values, nulls = rng.integers(0, 100, offsets[-1] + 5), rng.random(offsets[-1] + 5) < rng.choice([0, 0.3, 0.9])
        values = pa.array(np.where(nulls, 120, values % 2 if dtype == "?" else values).astype(dtype), mask=nulls)[3:]
        lists = kind.from_arrays(offsets, values, mask=pa.array(rng.random(len(lengths)) < rng.choice([0, 0.2])))
        chunks.append(lists[rng.integers(3) : len(lists) - rng.integers(2)])
    return pa.chunked_array(chunks)


def serial(op, row):
    places = [at for at, item in enumerate(row or ()) if item is not None]
    if row is None or (op in NEED_ITEMS and not places):
        return None
    result = len(places) if op == "count" else getattr(np, op)(np.array([row[at] for at in places], "f8"))
    return places[result] if op.startswith("arg") else result


@pytest.mark.parametrize("dtype", ["?", "i1", "u4", "i8", "f4", "f8"])
def test_random_columns_give_what_a_loop_over_their_lists_does(pa, dtype):
    for seed in range(8):
        column = random_column(pa, np.random.default_rng(seed), dtype, [pa.ListArray, pa.LargeListArray][seed % 2])
        rows, ops = column.to_pylist(), ("sum", "count", "any", "all", *NEED_ITEMS)
        for op, together in zip(ops, wf.segment_reduce(column, None, ops), strict=True):
            expected = [serial(op, row) for row in rows]
            for found in (wf.segment_reduce(column, None, op), together):
                assert isinstance(found, pa.ChunkedArray)
                assert found.is_null().to_pylist() == [it is None for it in expected]
                np.testing.assert_allclose(np.array(found.to_pylist(), "f8"), np.array(expected, "f8"), rtol=1e-5)

        def running(row):
            sums = np.cumsum([item or 0 for item in row])
            return [None if item is None else total for item, total in zip(row, sums, strict=True)]

        scanned = wf.segment_scan(column, None)
        scanned.validate(full=True)
        assert type(scanned.type) is type(column.type)
        assert scanned.to_pylist() == [row and running(row) for row in rows]
        backwards = wf.segment_scan(column, None, reverse=True).to_pylist()
        assert backwards == [row and running(row[::-1])[::-1] for row in rows]


def test_a_null_is_skipped_but_a_nan_is_not(pa):
    column = pa.array([[1.0, None, 3], [np.nan, None], [None], [], None])

    def reduced(*arguments, **options):
        result = wf.segment_reduce(column, None, *arguments, **options)
        assert isinstance(result, pa.Array)
        return str(result.to_pylist())

    assert reduced() == "[4.0, nan, 0.0, 0.0, None]"
    assert reduced("max") == "[3.0, nan, None, None, None]"
    assert reduced("max", skipna=True) == "[3.0, None, None, None, None]"
    assert reduced("max", empty=-1) == "[3.0, nan, -1.0, -1.0, None]"
    assert reduced("max", initial=2) == "[3.0, nan, 2.0, 2.0, None]"
    assert reduced("sum", map=lambda x: x == x, dtype="i1") == "[2, 0, 0, 0, None]"
    least, most = wf.segment_reduce(column, None, ("min", "max"), empty=(None, 9), skipna=True)
    assert (least.to_pylist(), most.to_pylist()) == ([1, None, None, None, None], [3, 9, 9, 9, None])
    assert wf.segment_scan(column[:1], None, exclusive=True, initial=5).to_pylist() == [[5, None, 6]]


def test_first_and_last_are_exact_and_ddof_counts_no_nulls(pa):
    odd = 2**53 + 1
    column = pa.array([[None, odd, 5, odd + 2, None], [None], [], None])
    first, last = wf.segment_reduce(column, None, ("first", "last"))
    assert (first.to_pylist(), last.to_pylist()) == ([odd, None, None, None], [odd + 2, None, None, None])
    assert wf.segment_reduce(column, None, "last", empty=-1).to_pylist() == [odd + 2, -1, -1, None]
    assert wf.segment_scan(column, None, "first").to_pylist() == [[None, odd, odd, odd, None], [None], [], None]
    column = pa.array([[1, None, 3], [], None])
    assert wf.segment_reduce(column, None, "var", ddof=1).to_pylist() == [2, None, None]
    assert wf.segment_scan(column, None, "var", ddof=1)[0].as_py()[1:] == [None, 2]


def test_lists_of_structs_are_tuples_of_arrays(pa):
    @wf.operator(identity=(1, 0))
    def affine(left, right):
        return left[0] * right[0], right[0] * left[1] + right[1]

    column = pa.array([[{"a": 2, "b": 1}, None, {"a": 3, "b": None}, {"a": 5, "b": 4}], []])
    assert [it.to_pylist() for it in wf.segment_reduce(column, None, affine)] == [[10, 1], [9, 0]]
    assert wf.segment_scan(column, None, affine)[1].to_pylist() == [[1, None, None, 9], []]
    assert wf.segment_reduce(column, None, map=lambda a, b: a * b).to_pylist() == [22, 0]


def test_lists_of_one_size_and_columns_of_nothing(pa):
    column = pa.array([[9, 9], [1, 2], None, [None, 4]], pa.list_(pa.float32(), 2))[1:]
    assert wf.segment_reduce(column, None).to_pylist() == [3, None, 4]
    assert wf.segment_scan(column, None).equals(pa.array([[1, 3], None, [None, 4]], column.type))
    for nothing in (pa.chunked_array([], pa.list_(pa.int8())), pa.array([[1]], pa.list_(pa.int8()))[:0]):
        assert (wf.segment_reduce(nothing, None).type, len(wf.segment_scan(nothing, None))) == (pa.int64(), 0)


@pytest.mark.parametrize("has_nulls", [False, True])
def test_the_values_are_not_copied(pa, pl, has_nulls):
    values = pa.array(np.ones(1 << 22), mask=np.arange(1 << 22) == 7 if has_nulls else None)
    column = pa.LargeListArray.from_arrays([0, 100, 1 << 22], values)
    for given in (column, pl.Series(column)):
        default, pool = pa.default_memory_pool(), pa.proxy_memory_pool(pa.default_memory_pool())
        pa.set_memory_pool(pool)
        tracemalloc.start()
        try:
            sums = list(map(float, np.asarray(wf.segment_reduce(given, None))))
            peak = tracemalloc.get_traced_memory()[1] + pool.max_memory()
        finally:
            tracemalloc.stop()
            pa.set_memory_pool(default)
        assert sums == [100 - has_nulls, (1 << 22) - 100] and peak < values.nbytes / 4


def test_the_muons_give_polars_own_aggregates(pl, data):
    assert_series_equal = module("polars.testing").assert_series_equal
    table = pl.read_parquet(data / "ragged/cms_muons.parquet")
    assert (table["Muon_pt"].list.len() == 0).any()
    for column in (*table, *pl.concat([table[700:], table[3:40]], rechunk=False)):
        lists = column.list
        expected = {
            "sum": lists.sum(),
            "min": lists.min(),
            "max": lists.max(),
            "mean": lists.mean(),
            "var": lists.var(0),
            "std": lists.std(0),
            "count": lists.len(),
            "argmin": lists.arg_min(),
            "argmax": lists.arg_max(),
        }
        for op, own in expected.items():
            assert_series_equal(wf.segment_reduce(column, None, op), own, check_dtypes=False, abs_tol=1e-6)
        assert_series_equal(
            wf.segment_scan(column, None), lists.eval(pl.element().cum_sum()), check_dtypes=False, abs_tol=1e-6
        )


def test_other_columns_and_options_are_refused(pa):
    column = pa.array([[1.0]])
    cases = [
        ("column of lists, not of double", lambda: wf.segment_reduce(pa.array([1.0]), None)),
        ("not string", lambda: wf.segment_reduce(pa.array([["a"]]), None)),
        ("not list<", lambda: wf.segment_scan(pa.array([[[1]]]), None)),
        ("not ndarray", lambda: wf.segment_reduce(np.ones(3), None)),
        ("out is not for", lambda: wf.segment_reduce(column, None, out=np.ones(1))),
        ("weights is not for", lambda: wf.segment_reduce(column, None, weights=[1])),
        ("complex128, which Arrow lacks", lambda: wf.segment_reduce(column, None, dtype=complex)),
    ]
    for message, call in cases:
        with pytest.raises(TypeError, match=message):
            call()


def test_lists_that_hold_nothing(pa, pl):
    assert wf.segment_reduce(pa.array([[], None, [None]]), None).to_pylist() == [0, None, 0]
    assert wf.segment_scan(pa.array([[], None], pa.list_(pa.int8(), 0)), None).to_pylist() == [[], None]
    with pytest.raises(TypeError, match=r"segment_reduce\(x, None\)"):
        wf.sum(pl.Series([[1], [2, 3]]))


@pytest.mark.parametrize("kind", ["array", "chunked", "series", "table", "frame"])
def test_a_flat_column_is_an_array_whose_nulls_need_skipna(pa, pl, kind):
    make = {
        "array": pa.array,
        "chunked": lambda items: pa.chunked_array([items]),
        "series": pl.Series,
        "table": lambda items: pa.table({"a": items}),
        "frame": lambda items: pl.DataFrame({"a": items}),
    }[kind]
    total = wf.sum(make([2**53 + 1, 2]))
    assert type(total) is np.int64 and total == 2**53 + 3
    assert wf.sum(make([True, False, True])) == 2
    for items, dtype in (([2**53 + 1, None], "i8"), ([0.5, None], "f8"), ([True, None], "?")):
        top = wf.max(make(items), skipna=True)
        assert (top.item(), top.dtype) == (items[0], dtype)
        with pytest.raises(ValueError, match="x has nulls: pass skipna=True"):
            wf.sum(make(items))


@pytest.mark.parametrize("lists", [[[1, 2], [3]], [None, [3]]])
def test_a_column_of_lists_with_segments_says_to_pass_none(pa, pl, lists):
    for column in (pa.array(lists), pl.Series(lists)):
        with pytest.raises(TypeError, match=r"segment_reduce\(x, None\)"):
            wf.segment_reduce(column, [0, 2])


def test_awkwards_extension_types_are_read_at_any_depth(pa):
    ak = module("awkward")
    lists = ak.Array([[1, None, 3], [], None, [4]])
    for column in (ak.to_arrow(lists), ak.to_arrow_table(ak.Array({"pt": lists}))["pt"]):
        assert isinstance(column.type, pa.ExtensionType)
        assert wf.segment_reduce(column, None).to_pylist() == [4, 0, None, 4]
        assert wf.segment_scan(column[:2], None).to_pylist() == [[1, None, 4], []]
        assert wf.segment_reduce(column[3:], None, "max").to_pylist() == [4]
        assert wf.segment_reduce(column[:0], None).to_pylist() == []
    records = ak.to_arrow(ak.Array([[{"a": 1, "b": 1}], [{"a": 2, "b": None}, None, {"a": 3, "b": 4}]]))
    assert wf.segment_reduce(records[1:], None, map=lambda a, b: a * b).to_pylist() == [12]
    assert wf.segment_reduce(ak.to_arrow(ak.from_numpy(np.eye(2), regulararray=True)), None).to_pylist() == [1, 1]
    assert wf.segment_reduce(ak.to_arrow(ak.Array([[], []])), None).to_pylist() == [0, 0]
    assert wf.segment_reduce(ak.to_arrow(ak.Array([[True, False]])), None).to_pylist() == [1]
    assert wf.sum(ak.to_arrow(ak.Array([1, 2]))) == 3
    with pytest.raises(TypeError, match=r"not (large_)?string"):
        wf.segment_reduce(ak.to_arrow(ak.Array([["a"]])), None)


def test_lists_of_encoded_items_skip_the_nulls_in_the_encoding(pa):
    values = pa.array([2**53 + 1, None, 2])
    for items in (
        pa.DictionaryArray.from_arrays([0, 1, 2, 2], values),
        pa.RunEndEncodedArray.from_arrays([1, 2, 4], values),
    ):
        column = pa.ListArray.from_arrays([0, 2, 4], items)
        assert wf.segment_reduce(column, None).to_pylist() == [2**53 + 1, 4]
        assert wf.segment_reduce(column, None, "count").to_pylist() == [1, 2]
        assert wf.segment_reduce(column[1:], None).to_pylist() == [4]


def test_pandas_periods_are_not_taken_for_their_numbers(pa):
    periods = pa.array(module("pandas").period_range("2020", periods=2, freq="D").array)
    with pytest.raises(TypeError, match=r"not .*pandas\.period"):
        wf.segment_reduce(pa.ListArray.from_arrays([0, 2], periods), None)


def test_a_tuple_of_chunked_columns_is_an_array_of_structs(pa):
    column = pa.chunked_array([[1], [2, 3]])
    assert wf.sum((column, column), map=lambda a, b: a * b) == 14
