"""Flat columns of Arrow, Polars and Awkward, whose nulls `skipna` skips in the items' own type."""

import numpy as np
import pytest
from support.libraries import module

import warpfold as wf

ODD = 2**53 + 1


def arrow(items, dtype="int64"):
    """Sliced, and with a number under each null that would show."""
    values = np.array([1] * 3 + [99 if it is None else it for it in items], dtype)
    return module("pyarrow").array(values, mask=np.array([False] * 3 + [it is None for it in items]))[3:]


MAKERS = {
    "array": lambda array: array,
    "chunks": lambda array: module("pyarrow").chunked_array([array[:1], array[1:]]),
    "dictionary": lambda array: array.dictionary_encode(),
    "polars": lambda array: module("polars").Series(array),
    "awkward": lambda array: module("awkward").from_arrow(array),
}


@pytest.fixture(params=MAKERS)
def column(request):
    return lambda *arguments: MAKERS[request.param](arrow(*arguments))


def test_every_fold_skips_the_nulls_and_is_exact(column):
    x, skip = column([ODD, None, 2, None, 4]), {"skipna": True}
    assert [it.item() for it in wf.reduce(x, ("sum", "max", "argmin", "count"), **skip)] == [ODD + 6, ODD, 2, 3]
    assert wf.cumsum(x, **skip).tolist() == [ODD, ODD, ODD + 2, ODD + 2, ODD + 6]
    assert wf.segment_reduce(x, [0, 1, 2, 5], "min", empty=-1, **skip).tolist() == [ODD, -1, 2]
    assert wf.segment_reduce(x, [0, 3], gather=[0, 1, 0], **skip).tolist() == [2 * ODD]
    assert wf.segment_scan(x, [0, 2, 5], **skip).tolist() == [ODD, ODD, 2, 2, 6]
    assert wf.reduce_by_key([7, 7, 8, 8, 8], x, **skip)[1].tolist() == [ODD, 6]
    assert wf.reduce_by_id([1, 0, 1, 0, 0], x, 2, **skip).tolist() == [4, ODD + 2]
    assert wf.rolling(x, 3, min_periods=2, empty=-1, **skip).tolist() == [-1, -1, ODD + 2, -1, 6]
    assert wf.sum(x, map=lambda it: it % 2, **skip) == 1
    assert (
        wf.sum((x, column([1, 1, None, 1, 1]), np.arange(5)), map=lambda a, b, c: a * b + c, **skip).item() == ODD + 8
    )


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float32"])
def test_results_have_the_types_of_a_column_without_nulls(column, dtype):
    x, present = column([1, None, 0, 1], dtype), np.array([1, 0, 1], dtype)
    for call in (wf.sum, wf.min, wf.mean, wf.median, lambda x, **skip: wf.quantile(x, 0.2, method="higher", **skip)):
        found, expected = call(x, skipna=True), call(present)
        assert (found, type(found)) == (expected, type(expected))


def test_nan_is_skipped_with_the_nulls():
    x = arrow([1, None, np.nan, 3], "float32")
    assert wf.sum(x, skipna=True) == 4 and wf.median(x, skipna=True) == 2


@pytest.mark.parametrize("large", [9, ODD])
def test_a_quantile_picks_exact_integers(column, large):
    x, out = column([large + 2, None, large, -3, None]), np.zeros(2, "i8")
    assert wf.quantile(x, [0.5, 1], method="nearest", skipna=True, out=out) is out
    assert out.tolist() == [large, large + 2]
    groups, options = wf.Segments.from_ids([0, 1, 0, 1, 2], 3), {"method": "lower", "skipna": True}
    assert wf.segment_quantile(x, groups, 0.5, check=False, **options).tolist() == [large, -3, 0]
    with pytest.raises(ValueError, match="no items but nulls, and the method lower has no answer"):
        wf.segment_quantile(x, groups, 0.5, **options)
    np.testing.assert_equal(wf.segment_median(x, [3, 4, 5], skipna=True), [-3, np.nan])


def test_a_table_keeps_its_axes():
    table = module("pyarrow").table({"a": arrow([ODD, None]), "b": [2, 3]})
    for x in (table, module("polars").DataFrame(table)):
        assert wf.sum(x, 0, skipna=True).tolist() == [ODD, 5]
        assert wf.quantile(x, 1, 1, method="lower", skipna=True).tolist() == [ODD, 3]


def test_with_weights_or_pandas_nulls_the_items_are_floats(column):
    x, other = column([1, None, 3]), module("pandas").Series([None, 1, 2], dtype="Int64")
    assert str(wf.segment_reduce(x, [0, 3], weights=[2, 2, 2], skipna=True).tolist()) == "[8.0]"
    assert wf.sum((x, other), map=lambda a, b: a * b, skipna=True) == 6
    with pytest.raises(ValueError, match="would round a large integer"):
        wf.segment_reduce(column([ODD, None]), [0, 2], weights=[1, 1], skipna=True)


def test_nulls_that_nothing_skips_are_refused_under_their_own_name(column):
    x = column([0, None])
    for message, call in [
        ("x has nulls: pass skipna=True", lambda: wf.median(x)),
        (r"x\[1\] has nulls: pass skipna=True", lambda: wf.sum(([1, 2], x), map=np.add)),
        ("x has nulls, which it may not have", lambda: wf.sort(x)),
        ("x has nulls, which it may not have", lambda: wf.unique(x)),
        ("x has nulls, which it may not have", lambda: wf.softmax(x)),
        ("weights has nulls", lambda: wf.segment_reduce([1, 2], [0, 2], weights=x, skipna=True)),
        ("keys has nulls", lambda: wf.Segments.from_keys(x)),
        (r"keys\[1\] has nulls", lambda: wf.Segments.from_keys((np.zeros(2, "M8[D]"), x))),
        ("rows has nulls", lambda: wf.CSR.from_coo(x, [0, 1], shape=(2, 2))),
        ("columns has nulls", lambda: wf.CSR.from_coo([0, 1], x, shape=(2, 2))),
        ("data has nulls", lambda: wf.CSR.from_coo([0, 1], [0, 1], x, shape=(2, 2))),
    ]:
        with pytest.raises(ValueError, match=f"^{message}"):
            call()
    with pytest.raises(ValueError, match="shape"):
        wf.sum((x, column([0, None, 1])), map=np.add, skipna=True)
