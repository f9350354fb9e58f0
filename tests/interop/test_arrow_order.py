"""Sorts, selections and filters of Arrow's list columns, and tuples of such columns."""

import math

import numpy as np
import pytest
from support.libraries import module

import warpfold as wf

DTYPES = ["?", "u1", "i2", "i8", "f4", "f8"]


def random_numbers(pa, rng, dtype, count):
    """With ties, and at times with nulls and with the numbers that a sort puts last."""
    values = rng.integers(0 if dtype == "?" else 1, 2 if dtype == "?" else 7, count).astype(dtype)
    if dtype != "?" and rng.random() < 0.5:
        ends = [np.nan, np.inf, -np.inf] if dtype[0] == "f" else [np.iinfo(dtype).min, np.iinfo(dtype).max]
        values = np.where(rng.random(count) < 0.2, rng.choice(np.array(ends, dtype), count), values)
    return pa.array(values, mask=rng.random(count) < rng.choice([0, 0.3, 0.8]))


def random_column(pa, rng, dtype, lengths, kind):
    """Lists of these lengths, in sliced chunks, among which are null lists that cover items."""
    chunks, share = [], rng.choice([0, 0.2])
    for own in np.split(lengths, np.sort(rng.integers(0, len(lengths) + 1, rng.integers(3)))):
        nulls = rng.random(len(own) + 1) < share
        if kind == "fixed":
            values = random_numbers(pa, rng, dtype, len(nulls) * lengths[0] + 3)[3:]
            lists = pa.FixedSizeListArray.from_arrays(values, lengths[0], mask=pa.array(nulls))
        else:
            offsets = np.cumsum([1, *np.where(nulls, rng.integers(0, 3, len(nulls)), [2, *own])])
            values = random_numbers(pa, rng, dtype, offsets[-1] + 5)[3:]
            make = pa.LargeListArray if kind == "large" else pa.ListArray
            lists = make.from_arrays(offsets, values, mask=pa.array(nulls))
        chunks.append(lists[1:])
    return pa.chunked_array(chunks)


def random_columns(pa, *dtypes):
    for seed in range(12):
        rng, kind = np.random.default_rng(seed), ["list", "large", "fixed"][seed % 3]
        lengths = np.full(14, 1 + seed // 2) if kind == "fixed" else rng.integers(0, 6, 14)
        if seed % 6 == 1:
            lengths[5] = 90
        yield [random_column(pa, rng, it, lengths, kind) for it in dtypes]


def rows_of(column):
    """As text, in which NaN equals NaN."""
    column.validate(full=True)
    return str(column.to_pylist())


def rank(item, descending):
    if isinstance(item, tuple):
        return [rank(it, descending) for it in item]
    return (2, 0) if item is None else (1, 0) if item != item else (0, -item if descending else item)


def orders_of(rows, descending):
    return [row and sorted(range(len(row)), key=lambda at, row=row: rank(row[at], descending)) for row in rows]


def taken(rows, orders, k=None):
    return str([order and [row[at] for at in order[:k]] for row, order in zip(rows, orders, strict=True)])


def zipped(*columns):
    rows = zip(*(it.to_pylist() for it in columns), strict=True)
    return [None if None in row else list(zip(*row, strict=True)) for row in rows]


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", DTYPES)
def test_random_columns_are_in_the_order_of_a_loop(pa, dtype, descending):
    for (column,) in random_columns(pa, dtype):
        rows = column.to_pylist()
        orders, found = orders_of(rows, descending), wf.segment_sort(column, None, descending=descending)
        assert rows_of(found) == taken(rows, orders) and found.type == column.type
        assert rows_of(wf.segment_argsort(column, None, descending=descending)) == str(orders)
        for k in (0, 2, 2**62):
            values, indices = wf.segment_topk(column, None, k, largest=descending)
            assert rows_of(values) == taken(rows, orders, k)
            assert rows_of(indices) == str([it and it[:k] for it in orders])


@pytest.mark.parametrize("descending", [False, True])
def test_a_tuple_of_random_columns_is_ordered_member_by_member(pa, descending):
    for columns in random_columns(pa, "u1", "f4"):
        orders = orders_of(zipped(*columns), descending)
        assert rows_of(wf.segment_argsort(tuple(columns), None, descending=descending)) == str(orders)
        in_order = wf.segment_sort(tuple(columns), None, descending=descending)
        top, indices = wf.segment_topk(tuple(columns), None, 2, largest=descending)
        assert rows_of(indices) == str([it and it[:2] for it in orders])
        for column, own, best in zip(columns, in_order, top, strict=True):
            assert rows_of(own) == taken(column.to_pylist(), orders) and own.type == column.type
            assert rows_of(best) == taken(column.to_pylist(), orders, 2)


@pytest.mark.parametrize("skipna", [False, True])
@pytest.mark.parametrize("dtype", DTYPES)
def test_quantiles_of_random_columns_are_those_of_their_present_items(pa, dtype, skipna):
    for (column,) in random_columns(pa, dtype):
        rows = [[it for it in row or () if it is not None and (it == it or not skipna)] for row in column.to_pylist()]
        for method in ("linear", "lower"):
            found = wf.segment_quantile(column, None, [0.3, 1], method=method, skipna=skipna)
            for q, own in zip([0.3, 1], found, strict=True):
                expected = [wf.quantile(np.array(it, dtype), q, method=method).item() if it else None for it in rows]
                assert rows_of(own) == str(expected)
        medians = [wf.median(np.array(it, dtype)).item() if it else None for it in rows]
        assert rows_of(wf.segment_median(column, None, skipna=skipna)) == str(medians)


def test_a_tuple_of_random_columns_is_filtered_and_reduced_as_structs(pa):
    def places(rows, test):
        return [row and [at for at, it in enumerate(row) if test(it)] for row in rows]

    for a, b, flags in random_columns(pa, "i2", "f8", "?"):
        rows = zipped(a, b)
        met = places(rows, lambda it: None not in it and it[0] < it[1])
        flagged = places(zipped(a, b, flags), lambda it: it[2])
        for condition, expected in ((lambda a, b: a < b, met), (flags, flagged)):
            for column, kept in zip((a, b), wf.segment_compress(condition, (a, b), None), strict=True):
                assert rows_of(kept) == taken(column.to_pylist(), expected)
                assert all(len(it.flatten()) == len(it.values) for it in kept.chunks)
        counts = wf.segment_reduce((a, b), None, map=lambda a, b: a < b)
        assert counts.to_pylist() == [None if it is None else len(it) for it in met]


def test_the_answers_are_polars_own(pl):
    rng, item = np.random.default_rng(0), pl.element()
    rows = [[None if it > 6 else it for it in rng.integers(0, 9, n).tolist()] for n in rng.integers(0, 7, 60)]
    whole = pl.Series("pt", [None if at % 7 == 0 else it for at, it in enumerate(rows)], pl.List(pl.Int32))
    column = pl.concat([whole[30:], whole[3:20]], rechunk=False)
    lists, flags = column.list, column.list.eval(item != 2)
    pairs = [
        (wf.segment_median(column, None), lists.median()),
        (wf.segment_compress(lambda it: it > 2, column, None), lists.filter(item > 2)),
        (wf.segment_compress(flags, column, None), lists.filter(item != 2)),
    ]
    for descending in (False, True):
        options, best = {"descending": descending, "nulls_last": True}, item.top_k if descending else item.bottom_k
        values, indices = wf.segment_topk(column, None, 3, largest=descending)
        pairs += [
            (wf.segment_sort(column, None, descending=descending), lists.sort(**options)),
            (
                wf.segment_argsort(column, None, descending=descending),
                lists.eval(item.arg_sort(**options).cast(pl.Int64)),
            ),
            (values, lists.eval(best(3).sort(**options))),
            (values, lists.gather(indices)),
        ]
    for method in ("linear", "lower", "higher", "midpoint"):
        found = wf.segment_quantile(column, None, 0.3, method=method)
        assert found.dtype == (pl.Int32 if method in ("lower", "higher") else pl.Float64)
        pairs.append((found.cast(pl.Float64), lists.eval(item.quantile(0.3, method)).list.first()))
    for found, expected in pairs:
        module("polars.testing").assert_series_equal(found, expected)


def test_nan_comes_before_the_nulls_and_keeps_its_bits(pa):
    column = pa.array([[None, -math.nan, 1, None, 3], [None, math.nan]])
    for descending, numbers in ((False, "1.0, 3.0"), (True, "3.0, 1.0")):
        found = wf.segment_sort(column, None, descending=descending)
        assert isinstance(found, pa.Array) and rows_of(found) == f"[[{numbers}, nan, None, None], [nan, None]]"
        assert np.signbit(found[0][2].as_py())
    assert rows_of(wf.segment_median(column, None)) == "[nan, nan]"
    assert rows_of(wf.segment_median(column, None, skipna=True)) == "[2.0, None]"


def test_structs_stay_structs_and_keep_their_null_fields(pa):
    kind = pa.list_(pa.struct([("a", pa.int8()), pa.field("b", pa.float32(), nullable=False)]))
    one, unknown, two = {"a": 1, "b": 5.0}, {"a": None, "b": 1.0}, {"a": 2, "b": 0.0}
    column = pa.array([[two], [None, unknown, two, one], None], kind)[1:]
    assert wf.segment_sort(column, None).equals(pa.array([[one, two, unknown, None], None], kind))
    assert wf.segment_topk(column, None, 3)[0].equals(pa.array([[two, one, unknown], None], kind))
    assert wf.segment_compress(lambda a, b: b > 0, column, None).to_pylist() == [[one], None]
    assert wf.segment_compress(pa.array([[1, 1, 0, None], []]), column, None).to_pylist() == [[None, unknown], None]
    kept = wf.segment_compress(lambda a, b, c: a < c, (column, pa.array([[9, 9, 3, 0], [1]])), None)
    assert [it.to_pylist() for it in kept] == [[[two], None], [[3], None]]


def test_each_column_of_a_tuple_comes_back_in_its_own_kind(pa, pl):
    fixed, chunked = pa.array([[2, 1], [3, 4]], pa.list_(pa.int8(), 2)), pa.chunked_array([[[5, 6]], [[7, 8]]])
    series, array, chunks = wf.segment_sort((pl.Series("pt", fixed), fixed, chunked), None)
    assert (series.name, series.to_list()) == ("pt", [[1, 2], [3, 4]])
    assert isinstance(array, pa.Array) and array.to_pylist() == [[1, 2], [3, 4]]
    assert chunks.equals(pa.chunked_array([[[6, 5], [7, 8]]]))
    assert wf.segment_topk(pl.Series(fixed), None, 1)[0].dtype == pl.Array(pl.Int8, 1)


def test_columns_of_nothing_keep_their_types(pa):
    kind = pa.list_(pa.int8())
    for column in (pa.chunked_array([], kind), pa.array([[1]], kind)[:0], pa.array([[], None], kind)):
        for x in (column, (column, column)):
            moved = wf.segment_sort(x, None), wf.segment_topk(x, None, 2)[0], wf.segment_compress(column, x, None)
            assert all(it.equals(column) for own in moved for it in (own if isinstance(x, tuple) else [own]))
        lower = wf.segment_quantile(column, None, 0.5, method="lower")
        assert (lower.type, lower.null_count) == (pa.int8(), len(column))


def test_what_a_column_does_not_take_is_refused_by_name(pa):
    column, other = pa.array([[1.0], [2.0, 3.0]]), pa.chunked_array([[[1]], [[2]]])
    falling = pa.Array.from_buffers(
        column.type, 3, [None, pa.py_buffer(np.int32([0, 2, 1, 3]))], children=[column.values]
    )
    for kind, message, call in [
        (
            ValueError,
            r"list 1 of x\[1\] has 1 items, but that of x\[0\] has 2",
            lambda: wf.segment_sort((column, other), None),
        ),
        (ValueError, "list 1 of the condition has 1 items", lambda: wf.segment_compress(other, column, None)),
        (
            ValueError,
            r"keys\[1\] has 1 lists, but keys\[0\] has 2",
            lambda: wf.segment_argsort((column, other[1:]), None),
        ),
        (ValueError, "offsets must not decrease", lambda: wf.segment_median(falling, None)),
        (ValueError, "offsets must not decrease", lambda: wf.segment_topk(falling, None, 1)),
        (ValueError, "from 0 to 1", lambda: wf.segment_quantile(column, None, 2)),
        (TypeError, "needs segments.*not list", lambda: wf.segment_sort((column, [1, 2]), None)),
        (TypeError, "pass a tuple of them", lambda: wf.segment_sort(pa.table({"a": column}), None)),
        (TypeError, "lists of keys must hold .* not string", lambda: wf.segment_argsort(pa.array([["a"]]), None)),
        (TypeError, "a quantile takes one column", lambda: wf.segment_median((column, column), None)),
        (TypeError, "a function or a column of lists of flags", lambda: wf.segment_compress([1, 0, 1], column, None)),
        (
            TypeError,
            "the condition must be a column of lists",
            lambda: wf.segment_compress(pa.array([1]), column, None),
        ),
        (TypeError, "flags, not structs", lambda: wf.segment_compress(pa.array([[{"a": 1}]]), column, None)),
        (TypeError, "absolute is not for", lambda: wf.segment_argsort(column, None, absolute=True)),
        (TypeError, "empty is not for", lambda: wf.segment_topk(column, None, 1, empty=0)),
        (TypeError, "size is not for", lambda: wf.segment_compress(column, column, None, size=0)),
        (TypeError, "out is not for", lambda: wf.segment_median(column, None, out=np.ones(2))),
        (TypeError, "stream is not for", lambda: wf.segment_sort(column, None, stream=0)),
        (TypeError, "takes no axis", lambda: wf.segment_reduce(column, None, axis=1)),
    ]:
        with pytest.raises(kind, match=message):
            call()
