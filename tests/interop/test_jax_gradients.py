"""Derivatives in JAX, on its default device."""

import numpy as np
import pytest
from support.libraries import module
from support.traced import ALL_OPS, DIFFERENTIABLE, OPS, assert_close, inputs, larger, matrix, quick_jax

import warpfold as wf


@pytest.fixture
def jax():
    yield from quick_jax()


def of_floats(jax, call, at):
    """Gives the call as a function of the floats of `at`, whose result is all its floats in one list."""

    def flat(*floats):
        results = jax.tree.leaves(call(type(at)(*floats, *at[3:])))
        return jax.numpy.concatenate([it.reshape(-1) for it in results if it.dtype.kind in "fc"])

    return jax.jit(flat)


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_derivatives_match_finite_differences(jax, name):
    with jax.enable_x64(True):
        at = inputs(dtype="f8")
        module("jax.test_util").check_grads(of_floats(jax, DIFFERENTIABLE[name], at), at[:3], 1, eps=1e-6)


def mixed(at):
    return (
        wf.reduce_by_id(at.ids, at.x, 4, "std", gather=at.picks, weights=at.y, empty=0),
        wf.segment_reduce(at.x, at.offsets, gather=at.picks, weights=at.y),
        wf.linear_recurrence(at.y, at.x, segments=at.offsets),
    )


@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_second_and_complex_derivatives_match_finite_differences(jax, dtype):
    with jax.enable_x64(True):
        at = inputs(dtype=dtype)
        at = at._replace(x=at.x + 1j * at.y, y=at.y - 1j * at.x) if dtype == "c16" else at
        order = 2 if dtype == "f8" else 1
        module("jax.test_util").check_grads(of_floats(jax, mixed, at), at[:3], order, eps=1e-6)


def test_ties_zeros_and_nans_get_pytorchs_gradients(jax, torch):
    x = np.float32([np.nan, 2, 2, 0, 3, 0, 0, np.nan, 5, 5, 1, np.inf])
    offsets, upstream = np.int32([1, 3, 3, 5, 8, 11]), np.arange(1, 13, dtype="f4")

    def calls(x, offsets):
        return [
            *wf.segment_reduce(x, offsets, ALL_OPS, skipna=True),
            *wf.segment_scan(x, offsets, OPS[2:6], skipna=True, reverse=True),
            wf.segment_median(x, offsets),
            wf.sort(x),
        ]

    def gradients(x):
        results, back = jax.vjp(lambda x: calls(x, offsets), x)
        each = [[upstream[: len(it)] * (it is own) for it in results] for own in results]
        return jax.vmap(back)(jax.tree.map(lambda *it: np.stack(it), *each))[0]

    leaf = torch.tensor(x, requires_grad=True)
    expected = [
        torch.autograd.grad(it, leaf, torch.tensor(upstream[: len(it)]))[0].numpy()
        for it in calls(leaf, torch.tensor(offsets))
    ]
    assert_close(jax, jax.jit(gradients)(x), np.stack(expected))


def test_gradients_of_a_batch_of_ids_and_a_hessian(jax):
    x, ids = np.float32([[2, 3, 4], [5, 0, 7]]), np.int32([[0, 0, 1], [1, 1, -1]])

    def loss(x, ids):
        return wf.reduce_by_id(ids, x, 2, "prod").sum()

    assert jax.jit(jax.vmap(jax.grad(loss)))(x, ids).tolist() == [[3, 2, 1], [0, 5, 0]]
    assert jax.jit(jax.hessian(loss))(x[1], ids[1]).tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 0]]


def test_a_solver_transposes_a_product(jax):
    dense = np.float32([[4, 1], [0, 2]])
    own = wf.CSR([0, 2, 3], [0, 1, 1], dense[dense != 0] / 2, shape=(2, 2))

    def total(b):
        return jax.scipy.sparse.linalg.bicgstab(lambda x: wf.spmv(own, x, alpha=2), b)[0].sum()

    assert_close(jax, jax.jit(jax.grad(total))(np.ones(2, "f4")), np.linalg.inv(dense).sum(0))


def test_no_gradient_scatters_to_one_place_twice(jax):
    at = inputs()

    def loss(x):
        gathered = wf.segment_reduce(x, at.offsets, ("sum", "var"), gather=at.picks)
        return sum(it.sum() for it in (*gathered, wf.repeat(x, 2), wf.median(x), wf.segment_softmax(x, at.offsets)))

    assert "scatter" not in jax.jit(jax.grad(lambda x: jax.grad(loss)(x).sum())).lower(at.x).as_text()


def test_halves_are_worked_out_in_floats_under_strict_promotion(jax):
    x = jax.numpy.ones(1000, "bfloat16")
    with jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise"):
        # In bfloat16, a sum of ones stops at 256.
        found = jax.grad(lambda x: wf.segment_reduce(x[:1], [0, 1000], "mean", gather=np.zeros(1000, "i4"))[0])(x)
    assert (found.dtype, found[0]) == (x.dtype, 1)


def test_integer_results_take_arrays_that_vary(jax):
    def loss(x):
        counts, _ = wf.histogram(x, 2, (0, 4))
        return x[wf.argmax(x)] * wf.sum(x, map=lambda it: it > 1) + (x[:2] * counts).sum()

    assert jax.grad(loss)(np.float32([1, 3, 2])).tolist() == [1, 4, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda at: wf.sum(at.x, map=wf.exp), "a call with a map has no derivative"),
        (lambda at: wf.reduce(at.x, larger), "an operator of your own"),
        (lambda at: wf.reduce(at.x, gather=at.picks), "the gather of reduce"),
        (lambda at: wf.scan(at.x, "var"), "var has no gradient here"),
        (lambda at: wf.segment_reduce(at.x, wf.Segments.from_ranges([0], [3])), "a reduction over ranges"),
        (lambda at: wf.spmv(matrix(at), at.x, semiring="min_plus"), "min_plus has no gradient here"),
        (lambda at: wf.rolling(at.x, 2), "rolling has no derivative"),
        (lambda at: wf.unique(at.x, size=3), "unique has no derivative"),
        (lambda at: wf.reduce_by_key(at.ids, at.x, size=3), "reduce_by_key has no derivative"),
        (lambda at: wf.bincount(at.picks, at.x, length=3), "bincount has no derivative"),
        (lambda at: wf.histogram(at.x, 2, (0, 2), density=True), "histogram has no derivative"),
    ],
)
def test_a_call_with_no_derivative_is_refused_by_name(jax, call, message):
    at = inputs()
    with pytest.raises(ValueError, match=message):
        jax.eval_shape(lambda x: jax.vjp(lambda x: call(at._replace(x=x)), x)[0], at.x)


def test_the_example_learns(jax, result):
    losses = result("jax_attention", "--nodes", "200", "--steps", "20")
    assert losses.shape == (20,) and losses[-1] < losses[0] / 10
