"""Seeded random calls of `warpfold.torch`, against the same calls of torch_scatter on the CPU."""

import inspect

import numpy as np
import pytest
from support.libraries import Lib, module

REDUCTIONS = ["sum", "add", "mean", "min", "max"]
SCATTERS = [f"scatter_{it}" for it in (*REDUCTIONS, "mul", "std", "logsumexp", "softmax", "log_softmax")]
SEGMENTS = [f"segment_{it}_{kind}" for it in REDUCTIONS for kind in ("csr", "coo")]
NAMES = ["scatter", "segment_csr", "segment_coo", "gather_csr", "gather_coo", *SCATTERS, *SEGMENTS]


@pytest.fixture
def theirs(torch):
    return module("torch_scatter")


def test_the_functions_and_their_parameters_are_the_same(theirs):
    ours = module("warpfold.torch")
    assert {it for it in theirs.__all__ if inspect.isfunction(getattr(theirs, it, None))} == set(NAMES)
    for name in NAMES:
        own, wanted = (inspect.signature(getattr(it, name)).parameters.values() for it in (ours, theirs))
        assert [(it.name, it.default) for it in own if it.name != "check"] == [(it.name, it.default) for it in wanted]


def draw(rng, name):
    """Gives `src`, the index or the offsets, and the other arguments."""
    shape = [int(it) for it in rng.integers(1, 6, rng.integers(1, 5))]
    dim, groups, options = int(rng.integers(len(shape))), int(rng.integers(1, 6)), {}
    is_composite = any(it in name for it in ("std", "logsumexp", "softmax"))
    if rng.random() < 0.1 and not is_composite and "gather" not in name:
        shape[rng.integers(len(shape))] = 0
    # An axis of length 1 is broadcast.
    lengths = [1 if rng.random() < 0.3 and name != "gather_coo" else it for it in shape]
    result = [*shape[:dim], groups, *shape[dim + 1 :]]
    if "scatter" in name:
        # Its mean and std count wrongly if the index is broadcast along the reduced axis.
        own = [shape[dim]] if dim == 0 or rng.random() < 0.4 else [*lengths[:dim], shape[dim]]
        own += lengths[dim + 1 : rng.integers(dim + 1, len(shape) + 1)] if len(own) > 1 or dim == 0 else []
        index, options["dim"] = rng.integers(0, groups, own), dim - int(rng.integers(2)) * len(shape)
    elif "coo" in name:
        index = np.sort(rng.integers(0, groups, [*lengths[:dim], shape[dim]]))
    else:
        index = np.sort(rng.integers(0, shape[dim] + 1, [*lengths[:dim], groups + 1]))
    if name == "gather_csr":
        # It leaves the items in no segment unset.
        index[..., 0], index[..., -1] = 0, shape[dim]
    shape, result = (result, shape) if "gather" in name else (shape, result)

    is_exact = rng.random() < 0.3 and not is_composite
    # Ties are common, but no item is 0, whose gradient its product loses.
    src, out = (rng.choice([-3, -2, -1, 1, 2], it) * (1 if is_exact else 0.75) for it in (shape, result))
    if name in ("scatter", "segment_csr", "segment_coo"):
        options["reduce"] = str(rng.choice(REDUCTIONS + ["mul"] * (name == "scatter")))
    if "csr" in name and "mean" in (name[8:12], options.get("reduce")):
        # Its gradient writes past its memory if the last items are in no segment.
        index[..., -1] = shape[dim]
    if name == "scatter_std":
        options["unbiased"], out = bool(rng.integers(2)), abs(out)
    if name in ("scatter_logsumexp", "scatter_log_softmax") and rng.random() < 0.3:
        options["eps"] = 0.01
    elif (choice := rng.random()) < 0.3 and "softmax" not in name and name != "gather_coo":
        options["out"] = out
    elif choice < 0.7 and "csr" not in name and "gather" not in name:
        options["dim_size"] = groups + 1
    # It starts a first segment from out[0], whatever its index. It skips a call on no items, unless that is a sum.
    if "segment" in name and "coo" in name and "out" in options:
        index[..., :1] = 0
    if src.size == 0 and ("csr" in name or "mul" in (name[-3:], options.get("reduce"))):
        return draw(rng, name) if "out" in options or "csr" not in name else (src, index, options)
    return src, index, options


def run(function, lib, src, index, options):
    """Gives `src` as a leaf, and the results with any `out`."""
    src = lib.put(src).requires_grad_(src.dtype.kind == "f" and src.size > 0)
    options = {key: lib.put(it) if key == "out" else it for key, it in options.items()}
    results = function(src, lib.put(index), **options)
    return src, [
        *(results if isinstance(results, tuple) else [results]),
        *([options["out"]] if "out" in options else []),
    ]


def compare(torch, theirs, name, lib, src, index, options, upstream):
    """Gives whether there were gradients to compare. Each exception here is a difference that the manual lists."""
    function, cpu, reduce = getattr(theirs, name), Lib("torch-cpu"), f"{name} {options.get('reduce')}"
    own_src, found = run(getattr(module("warpfold.torch"), name), lib, src, index, options)
    their_src, expected = run(function, cpu, src, index, options)
    if name == "scatter_logsumexp" and "out" in options:
        before = cpu.put(options["out"])
        counts = theirs.scatter_sum(torch.ones_like(their_src), cpu.put(index), options["dim"], 0 * before)
        expected = [torch.where(counts == 0, before, it.detach()) for it in expected]
    if "coo" in name and "out" in options and ("min" in reduce or "max" in reduce):
        found, expected = found[:1], [expected[0].detach()]
    torch.testing.assert_close(found, expected, check_device=False)
    if not expected[0].requires_grad:
        return False

    if "segment" in name:
        index = np.broadcast_to(index, (*src.shape[: index.ndim - 1], index.shape[-1]))
        their_src, expected = run(function, cpu, src, index, options)
    upstream = upstream.normal(size=expected[0].shape)
    (wanted,) = torch.autograd.grad(expected[0], their_src, cpu.put(upstream))
    if "segment" in name and "csr" in name:
        places = np.arange(src.shape[index.ndim - 1])
        is_outside = (places < index[..., :1]) | (places >= index[..., -1:])
        wanted[cpu.put(is_outside)] = 0
    (own,) = torch.autograd.grad(found[0], own_src, lib.put(upstream))
    torch.testing.assert_close(own.cpu(), wanted.nan_to_num(0) if name == "scatter_std" else wanted)
    return True


@pytest.mark.parametrize("device", ["torch-cpu", "torch-cuda"])
@pytest.mark.parametrize("name", NAMES)
def test_values_positions_and_gradients_agree(torch, theirs, name, device):
    rng, lib = np.random.default_rng(NAMES.index(name)), Lib(device)
    assert sum(compare(torch, theirs, name, lib, *draw(rng, name), rng) for _ in range(150)) > 50
