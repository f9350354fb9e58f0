"""The GPU's top k and medians."""

import functools
from collections.abc import Callable
from typing import Any

import cupy as cp

import warpfold as wf

from ... import answers, shapes
from ...race import LEVEL, Call, Row
from .. import cub
from ..card import COUNT, cub_library, torch, uniform_f32
from .sorts import KEYS, RAGGED

# All but the first are meant to defeat a sample.
ITEMS: dict[str, Callable[[int], Any]] = {
    "normal": KEYS["normal f32"],
    "ascending": KEYS["sorted f32"],
    "all equal": lambda count: cp.ones(count, "f4"),
    "half -inf": lambda count: cp.where(uniform_f32()[:count] < 0.5, cp.float32(-cp.inf), ITEMS["normal"](count)),
    "periodic": lambda count: cp.tile(ITEMS["normal"](1024), count // 1024),
}


def _is_top(x: Any, k: int) -> Callable[[Any], bool]:
    """Holds the values to a sort's, and checks that the indices name them and rise among ties."""
    expected = -cp.sort(-x)[:, :k].copy()

    def is_right(found: Any) -> bool:
        values, indices = (it.reshape(-1, k) for it in found)
        are_in_order = (values[:, 1:] < values[:, :-1]) | (indices[:, 1:] > indices[:, :-1])
        # The last one taken of the least value must be no later than need be.
        ties = (x == values[:, -1:]) & (cp.arange(x.shape[1], dtype="i4") <= indices[:, -1:])
        are_first = ties.sum(1) == (values == values[:, -1:]).sum(1)
        are_named = cp.take_along_axis(x, indices, 1) == values
        return all(bool(it.all()) for it in (values == expected, are_named, are_in_order, are_first))

    return is_right


def _top(k: int, rows: int, length: int, items: str = "normal", **targets: Any) -> Row:
    x = ITEMS[items](rows * length).reshape(rows, length)
    out, peers = (cp.empty((rows, k), "f4"), cp.empty((rows, k), "i8")), dict[str, Call]()
    row = Row(lambda: wf.topk(x, k, out=out), _is_top(x, k), peers, x.nbytes + 12 * rows * k, **targets)
    if items != "normal":
        room = cp.empty_like(x)
        peers["our sort"] = lambda: wf.sort(x, descending=True, out=room)[:, :k]
    elif torch:
        tensor = torch.from_dlpack(x)
        peers["PyTorch"] = lambda: tensor.topk(k).values
    if cub_library and rows == 1 and length == COUNT and items == "normal":
        values = cp.empty((1, k), "f4")
        peers["CUB, unsorted"] = cub.peer(cub_library, "topk_f32", values, x, values, cp.empty(k, "i4"), length, k)
    # The peers' ties vary, and CUB's values are in no order.
    row.is_peer_right = lambda values: bool((cp.sort(cp.asarray(values)) == cp.sort(out[0])).all())
    return row


def _middle(ordered: Any, starts: Any, lengths: Any) -> Any:
    last = len(ordered) - 1
    lower, upper = (ordered[cp.minimum(starts + it // 2, last)].astype("f8") for it in (lengths - 1, lengths))
    return cp.where(lengths > 0, (lower + upper) / 2, cp.nan)


def _median(count: int, length: int, items: str = "normal", **targets: Any) -> Row:
    x = ITEMS[items](count)[: count // length * length].reshape(-1, length)
    out, peers = cp.empty(len(x), "f4"), dict[str, Call]()
    expected = _middle(cp.sort(x).ravel(), cp.arange(len(x)) * length, cp.full(len(x), length))
    row = Row(
        lambda: wf.median(x, 1, out=out),
        answers.close_to(cp, expected, 1e-7, 0),
        peers,
        x.nbytes + out.nbytes,
        **targets,
    )
    if items != "normal":
        room = cp.empty_like(x)
        peers["our sort"] = lambda: wf.sort(x, out=room)[:, (length - 1) // 2]
    elif torch:
        tensor = torch.from_dlpack(x)
        peers["PyTorch"] = (lambda: tensor.median(1).values) if len(x) > 1 else tensor.median
    # PyTorch's median is the lower of the two in the middle.
    row.is_peer_right = answers.close_to(cp, cp.sort(x)[:, (length - 1) // 2], 0, 0)
    return row


def _ragged(law: shapes.Law, is_median: bool, speedup: float) -> Row:
    x, offsets = ITEMS["normal"](RAGGED), shapes.offsets_of(cp, law, RAGGED)
    ids, starts, lengths = answers.segment_ids(cp, offsets), offsets[:-1].astype("i8"), cp.diff(offsets)
    by_value = cp.argsort(-x)
    expected, order = by_value[cp.argsort(ids[by_value])], cp.empty(RAGGED, "i8")
    peers: dict[str, Call] = {
        "our argsort": lambda: wf.segment_argsort(x, offsets, descending=True, absolute=True, check=False, out=order)
    }
    ours: Call
    if is_median:
        medians, is_right = (
            cp.empty(len(starts), "f4"),
            answers.close_to(cp, _middle(x[expected], starts, lengths), 1e-7, 0),
        )
        ours = functools.partial(wf.segment_median, x, offsets, check=False, out=medians)
    else:
        out, places = (cp.empty((len(starts), 3), "f4"), cp.empty((len(starts), 3), "i8")), cp.arange(3)
        top = cp.where(places < lengths[:, None], expected[cp.minimum(starts[:, None] + places, RAGGED - 1)], -1)
        ours = functools.partial(wf.segment_topk, x, offsets, 3, absolute=True, check=False, out=out)

        def is_right(found: Any) -> bool:
            return bool((found[1] == top).all() and (found[0] == cp.where(top < 0, -cp.inf, x[top])).all())

    return Row(ours, is_right, peers, speedups={"any": speedup}, is_peer_right=lambda it: bool((it == expected).all()))


def rows() -> dict[str, Callable[[], Row]]:
    row, level = functools.partial, LEVEL["any"]
    lengths: dict[str, tuple[shapes.Law, float]] = {
        "0..8": (shapes.uniform(8), level),
        "0..64": (shapes.uniform(64), level),
        "0..512": (shapes.uniform(512), 2),
        "0..8192": (shapes.uniform(8192), 2),
        "0..2^21": (shapes.uniform(2**21), 2),
        "power law": (shapes.power_law, 2),
        "one of 2^25, the rest of 8": (shapes.one_giant, 2),
    }
    hostile = [name for name in ITEMS if name != "normal"]
    return {
        **{f"top {k:,} of 2^28": row(_top, k, 1, COUNT, share=0.85) for k in (10, 1000)},
        "top 2^20 of 2^28": row(_top, 2**20, 1, COUNT, speedups={"any": 2}),
        "top 50 of 2,048 rows of 2^17": row(_top, 50, 2048, 2**17, share=0.7),
        "top 2,048 of 2,048 rows of 2^17": row(_top, 2048, 2048, 2**17, share=0.5),
        "top 100 of 2^14 rows of 2^14": row(_top, 100, 2**14, 2**14, share=0.6),
        "top 8 of rows of 256": row(_top, 8, COUNT // 256, 256, share=0.5),
        "top 2 of rows of 64": row(_top, 2, COUNT // 64, 64, share=0.6),
        "top 50 of 1 row of 2^17": row(_top, 50, 1, 2**17, speedups={"any": 3}),
        "top 50 of 64 rows of 2^17": row(_top, 50, 64, 2**17, speedups={"any": 4}),
        **{f"top 1,000 of 2^28, {name}": row(_top, 1000, 1, COUNT, name, speedups=LEVEL) for name in hostile},
        **{f"top 50 of rows of 2^17, {name}": row(_top, 50, 512, 2**17, name, speedups=LEVEL) for name in hostile},
        "median of 2^28": row(_median, COUNT, COUNT, share=0.65),
        "medians of rows of 9": row(_median, RAGGED, 9, share=0.5),
        **{f"medians of rows of {it:,}": row(_median, RAGGED, it, speedups={"any": 4}) for it in (365, 2**16)},
        **{f"median of 2^28, {name}": row(_median, COUNT, COUNT, name, speedups=LEVEL) for name in hostile},
        **{f"medians of rows of 65,536, {name}": row(_median, RAGGED, 2**16, name, speedups=LEVEL) for name in hostile},
        **{f"ragged top 3, {name}": row(_ragged, law, False, speedup) for name, (law, speedup) in lengths.items()},
        **{f"ragged medians, {name}": row(_ragged, law, True, speedup) for name, (law, speedup) in lengths.items()},
    }
