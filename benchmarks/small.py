"""Small calls on PyTorch's tensors, on any device, where the host's time decides. Each allocates its result."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import warpfold as wf

from . import shapes
from .race import LEVEL, Call, Row

BITS = (12, 16, 20)
# The rows and the columns of the items of a call that has a gradient.
ROWS, FEATURES = 10_000, 64
GROUPS = 1024


def _uniform(device: str, *shape: int) -> Any:
    return torch.rand(shape, generator=torch.Generator().manual_seed(len(shape))).to(device)


def _offsets(device: str, count: int, longest: int) -> Any:
    return torch.as_tensor(shapes.offsets_of(np, shapes.uniform(longest), count), dtype=torch.int64, device=device)


def _close_to(*expected: Any) -> Callable[[Any], bool]:
    def is_right(found: Any) -> bool:
        pairs = zip(found if isinstance(found, tuple) else (found,), expected, strict=True)
        return all(torch.allclose(own.double(), right.double(), rtol=1e-3, atol=1e-4) for own, right in pairs)

    return is_right


def _whole(name: str, device: str, count: int) -> Row:
    x, ours, theirs = _uniform(device, count), getattr(wf, name), getattr(torch, name)
    if name == "cumsum":
        return Row(lambda: ours(x), _close_to(theirs(x.double(), 0)), {"PyTorch": lambda: theirs(x, 0)}, speedups=LEVEL)
    return Row(lambda: ours(x), _close_to(theirs(x.double())), {"PyTorch": lambda: theirs(x)}, speedups=LEVEL)


def _histogram(device: str, count: int) -> Row:
    x = _uniform(device, count)
    is_right = _close_to(torch.bincount((x * 128).long(), minlength=128))
    peers: dict[str, Call] = {"PyTorch": lambda: torch.histc(x, 128, 0, 1)}
    return Row(lambda: wf.histogram(x, 128, (0, 1))[0], is_right, peers, speedups=LEVEL)


def _sort(name: str, device: str, count: int) -> Row:
    x, ours, theirs = _uniform(device, count), getattr(wf, name), getattr(torch, name)
    peers: dict[str, Call] = {"PyTorch": lambda: theirs(x, stable=True)}
    # PyTorch's sort gives the indices too.
    expected = x.sort(stable=True)[name == "argsort"]
    row = Row(lambda: ours(x), lambda found: torch.equal(found, expected), peers, speedups=LEVEL)
    row.is_peer_right = lambda found: row.is_right(found.values if name == "sort" else found)
    return row


def _moved(name: str, device: str, count: int) -> Row:
    x, lengths = _uniform(device, count), _offsets(device, count, 8).diff()
    flags, rows, table = x < 0.5, x[: len(lengths)], x.sort().values
    runs = rows.repeat_interleave(lengths)
    calls: dict[str, tuple[Call, Call]] = {
        "compress": (lambda: wf.compress(flags, x), lambda: x[flags]),
        "flatnonzero": (lambda: wf.flatnonzero(flags), lambda: flags.nonzero()[:, 0]),
        "run_lengths": (lambda: wf.run_lengths(runs), lambda: torch.unique_consecutive(runs, return_counts=True)),
        "repeat": (lambda: wf.repeat(rows, lengths), lambda: rows.repeat_interleave(lengths)),
        "searchsorted": (lambda: wf.searchsorted(table, x), lambda: torch.searchsorted(table, x)),
        "merge": (lambda: wf.merge(table, table), lambda: torch.cat([table, table]).sort().values),
    }
    ours, theirs = calls[name]
    expected = answer if isinstance(answer := theirs(), tuple) else (answer,)

    def is_right(found: Any) -> bool:
        return all(map(torch.equal, found if isinstance(found, tuple) else (found,), expected))

    return Row(ours, is_right, {"PyTorch": theirs}, speedups=LEVEL)


def _summarised(name: str, device: str, count: int) -> Row:
    x = _uniform(device, count)
    ids = (x * GROUPS).long()
    calls: dict[str, tuple[Call, Call]] = {
        "reduce_by_id": (
            lambda: wf.reduce_by_id(ids, x, GROUPS, check=False),
            lambda: x.new_zeros(GROUPS).index_add_(0, ids, x),
        ),
        "topk": (lambda: wf.topk(x, 10)[0], lambda: x.topk(10).values),
        "median": (lambda: wf.quantile(x, 0.5, method="lower"), x.median),
        "unique": (lambda: wf.unique(ids, return_inverse=True), lambda: torch.unique(ids, return_inverse=True)),
    }
    ours, theirs = calls[name]
    expected = answer if isinstance(answer := theirs(), tuple) else (answer,)
    return Row(ours, _close_to(*expected), {"PyTorch": theirs}, speedups=LEVEL)


def _ragged(is_kept: bool, device: str, count: int) -> Row:
    x, offsets = _uniform(device, count), _offsets(device, count, 64)
    segments = wf.Segments(offsets) if is_kept else offsets
    is_right = _close_to(torch.segment_reduce(x.double(), "sum", offsets=offsets))
    peers: dict[str, Call] = {"PyTorch": lambda: torch.segment_reduce(x, "sum", offsets=offsets, unsafe=True)}
    return Row(lambda: wf.segment_reduce(x, segments), is_right, peers, speedups=LEVEL if is_kept else {"any": 1 / 1.6})


def _with_gradient(op: str, is_gathered: bool, check: bool, device: str) -> Row:
    """The offsets and the indices are raw, so each step groups the indices, and with `check` checks both."""
    x, offsets = _uniform(device, ROWS, FEATURES).requires_grad_(), _offsets(device, ROWS, 16)
    gather = (_uniform(device, ROWS) * ROWS).long() if is_gathered else None
    upstream = _uniform(device, len(offsets) - 1, FEATURES)

    def step(forward: Call) -> Call:
        return lambda: torch.autograd.grad(forward(), x, upstream)

    def in_torch(items: Call) -> Call:
        return step(lambda: torch.segment_reduce(items(), op, offsets=offsets, unsafe=True))

    peers = {"PyTorch": in_torch(lambda: x[gather] if is_gathered else x)}
    if is_gathered:
        peers["PyTorch index_select"] = in_torch(lambda: x.index_select(0, gather))
    ours = step(lambda: wf.segment_reduce(x, offsets, op, gather=gather, check=check))
    return Row(ours, _close_to(*peers["PyTorch"]()), peers, speedups={"any": 1 / 1.25})


def _with_option(name: str, device: str) -> Row:
    x = _uniform(device, 2**12)
    ours, answer = {
        "a map": (lambda: wf.sum(x, map=lambda item: item * item), ((x * x).sum(),)),
        "a tuple of operators": (lambda: wf.reduce(x, ("min", "max")), x.aminmax()),
        "skipna": (lambda: wf.sum(x, skipna=True), (x.sum(),)),
    }[name]
    return Row(ours, _close_to(*answer), {"a plain sum": lambda: wf.sum(x)}, is_peer_right=_close_to(x.sum()))


def _under_default_device(device: str) -> Row:
    """Entering the mode takes longer than a call, so each contestant makes 100 calls within it."""
    x = _uniform(device, 2**12)

    def hundred(call: Callable[[Any], Any]) -> Any:
        with torch.device(device):
            return [call(x) for _ in range(100)][-1]

    return Row(lambda: hundred(wf.sum), _close_to(x.sum()), {"PyTorch": lambda: hundred(torch.sum)}, speedups=LEVEL)


def rows(device: str) -> dict[str, Callable[[], Row]]:
    row = functools.partial
    sized: dict[str, Callable[[str, int], Row]] = {
        **{name: row(_whole, name) for name in ("sum", "argmax", "cumsum")},
        "histogram": _histogram,
        **{name: row(_sort, name) for name in ("sort", "argsort")},
        **{
            name: row(_moved, name)
            for name in ("compress", "flatnonzero", "run_lengths", "repeat", "searchsorted", "merge")
        },
        **{name: row(_summarised, name) for name in ("reduce_by_id", "unique", "topk", "median")},
        "ragged sum, kept segments": row(_ragged, True),
        "ragged sum, checked offsets": row(_ragged, False),
    }
    rows: dict[str, Callable[[], Row]] = {
        f"small {name}, 2^{bits} items": row(make, device, 2**bits) for name, make in sized.items() for bits in BITS
    }
    for check, checked in ((False, "unchecked"), (True, "checked")):
        rows[f"small gather and ragged sum with gradient, {checked}"] = row(_with_gradient, "sum", True, check, device)
        rows[f"small ragged max with gradient, {checked}"] = row(_with_gradient, "max", False, check, device)
    rows |= {
        f"small call with {it}": row(_with_option, it, device) for it in ("a map", "a tuple of operators", "skipna")
    }
    return rows | {"small sums under a default device, 100 calls": row(_under_default_device, device)}
