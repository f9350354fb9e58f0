"""The card's special kernels for bytes and halves, on the inputs that tell each from the general one."""

import numpy as np
import pytest

import warpfold as wf


def every_bit(dtype, shape):
    """A bool may be any byte, and one half in 32 is NaN."""
    raw = np.random.default_rng(0).integers(0, 256, (*shape[:-1], shape[-1] * np.dtype(dtype).itemsize), "u1")
    return (raw * (raw > 99) if dtype == "?" else raw).view(dtype)


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", "f2"])
@pytest.mark.parametrize(("op", "ufunc", "width"), [("min", np.minimum, 4), ("max", np.maximum, 100)])
def test_extremes_of_words_of_columns_keep_each_column_apart(lib, dtype, op, ufunc, width):
    x, offsets = every_bit(dtype, (3_000, width)), np.r_[0, 0, np.arange(0, 3_001, 6)]
    clean, one = (x.view("u1") != 0 if dtype == "?" else x), np.ones((), dtype)[()]
    found = wf.segment_scan(lib.put(x), lib.put(offsets), op, initial=one)
    expected = ufunc(ufunc.accumulate(clean.reshape(-1, 6, width), 1), one)
    np.testing.assert_array_equal(lib.get(found), expected.reshape(x.shape), strict=True)
    found = lib.get(wf.segment_reduce(lib.put(x), lib.put(offsets), op, empty=one))
    expected = np.r_[np.ones((2, width), dtype), ufunc.reduce(clean.reshape(-1, 6, width), 1)]
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize(
    ("dtype", "bins"),
    [("f2", 200), ("f2", np.float16([-np.inf, -1, -0.0, 0, 6e-8, 2, 2, 65504])), ("i2", np.arange(-40_000, 9, 7))],
)
def test_a_large_histogram_puts_every_16_bit_value_in_its_bin(lib, dtype, bins):
    values, repeats = np.arange(2**16, dtype="u2").view(dtype), 513
    counts, edges = wf.histogram(lib.put(np.tile(values, repeats)), bins, (-3, 5))
    expected = np.histogram(values.astype("f8"), lib.get(edges).astype("f8"))[0]
    np.testing.assert_array_equal(lib.get(counts), repeats * expected)


def test_a_running_product_comes_back_from_beyond_the_range_of_f64(lib):
    powers = np.tile(np.repeat([126, -126, -149, 127, 22], 11), 2_000)
    with np.errstate(over="ignore"):
        expected = np.ldexp(1.0, np.cumsum(powers)).astype("f4")
    np.testing.assert_array_equal(lib.get(wf.cumprod(lib.put(np.ldexp(1.0, powers).astype("f4")))), expected)
