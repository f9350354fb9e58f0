"""Segment lengths and skewed samples, drawn with NumPy or CuPy, and real data tiled to any size."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

# Given NumPy or CuPy and a count of items, draws lengths that add up to at least the count.
Law = Callable[[Any, int], Any]


def uniform(longest: int) -> Law:
    return lambda xp, count: xp.random.default_rng(1).integers(0, longest + 1, int(2.1 * count / longest) + 100)


def power_law(xp: Any, count: int) -> Any:
    return xp.minimum(xp.random.default_rng(1).random(count // 4) ** (-1 / 1.1), 2**24).astype("i8")


def one_giant(xp: Any, count: int) -> Any:
    lengths = xp.full(count // 16 + 1, 8)
    lengths[len(lengths) // 2] = count // 2
    return lengths


def mostly_empty(xp: Any, count: int) -> Any:
    return 64 * (xp.random.default_rng(1).random(count // 6) < 0.1)


def offsets_of(xp: Any, law: Law, count: int) -> Any:
    """32-bit offsets that cover exactly `count` items."""
    ends = xp.cumsum(law(xp, count))
    assert ends[-1] >= count
    return xp.concatenate([xp.zeros(1, "i8"), ends[ends < count], xp.full(1, count)]).astype("i4")


SKEWS = ("equal", "90% equal", "power law")


def skewed(xp: Any, uniform: Any, law: str) -> Any:
    """Samples in [0, 1), from uniform ones. By the power law, half are under 1/256."""
    if law in ("uniform", "power law"):
        return uniform if law == "uniform" else uniform**8
    return xp.where(uniform < (0.1 if law == "90% equal" else 0), uniform * 9.99, 0.5).astype("f4")


def labels(xp: Any, uniform: Any, bins: int, law: str) -> Any:
    """The same as integers under `bins`. Their power law is Zipf's."""
    spread = bins**uniform - 1 if law == "power law" else skewed(xp, uniform, law) * bins
    return spread.astype("i4")


def real_data() -> dict[str, Path]:
    """The ragged data sets in the folder that WARPFOLD_DATA names, each by the path of its values."""
    folder = os.environ.get("WARPFOLD_DATA")
    return (
        {path.name.split(".")[0]: path for path in sorted(Path(folder).glob("ragged/*.values.npy"))} if folder else {}
    )


def tiled(xp: Any, path: Path, count: int) -> tuple[Any, Any]:
    """A data set's values and offsets, repeated to hold at least `count` items."""
    values, offsets = (xp.asarray(np.load(str(path).replace(".values.", part))) for part in (".values.", ".offsets."))
    copies = -(-count // len(values))
    ends = (offsets[1:] + len(values) * xp.arange(copies)[:, None]).ravel()
    return xp.tile(values, copies), xp.concatenate([offsets[:1], ends])
