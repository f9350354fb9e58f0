"""Searches and merges, against NumPy."""

import datetime

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import warpfold as wf

SPECIAL = [0.0, -0.0, 1, np.inf, -np.inf, np.nan]


def drawn(dtype, count, seed):
    rng = np.random.default_rng(seed)
    numbers = np.where(rng.random(count) < 0.1, rng.choice(SPECIAL, count), 30 * rng.normal(size=count))
    return (numbers if np.dtype(dtype).kind == "f" else rng.integers(-99, 99, count)).astype(dtype)


@pytest.mark.parametrize("types", ["f4 f4", "i1 f2", "f8 i4", "u1 i8"])
@pytest.mark.parametrize("side", ["left", "right"])
def test_keys_of_any_type_are_found_where_numpy_finds_them(lib, types, side):
    table, keys = np.sort(drawn(types[:2], 9_000, 0)), drawn(types[3:], 300_000, 1).reshape(-1, 4)
    found = wf.searchsorted(lib.put(table), lib.put(keys).T, side)
    assert_array_equal(lib.get(found), np.searchsorted(table, keys.T, side), strict=True)


def test_a_number_or_a_list_goes_beside_the_array(lib):
    table = lib.put(np.array([1.0, 4, 4, 9]))
    assert [lib.get(wf.searchsorted(table, it)).tolist() for it in (4, 4.5, np.int8(9), [0, 99])] == [1, 3, 3, [0, 4]]
    assert lib.get(wf.searchsorted([0, 5], table)).tolist() == [1, 1, 1, 2]
    assert lib.get(wf.searchsorted(table.reshape(2, 2), [[4], [4]], "right")).tolist() == [[2], [1]]
    assert lib.get(wf.merge(table, [2.0])).tolist() == [1, 2, 4, 4, 9]


def test_integers_are_compared_exactly():
    table = 2**60 + np.arange(3, dtype="u8")
    assert [wf.searchsorted(table, it) for it in (np.int64(2**60 + 2), -1, 2**63)] == [2, 0, 3]


@pytest.mark.parametrize("dtype", ["f4", "i2", "f8"])
def test_a_merge_is_a_stable_sort_of_both_lists(lib, dtype):
    a, b = np.sort(drawn(dtype, 30_000, 2)), np.sort(drawn(dtype, 9_001, 3))
    keys, numbers = np.r_[a, b], np.arange(39_001)
    order, rows = np.argsort(keys, stable=True), np.stack([numbers, -numbers], 1)
    assert lib.get(wf.merge(lib.put(a), lib.put(b))).tobytes() == keys[order].tobytes()
    for values in (numbers, keys), (rows,):
        ours, theirs = (tuple(lib.put(it[part]) for it in values) for part in (slice(30_000), slice(30_000, None)))
        for found, given in zip(wf.merge_by_key(lib.put(a), ours, lib.put(b), theirs)[1], values, strict=True):
            assert_array_equal(lib.get(found), given[order], strict=True)


def test_times_of_any_unit_are_compared_with_nat_last():
    days, hours = np.array([1, 3, "NaT"], "M8[D]"), np.array([24, 25, "NaT"], "M8[h]")
    assert wf.searchsorted(days, hours, "right").tolist() == [1, 1, 3] and wf.searchsorted(days, hours[1]) == 1
    assert wf.searchsorted(days, datetime.date(1970, 1, 3)) == 1
    keys, values = wf.merge_by_key(days, days, hours, days)
    assert_array_equal(keys, np.sort(np.r_[days, hours]), strict=True)
    assert_array_equal(values, days[[0, 0, 1, 1, 2, 2]], strict=True)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: wf.searchsorted([1], 1, "middle"), ValueError, "side must be"),
        (lambda: wf.searchsorted(np.array(1), [1]), ValueError, "a must have an axis"),
        (lambda: wf.searchsorted([[1], [2]], [1, 2]), ValueError, r"a has shape \(2, 1\)"),
        (lambda: wf.searchsorted(np.zeros(1, "M8[s]"), 1), TypeError, "must both hold dates"),
        (lambda: wf.searchsorted((np.ones(1), np.ones(1)), np.ones(1)), TypeError, "tuple of arrays"),
        (lambda: wf.merge([1], [1.5]), TypeError, "a is of type int64 but b of float64"),
        (lambda: wf.merge(x := np.ones(2), x[:0], out=x), ValueError, "out overlaps a"),
        (lambda: wf.merge_by_key([1], [1], [1], [1.5]), TypeError, r"b_values of \(float64\)"),
        (lambda: wf.merge_by_key([1], [1], [1], np.zeros(1, "M8[s]")), TypeError, "times of the same type"),
        (lambda: wf.merge_by_key([1], None, [1], [1]), TypeError, "a_values"),
    ],
)
def test_a_refusal_names_its_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()
