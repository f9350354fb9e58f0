"""The CPU's sorts. Every contestant allocates its result."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import warpfold as wf

from .. import answers, shapes
from ..race import Call, Row, installed

COUNT = 2**24

polars, pyarrow = installed("polars"), installed("pyarrow")

KEYS: dict[str, Callable[[Any], Any]] = {
    "uniform f32": lambda rng: rng.random(COUNT, "f4"),
    "normal f32": lambda rng: rng.standard_normal(COUNT, "f4"),
    "uniform i64": lambda rng: rng.integers(-(2**63), 2**63, COUNT),
    "i64 under 10^6": lambda rng: rng.integers(0, 10**6, COUNT),
}


def _equal_to(expected: Any) -> Callable[[Any], bool]:
    return lambda found: np.array_equal(found, expected)


def _sort(name: str) -> Row:
    x = KEYS[name](np.random.default_rng(5))
    peers: dict[str, Call] = {"NumPy": lambda: np.sort(x)}
    if polars:
        peers["Polars"] = polars.Series(x).sort
    return Row(lambda: wf.sort(x), _equal_to(np.sort(x)), peers, speedups={"NumPy": 1.2} if "f32" in name else {})


def _argsort(name: str) -> Row:
    x = KEYS[name](np.random.default_rng(5))
    peers: dict[str, Call] = {"NumPy": lambda: np.argsort(x, stable=True)}
    if polars:
        peers["Polars"] = polars.Series(x).arg_sort
    return Row(lambda: wf.argsort(x), _equal_to(peers["NumPy"]()), peers, speedups={"NumPy": 8, "Polars": 1.5})


def _ragged(law: shapes.Law) -> Row:
    x, offsets = KEYS["uniform f32"](np.random.default_rng(5)), shapes.offsets_of(np, law, COUNT)
    # These keys are not negative, so their bits are in their order.
    expected = np.sort(answers.segment_ids(np, offsets).astype("u8") << 32 | x.view("u4")).astype("u4").view("f4")
    peers: dict[str, Call] = {}
    if polars and pyarrow:
        peers["Polars"] = polars.from_arrow(pyarrow.LargeListArray.from_arrays(offsets, x)).list.sort
    row = Row(lambda: wf.segment_sort(x, offsets), _equal_to(expected), peers, speedups={"Polars": 2})
    row.is_peer_right = lambda lists: np.array_equal(lists.to_arrow().flatten(), expected)
    return row


def _lines(width: int, axis: int) -> Row:
    x = KEYS["uniform f32"](np.random.default_rng(5))[: COUNT // width * width].reshape(-1, width)
    return Row(lambda: wf.sort(x, axis), _equal_to(np.sort(x, axis)), {"NumPy": lambda: np.sort(x, axis)})


def rows() -> dict[str, Callable[[], Row]]:
    row = functools.partial
    laws = {f"mean {mean}": shapes.uniform(2 * mean) for mean in (4, 32, 256, 4096)} | {"power law": shapes.power_law}
    return {
        **{f"sort, {name}": row(_sort, name) for name in KEYS},
        **{f"argsort, {name}": row(_argsort, name) for name in KEYS},
        **{f"ragged sort, {name}": row(_ragged, law) for name, law in laws.items()},
        **{f"sort along rows of {width}": row(_lines, width, 1) for width in (8, 100, 1024)},
        "sort down 64 columns": row(_lines, 64, 0),
    }
