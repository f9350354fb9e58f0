"""Fills warpfold's and CuPy's kernel caches on disk, in several processes, which end before anything is timed."""

import contextlib
import functools
import multiprocessing
import sys
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

import cupy as cp

from .cliffs import sorts, workloads
from .gpu.suite import suite
from .primitives import primitive_of
from .race import Row

# These compile nothing that is cached, or keep a cache of their own.
_SKIPPED = {"collectives", "first", "jax"}


@functools.cache
def _rows(sweep: bool, seeds: range, family: str) -> dict[str, Callable[[], Row]]:
    return workloads.rows(cp, seeds, family=family) if seeds else suite(sweep).rows


def _call_once(sweep: bool, seeds: range, family: str, name: str) -> bool:
    """The processes share the card's memory, so a row may fail. It is then compiled when it is raced."""
    try:
        row = _rows(sweep, seeds, family)[name]()
        row.is_right(row.ours())
        for peer, call in row.peers.items():
            if peer.startswith("CuPy"):
                call()
    except Exception:
        return False
    return True


def _compile(sweep: bool, seeds: range, family: str, name: str) -> bool:
    is_done = _call_once(sweep, seeds, family, name)
    with contextlib.suppress(Exception):
        sorts.release_pools(cp)
    return is_done


def warm(names: list[str], processes: int, sweep: bool, seeds: range, family: str) -> None:
    names, start, done = [it for it in names if primitive_of(it) not in _SKIPPED], time.monotonic(), 0
    with (
        contextlib.suppress(BrokenExecutor),
        ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool,
    ):
        # Neighbouring rows often share their kernels.
        done = sum(pool.map(functools.partial(_compile, sweep, seeds, family), names, chunksize=4))
    print(f"Compiled {done} of {len(names)} rows in {time.monotonic() - start:.0f} s.", file=sys.stderr)
