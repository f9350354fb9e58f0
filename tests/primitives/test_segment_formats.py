"""Starts, lengths, ranges, ids and keys name the same segments as offsets do."""

import pickle

import numpy as np
import pytest
from support.libraries import module
from support.reference import OPS, assert_same, by_segment, exact_items

import warpfold as wf

X = np.array([4, 9, 2, 7], "i4")


def every_segment_format(lib, lengths, dtype):
    offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(dtype)
    ids = np.repeat(np.arange(len(lengths)), lengths).astype(dtype)
    return offsets, {
        "starts": wf.Segments.from_starts(lib.put(offsets[:-1]), offsets[-1]),
        "lengths": wf.Segments.from_lengths(lib.put(lengths.astype(dtype))),
        "ids": wf.Segments.from_ids(lib.put(ids), len(lengths)),
        "ranges": wf.Segments.from_ranges(lib.put(offsets[:-1]), lib.put(offsets[1:])),
    }


@pytest.mark.parametrize("op", OPS)
def test_every_segment_format_gives_numpys_answers(lib, op):
    for seed, row in enumerate([(), (), (3,), (2, 8)]):
        rng = np.random.default_rng(seed)
        lengths = np.minimum(rng.pareto(0.7, 300), 5000).astype("i8")
        offsets, segment_formats = every_segment_format(lib, lengths, ["i4", "i8"][seed % 2])
        x = exact_items(rng, op, "f4", (offsets[-1], *row))
        expected = by_segment(op, x, offsets, 1, lib)
        for segments in segment_formats.values():
            assert len(segments) == 300
            assert_same(lib.get(wf.segment_reduce(lib.put(x), segments, op, empty=1)), expected)

        # The items of a segment keep their order.
        ids = rng.permutation(np.repeat(np.arange(300), lengths))
        shuffled = np.empty_like(x)
        shuffled[np.argsort(ids, kind="stable")] = x
        groups = wf.Segments.from_ids(lib.put(ids), 300)
        assert_same(lib.get(wf.segment_reduce(lib.put(shuffled), groups, op, empty=1)), expected)

        keys, results = wf.reduce_by_key(lib.put(np.sort(ids)), lib.put(x), op)
        assert_same(lib.get(keys), np.flatnonzero(lengths))
        assert_same(lib.get(results), expected[lengths > 0])


def test_starts_lengths_and_sorted_ids_give_the_bits_of_offsets(lib):
    rng = np.random.default_rng(0)
    offsets, segment_formats = every_segment_format(lib, rng.integers(0, 900, 200), "i8")
    x = lib.put(rng.normal(size=offsets[-1]).astype("f4"))
    for name in ("starts", "lengths", "ids"):
        for primitive in (wf.segment_reduce, wf.segment_scan):
            assert_same(lib.get(primitive(x, segment_formats[name])), lib.get(primitive(x, lib.put(offsets))))


def test_a_group_by_has_the_same_bits_every_run(lib):
    rng = np.random.default_rng(0)
    x, ids = rng.normal(size=500_000).astype("f4"), rng.integers(0, 3000, 500_000)
    first, *others = (
        lib.get(wf.segment_reduce(lib.put(x), wf.Segments.from_ids(lib.put(ids), 3000))) for _ in range(5)
    )
    np.testing.assert_allclose(first, np.bincount(ids, x), atol=1e-4)
    for other in others:
        assert_same(other, first)


def test_absolute_positions_index_the_items_as_passed(lib):
    groups, ranges = (
        wf.Segments.from_ids(lib.put([2, 0, 2, 2]), 3),
        wf.Segments.from_ranges(lib.put([2, 0]), lib.put([4, 3])),
    )
    found = [
        lib.get(wf.segment_reduce(lib.put(X), segments, "argmax", absolute=absolute)).tolist()
        for segments in (groups, ranges)
        for absolute in (False, True)
    ]
    assert found == [[0, -1, 2], [1, -1, 3], [1, 1], [3, 1]]


def test_made_segments_keep_nothing_of_their_lists(lib):
    lengths, ids = lib.put([1, 3]), lib.put([1, 0, 1, 1])
    made = wf.Segments.from_lengths(lengths), wf.Segments.from_ids(ids, 2), wf.Segments.from_starts(lengths, 4)
    lengths[:], ids[:] = 0, 0
    sums = [lib.get(wf.segment_reduce(lib.put(X), pickle.loads(pickle.dumps(it)))).tolist() for it in made]
    assert sums == [[4, 18], [9, 13], [11, 7]]


def test_lists_and_unusual_arrays_name_segments_too():
    swapped = np.array([2, 9, 0, 9, 2, 9, 1], ">u4")[::2]
    assert wf.segment_reduce(X, wf.Segments.from_ids(swapped, np.int8(3))).tolist() == [9, 7, 6]
    assert wf.segment_reduce(X, wf.Segments.from_ranges(range(3), [2, 3, 4])).tolist() == [13, 11, 9]
    assert wf.segment_reduce(X, wf.Segments.from_lengths(np.broadcast_to(2, 2))).tolist() == [13, 9]
    assert wf.segment_reduce(X, wf.Segments.from_lengths([])).tolist() == []
    assert wf.segment_reduce(X[:0], wf.Segments.from_ids([], 2)).tolist() == [0, 0]


@pytest.mark.parametrize(
    ("make", "lists", "numbers", "error", "message"),
    [
        ("from_lengths", [[2, -1]], [], ValueError, r"lengths must not be negative, but lengths\[1\] is -1"),
        ("from_lengths", [[2.0]], [], TypeError, "lengths must be integers, not float64"),
        ("from_lengths", [[2, 3]], [], ValueError, r"up to lengths\[1\] they add up to 5 and there are 4 items"),
        ("from_starts", [[0, 5]], [4], ValueError, r"starts\[1\] is 5 and there are 4 items"),
        ("from_starts", [[0]], [-1], ValueError, "count must be from 0 to under 2"),
        ("from_starts", [[0]], [4.0], TypeError, "count must be an integer, not 4.0"),
        ("from_ranges", [[0, 3], [1, 2]], [], ValueError, r"ends\[1\] is 2 and begins\[1\] is 3"),
        ("from_ranges", [[0], [5]], [], ValueError, r"ends\[0\] is 5 and there are 4 items"),
        ("from_ranges", [[0], [[1]]], [], ValueError, r"ends must have one dimension"),
        ("from_ids", [[0, 2, 1, 0]], [2], ValueError, r"ids must be from 0 to under 2, but ids\[1\] is 2"),
        ("from_ids", [[1, 0, 1]], [2], ValueError, "there are 3 ids and 4 items"),
        ("from_ids", [[0, 0, 0, 0]], [2**50], MemoryError, "more memory|cannot allocate|ut of memory"),
    ],
)
def test_bad_segment_formats_are_refused(lib, make, lists, numbers, error, message):
    with pytest.raises(error, match=message):
        wf.segment_reduce(lib.put(X), getattr(wf.Segments, make)(*map(lib.put, lists), *numbers))


def test_unchecked_segment_formats_are_harmless(lib):
    rng = np.random.default_rng(0)
    x, wild = lib.put(np.ones(9000, "i4")), lib.put(rng.integers(-(2**31), 2**31, 9000) >> rng.integers(0, 32, 9000))
    segment_formats = [
        wf.Segments.from_starts(wild, 9000, check=False),
        wf.Segments.from_lengths(wild, check=False),
        wf.Segments.from_ids(wild, 9000, check=False),
        wf.Segments.from_ranges(wild, lib.put(np.full(9000, 2**40)), check=False),
    ]
    for segments in segment_formats:
        assert lib.get(wf.segment_reduce(x, segments, "argmax", absolute=True)).shape == (9000,)
    assert lib.get(wf.sum(x)) == 9000


def test_runs_fill_an_out_of_their_exact_size(lib):
    out, short = (lib.put(np.zeros(3, "i8")), lib.put(np.zeros(3, "i4"))), (lib.put([7, 7]), lib.put(X[:2]))
    found = wf.reduce_by_key([5, 5, 1, 5], lib.put(X), "max", initial=3, out=out)
    assert found[0] is out[0] and found[1] is out[1]
    assert [lib.get(it).tolist() for it in out] == [[5, 1, 5], [9, 3, 7]]
    with pytest.raises(ValueError, match=r"out must have shape \(3,\), not \(2,\)"):
        wf.reduce_by_key([5, 5, 1, 5], lib.put(X), "max", out=short)
    assert [lib.get(it).tolist() for it in short] == [[7, 7], [4, 9]]
    with pytest.raises(TypeError, match="out must be a tuple of two arrays"):
        wf.reduce_by_key([5, 5, 1, 5], lib.put(X), out=out[1])


def test_many_runs_have_results_of_their_own_length(lib):
    keys = np.random.default_rng(0).integers(0, 2, 1_000_000).astype("?")
    starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1]])
    found = wf.reduce_by_key(lib.put(keys), lib.put(np.ones(len(keys), "i1")))
    assert_same(lib.get(found[0]), keys[starts])
    assert_same(lib.get(found[1]), np.diff(np.r_[starts, len(keys)]))


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2"])
def test_every_list_may_be_of_narrow_integers(lib, dtype):
    x = lib.put([4, 9, 2, 7])

    def narrow(*values):
        return lib.put(np.array(values, dtype))

    for segments in [
        narrow(0, 1, 4),
        wf.Segments(narrow(0, 1, 4)),
        wf.Segments.from_starts(narrow(0, 1), 4),
        wf.Segments.from_lengths(narrow(1, 3)),
        wf.Segments.from_ranges(narrow(0, 1), narrow(1, 4)),
        wf.Segments.from_ids(narrow(0, 1, 1, 1), 2),
    ]:
        assert lib.get(wf.segment_reduce(x, segments)).tolist() == [4, 18]
    assert lib.get(wf.segment_reduce(x, wf.Segments.from_ids(narrow(127, 0, 127, 0), 300)))[::127].tolist() == [
        16,
        6,
        0,
    ]
    assert lib.get(wf.segment_reduce(x, [0, 2], gather=narrow(3, 3))).tolist() == [14]
    assert lib.get(wf.CSR(narrow(0, 2), narrow(1, 2), shape=(1, 4)) @ x).tolist() == [11]
    if dtype[0] == "i":
        with pytest.raises(ValueError, match=r"ids\[1\] is -1"):
            wf.Segments.from_ids(narrow(0, -1), 2**16)


def test_the_codes_of_categories_are_ids():
    pandas, dask = module("pandas"), module("dask.array")
    codes, x = pandas.Series(["b", "a", "b"], dtype="category").cat.codes, np.array([1, 2, 4])
    assert wf.segment_reduce(x, wf.Segments.from_ids(codes, 2)).tolist() == [2, 5]
    lazy = wf.Segments.from_ids(dask.from_array(codes.to_numpy(), 2), 2)
    assert wf.segment_reduce(dask.from_array(x, 2), lazy).compute().tolist() == [2, 5]


def test_gradients_flow_through_narrow_indices(torch):
    x, narrow = torch.ones(3, requires_grad=True), torch.tensor([0, 2, 2], dtype=torch.int8)
    wf.segment_reduce(x, narrow, gather=narrow).sum().backward()
    assert x.grad.tolist() == [1, 0, 1]


@pytest.mark.parametrize("ids", [[3, 0, 3, 1, 0], [0, 0, 1, 3, 3], []], ids=["shuffled", "sorted", "none"])
def test_segments_of_ids_gather_by_those_ids(lib, ids):
    x, given = np.array([10, 20, 30, 40, 50]), lib.put(np.array(ids, "i8"))
    gather, each = wf.Segments.from_ids(given, 5), lib.put(np.arange(len(ids) + 1))
    given[:] = 0
    for kept in (gather, gather, pickle.loads(pickle.dumps(gather))):
        assert lib.get(wf.segment_reduce(lib.put(x), each, gather=kept)).tolist() == x[ids].tolist()


def test_a_gather_must_be_of_ids_for_the_rows_of_x():
    with pytest.raises(ValueError, match="gather was made for 3 rows, but x has 2"):
        wf.segment_reduce([1, 2], [0, 1], gather=wf.Segments.from_ids([1], 3))
    with pytest.raises(TypeError, match="not segments of offsets"):
        wf.segment_reduce([1, 2], [0, 1], gather=wf.Segments([0, 1, 1]))
