"""Maps of several gathers, against NumPy's indexing."""

import numpy as np
import pytest

import warpfold as wf

EDGES = 5000


def edges(row, dtype="f4"):
    rng = np.random.default_rng(len(row))
    q, k = (rng.integers(-3, 4, (count, *row)).astype(dtype) for count in (50, 70))
    return q, k, rng.integers(0, 50, EDGES), rng.integers(0, 70, EDGES).astype("i4")


@pytest.mark.parametrize(("row", "dtype"), [((), "f4"), ((3,), "f8"), ((4, 16), "f4"), ((130,), "i2")])
def test_reductions_along_any_axes(lib, row, dtype):
    q, k, i, j = edges(row, dtype)
    x, gather, items = (lib.put(q), lib.put(k)), (lib.put(i), lib.put(j)), q[i] * k[j]
    for axis in [None, 0, -1, *([1, (0, 2), (1, 2)] if len(row) > 1 else [])]:
        sums, least = wf.reduce(x, ("sum", "min"), axis=axis, gather=gather, map=lambda a, b: a * b)
        np.testing.assert_array_equal(lib.get(sums), items.sum(axis))
        np.testing.assert_array_equal(lib.get(least), items.min(axis))
    places = wf.reduce(x, "argmax", axis=-1, gather=gather, map=lambda a, b: a * b)
    np.testing.assert_array_equal(lib.get(places), items.argmax(-1))


@pytest.mark.parametrize("row", [(), (3,), (4, 16)])
def test_segments_of_every_format(lib, row):
    q, k, i, j = edges(row)
    scale = np.arange(EDGES * int(np.prod(row)), dtype="f4").reshape(EDGES, *row) % 3
    items, ids = (q[i] - k[j]) * scale, j % 9
    x, gather = (lib.put(q), lib.put(k), lib.put(scale)), (wf.Segments.from_ids(lib.put(i), 50), lib.put(j), None)
    options = {"gather": gather, "map": lambda a, b, c: (a - b) * c}
    by_id = np.stack([items[ids == s].sum(0) for s in range(9)])
    ranges = wf.Segments.from_ranges(lib.put(np.array([7, 0])), lib.put(np.array([4000, 90])))
    for found, expected in [
        (wf.segment_reduce(x, [0, 9, EDGES], **options), [items[:9].sum(0), items[9:].sum(0)]),
        (wf.segment_reduce(x, ranges, **options), [items[7:4000].sum(0), items[:90].sum(0)]),
        (wf.segment_reduce(x, wf.Segments.from_ids(lib.put(ids), 9), **options), by_id),
        (wf.reduce_by_id(lib.put(ids), x, 9, **options), by_id),
    ]:
        np.testing.assert_array_equal(lib.get(found), expected)


def test_views_lists_and_one_array():
    q, _, i, j = edges((6, 8))
    view, j = q[::-1, ::2].transpose(0, 2, 1), j % 50
    found = wf.reduce(view, axis=2, gather=(i.tolist(), j[::-1]), map=lambda a, b: a * b)
    np.testing.assert_array_equal(found, (view[i] * view[j[::-1]]).sum(2))
    found = wf.segment_reduce(q.T, [0, EDGES], axis=2, gather=(i, j), map=lambda a, b: a - b)
    np.testing.assert_array_equal(found, (q[i] - q[j]).sum(0, keepdims=True).T)
    np.testing.assert_array_equal(wf.reduce(q, "max", axis=1, gather=i), q[i].max(1))
    assert wf.reduce(q, axis=(1, 2), gather=([], []), map=lambda a, b: a * b).shape == (0,)


def test_a_tuple_of_numbers_stays_a_list():
    for gather in [(2, 0), (np.int64(2), np.array(0))]:
        assert wf.segment_reduce([1, 10, 100], [0, 2], gather=gather).tolist() == [101]
        assert wf.reduce([1, 10, 100], gather=gather) == 101


def test_bad_gathers_are_refused(lib):
    x, (i, j) = lib.put(np.ones((3, 2))), (lib.put(np.array(it)) for it in ([0, 1], [2, 3]))
    cases = [
        (ValueError, r"under 3, but gather\[1\]\[1\] is 3", x, {"gather": (i, j)}),
        (ValueError, r"once they are gathered, but there are \(2, 2\) and \(1, 2\)", x, {"gather": (i, j[:1])}),
        (ValueError, "a gather for each of 2 arrays, not 3", (x, x), {"gather": (i, i, i)}),
        (TypeError, r"gather\[1\] must be integers", x, {"gather": (i, x[:2, 0])}),
        (TypeError, "let the map multiply", x, {"gather": (i, i), "weights": x[:2]}),
        (ValueError, r"gather\[0\]\[0\] is out of range", x[:0], {"gather": (i, i)}),
    ]
    for kind, message, items, options in cases:
        with pytest.raises(kind, match=message):
            wf.segment_reduce(items, [0, 1], map=lambda a, b: a * b, **options)
    with pytest.raises(ValueError, match=r"but gather\[1\] is 3"):
        wf.reduce(x, gather=j)
    unchecked = wf.reduce(x, gather=(i, j), map=lambda a, b: a * b, check=False)
    assert lib.get(unchecked) == 4
