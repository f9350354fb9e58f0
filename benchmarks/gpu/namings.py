"""The GPU's reductions over ranges, ids and keys."""

import functools
from collections.abc import Callable
from typing import Any

import cupy as cp

import warpfold as wf

from .. import answers, shapes
from ..race import LEVEL, Call, Row
from . import cub
from .card import COUNT, cub_library, torch, uniform_f32
from .reductions import LAWS, scratch

IDS = 2**26


def _ranges(law: shapes.Law, how: str, share: float | None, width: int = 1) -> Row:
    x = uniform_f32() if width == 1 else uniform_f32().reshape(-1, width)
    offsets = shapes.offsets_of(cp, law, len(x))
    begins, ends = offsets[:-1].copy(), offsets[1:].copy()
    if how == "with gaps":
        ends -= ends - begins > 1
    elif how == "overlapping":
        ends = cp.minimum(ends + 2, len(x))
    elif how == "shuffled":
        order = cp.argsort(cp.random.default_rng(2).random(len(begins)))
        begins, ends = begins[order], ends[order]
    expected = answers.segment_sums(cp, x, cp.stack([begins, ends], axis=1).ravel())[::2]
    out = cp.empty(expected.shape, "f4")
    peers: dict[str, Call] = {}
    if cub_library and width == 1:
        theirs = cp.empty_like(out)
        peers["CUB"] = cub.peer(cub_library, "range_sum_f32", theirs, x, theirs, begins, ends, len(out))

    def ours() -> Any:
        return wf.segment_reduce(x, wf.Segments.from_ranges(begins, ends, check=False), out=out)

    # Items in a gap need not move, and those of an overlap only once.
    traffic = min(x.nbytes, int((ends - begins).sum()) * 4 * width) + begins.nbytes + ends.nbytes + out.nbytes
    used = scratch(x, "sum", wf.Segments.from_ranges(begins, ends))
    return Row(ours, answers.close_to(cp, expected, 1e-4, 1e-3), peers, traffic, share, LEVEL, scratch=used)


def _by_key(law: shapes.Law) -> Row:
    x, offsets = uniform_f32(), cp.unique(shapes.offsets_of(cp, law, COUNT))
    keys, runs = answers.segment_ids(cp, offsets), len(offsets) - 1
    is_close = answers.close_to(cp, answers.segment_sums(cp, x, offsets), 1e-4, 1e-3)
    peers: dict[str, Call] = {}
    if cub_library:
        theirs = cp.empty(runs, "i4"), cp.empty(runs, "f4")
        arguments = (keys, theirs[0], x, theirs[1], cp.empty(1, "i4"), len(x))
        peers["CUB"] = cub.peer(cub_library, "by_key_f32", theirs, *arguments)

    def is_right(found: Any) -> bool:
        return bool(cp.array_equal(found[0], cp.arange(runs))) and is_close(found[1])

    return Row(lambda: wf.reduce_by_key(keys, x), is_right, peers, 2 * x.nbytes + 8 * runs, None, LEVEL)


def _shuffled_ids(bits: int, law: str) -> tuple[Any, Any, Any]:
    """Items, their ids, and the sum for each id."""
    x, ids = uniform_f32()[:IDS], shapes.labels(cp, cp.random.default_rng(3).random(IDS), 2**bits, law)
    return x, ids, cp.bincount(ids, x.astype("f8"), 2**bits)


def _grouping(bits: int, law: str) -> Row:
    x, ids, expected = _shuffled_ids(bits, law)
    peers: dict[str, Call] = {}
    if cub_library:
        order = cp.empty_like(ids)
        pairs = (ids, cp.empty_like(ids), cp.arange(IDS, dtype="i4"), order)
        peers["CUB"] = cub.peer(cub_library, "sort_pairs", order, *pairs, IDS, bits)
    return Row(
        lambda: wf.Segments.from_ids(ids, 2**bits),
        lambda segments: answers.close_to(cp, expected, 1e-4)(wf.segment_reduce(x, segments)),
        peers,
        speedups={"CUB": 1 / 1.5},
        is_peer_right=lambda order: bool(cp.array_equal(order, cp.argsort(ids))),
    )


def _grouped_sum(bits: int, law: str) -> Row:
    x, ids, expected = _shuffled_ids(bits, law)
    segments, out = wf.Segments.from_ids(ids, 2**bits), cp.empty(2**bits, "f4")
    row = Row(lambda: wf.segment_reduce(x, segments, out=out), answers.close_to(cp, expected, 1e-4))
    if torch:
        tensor, indices, theirs = torch.as_tensor(x), torch.as_tensor(ids), torch.as_tensor(cp.empty_like(out))

        def index_add(is_deterministic: bool) -> Any:
            torch.use_deterministic_algorithms(is_deterministic)
            try:
                return theirs.zero_().index_add_(0, indices, tensor)
            finally:
                torch.use_deterministic_algorithms(False)

        row.peers = {
            "PyTorch, deterministic": functools.partial(index_add, True),
            "PyTorch": functools.partial(index_add, False),
        }
        # They add in one chain.
        row.speedups, row.is_peer_right = {"PyTorch, deterministic": 1}, answers.close_to(cp, expected, 2e-2)
    return row


def rows() -> dict[str, Callable[[], Row]]:
    row = functools.partial
    rows: dict[str, Callable[[], Row]] = {
        "ranges, power law": row(_ranges, shapes.power_law, "end to end", 0.7),
        **{
            f"ranges, power law, {how}": row(_ranges, shapes.power_law, how, 0.7)
            for how in ("with gaps", "overlapping")
        },
        "ranges, power law, shuffled": row(_ranges, shapes.power_law, "shuffled", 0.7),
    }
    for name in ("0..8", "0..512", "0..2^21"):
        rows[f"ranges, {name}"] = row(_ranges, LAWS[name][0], "end to end", None)
    rows["ranges, 0..512, shuffled"] = row(_ranges, LAWS["0..512"][0], "shuffled", None)
    rows |= {f"ranges, power law, {n} wide": row(_ranges, shapes.power_law, "end to end", None, n) for n in (4, 64)}
    rows |= {f"by key, {name}": row(_by_key, law) for name, (law, _) in LAWS.items()}
    for bits, law in [(8, "uniform"), (16, "uniform"), (20, "uniform"), (20, "power law"), (26, "uniform")]:
        rows[f"grouping, 2^{bits} ids, {law}"] = row(_grouping, bits, law)
        rows[f"grouped sum, 2^{bits} ids, {law}"] = row(_grouped_sum, bits, law)
    return rows
