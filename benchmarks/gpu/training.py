"""What a training step does on PyTorch's tensors: scatters and recurrences with their gradients, and edges' scores."""

import functools
from collections.abc import Callable
from typing import Any

import torch

import warpfold as wf
from warpfold.torch import scatter

from ..race import Call, Row

# The edges, the features of each, and the nodes.
GRAPHS = [(10**4, 64, 10**3), (10**6, 128, 10**5), (10**7, 1, 10**4), (10**7, 1, 10**5), (10**7, 1, 10**6)]
SEQUENCES = (16, 4096, 1536)


def _uniform(*shape: int, dtype: Any = torch.float32) -> Any:
    return torch.rand(shape, device="cuda").to(dtype)


def _close_to(expected: Any, tolerance: float) -> Callable[[Any], bool]:
    return lambda found: all(
        torch.allclose(own.double(), right.double(), tolerance, tolerance)
        for own, right in zip(found, expected, strict=True)
    )


def _scatter(op: str, edges: int, features: int, nodes: int, check: bool) -> Row:
    """Nothing is kept of the index between steps. No two items tie, since PyTorch shares such a gradient."""
    torch.manual_seed(0)
    x = ((1 + _uniform(edges, features).argsort(0)) / 2**24).requires_grad_()
    x = x.detach().squeeze(1).requires_grad_() if features == 1 else x
    index, upstream = torch.randint(nodes, (edges,), device="cuda"), _uniform(nodes, *x.shape[1:])

    def step(forward: Call) -> Call:
        return lambda: (result := forward(), *torch.autograd.grad(result, x, upstream))

    def each() -> Any:
        return index.view(-1, *[1] * (x.ndim - 1)).expand_as(x)

    forwards: dict[str, Call] = {
        "PyTorch scatter_add": lambda: x.new_zeros(upstream.shape).scatter_add_(0, each(), x),
        "PyTorch index_add": lambda: x.new_zeros(upstream.shape).index_add_(0, index, x),
    }
    if op == "max":
        forwards = {
            "PyTorch scatter_reduce": lambda: x.new_zeros(upstream.shape).scatter_reduce_(
                0, each(), x, "amax", include_self=False
            )
        }
    peers = {name: step(it) for name, it in forwards.items()}
    ours = step(lambda: scatter(x, index, 0, dim_size=nodes, reduce=op, check=check))
    speedups = {"any": 1 / 1.5 if edges < 10**6 else 1} if check else {}
    return Row(ours, _close_to(next(iter(peers.values()))(), 1e-4), peers, speedups=speedups)


def _stepped(a: Any, b: Any, axis: int) -> Any:
    states, state = [], 0
    for factor, term in zip(a.double().unbind(axis), b.double().unbind(axis), strict=True):
        states.append(state := factor * state + term)
    return torch.stack(states, axis)


def _recurrence(axis: int, is_backward: bool, dtype: Any) -> Row:
    """A loop checks the last of the batch."""
    a, b, upstream = (_uniform(*SEQUENCES, dtype=dtype) for _ in range(3))
    leaves = [it[-1:].clone().requires_grad_() for it in (a, b)]
    states, tolerance = _stepped(leaves[0], leaves[1], axis), 1e-5 if dtype == torch.float32 else 2e-2
    is_right = _close_to(
        torch.autograd.grad(states, leaves, upstream[-1:].double()) if is_backward else [states], tolerance
    )
    ours: Call = lambda: [wf.linear_recurrence(a, b, axis)]  # noqa: E731
    if is_backward:
        result = wf.linear_recurrence(a.requires_grad_(), b.requires_grad_(), axis)
        ours = functools.partial(torch.autograd.grad, result, (a, b), upstream, retain_graph=True)
    traffic, share = a.nbytes * (5 if is_backward else 3), 0.8 if dtype == torch.float32 else None
    return Row(ours, lambda found: is_right([it[-1:] for it in found]), {}, traffic, share, ceiling="copy")


def _scores() -> Row:
    """The dot product of 64 features at both ends of each of 4 million edges, which are sorted by one end."""
    x, ends = _uniform(10**5, 64), torch.randint(10**5, (2, 4 * 10**6), device="cuda")
    gather = ends[0].sort().values, ends[1]
    peers: dict[str, Call] = {"PyTorch": lambda: [(x[gather[0]] * x[gather[1]]).sum(1)]}

    def ours() -> Any:
        return [wf.reduce(x, axis=1, gather=gather, map=lambda a, b: a * b)]

    return Row(ours, _close_to(peers["PyTorch"](), 1e-5), peers)


def rows() -> dict[str, Callable[[], Row]]:
    row = functools.partial
    rows: dict[str, Callable[[], Row]] = {"training: scores of edges, by two gathers": _scores}
    for op in ("sum", "max"):
        for graph in GRAPHS:
            name = "training: scatter {} of {:,} x {} to {:,}".format(op, *graph)
            rows |= {name + ("" if it else ", unchecked"): row(_scatter, op, *graph, it) for it in (True, False)}
    for name, dtype in (("f32", torch.float32), ("bf16", torch.bfloat16)):
        for axis in (1, 2):
            for way in ("forward", "backward"):
                rows[f"training: recurrence {name}, axis {axis}, {way}"] = row(
                    _recurrence, axis, way == "backward", dtype
                )
    return rows
