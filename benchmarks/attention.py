"""A graph-attention layer, forward and backward, in warpfold and in plain PyTorch."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

import warpfold as wf
from warpfold.torch import gather_coo

from .race import Row

FEATURES = 128


class Edges(NamedTuple):
    """Sorted by their targets."""

    offsets: Any
    sources: Any
    targets: Any


# From the nodes' features, as [nodes, heads, features], and their scores as sources and as targets.
Attend = Callable[[Edges, Any, Any, Any], Any]


def _in_warpfold(edges: Edges, features: Any, as_source: Any, as_target: Any) -> Any:
    scores = torch.nn.functional.leaky_relu(gather_coo(as_source, edges.sources) + gather_coo(as_target, edges.targets))
    segments = wf.Segments(edges.offsets, check=False)
    shares = wf.segment_softmax(scores, segments)
    return wf.segment_reduce(features, segments, gather=edges.sources, weights=shares[..., None], check=False)


def _in_torch(reduce: Callable[..., Any], edges: Edges, features: Any, as_source: Any, as_target: Any) -> Any:
    scores = torch.nn.functional.leaky_relu(as_source[edges.sources] + as_target[edges.targets])
    powers = (scores - reduce(edges, scores.detach(), "max")[edges.targets]).exp()
    shares = powers / reduce(edges, powers, "sum")[edges.targets]
    return reduce(edges, features[edges.sources] * shares[..., None], "sum")


def _by_index(edges: Edges, items: Any, op: str) -> Any:
    results = items.new_zeros(len(edges.offsets) - 1, *items.shape[1:])
    if op == "sum":
        return results.index_add(0, edges.targets, items)
    return results.scatter_reduce(0, edges.targets[:, None].expand_as(items), items, "amax", include_self=False)


def _by_offsets(edges: Edges, items: Any, op: str) -> Any:
    return torch.segment_reduce(items, op, offsets=edges.offsets, unsafe=True)


def _step(attend: Attend, edges: Edges, leaves: list[Any], is_deterministic: bool) -> list[Any]:
    """The layer's result, and the gradient of each leaf."""
    x, weight, scoring = leaves
    torch.use_deterministic_algorithms(is_deterministic, warn_only=True)
    try:
        features = (x @ weight).unflatten(1, scoring.shape[1:])
        result = attend(edges, features, *((features * own).sum(-1) for own in scoring))
        return [result.detach(), *torch.autograd.grad(result, leaves, x.detach().view_as(result))]
    finally:
        torch.use_deterministic_algorithms(False)


def row(offsets: Any, sources: Any, heads: int) -> Row:
    """Nothing is kept from one step to the next: warpfold groups the sources in each."""
    offsets, sources = offsets.long(), sources.long()
    edges = Edges(offsets, sources, torch.repeat_interleave(offsets.diff()))
    torch.manual_seed(0)
    torch.utils.deterministic.fill_uninitialized_memory = False
    shapes = [(len(offsets) - 1, FEATURES), (FEATURES, FEATURES), (2, heads, FEATURES // heads)]
    leaves = [
        (torch.randn(it, device=offsets.device) / (10 if at else 1)).requires_grad_() for at, it in enumerate(shapes)
    ]
    by_index, by_offsets = (functools.partial(_in_torch, it) for it in (_by_index, _by_offsets))
    expected = _step(by_index, edges, [it.detach().double().requires_grad_() for it in leaves], False)

    def close(rtol: float) -> Callable[[Any], bool]:
        return lambda found: all((a - b).norm() <= rtol * b.norm() for a, b in zip(found, expected, strict=True))

    def step(attend: Attend, is_deterministic: bool) -> Callable[[], Any]:
        return functools.partial(_step, attend, edges, leaves, is_deterministic)

    peers = {
        "PyTorch index_add": step(by_index, True),
        "PyTorch segment_reduce": step(by_offsets, True),
        "PyTorch atomics": step(by_index, False),
    }
    speedups = {"PyTorch index_add": 2.0, "PyTorch segment_reduce": 2.0}
    return Row(step(_in_warpfold, False), close(1e-3), peers, speedups=speedups, is_peer_right=close(1e-1))
