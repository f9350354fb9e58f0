"""Jitted calls on JAX's arrays on the card, each with its gradient, beside JAX's own segment functions."""

import functools
import importlib.metadata
import os
from collections.abc import Callable
from typing import Any

import numpy as np

import warpfold as wf

from .race import LEVEL, Call, Row

# The items, the numbers in each, and the groups.
SHAPES = [(10**4, 1, 10**3), (10**7, 1, 10**3), (10**7, 1, 10**5), (10**6, 64, 10**5)]
REPEATABLE = {"JAX, deterministic": 1.0}
# A contestant queues this many steps, so that joining XLA's stream to the clock's is a small part of its time.
STEPS = 10


def _jax() -> Any:
    # JAX would take most of the card from the other rows.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    return importlib.import_module("jax")


def _row(ours: Callable[..., Any], theirs: Callable[..., Any], x: Any, *others: Any, speedups: dict[str, float]) -> Row:
    """Each function takes `x` and the `others`. The result's gradient is an argument, so XLA cannot fold it."""
    jax = _jax()
    upstream = np.random.default_rng(1).random(jax.eval_shape(theirs, x, *others).shape, "f4")
    arguments = jax.device_put((upstream, x, *others))

    def contestant(function: Callable[..., Any], **options: Any) -> Call:
        def step(upstream: Any, x: Any, *others: Any) -> Any:
            result, back = jax.vjp(lambda x: function(x, *others), x)
            return result, *back(upstream)

        compiled = jax.jit(step, compiler_options=options)

        def call() -> Any:
            for _ in range(STEPS):
                results = compiled(*arguments)
            # The clock's stream, which is DLPack's stream 1, must wait for XLA's.
            results[-1].__dlpack__(stream=1)
            return results

        return call

    peers = {"JAX": contestant(theirs), "JAX, deterministic": contestant(theirs, xla_gpu_deterministic_ops=True)}
    expected = jax.device_get(peers["JAX"]())

    def is_right(found: Any) -> bool:
        return all(np.allclose(own, right, 1e-3, 1e-5) for own, right in zip(found, expected, strict=True))

    return Row(contestant(ours), is_right, peers, speedups=speedups)


def _by_id(op: str, items: int, width: int, groups: int) -> Row:
    """No two items of a column tie, since JAX shares such a gradient."""
    rng, theirs = np.random.default_rng(0), getattr(_jax().ops, f"segment_{op}")
    x = (rng.permutation(items)[:, None] + np.arange(width)).astype("f4") / np.float32(2**24)
    speedups = LEVEL if (op, items, width, groups) == ("sum", *SHAPES[2]) else REPEATABLE if items >= 10**6 else {}
    return _row(
        lambda x, ids: wf.reduce_by_id(ids, x, groups, op),
        lambda x, ids: theirs(x, ids, groups),
        x[:, 0] if width == 1 else x,
        rng.integers(0, groups, items, "i4"),
        speedups=speedups,
    )


def _attention(edges: int = 4 * 10**6, width: int = 64, nodes: int = 10**5) -> Row:
    """Each node sums its neighbours' features, by the softmax of a score. The edges are sorted by their targets."""
    jax, rng = _jax(), np.random.default_rng(0)
    sources, targets = rng.integers(0, nodes, edges, "i4"), np.sort(rng.integers(0, nodes, edges, "i4"))

    def ours(x: Any, sources: Any, _: Any, offsets: Any) -> Any:
        shares = wf.segment_softmax(x[:, 0][sources], offsets)
        return wf.segment_reduce(x, offsets, gather=sources, weights=shares)

    def theirs(x: Any, sources: Any, targets: Any, _: Any) -> Any:
        scores, options = x[:, 0][sources], {"num_segments": nodes, "indices_are_sorted": True}
        greatest = jax.ops.segment_max(jax.lax.stop_gradient(scores), targets, **options)
        powers = jax.numpy.exp(scores - greatest[targets])
        shares = powers / jax.ops.segment_sum(powers, targets, **options)[targets]
        return jax.ops.segment_sum(x[sources] * shares[:, None], targets, **options)

    offsets = np.searchsorted(targets, np.arange(nodes + 1)).astype("i4")
    return _row(ours, theirs, rng.random((nodes, width), "f4"), sources, targets, offsets, speedups=LEVEL)


def rows() -> dict[str, Callable[[], Row]]:
    """There are none unless JAX has its plugin for CUDA."""
    if not any(it.name.startswith("xla_cuda") for it in importlib.metadata.entry_points(group="jax_plugins")):
        return {}
    rows: dict[str, Callable[[], Row]] = {f"jitted: {STEPS} steps of attention over 4,000,000 edges x 64": _attention}
    for op, shapes in (("sum", SHAPES), ("max", SHAPES[2:3])):
        for shape in shapes:
            name = "jitted: {} steps of {} by id of {:,} x {} to {:,}".format(STEPS, op, *shape)
            rows[name] = functools.partial(_by_id, op, *shape)
    return rows
