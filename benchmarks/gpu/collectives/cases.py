"""What the collectives' rows share: the cases of a CUDA file, their functions, and the race with CUB."""

import ctypes
import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cupy as cp
import numpy as np

from ...race import Call, Row
from .. import cub

Case = tuple[str, ...]

_compare = cp.ElementwiseKernel("T a, T b, bool counts", "raw int32 wrong", "if (counts && a != b) wrong[0] = 1")


def listed(name: str) -> list[Case]:
    text = Path(__file__).with_name(f"{name}.cu").read_text()
    return [tuple(it.split(", ")) for it in re.findall(r"^CASE\((.*)\)", text, re.M)]


def how_often(rounds: int) -> str:
    return "once" if rounds == 1 else f"{rounds} times"


def launcher(name: str, case: Case, answer: Any, *arguments: Any) -> Callable[[int], Any]:
    """A function that launches the contestant of a given number, and returns `answer`."""
    library = cub.build(cp.cuda.Device().compute_capability, f"collectives/{name}")
    function = getattr(ctypes.CDLL(str(library)), "_".join(case))

    def run(contestant: int) -> Any:
        values = (ctypes.c_int64(it if isinstance(it, int) else it.data.ptr) for it in arguments)
        if status := function(*values, contestant):
            raise RuntimeError(f"the launch failed with status {status}")
        return answer

    return run


def race(run: Callable[[int], Any], is_right: Callable[[Any], bool], algorithms: list[str] | None) -> Row:
    names = [f"CUB {it}" for it in algorithms] if algorithms else ["CUB"]
    peers: dict[str, Call] = {name: functools.partial(run, index) for index, name in enumerate(names, 1)}
    return Row(functools.partial(run, 0), is_right, peers, speedups={"any": 1 / 1.05}, sample_seconds=0.004)


def as_striped(tiles: Any, threads: int) -> Any:
    """What memory holds once the threads have stored their runs of `tiles` in striped order."""
    return tiles.reshape(len(tiles), threads, -1).swapaxes(1, 2).reshape(tiles.shape)


def repeated(tiles: Any, copies: int, shift: int = 0) -> Any:
    """So many copies of a host's array on the card, which start `shift` items past an aligned address."""
    found = cp.empty(copies * tiles.size + shift, tiles.dtype)[shift:]
    found.view("u1").reshape(copies, -1)[:] = cp.asarray(np.ravel(tiles).view("u1"))
    return found


def repeats(found: Any, tiles: Any, is_valid: Any = True) -> bool:
    """Whether `found` is copies of `tiles`, in the items of a tile that are valid. It also wipes `found`, so that no
    contestant can pass on another's answer."""
    expected, wrong = np.ascontiguousarray(tiles).view("u1"), cp.zeros(1, "i4")
    counts = cp.asarray(np.broadcast_to(is_valid, tiles.shape[1]).repeat(tiles.itemsize))
    _compare(found.view("u1").reshape(-1, *expected.shape), cp.asarray(expected), counts, wrong)
    found.data.memset(0, found.nbytes)
    return not wrong.get()[0]
