"""Histograms of points, and tuples of weights, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.libraries import module
from support.reference import assert_same

import warpfold as wf


@pytest.mark.parametrize("dtype", ["u1", "i8", "f2", "f4", "f8"])
@pytest.mark.parametrize(
    ("bins", "range"),
    [
        (7, None),
        ([3, 10, 49], [(0.1, 9.9), None, (0, 7)]),
        ([[0, 1, 1, 5], 4, np.geomspace(0.1, 9, 20)], [None, (np.float32(1), 7.3), None]),
    ],
)
def test_counts_and_edges_are_numpys(lib, dtype, bins, range):
    points = (np.random.default_rng(0).integers(0, 700, (5000, 3)) / 70).astype(dtype)
    counts, edges = np.histogramdd(points, bins, range)
    for sample in lib.put(points), tuple(lib.put(points.T)), list(lib.put(points).T):
        found, found_edges = wf.histogramdd(sample, bins, range)
        assert_same(lib.get(found), counts.astype("i8"))
        for ours, theirs in zip(found_edges, edges, strict=True):
            assert_same(lib.get(ours), theirs)


def test_floats_beside_wider_edges_fall_on_the_right_side():
    edges = np.linspace(0.1, 0.7, 301)
    near = edges.astype("f4")
    x = np.concatenate([near, np.nextafter(near, 0), np.nextafter(near, 1)])
    assert_array_equal(wf.histogramdd(x, 300, [(0.1, 0.7)])[0], np.histogram(x.astype("f8"), edges)[0])


def test_lists_and_mixed_types_are_read_as_numpy_reads_them():
    for sample in (
        [1, 2, 2, 9],
        [[1, 2, 3], [4, 4, 9]],
        (np.array([1, 2, 8], "f4"), np.array([4, 4, 9])),
        np.zeros((0, 2)),
    ):
        (counts, edges), (found, found_edges) = np.histogramdd(sample, 3), wf.histogramdd(sample, 3)
        assert_array_equal(found, counts)
        assert_same(np.array(found_edges), np.array(edges))


@pytest.mark.parametrize("density", [False, True])
def test_a_tuple_of_weights_gives_a_tuple(lib, density):
    rng = np.random.default_rng(1)
    points, weights = rng.random((300_000, 2)), rng.random(300_000)
    each, bins, ends = (weights, (9 * weights).astype("i2"), weights**2), [5, [0, 0.1, 0.9]], [(0, 1), None]
    given, x, labels = tuple(map(lib.put, each)), points[:, 0], (9 * points[:, 0]).astype("i4")
    grids = wf.histogramdd(lib.put(points), bins, ends, weights=given, density=density)[0]
    lines = wf.histogram(lib.put(x), 4, weights=given, density=density)[0]
    for own, grid, line, count in zip(each, grids, lines, wf.bincount(lib.put(labels), given), strict=True):
        assert_allclose(lib.get(grid), np.histogramdd(points, bins, ends, weights=own, density=density)[0])
        assert_allclose(lib.get(line), np.histogram(x, 4, weights=own.astype("f8"), density=density)[0])
        assert_allclose(lib.get(count), np.bincount(labels, own))
    assert lib.get(grids[1]).dtype == ("f8" if density else "i8")


def test_weights_of_other_forms():
    assert wf.histogram([1, 2], 1, weights=(3, 4))[0].tolist() == [7]
    x, out = np.array([[0, 1, 1], [1, 1, 1]]), (np.zeros((2, 2), "f4").T, np.zeros((2, 2)))
    assert wf.bincount(x, (x + 1, -x), axis=1, out=out) is out
    assert_array_equal(out, [[[1, 4], [0, 6]], [[0, -2], [0, -3]]])
    lazy = module("dask.array").from_array(x[0], 2)
    assert [it.compute().tolist() for it in wf.histogram(lazy, 2, weights=(lazy, lazy + 1))[0]] == [[0, 2], [1, 4]]


def test_bad_grids_are_refused_and_nothing_is_written(lib):
    points, out = lib.put(np.ones((4, 2))), lib.put(np.full((2, 2), 5))
    for sample, options, error, message in [
        (points, {"bins": [2]}, ValueError, "2 coordinates, but there are bins for 1"),
        (points, {"range": [None]}, ValueError, "ranges for 1"),
        (points, {"bins": [2, [0, 2, 1]]}, ValueError, "on axis 1, edges must not decrease"),
        (points, {"range": (0, 3)}, ValueError, "a pair of ends, or None, for each axis"),
        (points, {"range": 5}, ValueError, "a pair of ends, or None, for each axis"),
        (points, {"bins": [2, 0]}, ValueError, "on axis 1, there are no bins"),
        (points, {"bins": 50_000}, ValueError, r"at most 2\^31 - 1 bins"),
        (points, {"weights": points}, ValueError, "a weight for each point"),
        (points * np.nan, {}, ValueError, "not finite"),
        (points * 1j, {}, TypeError, "must be real"),
        (points[None], {}, ValueError, "n points of 1 to 16 coordinates"),
        ((points[:, 0], points[0]), {}, ValueError, r"sample\[1\] has shape"),
    ]:
        with pytest.raises(error, match=message):
            wf.histogramdd(sample, **{"bins": 2} | options, out=out)
    assert (lib.get(out) == 5).all()
    wf.histogramdd(points, [2, [1, 2, 3]], out=out.T)
    assert lib.get(out).tolist() == [[0, 4], [0, 0]]
