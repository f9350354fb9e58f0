"""Calls whose results have a known size, for JAX to trace. Each is a function of `Inputs`, of NumPy's or of JAX's."""

from typing import Any, NamedTuple

import numpy as np

import warpfold as wf

from .libraries import module


def quick_jax():
    """Yields JAX for a fixture, with most of XLA's optimisations off, since compiling takes most of a test's time."""
    jax = module("jax")
    jax.config.update("jax_disable_most_optimizations", jax.default_backend() == "cpu")
    yield jax
    jax.config.update("jax_disable_most_optimizations", False)


class Inputs(NamedTuple):
    # Two lists of 12 floats, and 12 rows of 3. No two tie.
    x: Any
    y: Any
    rows: Any
    # For 4 segments. The offsets leave out items at both ends, and two ids are out of range.
    offsets: Any
    ids: Any
    # 12 indices from 0 to 3.
    picks: Any


def inputs(seed=0, dtype="f4"):
    rng = np.random.default_rng(seed)
    x, y, *columns = (rng.permutation(60).reshape(5, 12) / 40 + 0.5).astype(dtype)
    cuts = np.sort(rng.integers(3, 9, 2))
    offsets, ids = [1, cuts[0], cuts[0], cuts[1], 11], rng.permutation([0, 0, 0, 1, 1, 1, 3, 3, 3, 3, -1, 4])
    return Inputs(x, y, np.stack(columns, 1), *(np.array(it, "i4") for it in (offsets, ids, rng.integers(0, 4, 12))))


def groups(at):
    return wf.Segments.from_ids(at.ids, 4, drop=True)


def matrix(at):
    return wf.CSR(at.offsets, at.picks, at.y, shape=(4, 12))


def filled(results):
    """Makes the kept segments of a filter an array."""
    return results[0], results[1].offsets, *results[2:]


@wf.operator(identity=0)
def larger(a, b):
    return wf.where(a > b, a, b)


OPS = "sum", "reproducible_sum", "mean", "prod", "min", "max", "first", "last", "logsumexp"
ALL_OPS = *OPS, "var", "std"

DIFFERENTIABLE = {
    "reduce": lambda at: (wf.reduce(at.rows, ALL_OPS, axis=0), wf.sum(at.rows, 1, keepdims=True), wf.max(at.rows)),
    "reduce, options": lambda at: (wf.var(at.rows, 1, ddof=1), wf.reduce(at.x, ("prod", "max"), initial=(2, 9))),
    "scan": lambda at: (wf.scan(at.x, OPS), wf.cumsum(at.rows), wf.cumprod(at.rows, 1, exclusive=True, reverse=True)),
    "segment_scan": lambda at: (
        wf.segment_scan(at.rows, at.offsets, ("sum", "prod"), exclusive=True, reverse=True, skipna=True),
        wf.segment_scan(at.x, groups(at), ("sum", "prod")),
        wf.segment_scan(at.x, wf.Segments.from_ids(at.picks, 4), ("mean", "max")),
    ),
    "segment_reduce": lambda at: wf.segment_reduce(at.x, at.offsets, ALL_OPS, empty=0),
    "segment_reduce, gather": lambda at: (
        wf.segment_reduce(at.rows, at.offsets, ("sum", "mean", "max"), gather=at.picks, weights=at.y, empty=0),
        wf.segment_reduce(at.rows.T, groups(at), axis=1, weights=at.rows.T),
    ),
    "reduce_by_id": lambda at: wf.reduce_by_id(at.ids, at.rows, 4, ALL_OPS, drop=True, empty=0),
    "reduce_by_id, gather": lambda at: wf.reduce_by_id(at.ids, at.rows, 4, drop=True, gather=at.picks, weights=at.y),
    "softmax": lambda at: (
        wf.softmax(at.rows, 0),
        wf.softmax(at.rows, log=True),
        wf.segment_softmax(at.rows, at.offsets),
        wf.segment_softmax(at.x, groups(at), log=True),
    ),
    "linear_recurrence": lambda at: (
        wf.linear_recurrence(at.y[:, None], at.rows, initial=at.x[:3]),
        wf.linear_recurrence(0.5, at.rows, 1, initial=2.0, reverse=True),
        wf.linear_recurrence(at.y, at.x, segments=at.offsets, initial=at.x[:4], reverse=True),
    ),
    "spmv": lambda at: (wf.spmv(matrix(at), at.x, alpha=2), matrix(at) @ at.rows, matrix(at).T @ at.x[:4]),
    "from_coo": lambda at: wf.CSR.from_coo(at.picks, at.picks[::-1], at.y, shape=(4, 12)) @ at.x,
    "sort": lambda at: (
        wf.sort(at.rows, 0, descending=True),
        wf.sort(at.rows, None),
        wf.sort_by_key((at.picks, at.x), (at.rows, at.ids)),
        wf.segment_sort(at.x, at.offsets),
    ),
    "topk": lambda at: (wf.topk(at.rows, 2), wf.topk(at.rows, 2, None), wf.segment_topk(at.x, groups(at), 2, empty=0)),
    "quantile": lambda at: (
        wf.quantile(at.rows, [0.1, 0.6], 0),
        wf.median(at.rows, keepdims=True),
        wf.segment_quantile(at.x, groups(at), 0.3)[:2],
    ),
    "compress": lambda at: (
        wf.compress(at.picks > 1, at.rows.T, 1, size=8, fill_value=7, return_size=True),
        wf.compress(lambda a, b: a > b, (at.x, at.y), size=5),
        filled(wf.segment_compress(at.picks, at.x, at.offsets, size=12)),
        wf.partition_by(at.picks > 1, at.rows),
    ),
    "repeat": lambda at: (
        wf.repeat(at.rows, at.picks, 0, size=20),
        wf.repeat(at.rows, 2),
        wf.repeat(at.rows[:4], groups(at), fill_value=7),
        wf.run_lengths(wf.repeat(at.x, 2), size=14),
    ),
    "merge": lambda at: (
        wf.merge(wf.sort(at.x), wf.sort(at.y)),
        wf.merge_by_key(at.offsets, (at.y[:5], at.x[:5]), at.offsets[:2], (at.y[5:7], np.ones(2, at.x.dtype))),
    ),
}

OTHERS = {
    "positions": lambda at: (
        wf.reduce(at.rows, ("argmax", "count", "any"), axis=0),
        wf.argsort((at.picks, at.x)),
        wf.segment_argsort(at.x, at.offsets),
        wf.searchsorted(at.offsets, at.ids, "right"),
        wf.flatnonzero(at.picks, size=12, fill_value=-1),
    ),
    "integers": lambda at: (
        wf.sum(at.picks.astype("u1")),
        wf.mean(at.picks),
        wf.cumsum(at.picks > 1),
        wf.reduce_by_id(at.picks.astype("i1"), at.ids, 4, "min"),
        wf.segment_reduce(at.x, at.offsets.astype("i2"), dtype="f2"),
    ),
    "functions": lambda at: (
        wf.sum((at.x, at.y), map=lambda a, b: wf.exp(a) * b + np.float32(1)),
        wf.segment_scan(at.x, at.offsets, larger),
        wf.reduce(at.rows, axis=1, gather=(at.picks, at.picks[::-1]), map=lambda a, b: a * b),
        wf.spmv(matrix(at), at.x, semiring=wf.Semiring(larger, lambda entry, item: entry + item)),
        wf.spmv(matrix(at), at.x, semiring="min_plus"),
    ),
    "formats": lambda at: (
        wf.segment_reduce(at.x, wf.Segments.from_lengths(at.picks[:4])),
        wf.segment_reduce(at.x, wf.Segments.from_starts(at.offsets, 12)),
        wf.segment_reduce(at.x, wf.Segments.from_ranges(at.offsets[:3], at.offsets[2:])),
        wf.segment_reduce(at.x[:4], [0, 5, 12], gather=wf.Segments.from_ids(at.picks, 4)),
        [getattr(groups(at), it) for it in ("offsets", "lengths", "order", "ids")],
    ),
    "keys": lambda at: (
        wf.unique(at.ids, return_index=True, return_inverse=True, return_counts=True, size=6, return_size=True),
        wf.reduce_by_key(at.picks, at.x, ("sum", "max"), size=12),
    ),
    "rolling": lambda at: (wf.rolling(at.rows, 3, "mean"), wf.rolling(at.x, 2, segments=at.offsets, min_periods=1)),
    "histograms": lambda at: (
        wf.histogram(at.x, 4, (0.5, 2), weights=at.y),
        wf.histogram(at.rows, [0.5, 1, 2], axis=0, density=True),
        wf.histogram(at.x, at.offsets.astype(at.x.dtype) / 4),
        wf.histogramdd((at.x, at.y), [2, [0, 1, 3]], [(0, 2), None]),
        wf.bincount(at.picks, at.y, length=3),
    ),
}

CALLS = DIFFERENTIABLE | OTHERS


def assert_close(jax, found, expected, tolerance=1e-5):
    """`found` must be JAX's arrays, nested as `expected` is, and of its types as JAX narrows them."""
    assert jax.tree.structure(found) == jax.tree.structure(expected)
    for own, right in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert isinstance(own, jax.Array)
        assert (own.shape, own.dtype) == (right.shape, jax.dtypes.canonicalize_dtype(right.dtype))
        np.testing.assert_allclose(np.asarray(own, complex), np.asarray(right, complex), tolerance, tolerance)
