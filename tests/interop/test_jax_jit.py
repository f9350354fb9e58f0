"""Calls under `jax.jit` and `jax.vmap`, on JAX's default device."""

import os
import subprocess
import sys

import numpy as np
import pytest
from support.traced import CALLS, assert_close, groups, inputs, matrix, quick_jax

import warpfold as wf


@pytest.fixture
def jax():
    yield from quick_jax()


def stacked(jax, members):
    return jax.tree.map(lambda *it: np.stack(it), *members)


@pytest.mark.parametrize("name", CALLS)
def test_a_jitted_call_gives_what_the_plain_one_does(jax, name):
    assert_close(jax, jax.jit(CALLS[name])(inputs()), CALLS[name](inputs()))


@pytest.mark.parametrize(
    ("name", "are_lists_shared"),
    [(it, True) for it in CALLS]
    + [(it, False) for it in ("segment_reduce", "reduce_by_id", "linear_recurrence", "positions", "histograms")],
)
def test_a_batch_gives_what_its_members_do(jax, name, are_lists_shared):
    shared = ("offsets", "ids", "picks") if are_lists_shared else ()
    common = {it: getattr(inputs(), it) for it in shared}
    members = [inputs(seed)._replace(**common) for seed in (1, 2)]
    batch = jax.tree.map(lambda it: np.moveaxis(it, 0, -1), stacked(jax, members))._replace(**common)
    axes = type(batch)(*[None if it in shared else -1 for it in batch._fields])
    assert_close(jax, jax.jit(jax.vmap(CALLS[name], [axes]))(batch), stacked(jax, map(CALLS[name], members)))


def test_a_batch_of_items_or_of_ids_is_one_call(jax):
    at = inputs()

    def calls(x, ids):
        return (
            *(wf.sum(x), wf.cumsum(x), wf.sort(x), wf.topk(x, 2), wf.median(x), wf.softmax(x), wf.rolling(x, 2)),
            *(wf.segment_reduce(x, at.offsets, weights=x), wf.reduce_by_id(ids, x, 4), wf.linear_recurrence(x, x)),
            *(wf.histogram(x, 2, (0, 2)), wf.searchsorted(at.offsets, x), matrix(at) @ x),
        )

    program = str(jax.make_jaxpr(jax.vmap(calls))(at.rows.T, np.stack([at.ids] * 3)))
    assert program.count("warpfold_call") == 13 and "scan[" not in program


def test_bad_ids_are_dropped_and_bad_lists_raise_nothing(jax):
    x, ids = np.float32([1, 2, 4, 8]), np.int32([0, -1, 2**31 - 1, 1])
    assert jax.jit(lambda ids: wf.reduce_by_id(ids, x, 2))(ids).tolist() == [1, 8]
    assert jax.jit(lambda ids: wf.segment_reduce(x, wf.Segments.from_ids(ids, 2)))(ids).tolist() == [1, 8]

    def with_gradient(bad):
        def total(x):
            return wf.segment_reduce(x, bad, "max", gather=bad).sum() + wf.segment_scan(x, bad, "prod").sum()

        return jax.grad(total)(x), wf.segment_sort(x, bad), wf.repeat(x, bad, size=4), wf.histogram(x, bad)[1]

    assert [it.shape for it in jax.block_until_ready(jax.jit(with_gradient)(ids))] == [(4,)] * 4


def test_without_x64_integers_wrap_and_sizes_are_limited(jax):
    x, huge = np.full(3, 2**30, "i4"), jax.ShapeDtypeStruct((2**31,), "i1")
    assert jax.jit(wf.cumsum)(x).tolist() == [2**30, -(2**31), -(2**30)]
    for call, given in ((wf.argmax, huge), (lambda x: wf.repeat(x, 2**30), x)):
        with pytest.raises(ValueError, match="too many for the 32-bit indices of a traced call: set jax_enable_x64"):
            jax.eval_shape(call, given)
    with jax.enable_x64(True):
        assert jax.jit(wf.cumsum)(x).tolist() == [2**30, 2**31, 3 * 2**30]
        assert jax.eval_shape(wf.argmax, huge).dtype == "i8"


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda at: wf.compress(at.picks, at.x), ValueError, "result of compress, so under JAX's tracing give a size"),
        (lambda at: wf.unique(at.x), ValueError, "result of unique"),
        (lambda at: wf.repeat(at.x, at.picks), ValueError, "result of repeat"),
        (lambda at: wf.reduce_by_key(at.ids, at.x), ValueError, "result of reduce_by_key"),
        (lambda at: wf.bincount(at.picks), ValueError, "give a length"),
        (lambda at: wf.histogram(at.x), ValueError, "range of this histogram"),
        (lambda at: wf.histogramdd(at.rows), ValueError, "range of this histogram"),
        (lambda at: wf.histogram(at.x, [2, 1]), ValueError, "edges must not decrease"),
        (lambda at: wf.Segments.from_keys(at.ids), ValueError, "use unique and from_ids"),
        (lambda at: wf.Segments(at.offsets).ids, ValueError, "traced offsets do not say how many ids"),
        (lambda at: wf.segment_sort(at.x, groups(at)), ValueError, "a ragged sort takes no traced ids"),
        (lambda at: wf.segment_reduce(at.x, [0, 13]), ValueError, "made for 13 items, but there are 12"),
        (lambda at: wf.segment_reduce(at.x[1:], groups(at)), ValueError, "made for 12 items, but there are 11"),
        (lambda at: wf.segment_reduce(at.x, at.y), TypeError, "offsets must be"),
        (lambda at: wf.reduce_by_id(np.full(12, 2**32), at.x, 4), ValueError, "ids does not fit in int32"),
        (lambda at: wf.sum(at.x, initial=at.y[0]), TypeError, "initial is being traced"),
        (lambda at: wf.sum(at.x, map=lambda it: it * at.y[0]), TypeError, "in the map <lambda> .*it uses an array"),
        (lambda at: wf.sum(at.x, axis=1), np.exceptions.AxisError, "axis 1"),
        (lambda at: wf.cumsum(at.x, out=at.y), TypeError, "out is not for a call that JAX traces"),
        (lambda at: wf.sum(at.x, stream=0), ValueError, "stream is for CuPy and PyTorch"),
        (lambda at: matrix(at).packed(), TypeError, "cannot be packed while JAX traces"),
    ],
)
def test_what_cannot_be_traced_is_refused_by_name(jax, call, error, message):
    with pytest.raises(error, match=message):
        jax.eval_shape(call, inputs())


def test_segments_and_matrices_are_arguments_and_results(jax):
    at = jax.tree.map(jax.numpy.asarray, inputs())
    made = wf.Segments.from_lengths(at.picks[:4]), wf.Segments.from_keys(at.picks), wf.Segments.from_ids(at.ids * 0, 1)

    def use(x, segments, matrix):
        return [wf.segment_reduce(x, it) for it in segments], segments[1].keys, segments[2].order, matrix @ x

    assert_close(jax, jax.jit(use)(at.x, made, matrix(at)), use(at.x, made, matrix(at)))
    assert_close(jax, jax.jit(lambda x: use(x, made, matrix(inputs())))(at.x), use(at.x, made, matrix(at)))
    segments, transposed = jax.jit(lambda at: (groups(at), matrix(at).T))(at)
    assert_close(jax, wf.segment_reduce(at.x, segments), wf.segment_reduce(at.x, groups(at)))
    assert_close(jax, transposed @ at.x[:4], matrix(at).T @ at.x[:4])


def test_other_offsets_compile_nothing(jax):
    traces = []
    total = jax.jit(lambda segments: traces.append(1) or wf.segment_reduce(np.arange(4), segments))
    assert [total(wf.Segments(it)).tolist() for it in ([0, 1, 4], [1, 2, 3])] == [[0, 6], [1, 2]] and traces == [1]


def test_a_function_keeps_what_it_captured_when_it_was_traced(jax):
    x, scale = np.float32([1, 2]), 2

    def scaled(x):
        return wf.sum(x, map=lambda it: it * scale)

    first = jax.jit(scaled)
    assert first(x) == 6
    scale = 3
    assert (first(x), jax.jit(lambda x: scaled(x))(x)) == (6, 9)


def test_subnormal_floats_are_kept(jax):
    x = np.full(4, 1e-45, "f4")
    assert np.asarray(jax.jit(wf.sum)(x)).view("u4") == 4


def test_calls_work_in_loops_and_with_no_items(jax):
    at = inputs()
    looped = jax.lax.fori_loop(0, 3, lambda _, x: wf.segment_softmax(x, at.offsets), at.x)
    assert_close(
        jax,
        looped,
        wf.segment_softmax(wf.segment_softmax(wf.segment_softmax(at.x, at.offsets), at.offsets), at.offsets),
    )

    def of_none(x):
        return wf.segment_reduce(x, [0, 0], "mean", empty=1), wf.sort(x), wf.reduce_by_id(at.ids[:0], x, 2, "prod")

    assert_close(jax, jax.jit(of_none)(at.x[:0]), of_none(at.x[:0]))


def test_shards_and_an_exit_with_work_under_way(jax):
    program = """
import jax, numpy as np, warpfold as wf
from jax.sharding import NamedSharding, PartitionSpec as P
mesh, x, ids = jax.sharding.Mesh(jax.devices(), ("i",)), np.arange(8, dtype="f4"), np.arange(8) % 3
own = lambda x, ids: jax.lax.psum(wf.reduce_by_id(ids, x * x, 3) + wf.segment_reduce(x, [0, 1, 2, 4], "max"), "i")
total = jax.shard_map(own, mesh=mesh, in_specs=P("i"), out_specs=P())
print(jax.jit(total)(x, ids).tolist(), jax.jit(jax.grad(lambda x: total(x, ids).sum()))(x).tolist())
print(jax.jit(wf.cumsum)(jax.device_put(x, NamedSharding(mesh, P("i")))).tolist()[-1])
with jax.set_mesh(jax.make_mesh((2,), ("i",), (jax.sharding.AxisType.Explicit,))):
    print(jax.jit(jax.grad(lambda x: wf.cumsum(x).sum()))(jax.device_put(x, P("i"))).tolist()[0])
step = jax.jit(lambda x: wf.cumsum(x @ x, 0))
queued = [step(jax.numpy.zeros((300, 300))) for _ in range(20)]
"""
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    finished = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True, timeout=120
    )
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.splitlines() == [
        "[49.0, 72.0, 39.0] [1.0, 3.0, 4.0, 7.0, 9.0, 11.0, 12.0, 15.0]",
        "28.0",
        "8.0",
    ]


def test_the_extremes_of_no_items_do_not_wrap_when_they_are_narrowed(jax):
    extremes = jax.jit(lambda x: wf.reduce_by_id([0, 0, 2], x, 3, ("min", "max"), dtype="i8"))
    least, greatest = extremes(np.int32([3, -1, 4]))
    assert (least.tolist(), greatest.tolist()) == ([-1, 2**31 - 1, 4], [3, -(2**31), 4])
