"""PyTorch's tracers and dispatch modes, and its tensors that have no values."""

import importlib

import numpy as np
import pytest

import warpfold as wf

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit", "ignore:Converting a tensor")

TRACERS = ["jit", "make_fx", "pre_dispatch", "export", "strict_export"]

NO_OPERATORS = {
    "map": lambda x: wf.cumsum(x, map=abs),
    "out": lambda x: wf.cumsum(x, out=x.clone()),
    "histogram": lambda x: wf.histogram(x, 2, (0, 1))[0],
    "edges": lambda x: wf.histogram(x, [0, 1])[0],
    "bincount": lambda x: wf.bincount(x > 0, length=2),
    "keys": lambda x: wf.reduce_by_key(x, x)[1],
}


def traced(torch, tracer, call, x):
    if tracer == "jit":
        return torch.jit.trace(call, x)
    if tracer in ("make_fx", "pre_dispatch"):
        make_fx = importlib.import_module("torch.fx.experimental.proxy_tensor").make_fx
        return make_fx(call, pre_dispatch=tracer == "pre_dispatch")(x)

    class Model(torch.nn.Module):
        def forward(self, x):
            return call(x)

    return torch.export.export(Model(), (x,), strict=tracer == "strict_export").module()


def fake_mode(torch):
    return torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True)


@pytest.mark.parametrize("tracer", TRACERS)
def test_a_tracer_records_each_operator(torch, tracer):
    from warpfold.torch import gather_coo

    def call(x):
        ids, offsets = (x > 1).long(), torch.arange(4)
        sums = wf.segment_reduce(wf.cumsum(x), wf.Segments.from_ids(ids, 2))
        product = wf.spmv(wf.CSR(offsets, ids, x, shape=(3, 2)), sums)
        product = wf.reduce(wf.linear_recurrence(0, product)[None], ("min", "max"), axis=0, skipna=True)[1]
        return wf.sum(wf.segment_scan(product * wf.segment_softmax(x, offsets), offsets) + gather_coo(sums, ids))

    # The sums are [3, 8], and each share is 1.
    assert traced(torch, tracer, call, torch.zeros(3))(torch.tensor([2.0, 1, 3])) == (2 * 8 + 3 + 3 * 8) + (8 + 3 + 8)


@pytest.mark.parametrize("tracer", TRACERS)
@pytest.mark.parametrize("name", NO_OPERATORS)
def test_a_tracer_is_refused_a_call_that_it_would_miss(torch, tracer, name):
    # A strict export fails where `torch.compile` would break its graph.
    kind, message = (RuntimeError, None) if tracer == "strict_export" else (ValueError, "a trace would miss it")
    with pytest.raises(kind, match=message):
        traced(torch, tracer, NO_OPERATORS[name], torch.zeros(3))


def test_an_export_is_refused_such_a_call_on_a_constant(torch):
    constant = torch.ones(3)
    with pytest.raises(ValueError, match="a trace would miss it"):
        traced(torch, "export", lambda x: x + wf.histogram(constant, 3, (0, 1))[0], torch.zeros(3))


@pytest.mark.parametrize("name", NO_OPERATORS)
def test_fake_mode_is_refused_a_call_that_is_no_operator(torch, name):
    real = torch.ones(3)
    with fake_mode(torch):
        for x in (real, torch.ones(3)):
            with pytest.raises(ValueError, match="FakeTensorMode cannot run it"):
                NO_OPERATORS[name](x)


def test_fake_mode_is_refused_a_real_tensor_as_the_edges_of_numpys_samples(torch):
    given = torch.tensor([0.0, 2, 9])
    with fake_mode(torch), pytest.raises(ValueError, match="FakeTensorMode cannot run it"):
        wf.histogram(np.array([1.0, 3, 4]), given)
    counts, edges = wf.histogram(np.array([1.0, 3, 4]), given)
    assert (counts.tolist(), edges.tolist()) == ([1, 2], [0, 2, 9])


def test_segments_and_matrices_of_real_tensors_outlive_fake_mode(torch):
    x, ids, offsets = torch.tensor([1.0, 2, 4]), torch.tensor([1, 0, 1]), torch.tensor([0, 1, 3])
    before = wf.CSR(offsets, ids, x, shape=(2, 3))
    with fake_mode(torch):
        segments, matrix = wf.Segments.from_ids(ids, 2), wf.CSR(offsets, ids, x, shape=(2, 3))
        fakes = wf.segment_reduce(x, segments), matrix @ x, before @ x
        for call in (lambda: matrix.T, lambda: before.T, lambda: wf.segment_reduce(np.ones(3), segments)):
            with pytest.raises(ValueError, match="FakeTensorMode cannot run it"):
                call()
    assert [(type(it).__name__, it.shape) for it in fakes] == [("FakeTensor", (2,))] * 3
    assert wf.segment_reduce(x, segments).tolist() == [2, 5]
    assert (matrix.T @ x[:2]).tolist() == (before.T @ x[:2]).tolist() == [4, 9, 0]
    with pytest.raises(TypeError, match="x is of type FakeTensor"):
        wf.histogram(fakes[0])


def test_a_mode_that_only_watches_changes_no_result(torch):
    from torch.utils.flop_counter import FlopCounterMode

    x, ids = torch.tensor([1.0, 2, 4]), torch.tensor([1, 0, 1])
    with FlopCounterMode(display=False):
        for segments, expected in [
            (wf.Segments.from_lengths(torch.tensor([1, 2])), [1, 6]),
            (wf.Segments.from_starts(torch.tensor([0, 2]), 3), [3, 4]),
            (wf.Segments.from_ids(ids, 2), [2, 5]),
        ]:
            assert wf.segment_reduce(x, segments, skipna=True).tolist() == expected
        with pytest.raises(ValueError, match="must not decrease"):
            wf.segment_reduce(x, wf.Segments(ids), skipna=True)
        assert (wf.CSR(torch.tensor([0, 3]), ids, x, shape=(1, 2)).T @ x[:1]).tolist() == [2, 5]


def test_a_mode_whose_tensors_have_no_memory_is_refused(torch):
    from torch.testing._internal.two_tensor import TwoTensor

    class Doubling(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments, options=None):
            made = function(*arguments, **options or {})
            return TwoTensor(made, made) if function is torch.ops.aten.new_empty.default else made

    x = torch.ones(3)
    with Doubling(), pytest.raises(ValueError, match="makes the result a TwoTensor"):
        wf.histogram(x, 2, (0, 1))


def test_no_operator_makes_a_real_result_of_a_meta_tensor(torch, on):
    import warpfold.torch  # noqa: F401

    ops, x, ids, offsets = torch.ops.warpfold, on.leaf(3), on.list([1, 0, 1]), on.list([0, 1, 3])
    division, ranges = (offsets, None, "offsets", [0, 3], False), (offsets[:2], offsets[1:], "ranges", [0, 3], False)
    for operator, *arguments in [
        (ops.segment_scan, x, *division, "sum", False, False, None, None),
        (ops.segment_reduce, x, x, ids, *ranges, "sum", None, None, None, False, True),
        (ops.segment_softmax, x, *division),
        (ops.spmv, x, x, offsets, ids, None, [2, 3], [], "plus_times", 1, True),
        (ops.take, x, ids),
        (ops.sum_by, x, ids, 2),
        (ops.softmax_gradient, x, x, *division),
        (ops.segment_gradient, x[:2], x, x, ids, *division, "sum", None, 3, [True, True]),
        (ops.typed_segment_gradient, x[:2], x, x, ids, *division, "sum", None, 3, x.dtype, x.dtype),
    ]:
        for at in (at for at, it in enumerate(arguments) if torch.is_tensor(it)):
            mixed = [*arguments[:at], arguments[at].to("meta"), *arguments[at + 1 :]]
            if at == 0:
                assert all(it.is_meta for it in torch.atleast_1d(operator(*mixed)))
            else:
                with pytest.raises(ValueError, match="is on meta"):
                    operator(*mixed)


def test_a_call_refuses_offsets_on_the_meta_device(torch, on):
    from warpfold.torch import gather_coo, segment_coo, segment_csr

    x, offsets = on.leaf(3), torch.tensor([0, 1, 2], device="meta")
    for call in (segment_csr, segment_coo, gather_coo, wf.segment_reduce, wf.segment_scan, wf.segment_softmax):
        with pytest.raises(ValueError, match="is on meta"):
            call(x, offsets)
    assert segment_csr(x.to("meta"), offsets).shape == (2,)


def test_numpys_offsets_ignore_the_default_device(torch):
    x = torch.ones(3, requires_grad=True)
    with torch.device("meta"):
        assert wf.segment_reduce(x, np.array([0, 1, 3])).tolist() == [1, 2]
