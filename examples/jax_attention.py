"""Trains two layers of graph attention in JAX, under `jit` and `grad`, with the same bits in every run.

From each node's degrees, they learn how many paths of two links start at it. Each entry (i, j) is a link from i to j.
"""

import argparse
import hashlib
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from matrices import Example

import warpfold as wf

WIDTH = 16


def attend(layer: Any, features: Any, links: wf.Segments, ends: Any) -> Any:
    """Gives each node its own features and a mix of its neighbours', by the softmax of a score for each link."""
    messages = features @ layer["message"]
    # `repeat` and a gather of warpfold's take the place of indexing, whose gradient would add in any order.
    own = wf.repeat(messages @ layer["own score"], links, size=len(ends))
    theirs = wf.segment_reduce(messages @ layer["their score"], jnp.arange(len(ends) + 1), gather=ends)
    shares = wf.segment_softmax(jax.nn.leaky_relu(own + theirs), links)
    return jnp.tanh(features @ layer["own"] + wf.segment_reduce(messages, links, gather=ends, weights=shares))


def loss(model: Any, features: Any, links: wf.Segments, ends: Any, targets: Any) -> Any:
    for layer in model["layers"]:
        features = attend(layer, features, links, ends)
    return wf.mean((features @ model["readout"] - targets) ** 2)


def step(model: Any, *graph: Any) -> tuple[Any, Any]:
    value, gradients = jax.value_and_grad(loss)(model, *graph)
    return jax.tree.map(lambda weights, gradient: weights - 0.01 * gradient, model, gradients), value


def new_model() -> Any:
    rng = np.random.default_rng(0)

    def weights(*shape: int) -> Any:
        return rng.normal(0, shape[0] ** -0.5, shape).astype("f4")

    layers = [
        {name: weights(inputs, WIDTH) for name in ("own", "message")}
        | {name: weights(WIDTH) for name in ("own score", "their score")}
        for inputs in (2, WIDTH)
    ]
    return {"layers": layers, "readout": weights(WIDTH)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100, help="of training (default: 100)")
    example = Example(parser)
    if example.options.steps < 1:
        example.error("there must be at least one step")
    jax.config.update("jax_platforms", "cpu" if example.xp is np else "cuda")

    offsets, ends = example.matrix.indptr, example.matrix.indices
    outgoing, incoming = np.diff(offsets), np.bincount(ends, minlength=len(offsets) - 1)
    paths = wf.segment_reduce(outgoing, offsets, gather=ends)
    features, targets = (jnp.log1p(jnp.asarray(it, "f4")) for it in (np.c_[incoming, outgoing], paths))
    graph = features, wf.Segments(jnp.asarray(offsets)), jnp.asarray(ends), targets

    model, losses, jitted = new_model(), [], jax.jit(step)
    for _ in range(example.options.steps):
        model, value = jitted(model, *graph)
        losses.append(float(value))
    digest = hashlib.sha256(b"".join(np.asarray(it).tobytes() for it in jax.tree.leaves(model)))
    print(f"the loss fell from {losses[0]:.3f} to {losses[-1]:.3f}, weights {digest.hexdigest()[:16]}")
    example.finish(example.xp.asarray(losses))
