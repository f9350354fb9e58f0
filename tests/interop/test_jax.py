"""JAX's arrays, on its default device and with its default types."""

import numpy as np
import pytest
from support.libraries import module

import warpfold as wf


@pytest.fixture
def jax():
    return module("jax")


@pytest.mark.parametrize("is_wide", [False, True])
def test_results_are_jaxs_in_the_widest_types_that_it_uses(jax, is_wide):
    with jax.enable_x64(is_wide):
        x, whole, real = jax.numpy.array([4, 9, 9, 2], "i4"), *(("i8", "f8") if is_wide else ("i4", "f4"))
        matrix = wf.CSR(jax.numpy.array([0, 1, 3]), jax.numpy.array([3, 0, 1]), shape=(2, 4))
        cases = [
            (wf.sum(x), 24, whole),
            (wf.mean(x), 6, real),
            (wf.reduce(x, ("max", "argmax"))[1], 1, whole),
            (wf.cumsum(x), [4, 13, 22, 24], whole),
            (wf.segment_reduce(x, [0, 1, 4], "min"), [4, 2], "i4"),
            (wf.segment_scan(x, wf.Segments.from_lengths(jax.numpy.array([1, 3]))), [4, 9, 18, 20], whole),
            (wf.segment_reduce(x, wf.Segments.from_ids(x % 2, 2)), [6, 18], whole),
            (wf.Segments.from_lengths(x).offsets, [0, 4, 13, 22, 24], whole),
            (wf.segment_softmax(x, [1, 3]), [0, 0.5, 0.5, 0], real),
            *zip(wf.reduce_by_key(x, x), ([4, 9, 2], [4, 18, 2]), ("i4", whole), strict=True),
            *zip(wf.histogram(x, 2, (0, 10)), ([2, 2], [0, 5, 10]), (whole, real), strict=True),
            (wf.bincount(x, length=3), [0, 0, 1], whole),
            (matrix @ x, [2, 13], "i4"),
            (matrix.T @ x[:2], [9, 9, 0, 4], "i4"),
        ]
        for found, expected, dtype in cases:
            assert isinstance(found, jax.Array) and found.devices() == x.devices()
            assert ((found + 0).tolist(), found.dtype) == (expected, dtype)


def test_a_sort_keeps_the_bits_of_types_that_jax_would_narrow(jax):
    keys, wide = (
        jax.device_put(np.int32([2, 0, 1]), jax.devices("cpu")[0]),
        (np.array([0.1, 0.2, 0.3]), 2**40 + np.arange(3), np.array([7, 8, 9], "M8[s]")),
    )
    found_keys, (narrow, *found) = wf.sort_by_key(keys, (np.arange(3, dtype="i4"), *wide))
    assert all(isinstance(it, jax.Array) and it.dtype == "i4" for it in (found_keys, narrow, wf.argsort(keys)))
    for result, given in zip([*found, *wf.sort((keys, *wide))[1:]], 2 * wide, strict=True):
        assert type(result) is np.ndarray and result.flags.writeable
        np.testing.assert_array_equal(result, given[[1, 2, 0]], strict=True)


def test_each_result_has_memory_of_its_own(jax):
    zero = jax.numpy.zeros((), "f4")
    sums = [wf.sum(jax.numpy.full(3, value, "f4")) for value in range(3)]
    assert (sums, zero, jax.numpy.empty((), "f4") * 0) == ([0, 3, 6], 0, 0)


def test_what_jax_cannot_do_is_refused(jax):
    x = jax.numpy.full(3, 2**30, "i4")
    with pytest.raises(ValueError, match=r"does not fit in int32: set jax_enable_x64$"):
        wf.sum(x)
    assert wf.sum(x, dtype=jax.numpy.int32) == np.int32(-(2**30))
    with pytest.raises(ValueError, match="cannot change"):
        wf.scan(x, "max", out=x)


def test_an_array_that_a_traced_function_captures_has_values(jax):
    x = jax.numpy.arange(4)
    assert jax.jit(lambda y: y + wf.sum(x) + wf.segment_reduce(x, [1, 3]))(x).tolist() == [9, 10, 11, 12]


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("numpy_dtype_promotion", "strict"),
        ("numpy_rank_promotion", "raise"),
        ("transfer_guard", "disallow"),
        ("debug_nans", True),
        ("debug_infs", True),
        ("check_tracer_leaks", True),
        ("enable_checks", True),
    ],
)
def test_jaxs_strict_settings_change_no_result(jax, setting, value):
    x, large = jax.numpy.array([4, 9, 9, 2], "i4"), jax.numpy.full(3, 2**30, "i4")
    small, flags = x.astype("u1"), x > 3

    def results():
        return [
            *(wf.sum(x), wf.sum(small), wf.cumsum(flags), wf.argmax(x), wf.bincount(x)),
            *wf.segment_reduce(x, [0, 0, 4], ("sum", "mean", "logsumexp")),
            *wf.reduce_by_key(x, x),
            *wf.histogram(x, [0, 5, 10]),
        ]

    with getattr(jax, setting)(value):
        strict = results()
        with pytest.raises(ValueError, match="does not fit in int32"):
            wf.sum(large)
    assert strict[0] == 24
    for found, expected in zip(strict, results(), strict=True):
        np.testing.assert_array_equal(found, expected, strict=True)
