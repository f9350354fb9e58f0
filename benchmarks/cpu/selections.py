"""The CPU's top k and medians. Every contestant allocates its result."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import warpfold as wf

from .. import answers, shapes
from ..race import Call, Row, installed
from .host import torch
from .sorts import COUNT, KEYS

RAGGED = 2**22

polars, pyarrow, bottleneck = map(installed, ("polars", "pyarrow", "bottleneck"))


def _rows_of(length: int) -> Any:
    return KEYS["normal f32"](np.random.default_rng(5))[: COUNT // length * length].reshape(-1, length)


def _top(k: int, length: int) -> Row:
    """NumPy's partition gives neither the order nor the indices."""
    x = _rows_of(length)
    order = np.argsort(-x, stable=True)[:, :k].copy()
    expected = np.take_along_axis(x, order, 1)
    peers: dict[str, Call] = {"np.partition": lambda: np.partition(x, length - k)[:, length - k :]}
    if torch:
        peers["PyTorch"] = lambda: torch.from_numpy(x).topk(k).values
    row = Row(lambda: wf.topk(x, k), lambda found: all(map(np.array_equal, found, (expected, order))), peers)
    row.is_peer_right = lambda values: np.array_equal(np.sort(values)[:, ::-1], expected)
    row.speedups = {"np.partition": 1.5, "any": 1}
    return row


def _median(length: int) -> Row:
    """NumPy's partition finds only the lower of two in the middle, and looks for no NaN."""
    x, middle = _rows_of(length), (length - 1) // 2
    expected, lower = np.median(x, 1), np.sort(x)[:, middle]
    peers: dict[str, Call] = {"np.partition": lambda: np.partition(x, middle)[:, middle]}
    if bottleneck:
        peers["Bottleneck"] = lambda: bottleneck.median(x, 1)
    row = Row(lambda: wf.median(x, 1), answers.close_to(np, expected, 0, 0), peers)
    row.is_peer_right = lambda found: np.array_equal(found, lower) or row.is_right(found)
    row.speedups = {"np.partition": 1.5, "any": 1}
    return row


def _ragged(law: shapes.Law, is_median: bool) -> Row:
    x, offsets = _rows_of(1).ravel()[:RAGGED], shapes.offsets_of(np, law, RAGGED).astype("i8")
    ordered = np.append(x[np.lexsort((-x, answers.segment_ids(np, offsets)))], np.float32(np.nan))
    starts, lengths, places = offsets[:-1, None], np.diff(offsets)[:, None], np.arange(3)
    lists = polars and pyarrow and polars.from_arrow(pyarrow.LargeListArray.from_arrays(offsets, x)).list
    if is_median:
        expected = ordered[np.where(lengths > 0, starts + (lengths - [1, 0]) // 2, -1)].mean(1, "f8")
        row = Row(lambda: wf.segment_median(x, offsets), answers.close_to(np, expected, 1e-6, 1e-7))
        row.peers = {"Polars": lists.median} if lists else {}
    else:
        top = np.where(places < lengths, ordered[np.minimum(starts + places, RAGGED)], -np.inf)
        row = Row(lambda: wf.segment_topk(x, offsets, 3), lambda found: np.array_equal(found[0], top))
        # Polars is spared taking the first three of each list, for which it needs far longer than for the sort.
        row.peers = {"Polars": lambda: lists.sort(descending=True)} if lists else {}
        row.is_peer_right = lambda found: np.array_equal(found.to_arrow().flatten(), ordered[:-1])
    row.speedups = {"Polars": 2}
    return row


def rows() -> dict[str, Callable[[], Row]]:
    row = functools.partial
    laws = {f"mean {mean}": shapes.uniform(2 * mean) for mean in (4, 32, 256, 4096)} | {"power law": shapes.power_law}
    tops = (10, COUNT), (1000, COUNT), (2**16, COUNT), (50, 2**17), (8, 256), (2, 64)
    return {
        **{f"top {k:,} of rows of {length:,}": row(_top, k, length) for k, length in tops},
        **{f"medians of rows of {length:,}": row(_median, length) for length in (COUNT, 2**16, 365, 9)},
        **{f"ragged top 3, {name}": row(_ragged, law, False) for name, law in laws.items()},
        **{f"ragged medians, {name}": row(_ragged, law, True) for name, law in laws.items()},
    }
