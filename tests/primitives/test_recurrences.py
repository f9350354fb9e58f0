"""Linear recurrences, against a plain loop."""

import numpy as np
import pytest

import warpfold as wf


def stepped(a, b, axis=0, initial=0, reverse=False):
    dtype = np.result_type(a, b, initial)
    wide = np.result_type(dtype, np.longdouble) if dtype.kind in "fc" else dtype
    a, b = (np.moveaxis(np.broadcast_to(np.asarray(it, dtype), b.shape), axis, 0).astype(wide) for it in (a, b))
    states, state = np.empty_like(b), np.asarray(initial, wide)
    with np.errstate(all="ignore"):
        for t in range(len(b))[:: -1 if reverse else 1]:
            states[t] = state = a[t] * state + b[t]
    return np.moveaxis(states, 0, axis).astype(dtype)


def draw(rng, shape, dtype):
    if np.dtype(dtype).kind in "iu":
        return rng.integers(-3, 4, shape).astype(dtype)
    real = rng.uniform(-1, 1, shape)
    return np.asarray(real * np.exp(1j * rng.uniform(0, 6, shape)) if np.dtype(dtype).kind == "c" else real, dtype)


def assert_close(found, expected):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind in "iu":
        return np.testing.assert_array_equal(found, expected)
    tolerance = (2 if expected.dtype == "f2" else 100) * np.finfo(expected.dtype).eps
    np.testing.assert_allclose(found, expected, 0, tolerance * np.nanmax(abs(expected), initial=1))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8", "c16", "i4", "u1"])
@pytest.mark.parametrize("reverse", [False, True])
def test_each_axis_and_each_form_of_a_and_initial(lib, dtype, reverse):
    rng = np.random.default_rng(0)
    for shape, axis in [((20_001,), 0), ((3, 700, 36), 1), ((3, 5, 1001), -1), ((1, 4), 0), ((0, 4), 0), ((4, 0), 0)]:
        a, b, states = draw(rng, shape, dtype), draw(rng, shape, dtype), draw(rng, np.delete(shape, axis), dtype)
        for factors, initial in [(a, None), (a, 2), (1, states), (draw(rng, shape[-1], dtype), states)]:
            own = [lib.put(it) if isinstance(it, np.ndarray) else it for it in (factors, b, initial)]
            found = wf.linear_recurrence(*own[:2], axis, initial=own[2], reverse=reverse)
            expected = stepped(factors, b, axis, 0 if initial is None else initial, reverse)
            assert_close(lib.get(found), expected)


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("axis", [0, 1])
def test_each_segment_starts_from_its_own_state(lib, axis, reverse):
    rng = np.random.default_rng(1)
    a, b, initial = draw(rng, (9000, 3), "f8"), draw(rng, (9000, 3), "f8"), draw(rng, (40, 3), "f8")
    offsets = np.sort(np.r_[rng.integers(5, 8990, 40), 7])
    in_order = np.searchsorted(offsets, np.arange(9000), "right") - 1
    shuffled = rng.integers(-1, 40, 9000)
    for segments, ids in [
        (lib.put(offsets), in_order),
        (wf.Segments.from_ids(lib.put(shuffled), 40, drop=True), shuffled),
    ]:
        for states in (initial, 0.5, None):
            expected = np.zeros_like(b)
            for s in range(40):
                start = initial[s] if states is initial else states or 0
                expected[ids == s] = stepped(a[ids == s], b[ids == s], 0, start, reverse)
            own = [lib.put(np.moveaxis(it, 0, axis)) if np.ndim(it) else it for it in (a, b, states)]
            found = wf.linear_recurrence(*own[:2], axis, segments=segments, initial=own[2], reverse=reverse)
            assert_close(lib.get(found), np.moveaxis(expected, 0, axis))


def test_a_discounted_return():
    assert wf.linear_recurrence(0.5, [0, 0, 8], reverse=True).tolist() == [2, 4, 8]
    # The last step's factor discounts the bootstrapped value.
    assert wf.linear_recurrence([0.5, 0, 0.25], [1, 2, 3], initial=8, reverse=True).tolist() == [2, 2, 5]


@pytest.mark.parametrize(
    ("a", "b", "initial", "dtype"),
    [
        (0.5, "f2", None, "f2"),
        (0.5, "i1", None, "f8"),
        (2, "i1", -3, "i1"),
        (2, "i1", 0.5, "f8"),
        (1j, "f4", None, "c8"),
        (True, "?", None, "i8"),
        (np.ones(3, "f4"), "f2", 0.5, "f4"),
        (np.ones(3, "f2"), "i1", 0.5, "f2"),
        (0.5, "f2", np.ones((), "f8"), "f8"),
    ],
)
def test_types_are_promoted_as_numpy_does(a, b, initial, dtype):
    found = wf.linear_recurrence(a, np.ones(3, b), initial=initial)
    assert_close(found, stepped(a, np.ones(3, dtype), 0, 0 if initial is None else initial))


def test_products_that_overflow_spoil_no_state(lib):
    a, b = np.full(50_000, 2, "f4"), np.zeros(50_000, "f4")
    a[30_000], b[29_990], b[-3] = 0, 1, 1
    assert_close(lib.get(wf.linear_recurrence(lib.put(a), lib.put(b))), stepped(a, b))


def test_a_nan_stays_in_its_sequence(lib):
    a, b = np.ones((3, 6000)), np.zeros((3, 6000))
    a[0, 10] = b[2, 5000] = np.nan
    assert_close(lib.get(wf.linear_recurrence(lib.put(a), lib.put(b), 1)), stepped(a, b, 1))


def test_out_may_be_b_itself(lib):
    b = lib.put(np.ones(30_000, "f4"))
    assert wf.linear_recurrence(1, b, out=b) is b
    np.testing.assert_array_equal(lib.get(b), np.arange(1, 30_001))


def test_bad_arguments_are_refused():
    b = np.ones((4, 3), "i1")
    cases = [
        (ValueError, r"a of shape \(4,\) cannot be broadcast to \(4, 3\)", {"a": np.ones(4)}),
        (ValueError, r"initial of shape \(4,\) cannot be broadcast to \(3,\)", {"initial": np.ones(4)}),
        (ValueError, r"\(2, 3\), one for each sequence", {"initial": np.ones((3, 3)), "segments": [0, 1, 4]}),
        (ValueError, "a is 300", {"a": 300}),
        (ValueError, "pass the end", {"segments": [0, 5]}),
        (ValueError, "takes no ranges", {"segments": wf.Segments.from_ranges([0], [1])}),
        (np.exceptions.AxisError, "axis 2", {"axis": 2}),
        (TypeError, "axis must be an integer", {"axis": None}),
        (TypeError, "a must be", {"a": "1"}),
        (TypeError, "a must be", {"a": None}),
        (ValueError, "out overlaps a", {"a": b, "b": b.copy(), "out": b}),
    ]
    for kind, message, given in cases:
        with pytest.raises(kind, match=message):
            wf.linear_recurrence(**{"a": 1, "b": b} | given)
