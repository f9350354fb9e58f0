"""torch_scatter's functions."""

import numpy as np
import pytest
from support.libraries import Lib

INDPTR, INDEX = [0, 2, 5, 5, 6], [0, 0, 1, 1, 1, 3]
SRC = [[1, -2], [2, -7], [3, 6], [4, 8], [6, 1], [6, -12]]
EXPECTED = {
    "sum": [[3, -9], [13, 15], [0, 0], [6, -12]],
    "mean": [[1.5, -4.5], [13 / 3, 5], [0, 0], [6, -12]],
    "min": [[1, -7], [3, 1], [0, 0], [6, -12]],
    "max": [[2, -2], [6, 8], [0, 0], [6, -12]],
}


@pytest.fixture(params=["torch-cpu", "torch-cuda"])
def put(request):
    lib = Lib(request.param)
    return lambda values, dtype="i8": lib.put(np.array(values, dtype))


@pytest.fixture
def scatter(torch):
    import warpfold.torch

    return warpfold.torch


@pytest.mark.parametrize("reduce", ["sum", "add", "mean", "min", "max"])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i4", "i8"])
def test_results_keep_their_type_and_empty_segments_give_zero(torch, scatter, put, reduce, dtype):
    src, expected = put(SRC, dtype), put(np.array(EXPECTED.get(reduce, EXPECTED["sum"]), "f8"), dtype)
    torch.testing.assert_close(scatter.segment_csr(src, put(INDPTR), reduce=reduce), expected)
    torch.testing.assert_close(scatter.segment_coo(src, put(INDEX), reduce=reduce), expected)
    for check in (True, False):
        longer = scatter.segment_coo(src, put(INDEX, "i4"), None, 6, reduce, check=check)
        torch.testing.assert_close(longer, torch.cat([expected, expected.new_zeros(2, 2)]))


@pytest.mark.parametrize(
    ("reduce", "expected"),
    [("sum", [7, 17, 4, 10]), ("mean", [3.5, 17 / 3, 4, 10]), ("min", [1, 3, 4, 4]), ("max", [4, 6, 4, 6])],
)
def test_out_takes_part_in_coo_and_is_overwritten_in_csr(torch, scatter, put, reduce, expected):
    src, out = put(SRC, "f8")[:, 0], put([4] * 4, "f8")
    assert scatter.segment_coo(src, put(INDEX), out, reduce=reduce) is out
    assert out.tolist() == pytest.approx(expected)
    assert scatter.segment_csr(src, put(INDPTR), out, reduce) is out
    assert out.tolist() == pytest.approx([row[0] for row in EXPECTED[reduce]])


@pytest.mark.parametrize("reduce", EXPECTED)
def test_they_pass_gradcheck(torch, scatter, put, reduce):
    src = put(np.random.default_rng(0).normal(size=(6, 2)), "f8").requires_grad_()
    calls = [
        lambda src: scatter.segment_csr(src, put(INDPTR), reduce=reduce),
        lambda src: scatter.segment_coo(src, put(INDEX), reduce=reduce),
        lambda src: scatter.segment_coo(src, put(INDEX), src[:4] / 2, reduce=reduce),
        lambda src: scatter.gather_coo(src, put([5, 0, 5, 2])),
    ]
    assert all(torch.autograd.gradcheck(call, src) for call in calls)


def test_nothing_gives_nothing(scatter, put):
    none = put(np.zeros((0, 3)), "f4")
    assert scatter.segment_coo(none, put([])).shape == scatter.segment_csr(none, put([])).shape == (0, 3)
    assert scatter.segment_coo(none, put([]), dim_size=1, reduce="max").tolist() == [[0, 0, 0]]


def test_bad_arguments_are_refused(scatter, put):
    src = put(SRC, "f4")
    cases = [
        (ValueError, r"sorted, but index\[2\] is 0", lambda: scatter.segment_coo(src, put([0, 1, 0, 1, 1, 1]))),
        (ValueError, r"\[5\] is 3", lambda: scatter.segment_coo(src, put(INDEX), dim_size=3)),
        (ValueError, r"\(2,\) cannot be broadcast", lambda: scatter.segment_coo(src, put([0, 0]))),
        (ValueError, "dim_size must be", lambda: scatter.segment_coo(src, put(INDEX), dim_size=-1)),
        (ValueError, "no fewer than indptr", lambda: scatter.segment_csr(src, put([[[0, 1]]]))),
        (ValueError, r"indptr\[1, 1\] is 7", lambda: scatter.segment_csr(src.T, put([[0, 1], [0, 7]]))),
        (ValueError, r"\[5\] is 3", lambda: scatter.scatter(src, put(INDEX), 0, dim_size=3)),
        (ValueError, r"index\[0, 1\] is 2", lambda: scatter.scatter_max(src[:2], put([[0, 2], [0, 0]]), dim_size=2)),
        (ValueError, r"\(6,\) cannot be broadcast", lambda: scatter.scatter(src, put(INDEX))),
        (ValueError, "axis 2 is out of bounds", lambda: scatter.scatter(src, put(INDEX), 2)),
        (ValueError, "takes real floats", lambda: scatter.scatter_softmax(src.long(), put(INDEX), 0)),
        (ValueError, "each of 4 segments, not 6", lambda: scatter.gather_csr(src, put(INDPTR))),
        (TypeError, "out must be of type", lambda: scatter.scatter(src, put(INDEX), 0, src.double())),
        (ValueError, "pass the end", lambda: scatter.segment_csr(src, put([0, 7]))),
        (ValueError, "not 'mul'", lambda: scatter.segment_csr(src, put(INDPTR), reduce="mul")),
        (ValueError, r"shape \(4, 2\)", lambda: scatter.segment_csr(src, put(INDPTR), put([[0, 0]], "f4"))),
        (TypeError, "int32 or int64", lambda: scatter.segment_csr(src, put(INDPTR, "f4"))),
        (TypeError, "must be tensors", lambda: scatter.segment_csr(src, INDPTR)),
        (TypeError, "out must be a tensor", lambda: scatter.segment_csr(src, put(INDPTR), "max")),
        (TypeError, "out must be a tensor", lambda: scatter.segment_coo(src, put(INDEX), 3)),
    ]
    if src.is_cpu:
        cases += [
            (ValueError, r"under 6, but index\[1\] is 6", lambda: scatter.gather_coo(src, put([0, 6]))),
            (ValueError, r"index\[0\] is -1", lambda: scatter.gather_coo(src, put([-1]))),
        ]
    for kind, message, call in cases:
        with pytest.raises(kind, match=message):
            call()


@pytest.mark.parametrize("dtype", ["f2", "i1", "u1"])
def test_a_mean_does_not_overflow_on_the_way(scatter, put, dtype):
    for out in (None, put([0], dtype)):
        assert scatter.segment_coo(put([100] * 1000, dtype), put([0] * 1000), out, reduce="mean").tolist() == [100]


def test_the_listed_differences_from_torch_scatter(torch, scatter, put):
    nan, inf, index = np.nan, np.inf, put([0, 0, 1])
    values, places = scatter.scatter_max(put([1, nan, -inf], "f4"), index)
    assert (values[0].isnan(), values[1], places.tolist()) == (True, -inf, [1, 2])
    assert scatter.scatter_logsumexp(put([1, nan, inf], "f4"), index).isfinite().tolist() == [False, False]
    assert scatter.scatter_logsumexp(put([1, 1, 1], "f4"), index, out=put([0, 0, 5], "f4"))[2] == 5

    src = put([0, 3, 2], "f8").requires_grad_()
    assert torch.autograd.grad(scatter.scatter_mul(src, index).sum(), src)[0].tolist() == [3, 0, 1]
    assert torch.autograd.grad(scatter.scatter_std(src, index).sum(), src)[0][2] == 0


@pytest.mark.parametrize("shape", [(7,), (7, 3), (2, 7, 3)])
def test_every_function_has_two_derivatives_and_compiles(torch, scatter, put, shape):
    rng, dim = np.random.default_rng(0), len(shape) // 3
    src, index = put(rng.normal(size=shape), "f8").requires_grad_(), put(rng.integers(0, 4, shape))
    rising = put(np.sort(rng.integers(0, 7, (*shape[:dim], 8))))

    def each(src):
        for name in ("sum", "mul", "mean", "std", "logsumexp", "softmax", "log_softmax"):
            yield getattr(scatter, f"scatter_{name}")(src, index, dim, dim_size=5)
        yield scatter.scatter_max(src, index, dim, dim_size=5)[0]
        yield scatter.segment_min_coo(src, rising[..., :7], dim_size=7)[0]
        yield scatter.segment_mean_csr(src, rising)
        yield scatter.gather_coo(src, rising)
        yield scatter.gather_csr(src, rising, torch.ones_like(src))

    def joined(src):
        return torch.cat([it.flatten() for it in each(src)])

    assert torch.autograd.gradcheck(joined, src, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(joined, src, fast_mode=True)
    if len(shape) != 2:
        results = joined(src), torch.compile(joined, backend="aot_eager", fullgraph=True, dynamic=False)(src)
        torch.testing.assert_close(*[(it, torch.autograd.grad(it.square().sum(), src)) for it in results])


def test_a_masked_group_shares_its_gradient(torch, scatter, put):
    src = put([-1e9] * 4, "f4").requires_grad_()
    assert torch.autograd.grad(scatter.scatter_logsumexp(src, put([0] * 4)), src)[0].tolist() == [0.25] * 4


def test_results_and_items_may_be_changed_in_place(torch, scatter, put):
    leaf, index = put(SRC, "f8").requires_grad_(), put(INDEX)
    calls = [
        lambda src: scatter.scatter(src, index, 0, dim_size=4),
        lambda src: scatter.scatter_softmax(src, index, 0),
        lambda src: scatter.scatter_max(src, index, 0)[0],
        lambda src: scatter.segment_min_csr(src, put(INDPTR))[0],
        lambda src: scatter.gather_coo(src, index),
    ]
    # Older versions have no eager way, and keep the items of a min or a max.
    for call in calls if hasattr(torch.Tensor, "__dlpack_c_exchange_api__") else calls[:2]:
        result = call(src := leaf * 1)
        src.add_(1)
        changed, unchanged = result.mul_(2).square().sum(), (call(leaf) * 2).square().sum()
        torch.testing.assert_close(*(torch.autograd.grad(it, leaf) for it in (changed, unchanged)))
