"""The top k and quantiles that need a gradient, or that are compiled."""

import pytest
from support.tensors import OFFSETS

import warpfold as wf


def selections(x, offsets, ids, begins):
    flat, by_ids = x.reshape(-1), wf.Segments.from_ids(ids, 3, drop=True)
    windows = wf.Segments.from_ranges(begins, begins + 7)
    return (
        *wf.topk(x, 2, 0),
        *wf.topk(x, 3, None, largest=False),
        *wf.segment_topk(flat[:10], offsets, 3, empty=0),
        *wf.segment_topk(flat, windows, 2, absolute=True),
        wf.median(x),
        wf.median(x, 1, keepdims=True),
        wf.quantile(x, [0.1, 0.2, 0.5, 0.9, 1], 0),
        wf.quantile(x.reshape(2, 2, 5), 0.3, (2, 0), method="nearest"),
        wf.segment_quantile(flat[:10], by_ids, [0.25, 0.7]),
        wf.segment_median(flat, windows),
    )


@pytest.fixture
def inputs(on):
    return on.leaf(4, 5), on.list(OFFSETS), on.list([1, 0, 1, -1, 0, 2, 0, 1, 2, 2]), on.list([0, 2, 13])


def test_selected_values_have_every_derivative_and_the_plain_answers(torch, inputs):
    x, *rest = inputs
    torch.testing.assert_close(selections(*inputs), selections(x.detach(), *rest), rtol=0, atol=0)

    def floats(x):
        return tuple(it for it in selections(x, *rest) if it.is_floating_point())

    assert torch.autograd.gradcheck(floats, x) and torch.autograd.gradgradcheck(floats, x, fast_mode=True)


def test_selections_compile_in_one_graph(torch, inputs):
    found, expected = torch.compile(selections, backend="aot_eager", fullgraph=True)(*inputs), selections(*inputs)
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
    gradients = (torch.autograd.grad(sum(part.sum() for part in it), inputs[0]) for it in (found, expected))
    torch.testing.assert_close(*gradients)


def test_a_gradient_goes_to_the_first_of_tied_items_and_to_no_nan(torch, on):
    x = (on.list([[3, 0, 3, 1], [2, 0, 2, 2]]) / on.list([1, 0, 1, 1])).requires_grad_()
    assert torch.autograd.grad(wf.median(x, 1, skipna=True).sum(), x)[0].tolist() == [[1, 0, 0, 0], [0, 0, 1, 0]]
    assert not torch.autograd.grad(wf.median(x, 1).sum(), x)[0].any()
    assert torch.autograd.grad(wf.topk(x, 1)[0].sum(), x)[0].tolist() == [[1, 0, 0, 0]] * 2


def test_bfloat16_is_selected_as_its_floats_are(torch, on):
    x = on.leaf(3, 5000).detach().bfloat16()
    assert torch.equal(wf.topk(x, 70)[1], x.float().argsort(stable=True, descending=True)[:, :70])
    assert torch.equal(wf.median(x, 1), wf.median(x.double(), 1).bfloat16())


def test_an_infinite_gradient_reaches_its_item(torch, on):
    x = (on.list([1, 4, 2]) / 1).requires_grad_()
    assert torch.autograd.grad(wf.median(x) * torch.inf, x)[0].tolist() == [0, 0, torch.inf]


def test_a_q_that_needs_a_gradient_is_refused(torch):
    q = torch.tensor(0.5, requires_grad=True)
    for given in (q, [0.1, q]):
        with pytest.raises(ValueError, match="q needs a gradient"):
            wf.quantile(torch.ones(3), given)
