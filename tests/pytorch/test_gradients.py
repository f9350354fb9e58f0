"""PyTorch's gradients."""

import functools
import itertools

import numpy as np
import pytest
from support.tensors import GATHER, OFFSETS

import warpfold as wf

OPS = ["sum", "mean", "min", "max"]


def segment_formats(on):
    return {
        "offsets": on.list(OFFSETS, "i4"),
        "list": OFFSETS,
        "lengths": wf.Segments.from_lengths(on.list([3, 0, 7])),
        "ids": wf.Segments.from_ids(on.list([2, 0, 2, 4, 0, 0, 4, 2, 1, 0]), 5),
        "ranges": wf.Segments.from_ranges(on.list([4, 0, 2, 7]), on.list([9, 6, 2, 8])),
    }


@pytest.mark.parametrize("op", OPS)
def test_reductions_along_any_axes_pass_gradcheck(torch, on, op):
    for axis, keepdims in [(None, False), (0, True), (-1, False), ((2, 0), False), ((), False), ((0, 1), True)]:
        call = functools.partial(wf.reduce, op=op, axis=axis, keepdims=keepdims)
        x = on.leaf(2, 3, 4)
        torch.testing.assert_close(call(x), call(x.detach()), rtol=0, atol=0)
        assert torch.autograd.gradcheck(call, x) and torch.autograd.gradgradcheck(call, x, fast_mode=True)
    assert torch.autograd.gradcheck(lambda x: wf.reduce(x, op), on.leaf())
    assert torch.autograd.gradcheck(lambda x: wf.reduce(x.T, op, axis=1), on.leaf(3, 2, dtype="c16"))


def test_a_tie_gives_its_gradient_to_the_first_item_or_to_initial(torch, on):
    def gradient(call):
        x = on.list([1, 5, 5, 2, 2], "f4").requires_grad_()
        return torch.autograd.grad(call(x).sum(), x)[0].tolist()

    assert gradient(wf.max) == [0, 1, 0, 0, 0]
    assert gradient(lambda x: wf.max(x, initial=5)) == [0] * 5
    assert gradient(lambda x: wf.max(x[:0], initial=5)) == [0] * 5
    assert gradient(lambda x: wf.segment_reduce(x, [0, 3, 5], "max")) == [0, 1, 0, 1, 0]
    assert gradient(lambda x: wf.segment_reduce(x, [0, 3, 5], "max", initial=3)) == [0, 1, 0, 0, 0]
    assert gradient(lambda x: wf.segment_reduce(x, [0, 2, 4], "min", gather=[4, 3, 4, 4])) == [0, 0, 0, 0, 2]


def test_cumulative_sums_pass_gradcheck(torch, on):
    for exclusive, reverse in itertools.product([False, True], repeat=2):
        rules = {"exclusive": exclusive, "reverse": reverse, "initial": 2}
        assert torch.autograd.gradcheck(functools.partial(wf.scan, axis=-1, **rules), on.leaf(3, 4))
        assert torch.autograd.gradcheck(functools.partial(wf.segment_scan, segments=OFFSETS, **rules), on.leaf(10, 2))
    assert torch.autograd.gradcheck(lambda x: wf.cumsum(x.T), on.leaf(3, 4))
    assert torch.autograd.gradgradcheck(lambda x: wf.cumsum(x.T, 0), on.leaf(3, 4))


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("gathers", [False, True])
def test_segments_pass_gradcheck(torch, on, op, gathers):
    shapes = [((), None), ((), ()), ((2, 3), None), ((2, 3), ()), ((2, 3), (2, 1)), ((2, 3), (3,)), ((2, 3), (2, 3))]
    gather = on.list(GATHER) if gathers else None
    for segments, (item, weight) in itertools.product(segment_formats(on).values(), shapes):
        leaves = [on.leaf(6 if gathers else 10, *item), *([] if weight is None else [on.leaf(10, *weight)])]

        def call(x, weights=None, segments=segments):
            return wf.segment_reduce(x, segments, op, gather=gather, weights=weights, empty=0)

        torch.testing.assert_close(call(*leaves), call(*(it.detach() for it in leaves)), rtol=0, atol=0)
        assert torch.autograd.gradcheck(call, leaves, fast_mode=True)


@pytest.mark.parametrize("op", ["sum", "max"])
@pytest.mark.parametrize(("x_type", "weight_type"), [("c16", "c16"), ("f8", "c16"), ("c16", "f8")])
@pytest.mark.parametrize("gather", [None, GATHER])
def test_complex_items_and_weights_pass_gradcheck(torch, on, op, x_type, weight_type, gather):
    def call(x, weights):
        return wf.segment_reduce(x, OFFSETS, op, gather=gather, weights=weights, empty=0)

    assert torch.autograd.gradcheck(call, (on.leaf(10, 3, dtype=x_type), on.leaf(10, dtype=weight_type)))


def test_either_input_alone_gets_its_gradient_in_its_own_type(torch, on):
    counts, weights = on.list(np.arange(12).reshape(6, 2), "i4"), on.leaf(10, dtype="f4")
    wf.segment_reduce(counts, [0, 10], gather=GATHER, weights=weights).sum().backward()
    assert weights.grad.tolist() == [4 * row + 1 for row in GATHER]
    for dtype in (torch.float16, torch.bfloat16):
        x, own = (on.list(np.ones(shape), "f4").to(dtype).requires_grad_() for shape in [(6, 8), 10])
        wf.segment_reduce(x, [0, 4, 10], gather=GATHER, weights=own).sum().backward()
        assert x.grad[:, 0].tolist() == np.bincount(GATHER).tolist() and own.grad.tolist() == [8] * 10
    x = on.leaf(3, dtype="f4")
    total = wf.mean(x, dtype="f8")
    assert total.dtype == torch.float64 and torch.autograd.grad(total, x)[0].dtype == torch.float32


def test_no_items_and_no_segments_give_zeros(torch, on):
    for op, (rows, offsets), gather in itertools.product(OPS, [(0, [0, 0]), (3, [1]), (3, [1, 1])], [False, True]):
        x, weights = on.leaf(rows, 2), on.leaf(rows)
        result = wf.segment_reduce(x, offsets, op, gather=range(rows) if gather else None, weights=weights, empty=0)
        assert not any(it.any() for it in torch.autograd.grad(result.sum(), (x, weights)))


def test_the_softmax_passes_gradcheck(torch, on):
    for (segment_format, segments), item in itertools.product(segment_formats(on).items(), [(), (3,)]):
        if segment_format != "ranges":
            assert torch.autograd.gradcheck(
                functools.partial(wf.segment_softmax, segments=segments), on.leaf(10, *item)
            )


@pytest.mark.parametrize("columns", [(), (3,)])
def test_sparse_products_pass_gradcheck(torch, on, columns):
    # The entries that no row reaches may hold any column.
    indptr, indices = on.list(OFFSETS, "i4"), on.list([-7, *GATHER[1:-1], 99], "i4")

    def product(data, x):
        return wf.spmv(wf.CSR(indptr, indices, data, shape=(4, 6)), x, alpha=-2.5)

    assert torch.autograd.gradcheck(product, (on.leaf(10), on.leaf(6, *columns)))
    pattern = wf.CSR(indptr, indices, shape=(4, 6))
    assert torch.autograd.gradcheck(lambda x: pattern.T @ x, on.leaf(4, *columns))


@pytest.mark.filterwarnings("ignore:Sparse")
def test_a_sparse_tensor_gets_its_gradient(torch, on):
    values, x = on.leaf(3), on.list([1, 10, 100], "f8")
    matrix = torch.sparse_csr_tensor(on.list([0, 2, 3]), on.list([0, 2, 1]), values, (2, 3))
    wf.spmv(matrix, x).sum().backward()
    assert values.grad.tolist() == [1, 100, 10]


def test_a_call_with_no_formula_refuses_a_tensor_that_needs_one(torch, on):
    x = on.leaf(4)
    matrix = wf.CSR(on.list([0, 4]), on.list([0, 1, 2, 3]), x, shape=(1, 4))
    with torch.no_grad():
        assert matrix.T.shape == (4, 1)
    calls = [
        lambda: wf.sum(x, map=abs),
        lambda: wf.sum(x, map=abs, out=x.new_zeros(())),
        lambda: wf.argmax(x, out=x[0]),
        lambda: wf.histogram(x, density=True),
        lambda: wf.reduce_by_key(x, x, map=abs),
        lambda: wf.spmv(matrix, x, semiring=wf.Semiring("max", np.minimum)),
        lambda: wf.sum(x, out=x.new_zeros(())),
        lambda: wf.sum((x.detach(), x), map=lambda a, b: a * b),
        lambda: wf.scan(x, ("max", "var")),
        lambda: wf.reduce_by_key([0, 0, 1, 1], x),
        lambda: wf.histogram(x.detach(), weights=x),
        lambda: wf.spmv(matrix, x.detach(), semiring="min_plus"),
        lambda: matrix.T,
    ]
    for call in calls:
        with pytest.raises(ValueError, match=r"requires a gradient.*detach"):
            call()


DISCRETE = {
    "argmax": lambda x: wf.argmax(x, 0, keepdims=True),
    "argmin": lambda x: wf.argmin(x, skipna=True),
    "any": lambda x: wf.any(x),
    "all": lambda x: wf.scan(x, "all", exclusive=True, reverse=True),
    "count": lambda x: wf.segment_scan(x, [0, 1, 4], "count", reverse=True),
    "dtype": lambda x: wf.cumsum(x, dtype="i4", initial=3),
    "tuple": lambda x: wf.reduce(x, ("argmin", "count", "any")),
    "tuple with dtype": lambda x: wf.reduce(x, ("min", "max"), dtype=np.int8),
    "map": lambda x: wf.sum((x, 2 * x), map=lambda a, b: a < b),
    "out": lambda x: wf.cumsum(x, map=lambda it: it > 0, out=x.new_zeros(4).long()),
    "segments": lambda x: wf.segment_reduce(x, [0, 0, 1, 3], "argmax", gather=[3, 1, 0], absolute=True, empty=7),
    "weights": lambda x: wf.segment_reduce(x.detach(), [0, 4], "argmin", weights=x),
    "keys": lambda x: wf.reduce_by_key(x, x.detach()),
    "runs": lambda x: wf.reduce_by_key(x, x, "count"),
    "mapped runs": lambda x: wf.reduce_by_key(x, x, map=lambda it: it > 0),
    "histogram": lambda x: wf.histogram(x, 3),
    "edges": lambda x: wf.histogram(x, x[1:], weights=x.detach()),
    "semiring": lambda x: wf.spmv(
        wf.CSR(x.new_tensor([0, 4]).long(), x.new_tensor([3, 2, 1, 0]).long(), x, shape=(1, 4)),
        x,
        semiring=wf.Semiring("sum", np.less),
    ),
}


@pytest.mark.parametrize("name", DISCRETE)
def test_integer_results_need_no_gradient(torch, on, name):
    x = on.list([2.5, -1, 0, 4], "f4")
    expected, found = DISCRETE[name](x), DISCRETE[name](x.clone().requires_grad_())
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
    assert not any(it.requires_grad for it in (found if isinstance(found, tuple) else [found]))


def test_integer_results_compile_beside_a_gradient(torch, on):
    def call(x):
        return x[wf.segment_reduce(x, [0, 2, 4], "argmax", absolute=True)].sum() * wf.sum(x, dtype="i4") * wf.any(x)

    x = on.list([2.5, -1, 0, 4], "f4").requires_grad_()
    torch.compile(call, fullgraph=True, backend="aot_eager")(x).backward()
    assert x.grad.tolist() == [5, 0, 0, 5]
    with pytest.raises(TypeError, match="bincount takes integers"):
        wf.bincount(x)


def test_bad_segments_are_refused_with_gradients_too(on):
    with pytest.raises(ValueError, match=r"offsets\[2\] is 1"):
        wf.segment_reduce(on.leaf(4), on.list([0, 3, 1]))
    with pytest.raises(ValueError, match=r"offsets\[1\] is 9"):
        wf.segment_softmax(on.leaf(4), wf.Segments(on.list([0, 9])))
    with pytest.raises(ValueError, match=r"gather\[1\] is 4"):
        wf.segment_reduce(on.leaf(4), [0, 2], gather=[0, 4])


def test_gradients_have_the_same_bits_every_run(torch, on):
    rng = np.random.default_rng(1)
    offsets, gather = on.list(np.sort(rng.integers(0, 200_000, 3_000))), on.list(rng.zipf(1.3, 200_000) % 500)
    x, weights = on.leaf(500, 8, dtype="f4"), on.leaf(200_000, dtype="f4")

    def gradients(op):
        shares = wf.segment_softmax(weights, offsets)
        result = wf.segment_reduce(x, offsets, op, gather=gather, weights=shares, empty=0)
        return torch.autograd.grad(result.square().sum(), (x, weights))

    for op in ("sum", "max"):
        first = gradients(op)
        assert all(it.any() for it in first)
        for _ in range(4):
            torch.testing.assert_close(gradients(op), first, rtol=0, atol=0)


def test_items_in_no_segment_get_no_gradient_whatever_they_hold(torch, on):
    x, weights = (on.list([1, 2, bad], "f4").requires_grad_() for bad in (np.inf, np.nan))
    for gather in (None, [0, 1, 2]):
        found = torch.autograd.grad(wf.segment_reduce(x, [0, 2], gather=gather, weights=weights), (x, weights))
        assert [it.tolist() for it in found] == [[1, 2, 0]] * 2
    assert not torch.autograd.grad(wf.max(x, initial=np.nan), x)[0].any()
    assert wf.sum(x[:1], initial=2**70) == 2.0**70


def test_numpys_offsets_may_change_before_the_backward_pass(torch):
    x, offsets = torch.ones(3, requires_grad=True), np.array([0, 1, 3])
    sums = wf.segment_reduce(x, offsets)
    offsets[1] = 2
    assert torch.autograd.grad(sums[0], x)[0].tolist() == [1, 0, 0]
    with pytest.raises(ValueError, match="a row for each"):
        wf.segment_reduce(x, offsets, weights=2.0)


@pytest.mark.filterwarnings("ignore:Sparse")
def test_a_sparse_parameter_is_planned_once_for_many_steps(torch):
    parameter = torch.eye(2).to_sparse_csr().requires_grad_()
    with torch.no_grad():
        matrix = wf.CSR(parameter)
    for step in (1, 2):
        (matrix @ torch.tensor([1.0, 10])).sum().backward()
        assert parameter.grad.values().tolist() == [step, 10 * step]
