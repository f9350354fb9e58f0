"""Reductions by id, distinct keys and dropped items that need a gradient, or that are compiled."""

import pytest

import warpfold as wf

IDS = [2, -1, 0, 2, 4, 0, 2]


def calls(x, weights, ids):
    groups = wf.Segments.from_ids(ids, 4, drop=True)
    return (
        *(wf.reduce_by_id(ids, x, 4, op, drop=True, empty=0) for op in ("sum", "mean", "max")),
        wf.reduce_by_id(ids[:3].clamp(min=0).byte(), x, 3, axis=1),
        wf.reduce_by_id(ids, x, 4, "mean", weights=weights, drop=True, empty=0),
        wf.reduce_by_id(ids, x[:3], 4, gather=ids % 3, weights=weights, drop=True),
        wf.segment_reduce(x, groups, gather=ids % 5, weights=weights),
        wf.segment_scan(x.T, groups, axis=1),
        wf.segment_softmax(x, groups),
        wf.repeat(x[:4], groups, size=7),
        x[groups.order],
    )


@pytest.fixture
def inputs(on):
    return on.leaf(7, 3), on.leaf(7), on.list(IDS)


def test_gradients_are_right_and_a_dropped_item_has_none(torch, inputs):
    x, weights, ids = inputs
    torch.testing.assert_close(calls(*inputs), calls(x.detach(), weights.detach(), ids))
    assert torch.autograd.gradcheck(calls, inputs, fast_mode=True)
    assert torch.autograd.gradgradcheck(lambda x: calls(x, weights, ids)[:2], x, fast_mode=True)
    for result in calls(*inputs)[:3]:
        (found,) = torch.autograd.grad(result, x, torch.full_like(result, torch.nan))
        assert not found[[1, 4]].any()


def test_they_compile_in_one_graph(torch, inputs):
    def with_keys(x, weights, ids):
        positions = wf.reduce_by_id(ids, x, 4, "argmin", drop=True)
        keys = wf.unique(ids, size=5, fill_value=9, return_inverse=True, return_counts=True, return_size=True)
        return *calls(x, weights, ids), positions, *keys, wf.unique(weights, size=2)

    found, expected = torch.compile(with_keys, backend="aot_eager", fullgraph=True)(*inputs), with_keys(*inputs)
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
    totals = (sum((it**2).sum() for it in own[:11]) for own in (found, expected))
    torch.testing.assert_close(*(torch.autograd.grad(it, inputs[:2]) for it in totals))


def test_a_list_of_weights_along_another_axis_compiles(torch):
    def weighted(x, ids):
        return wf.reduce_by_id(ids, x, 2, axis=1, weights=[1.0, 2.0, 3.0])

    found = torch.compile(weighted, backend="aot_eager", fullgraph=True)(torch.ones(2, 3), torch.tensor([1, 0, 1]))
    assert found.tolist() == [[2, 4], [2, 4]]


def test_what_the_data_size_breaks_the_graph(torch, inputs):
    def by_keys(x, keys):
        groups = wf.Segments.from_keys(keys)
        return wf.segment_reduce(x, groups), groups.keys, groups.ids, wf.histogramdd(x, 2)[0]

    x, _, ids = inputs
    torch.testing.assert_close(torch.compile(by_keys, backend="aot_eager")(x, ids), by_keys(x, ids))


def test_bad_ids_and_calls_with_no_gradient_are_refused(inputs):
    x, _, ids = inputs
    with pytest.raises(ValueError, match=r"ids\[1\] is -1"):
        wf.reduce_by_id(ids, x, 5)
    with pytest.raises(ValueError, match="grad"):
        wf.reduce_by_id(ids, x, 5, map=abs, drop=True)


def test_a_mean_of_halves_divides_by_an_exact_count(torch, on):
    x = on.leaf(3001).detach().half().requires_grad_()
    wf.reduce_by_id(on.list([0] * 3001), x, 1, "mean").backward(x.new_full((1,), 3001 * 8))
    assert (x.grad == x.new_tensor(float(x.new_tensor(3001 * 8)) / 3001)).all()
