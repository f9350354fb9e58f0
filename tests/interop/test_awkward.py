"""Jagged Awkward arrays go in and come out as such, with Awkward's own answers."""

import numpy as np
import pytest
from support.libraries import module

import warpfold as wf


@pytest.fixture
def ak():
    return module("awkward")


def layouts(ak):
    """Jagged arrays in each of the layouts that Awkward's own operations leave."""
    rng = np.random.default_rng(0)
    lengths = rng.integers(0, 6, 20)
    plain = ak.unflatten(rng.integers(0, 9, lengths.sum()).astype("i2"), lengths)
    holes, square = ak.mask(plain, plain != 4), rng.integers(0, 9, (6, 4)).astype("f4")
    return {
        "plain": plain,
        "sliced": plain[3:-2],
        "shuffled": plain[rng.permutation(20)],
        "trimmed": plain[:, 1:],
        "null items": holes,
        "null lists": ak.mask(holes, lengths != 3)[1:],
        "padded": ak.pad_none(plain, 2),
        "of Python's lists": ak.Array([[2.5, None, 1], None, [], [None], [3]]),
        "regular": ak.from_numpy(square, regulararray=True),
        "NumPy's": ak.from_numpy(square.T),
        "regular with nulls": ak.mask(ak.from_numpy(square), square[:, 0] > 3),
        "indexed": ak.Array(ak.contents.IndexedArray(ak.index.Index64(np.array([4, 0, 4])), plain.layout)),
        "no lists": plain[:0],
    }


def assert_same(ak, found, expected, what):
    assert isinstance(found, ak.Array) and ak.validity_error(found) == "", what
    assert found.tolist() == expected.tolist(), what


def test_every_layout_gives_awkwards_own_answers(ak):
    for name, x in layouts(ak).items():
        jagged = ak.from_regular(x)
        for descending in (False, True):
            found = wf.segment_sort(x, None, descending=descending)
            expected, order = (it(jagged, ascending=not descending) for it in (ak.sort, ak.argsort))
            assert_same(ak, found, expected, name)
            assert found.type == x.type, name
            assert_same(ak, wf.segment_argsort(x, None, descending=descending), order, name)
            values, indices = wf.segment_topk(x, None, 2, largest=descending)
            assert_same(ak, values, expected[:, :2], name)
            assert_same(ak, indices, order[:, :2], name)
        for op in ("sum", "max", "argmin", "count"):
            assert_same(ak, wf.segment_reduce(x, None, op), getattr(ak, op)(jagged, axis=1), name)
        for condition in (lambda it: it > 2, x > 2):
            assert_same(ak, wf.segment_compress(condition, x, None), ak.drop_none(jagged[jagged > 2], axis=1), name)
        rows = [[it for it in row or () if it is not None] for row in x.tolist()]
        assert wf.segment_median(x, None).tolist() == [np.median(it) if it else None for it in rows], name


def test_records_keep_their_names_behavior_and_attrs(ak):
    class Muons(ak.Array):
        def doubled(self):
            return 2 * self.pt

    fields = {"pt": ak.Array([[1.0, 3, 2], [], [5]]), "charge": ak.Array([[1, None, -1], [], [1]])}
    muons = ak.zip(fields, with_name="muon", behavior={("*", "muon"): Muons}, attrs={"run": 7})
    muons = ak.with_named_axis(muons, ("event", "muon"))
    top, indices = wf.segment_topk(muons, None, 2)
    assert_same(ak, top, muons[indices], "top")
    assert (top.type, top.attrs["run"], top.named_axis) == (muons.type, 7, muons.named_axis)
    assert top.doubled().tolist() == [[6, 4], [], [10]]
    assert wf.segment_compress(lambda pt, charge: pt > 1, muons, None).pt.tolist() == [[2], [], [5]]
    totals = wf.segment_reduce(muons, None, map=lambda pt, charge: pt * charge)
    assert (totals.tolist(), totals.attrs["run"], totals.named_axis) == ([-1, 0, 5], 7, {})
    pairs = ak.Array([[(2, 0.5), None, (1, 1.5)]])
    assert wf.segment_sort(pairs, None).tolist() == [[(1, 1.5), (2, 0.5), None]]


def test_a_tuple_may_mix_awkward_with_arrow(ak):
    pa = module("pyarrow")
    pt, eta = ak.Array([[30, 5], [], None, [40]]), pa.chunked_array([[[0.5, 1]], [[], [2.0], [3.0]]])
    kept = wf.segment_compress(lambda pt, eta: (pt > 20) & (eta < 2), (pt, eta), None)
    assert (kept[0].tolist(), kept[1].to_pylist()) == ([[30], [], None, []], [[0.5], [], None, []])
    assert wf.segment_sort(ak.from_arrow(pa.array([[9], [2, None, 1], None])[1:]), None).tolist() == [
        [1, 2, None],
        None,
    ]


def test_a_scan_takes_an_array_or_a_tuple_of_them(ak):
    x = ak.Array([[1, None, 3], [], None])
    assert wf.segment_scan(x, None).tolist() == [[1, None, 4], [], None]
    assert wf.segment_scan((x, x), None, map=np.multiply).tolist() == [[1, None, 10], [], None]


def test_lists_that_hold_no_numbers_are_of_floats(ak):
    assert wf.segment_reduce(ak.Array([[], []]), None).tolist() == [0, 0]
    assert wf.segment_sort(ak.Array([[None], [], None]), None).tolist() == [[None], [], None]


def test_an_array_with_no_jagged_axis_is_numpys(ak):
    assert wf.sum(ak.Array([[1, 2], [3, 4]]), 0).tolist() == [4, 6]
    assert wf.sum((ak.Array([1, 2]), ak.Array([3, None, 4])[::2]), map=np.multiply) == 11
    assert wf.sort(ak.Array([2j, 1j])).tolist() == [1j, 2j]


def test_other_arrays_are_refused_by_name(ak):
    for message, call in [
        (r"x holds lists.*segment_reduce\(x, None\)", lambda: wf.sum(ak.Array([[1], [2, 3]]))),
        (r"x holds lists.*segment_sort\(x, None\)", lambda: wf.sort(ak.Array([[1], None]))),
        ("column of lists, not of int64", lambda: wf.segment_sort(ak.Array([1]), None)),
        ("column of lists, not of string", lambda: wf.segment_sort(ak.Array(["a"]), None)),
        ("pass a tuple of them", lambda: wf.segment_sort(ak.Array({"a": [[1]]}), None)),
        (r"must hold .* not var \* int64", lambda: wf.segment_sort(ak.Array([[[1]]]), None)),
        ("must hold .* not string", lambda: wf.segment_sort(ak.Array([[{"a": "b"}]]), None)),
        ("must hold .* not union", lambda: wf.segment_sort(ak.Array([[1, [2]]]), None)),
        ("of the typetracer backend", lambda: wf.segment_sort(ak.to_backend([[1]], "typetracer"), None)),
    ]:
        with pytest.raises(TypeError, match=message):
            call()
