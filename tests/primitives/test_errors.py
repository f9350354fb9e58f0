"""Bad input raises an error that names the cause, and writes nothing."""

import numpy as np
import pytest

import warpfold as wf

X = np.arange(6, dtype="f4")


@pytest.mark.parametrize(
    ("offsets", "options", "error", "message"),
    [
        ([0, 5, 2], {}, ValueError, r"must not decrease, but offsets\[2\] is 2 and offsets\[1\] is 5"),
        ([0, 7, 2], {}, ValueError, r"must not pass the end, but offsets\[1\] is 7 and there are 6 items"),
        ([-1, 2, 3], {}, ValueError, r"must not be negative, but offsets\[0\] is -1"),
        ([0.0, 2, 3], {}, TypeError, "offsets must be integers, not float64"),
        (np.array([0, 1, 1], "?"), {}, TypeError, "offsets must be integers, not bool"),
        ([[0, 2, 3]], {}, ValueError, r"one dimension, but their shape is \(1, 3\)"),
        ([0, 2], {}, ValueError, r"out must have shape \(1,\), not \(2,\)"),
        ([0, 2, 3], {"op": "median"}, ValueError, 'no operator "median": choose from sum, prod'),
        ([0, 2, 3], {"op": max}, TypeError, "op must be an operator's name"),
        ([0, 2, 3], {"op": "argmin", "initial": 0.5}, ValueError, "argmin takes no initial value"),
        ([0, 2, 3], {"initial": 1e39}, ValueError, "initial is 1e39, which the result's type, float32, cannot hold"),
        ([0, 2, 3], {"initial": 10**400}, ValueError, "too large"),
        ([0, 2, 3], {"empty": 1j}, ValueError, "empty is .* cannot hold"),
        ([0, 2, 3], {"empty": "0"}, TypeError, "empty must be a Python or NumPy number"),
        ([0, 2, 3], {"absolute": True}, ValueError, "absolute is for argmin and argmax"),
        ([0, 2, 3], {"dtype": "U3"}, TypeError, "dtype must be of a bool, integer, float or complex type"),
    ],
)
def test_a_refused_call_leaves_out_alone(lib, offsets, options, error, message):
    out = lib.put(np.full(2, 7, "f4"))
    with pytest.raises(error, match=message):
        wf.segment_reduce(lib.put(X), lib.put(offsets), out=out, **options)
    assert lib.get(out).tolist() == [7, 7]
    assert lib.get(wf.segment_reduce(lib.put(X), [0, 2, 3], out=out)).tolist() == [1, 2]


@pytest.mark.parametrize("at", [1, 5_000_001, 2**23 + 4_099])
def test_a_fault_is_found_anywhere_in_offsets_so_long_that_a_gpu_takes_longer_blocks(lib, at):
    offsets = np.arange(1, 2**23 + 4_101, dtype="i4")
    offsets[at] -= 2
    with pytest.raises(ValueError, match=rf"must not decrease, but offsets\[{at}\] is {at - 1} "):
        wf.Segments(lib.put(offsets))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: wf.sum(np.ma.masked_less(X, 2)), TypeError, "x is a masked array"),
        (lambda: wf.Segments(np.ma.array([0, 1])), TypeError, "offsets is a masked array"),
        (lambda: wf.sum(["a"]), TypeError, "x must be of a bool, integer, float or complex type"),
        (lambda: wf.sum(None), TypeError, "not object"),
        (lambda: wf.sum(np.zeros(3, "m8[s]")), TypeError, "not timedelta64"),
        (lambda: wf.sum((X, X)), TypeError, "map them to one"),
        (lambda: wf.min([]), ValueError, "min of no items"),
        (lambda: wf.max(np.zeros(1, "u1"), initial=-1), ValueError, "uint8, cannot hold"),
        (lambda: wf.sum([1], initial=0.5), ValueError, "int64, cannot hold"),
        (lambda: wf.sum(X, out=[0.0]), TypeError, "out must be a NumPy, CuPy or PyTorch array"),
        (lambda: wf.sum(X, out=np.broadcast_to(X[0], ())), ValueError, "out is read-only"),
        (lambda: wf.sum(X, out=np.zeros((), X.dtype.newbyteorder())), TypeError, "byte order"),
        (lambda: wf.sum(X, stream=0), ValueError, "stream is for arrays on a GPU"),
        (lambda: wf.sum(X, 1), np.exceptions.AxisError, "axis 1 is out of bounds for an array of dimension 1"),
        (lambda: wf.sum(X, (0, -2)), np.exceptions.AxisError, "axis -2 is out of bounds"),
        (lambda: wf.sum(X, 10**30), np.exceptions.AxisError, "out of bounds"),
        (lambda: wf.sum(X[0], (0,)), np.exceptions.AxisError, "dimension 0"),
        (lambda: wf.sum(X, (0, -1)), ValueError, "axis 0 is named twice"),
        (lambda: wf.sum(X, 0.0), TypeError, "axis must be an integer"),
        (lambda: wf.sum(X, np.arange(2)), TypeError, "axis must be an integer"),
        (lambda: wf.sum(X, dtype="real"), TypeError, "dtype must be a NumPy or PyTorch type, not 'real'"),
        (lambda: wf.sum([[1], [2, 3]]), ValueError, "x has rows of different lengths: .*from_lengths"),
        (lambda: wf.set_num_threads(1.5), TypeError, "n must be an integer"),
        (lambda: wf.sum(X, True), TypeError, "axis must be an integer"),
        (lambda: wf.argmax(np.ones((0, 3)), 0), ValueError, "argmax of no items"),
        (lambda: wf.max(np.ones((0, 0)), 0), ValueError, "max of no items"),
        (lambda: wf.sum(X, keepdims=True, out=X[0, ...].copy()), ValueError, r"shape \(1,\), not \(\)"),
        (lambda: wf.Segments([]), ValueError, "offsets must not be empty"),
        (lambda: wf.Segments([3, 1]), ValueError, "must not decrease"),
        (lambda: wf.segment_reduce(X, wf.Segments([0, 7, 8])), ValueError, r"offsets\[1\] is 7 and there are 6"),
        (lambda: wf.segment_reduce(X[0], [0, 1]), ValueError, r"its shape is \(\)"),
        (lambda: wf.segment_reduce(X, np.broadcast_to(0, 2**50), check=False), MemoryError, "allocate"),
        (lambda: wf.set_num_threads(0), ValueError, "from 1 to"),
        (lambda: wf.set_num_threads(-(10**30)), ValueError, "from 1 to"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.0.0", reason="NumPy 1 stops at 32 dimensions itself")
def test_32_dimensions_is_the_limit():
    assert wf.sum(np.ones((1,) * 32)) == 1
    with pytest.raises(ValueError, match="33 dimensions"):
        wf.sum(np.ones((1,) * 33))


def test_out_may_not_overlap(lib):
    x, offsets = lib.put(np.arange(6)), lib.put([0, 2, 3])
    for out, message in [(x[4:], "overlaps x"), (offsets[1:], "overlaps offsets")]:
        with pytest.raises(ValueError, match=message):
            wf.segment_reduce(x, offsets, out=out)
    with pytest.raises(ValueError, match=r"overlaps itself|read-only"):
        wf.segment_reduce(x, offsets, out=lib.module.broadcast_to(lib.put([0]), (2,)))


def test_devices_may_not_be_mixed(gpu):
    offsets = np.array([0, 2])
    for x, segments, out in [
        (gpu.put(X), offsets, None),
        (X, gpu.put(offsets), None),
        (gpu.put(X), [0, 2], X[:1].copy()),
    ]:
        with pytest.raises(ValueError, match="but the call runs on"):
            wf.segment_reduce(x, segments, out=out)


def test_tensors_that_cannot_be_read_are_named(torch):
    with pytest.raises(ValueError, match=r"requires a gradient.*detach"):
        wf.sum(torch.ones(2, requires_grad=True), map=abs)
    with pytest.raises(TypeError, match="dense"):
        wf.sum(torch.ones(2).to_sparse())
    with pytest.raises(TypeError, match="dense"):
        wf.sum(torch.nested.nested_tensor([torch.ones(2), torch.ones(3)], layout=torch.jagged))
    with pytest.raises(ValueError, match="is on meta"):
        wf.sum(torch.ones(2, device="meta"))
    freed = torch.ones(9)[2:]
    freed.untyped_storage().resize_(0)
    with pytest.raises(TypeError, match="no memory of its own"):
        wf.sum(freed)
    with pytest.raises(MemoryError):
        wf.segment_reduce(torch.ones(2), torch.zeros(1, dtype=torch.int64).expand(2**50), check=False)
