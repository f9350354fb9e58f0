"""Eager calls: tensors that the native module reads and makes by itself, and gradients that skip `torch.library`."""

import types
import weakref

import numpy as np
import pytest
from support.processes import python
from support.tensors import GATHER, OFFSETS

import warpfold as wf


def test_no_eager_call_imports_dynamo(torch):
    script = """
import sys, torch, warpfold as wf
from warpfold.torch import gather_coo, segment_coo

x, ids = torch.ones(3, 2, requires_grad=True), torch.tensor([0, 0, 2])
matrix = wf.CSR(torch.tensor([0, 3]), ids, shape=(1, 3))
results = [wf.max(x, dtype="f8"), wf.cumsum(x), wf.segment_reduce(x, [0, 3], gather=ids), wf.segment_softmax(x, [0, 3])]
sum(it.sum() for it in (*results, matrix @ x, gather_coo(x, ids), segment_coo(x, ids))).backward()
print(wf.argmax(x).item(), wf.histogram(x, 1)[0].item(), x.grad[0, 0].item(), "torch._dynamo" in sys.modules)
"""
    assert python("-c", script).split() == ["0", "6", "14.0", "False"]


def test_a_result_owns_its_storage(torch, on):
    result = wf.cumsum(on.list([1, 2, 3]))
    assert result.resize_(1000)[:3].tolist() == [1, 3, 6]
    with torch.inference_mode():
        assert wf.sum(result).is_inference()
    assert not wf.sum(result).is_inference()


def test_the_default_device_sees_no_attribute_read_and_moves_no_result(torch, on, monkeypatch):
    from torch.utils._device import DeviceContext

    x, offsets, seen = on.leaf(9).detach(), on.list(OFFSETS), []
    expected, forward = wf.segment_reduce(x, offsets), DeviceContext.__torch_function__
    monkeypatch.setattr(DeviceContext, "__torch_function__", lambda *it, **kw: seen.append(it[1]) or forward(*it, **kw))
    with torch.device("meta"):
        found = wf.segment_reduce(x, offsets)
        assert torch.empty(1).is_meta
    assert torch.equal(found, expected)
    if hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
        assert seen[0] is torch.empty


def test_another_function_mode_is_not_bypassed(torch, on):
    class Noting(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), options=None):
            seen.append(function.__name__)
            return function(*arguments, **options or {})

    x, seen = on.list([1, 2, 3]), []
    with Noting():
        total = wf.sum(x)
    assert total.item() == 6 and "new_empty" in seen


@pytest.mark.parametrize("changed", ["gather", "offsets"])
def test_a_change_to_saved_indices_is_noticed(torch, on, changed):
    x, given = on.leaf(6, 2), {"gather": on.list(GATHER), "offsets": on.list(OFFSETS)}
    result = wf.segment_reduce(x, given["offsets"], gather=given["gather"])
    given[changed].zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


@pytest.fixture
def groupings(monkeypatch):
    """Lists the sorts that gradients make."""
    from warpfold._integrations._torch import gradients

    made, grouped = [], gradients.grouped
    monkeypatch.setattr(gradients, "grouped", lambda ids, count: made.append(count) or grouped(ids, count))
    return made


def gradients_of(torch, call, *leaves):
    result = call()
    upstream = torch.arange(result.numel(), dtype=result.dtype, device=result.device).reshape(result.shape)
    return result.detach(), *torch.autograd.grad(result, [it for it in leaves if it is not None], upstream)


@pytest.mark.parametrize("is_gathered", [False, True])
@pytest.mark.parametrize("weights", [None, "constant", "learnt"])
@pytest.mark.parametrize("op", ["sum", "mean", "min"])
def test_the_fast_path_gives_the_bits_of_the_operators(torch, on, monkeypatch, op, weights, is_gathered):
    from warpfold._integrations._torch import eager

    x, by, offsets = on.leaf(10, 3, dtype="f2"), on.leaf(10, 1, dtype="f4"), on.list(OFFSETS)
    leaves, by = [x, by] if weights == "learnt" else [x], by if weights == "learnt" else weights and by.detach()
    options = {"weights": by, "gather": on.list(GATHER, "i2") if is_gathered else None, "empty": 0}
    ranges, ids = wf.Segments.from_ranges(offsets[:-2], offsets[2:]), wf.Segments.from_ids(on.list(GATHER), 7)

    def step(segments, create_graph=False):
        result = wf.segment_reduce(x, segments, op, **options)
        found = torch.autograd.grad(result.square().sum(), leaves, create_graph=create_graph)
        return type(result.grad_fn).__name__, (result, *found)

    for segments in (offsets, offsets.byte(), wf.Segments(offsets), ranges, ids):
        with monkeypatch.context() as patch:
            patch.setattr(eager, "takes", lambda *_: False)
            _, expected = step(segments)
        for create_graph in (False, True):
            node, found = step(segments, create_graph)
            # A gradient that is itself to be differentiated adds in another order.
            torch.testing.assert_close(found, expected, **{} if create_graph else {"rtol": 0, "atol": 0})
            assert (node == "_SegmentReduceBackward") == hasattr(torch.Tensor, "__dlpack_c_exchange_api__")


@pytest.mark.parametrize("dtype", ["f2", "f4"])
@pytest.mark.parametrize(("op", "gather"), [("sum", GATHER), ("min", None), ("max", None)])
def test_work_done_ahead_gives_the_same_bits_and_leaves_one_call(torch, on, monkeypatch, op, gather, dtype):
    from warpfold._integrations._torch import eager, gradients

    x, offsets, gather = on.leaf(10, 3, dtype=dtype), on.list(OFFSETS), gather and on.list(gather)
    with torch.no_grad():
        x[3], x[7, 1] = x[2], torch.nan

    def step(segments, empty, is_ahead):
        monkeypatch.setattr(eager, "_is_small", lambda *_: is_ahead)
        return gradients_of(torch, lambda: wf.segment_reduce(x, segments, op, gather=gather, empty=empty), x)

    formats = offsets, offsets.byte(), wf.Segments(offsets), wf.Segments.from_ids(on.list(GATHER), 7)
    for segments in formats:
        for empty in (None, 0.5):
            expected, found = (step(segments, empty, is_ahead) for is_ahead in (False, True))
            torch.testing.assert_close(found, expected, rtol=0, atol=0, equal_nan=True)
    if hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
        monkeypatch.delattr(gradients, "of_reduction")
        assert step(offsets, None, True)[1].shape == x.shape


@pytest.mark.parametrize("is_gathered", [False, True])
def test_work_done_ahead_is_saved_through_hooks_and_freed(torch, on, monkeypatch, is_gathered):
    from warpfold._integrations._torch import eager

    monkeypatch.setattr(eager, "_is_small", lambda *_: True)
    x, offsets, copies = on.list([1, 5, 2, 9], "f4").requires_grad_(), on.list([0, 2, 4]), weakref.WeakSet()
    options = {"gather": on.list([1, 3, 3, 1])} if is_gathered else {"op": "max"}

    class Copy:
        def __init__(self, tensor):
            self.tensor = tensor.detach().clone()
            copies.add(self)

    with torch.autograd.graph.saved_tensors_hooks(Copy, lambda it: it.tensor):
        result = wf.segment_reduce(x, offsets, **options)
    offsets[1] = 1
    assert torch.autograd.grad(result, x, on.list([1, 2], "f4"))[0].tolist() == (
        [0, 3, 0, 3] if is_gathered else [0, 1, 0, 2]
    )
    assert not copies and not any(map(torch.is_tensor, getattr(result.grad_fn, "call", ())))


def test_only_a_call_whose_items_and_results_are_few_works_ahead(torch):
    from warpfold._integrations._torch import eager

    def is_small(rows, width, segments, gathered=None):
        x = types.SimpleNamespace(is_cuda=True, ndim=2, shape=(rows, width), numel=lambda: rows * width)
        return eager._is_small(x, torch.empty(segments + 1), gathered if gathered is None else torch.empty(gathered))

    assert is_small(10_000, 64, 1_000) and is_small(10_000, 64, 1_000, 10_000)
    for sizes in (20_000, 64, 9), (100, 128, 200_000), (100, 128, 9, 200_000), (9, 0, 9), (9, 9, 0), (9, 9, 9, 0):
        assert not is_small(*sizes)


@pytest.mark.parametrize("op", ["sum", "max"])
def test_compiled_autograd_takes_an_eager_call_in_one_graph(torch, on, op):
    from torch._dynamo import compiled_autograd

    x, offsets = on.leaf(10, 2), on.list(OFFSETS)
    (expected,) = torch.autograd.grad(wf.segment_reduce(x, offsets, op).sum(), x)
    total = wf.segment_reduce(x, offsets, op).sum()
    with compiled_autograd._enable(torch.compile(backend="eager", fullgraph=True)):
        total.backward()
    assert torch.equal(x.grad, expected)


def test_saved_tensors_may_come_back_as_a_subclass(torch, on):
    from torch.testing._internal.two_tensor import TwoTensor

    x = on.leaf(10)
    with torch.autograd.graph.saved_tensors_hooks(torch.clone, lambda it: TwoTensor(it, it.clone())):
        total = wf.segment_reduce(x, on.list(OFFSETS)).sum()
    assert torch.autograd.grad(total, x)[0].a.tolist() == [0, *[1] * 8, 0]


@pytest.mark.parametrize("ids", [GATHER, sorted(GATHER)], ids=["shuffled", "sorted"])
@pytest.mark.parametrize("weights", [None, (10,), (10, 3)])
@pytest.mark.parametrize("offsets", [[0, 4, 4, 10], OFFSETS], ids=["covering", "with gaps"])
@pytest.mark.parametrize("op", ["sum", "mean", "max"])
def test_a_kept_gather_gives_the_gradients_of_its_ids(torch, on, op, offsets, weights, ids):
    x, weights, ids, offsets = on.leaf(6, 3), weights and on.leaf(*weights), on.list(ids), on.list(offsets)
    gather, options = wf.Segments.from_ids(ids, 6), {"weights": weights, "empty": 0.0}
    expected = gradients_of(torch, lambda: wf.segment_reduce(x, offsets, op, gather=ids, **options), x, weights)
    kept = wf.Segments(offsets)
    for segments in (kept, kept, offsets, wf.Segments(offsets, check=False)):
        found = gradients_of(torch, lambda: wf.segment_reduce(x, segments, op, gather=gather, **options), x, weights)  # noqa: B023
        torch.testing.assert_close(found, expected)


def test_a_kept_gather_is_never_sorted_again_and_follows_its_segments(torch, on, groupings):
    x, gather = on.leaf(6), wf.Segments.from_ids(on.list(GATHER), 6)
    for offsets in ([0, 10], [0, 3, 10], [0, 10]):
        owners = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
        for segments in (wf.Segments(on.list(offsets)), on.list(offsets)):
            found = gradients_of(torch, lambda: wf.segment_reduce(x, segments, gather=gather), x)[1]  # noqa: B023
            assert found.tolist() == np.bincount(GATHER, owners).tolist()
    assert groupings == []


@pytest.mark.parametrize("check", [True, False])
def test_a_matrix_is_sorted_once_and_its_new_values_count(torch, on, groupings, check):
    x, data = on.leaf(6, 2), on.leaf(10).detach()
    matrix = wf.CSR(on.list(OFFSETS), on.list(GATHER), data, shape=(4, 6), check=check)
    identity = torch.eye(6, dtype=x.dtype, device=x.device)
    for _ in range(3):
        data.mul_(-2)
        expected = gradients_of(torch, lambda: (matrix @ identity) @ x, x)
        torch.testing.assert_close(gradients_of(torch, lambda: matrix @ x, x), expected)
    assert len(groupings) == 1


@pytest.mark.parametrize("kept", ["gather", "ids", "lengths", "narrow offsets", "matrix", "transpose"])
@pytest.mark.parametrize("is_made_within", [False, True])
def test_what_was_kept_under_inference_mode_can_be_trained_with(torch, on, kept, is_made_within):
    x, ids, offsets, lengths, data = (
        on.leaf(10),
        on.list(GATHER),
        on.list(OFFSETS),
        on.list([4, 6]),
        on.leaf(10).detach(),
    )
    make, use = {
        "gather": (lambda: wf.Segments.from_ids(ids, 10), lambda it: wf.segment_reduce(x, offsets, gather=it)),
        "ids": (lambda: wf.Segments.from_ids(ids, 6), lambda it: wf.segment_reduce(x, it)),
        "lengths": (lambda: wf.Segments.from_lengths(lengths), lambda it: wf.segment_softmax(x, it)),
        "narrow offsets": (lambda: wf.Segments(offsets.byte()), lambda it: wf.segment_scan(x, it)),
        "matrix": (lambda: wf.CSR(offsets, ids, data, shape=(4, 10)), lambda it: it @ x),
        "transpose": (lambda: wf.CSR(offsets, ids, data, shape=(4, 10)), lambda it: it.T @ x[:4]),
    }[kept]
    with torch.inference_mode(is_made_within):
        made = make()
    with torch.inference_mode():
        assert use(made).is_inference()
    torch.testing.assert_close(gradients_of(torch, lambda: use(made), x), gradients_of(torch, lambda: use(make()), x))


@pytest.mark.parametrize("op", ["sum", "mean", "max"])
@pytest.mark.parametrize("offsets", [[0, 4, 4, 10], OFFSETS], ids=["covering", "with gaps"])
def test_a_kept_gather_may_be_of_a_list(torch, op, offsets):
    x, gather = torch.arange(6.0, requires_grad=True), wf.Segments.from_ids(GATHER, 6)
    expected = gradients_of(torch, lambda: wf.segment_reduce(x, offsets, op, gather=GATHER, empty=0), x)
    kept = wf.Segments(offsets)
    for segments in (kept, kept, offsets, torch.tensor(offsets)):
        found = gradients_of(torch, lambda: wf.segment_reduce(x, segments, op, gather=gather, empty=0), x)  # noqa: B023
        torch.testing.assert_close(found, expected)


def test_raw_indices_are_grouped_in_each_step(torch, on, groupings):
    x, segments, ids = on.leaf(6), wf.Segments(on.list([0, 5, 10])), on.list(GATHER)
    for _ in range(2):
        found = gradients_of(torch, lambda: wf.segment_reduce(x, segments, gather=ids), x)[1]
        assert found.tolist() == np.bincount(ids[5:].tolist(), minlength=6).tolist()
        ids.data.copy_(5 - ids)
    assert len(groupings) == 2


def test_a_kept_gather_compiles_to_one_graph(torch, on):
    x, ids, segments = on.leaf(6, 2), on.list(GATHER), wf.Segments(on.list(OFFSETS))
    kept = wf.Segments.from_ids(ids, 6)

    def both(x):
        return sum(wf.segment_reduce(x, segments, gather=it) for it in (kept, wf.Segments.from_ids(ids, 6)))

    compiled = torch.compile(both, backend="aot_eager", fullgraph=True)
    expected = gradients_of(torch, lambda: 2 * wf.segment_reduce(x, segments, gather=ids), x)
    torch.testing.assert_close(gradients_of(torch, lambda: compiled(x), x), expected)
