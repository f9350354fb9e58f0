"""Arrays of libraries that have no adapter of their own."""

import numpy as np
import pytest
from conftest import module

import warpfold as wf


class Foreign:
    """Has only DLPack, in its first version."""

    def __init__(self, array):
        self.array = array

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, stream):
        return self.array.__dlpack__(stream=stream)


def test_results_are_of_the_arrays_own_library():
    xp, table = module("array_api_strict"), np.arange(12, dtype="f4").reshape(4, 3)
    x, keys = xp.asarray(table), xp.asarray([7, 7, 7, 2])
    matrix = wf.CSR(xp.asarray([0, 1, 3]), xp.asarray([3, 0, 1]), shape=(2, 4))
    cases = [
        (wf.sum(x), table.sum()),
        (wf.cumsum(x.T, 1), table.T.cumsum(1)),
        (wf.max(x[::-1, 1:], 1), table[::-1, 1:].max(1)),
        (wf.any(x > 10), np.True_),
        (wf.segment_reduce(x, [0, 1, 4], "min"), table[:2]),
        (wf.segment_reduce(x, wf.Segments.from_ids(keys, 8), "max")[7, :], table[2]),
        (wf.reduce_by_key(keys, x)[0], np.array([7, 2])),
        (wf.histogram(x, 2)[0], np.array([6, 6])),
        (wf.histogram(x, xp.asarray([0, 1, 12]))[0], np.array([1, 11])),
        (wf.sum((x, x), map=lambda a, b: a - b), np.float32(0)),
        (matrix.T @ x[:2, 0], np.array([3, 3, 0, 0], "f4")),
    ]
    for found, expected in cases:
        assert type(found) is type(x)
        np.testing.assert_array_equal(np.from_dlpack(found), expected, strict=True)


def test_dlpack_alone_reads_and_writes_in_place(lib):
    x, out = lib.put(np.arange(10**6).reshape(-1, 4)), lib.put(np.zeros(3, "i8"))
    given = Foreign(out)
    assert wf.sum(Foreign(x[:, 1:]), 0, out=given) is given
    assert lib.get(out).tolist() == lib.get(x)[:, 1:].sum(0).tolist()
    assert lib.get(wf.segment_reduce(x[:, 0], Foreign(lib.put(np.array([1, 3]))))).tolist() == [12]
    if lib.is_gpu:
        with pytest.raises(TypeError, match="a Foreign names no library to make arrays with: pass out"):
            wf.sum(Foreign(x))
    else:
        assert wf.max(Foreign(x)) == 10**6 - 1


def test_what_dlpack_cannot_do_is_refused():
    xp, frozen = module("array_api_strict"), np.zeros(2)
    frozen.flags.writeable = False
    with pytest.raises(ValueError, match="out is read-only"):
        wf.cumsum([1.0, 2.0], out=xp.from_dlpack(frozen))
    with pytest.raises(ValueError, match="stream is for CuPy and PyTorch arrays"):
        wf.sum(Foreign(np.ones(3)), stream=0)
    elsewhere = Foreign(frozen)
    elsewhere.__dlpack_device__ = lambda: (8, 0)
    with pytest.raises(ValueError, match="x is on DLPack's device 8, but warpfold runs on cpu, cuda and hip"):
        wf.sum(elsewhere)
