"""PyTorch's gradients, its compiler and its graphs."""

import functools
import itertools

import numpy as np
import pytest
from conftest import Lib

import warpfold as wf

OPS = ["sum", "mean", "min", "max"]
# Items before the first segment and after the last, and an empty one.
OFFSETS = [1, 4, 4, 5, 9]
GATHER = [0, 3, 3, 1, 5, 0, 3, 2, 2, 4]


@pytest.fixture(params=["torch-cpu", "torch-cuda"])
def on(request, torch):
    """Makes tensors on a device."""
    lib, rng = Lib(request.param), np.random.default_rng(0)

    class On:
        is_gpu = lib.is_gpu

        def list(self, values, dtype="i8"):
            return lib.put(np.array(values, dtype))

        def leaf(self, *shape, dtype="f8"):
            values = rng.normal(size=shape) + (1j * rng.normal(size=shape) if dtype[0] == "c" else 0)
            return lib.put(np.asarray(values, dtype)).requires_grad_()

    return On()


def namings(on):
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
    for segments, (item, weight) in itertools.product(namings(on).values(), shapes):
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
    for (naming, segments), item in itertools.product(namings(on).items(), [(), (3,)]):
        if naming != "ranges":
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
        lambda: wf.prod(x),
        lambda: wf.reduce(x, ("sum", "max")),
        lambda: wf.sum(x, skipna=True),
        lambda: wf.sum(x, map=abs),
        lambda: wf.sum(x, dtype="i4"),
        lambda: wf.sum(x, out=x.new_zeros(())),
        lambda: wf.sum((x.detach(), x), map=lambda a, b: a * b),
        lambda: wf.scan(x, "max"),
        lambda: wf.segment_reduce(x.detach(), [0, 4], "var", weights=x),
        lambda: wf.reduce_by_key([0, 0, 1, 1], x),
        lambda: wf.histogram(x.detach(), weights=x),
        lambda: wf.spmv(matrix, x.detach(), semiring="min_plus"),
        lambda: matrix.T,
    ]
    for call in calls:
        with pytest.raises(ValueError, match=r"requires a gradient.*detach"):
            call()
    (first,) = torch.autograd.grad(wf.segment_softmax(x, [0, 4])[0], x, create_graph=True)
    with pytest.raises(RuntimeError, match="no autograd formula"):
        first.sum().backward()


def test_bad_segments_are_refused_with_gradients_too(on):
    with pytest.raises(ValueError, match=r"offsets\[2\] is 1"):
        wf.segment_reduce(on.leaf(4), on.list([0, 3, 1]))
    with pytest.raises(ValueError, match=r"offsets\[1\] is 9"):
        wf.segment_softmax(on.leaf(4), wf.Segments(on.list([0, 9])))
    with pytest.raises(ValueError, match=r"gather\[1\] is 4"):
        wf.segment_reduce(on.leaf(4), [0, 2], gather=[0, 4])


def test_every_operator_passes_opcheck(torch, on):
    import warpfold.torch  # noqa: F401

    ops, gather, offsets = torch.ops.warpfold, on.list(GATHER), on.list(OFFSETS)
    division, ids = (offsets, None, "offsets", [0, 1], True), (gather, None, "ids", [6, 1], True)
    cases = [
        (ops.reduce, on.leaf(3, 4).T, "max", [0], None, None),
        (ops.reduce, on.list([1, 2], "u1"), "sum", [0], 3, None),
        (ops.scan, on.leaf(3, 4).T, "sum", 1, True, False, None, None),
        (ops.segment_scan, on.leaf(10), *division, "sum", False, True, 1.5, None),
        (ops.segment_reduce, on.leaf(6, 2), on.leaf(10), gather, *division, "mean", None, None, 0, False, True),
        (ops.segment_reduce, on.leaf(10, 2), None, None, *ids, "min", None, None, 0, False, True),
        (ops.segment_softmax, on.leaf(10, 2), *division),
        (ops.spmv, on.leaf(6), on.leaf(10), offsets, gather, None, [4, 6], [], "plus_times", 2.0, True),
        (ops.take, on.leaf(6, 2), gather),
        (ops.sum_by, on.leaf(10, 2), gather, 6),
        (ops.offsets_of_sorted, on.list([0, 0, 2]), 4, True),
    ]
    for operator, *arguments in cases:
        arguments = [it.detach().requires_grad_() if getattr(it, "requires_grad", False) else it for it in arguments]
        assert set(torch.library.opcheck(operator, arguments).values()) == {"SUCCESS"}


def network(x, weights, offsets, gather, segments, matrix):
    """Takes each call that has a gradient."""
    from warpfold.torch import gather_coo, segment_coo, segment_csr

    shares = wf.segment_softmax(weights, wf.Segments(offsets))
    gathered = wf.segment_reduce(x, segments, gather=gather, weights=shares)
    best = wf.segment_reduce(x, offsets, "max", gather=gather, empty=-1.0)
    edges = gather_coo(x, gather)
    pooled = segment_csr(edges, offsets, reduce="mean") + segment_coo(edges, gather.sort()[0], dim_size=6)[:4]
    product = wf.spmv(matrix, x, alpha=2) + wf.spmv(wf.CSR(offsets, gather, weights, shape=(4, 6)), x)
    running = wf.cumsum(gathered + best + pooled + product, 0)
    return wf.mean(running**2) + wf.sum(wf.min(x, 1, keepdims=True, initial=np.inf), dtype="f8") + wf.argmax(gather)


def inputs_of_network(on):
    offsets, gather = on.list(OFFSETS), on.list(GATHER)
    matrix = wf.CSR(offsets, gather, on.leaf(10).detach(), shape=(4, 6))
    return on.leaf(6, 3), on.leaf(10), offsets, gather, wf.Segments(offsets), matrix


@pytest.mark.parametrize(("backend", "dynamic"), [("inductor", False), ("aot_eager", True)])
def test_a_whole_network_compiles_to_one_graph(torch, on, backend, dynamic):
    torch.compiler.reset()
    compiled, inputs = torch.compile(network, fullgraph=True, backend=backend, dynamic=dynamic), inputs_of_network(on)
    found, expected = ([loss, *torch.autograd.grad(loss, inputs[:2])] for loss in (compiled(*inputs), network(*inputs)))
    torch.testing.assert_close(found, expected)
    with pytest.raises(ValueError, match="must not decrease"):
        compiled(*inputs[:2], inputs[2].flip(0), *inputs[3:])


def test_segments_made_while_compiling_work_afterwards(torch, on):
    def make(x, lengths, ids):
        segments = wf.Segments.from_lengths(lengths), wf.Segments.from_ids(ids, 2)
        return segments, [wf.segment_reduce(x, it) for it in segments]

    x = on.list([1, 2, 4])
    segments, sums = torch.compile(make, fullgraph=True, backend="eager")(x, on.list([1, 0, 2]), on.list([1, 0, 1]))
    assert [it.tolist() for it in sums] == [[1, 0, 6], [2, 5]] == [wf.segment_reduce(x, it).tolist() for it in segments]
    assert list(map(len, segments)) == [3, 2]


def test_other_calls_break_the_graph_and_are_right(torch, on):
    def others(x):
        return wf.histogram(x + 1, 2, (0, 8))[0], *wf.reduce(x * 2, ("min", "var"), map=abs), *wf.reduce_by_key(x, x)

    x = on.list([1, 1, 4], "f4")
    torch.testing.assert_close(torch.compile(others, backend="eager")(x), others(x))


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


def test_a_captured_step_follows_new_values(torch):
    class On:
        list = staticmethod(lambda values: Lib("torch-cuda").put(np.array(values)))
        leaf = staticmethod(lambda *shape: torch.randn(shape, dtype=torch.float64, device="cuda", requires_grad=True))

    inputs = inputs_of_network(On)

    def step():
        loss = network(*inputs)
        return [loss.detach(), *torch.autograd.grad(loss, inputs[:2])]

    compiled = torch.compile(network, fullgraph=True, mode="reduce-overhead")
    for _ in range(4):
        with torch.no_grad():
            inputs[0].normal_()
        loss = compiled(*inputs)
        torch.testing.assert_close([loss.detach(), *torch.autograd.grad(loss, inputs[:2])], step())

    x, weights, _, gather, segments, matrix = inputs

    def eager_step():
        shares = wf.segment_softmax(weights, segments)
        sums = wf.segment_reduce(x, segments, gather=gather, weights=shares) + matrix @ x
        loss = wf.sum(wf.cumsum(sums * wf.segment_reduce(x, segments, "max", gather=gather, empty=0)))
        return [loss.detach(), *torch.autograd.grad(loss, (x, weights))]

    x, weights = x.detach().requires_grad_(), weights.detach().requires_grad_()
    with torch.cuda.stream(side := torch.cuda.Stream()):
        eager_step()
    side.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=side):
        captured = eager_step()
    with torch.no_grad():
        x.normal_()
        gather.copy_(gather.flip(0))
    graph.replay()
    torch.testing.assert_close(captured, eager_step(), rtol=0, atol=0)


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


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_other_ways_to_differentiate_are_refused(torch):
    from warpfold.torch import gather_coo, segment_csr

    x, index, forward = torch.ones(3), torch.tensor([0, 2]), torch.autograd.forward_ad
    for call in (wf.sum, lambda x: segment_csr(x, index).sum(), lambda x: gather_coo(x, index).sum()):
        with forward.dual_level(), pytest.raises(ValueError, match="forward-mode"):
            call(forward.make_dual(x, x))
        for transform in (torch.func.grad, torch.func.jacfwd):
            with pytest.raises(TypeError, match=r"torch\.func"):
                transform(call)(x)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_other_tracers_record_the_call(torch):
    from torch.fx.experimental.proxy_tensor import make_fx

    def call(x):
        return wf.sum(wf.cumsum(x))

    for traced in (torch.jit.trace(call, torch.zeros(3)), make_fx(call)(torch.zeros(3))):
        assert traced(torch.ones(3)) == 6


def test_sizes_that_vary_compile_once(torch):
    from warpfold.torch import segment_coo

    def call(x, ids, offsets, axis):
        matrix = wf.CSR(offsets, ids, x, shape=(len(x), len(x)))
        namings = wf.Segments.from_ids(ids, x.shape[0]), wf.Segments.from_starts(ids, x.shape[0])
        total = wf.spmv(matrix, x) + wf.segment_reduce(x, namings[0]) + wf.segment_reduce(x, namings[1])
        return wf.sum(total, axis) + segment_coo(x, ids).sum() + segment_coo(x, ids, dim_size=x.shape[0]).sum()

    compiled = torch.compile(call, fullgraph=True, dynamic=True, backend="aot_eager")
    for count in (4, 7):
        inputs = torch.rand(count), torch.arange(count) // 2, torch.arange(count + 1), 0
        with torch.compiler.set_stance("default" if count == 4 else "fail_on_recompile"):
            torch.testing.assert_close(compiled(*inputs), call(*inputs))
