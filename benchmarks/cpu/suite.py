"""The host's clock, its ceilings and its rows."""

import functools
import time
from typing import Any

import numpy as np

import warpfold as wf

from ..race import Call, Suite
from ..runs import versions
from . import everyday, filters, groups, histograms, operators, products, reductions, scans, selections, sorts, windows
from .host import COUNT, numba, parallel, processor, torch, uniform_f32


def _wait_for_quiet() -> None:
    """Peers' threads spin for up to 200 ms after their call, which would be charged to the next contestant."""
    for _ in range(50):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.002:
            return


def _clock(call: Call, repeats: int) -> float:
    _wait_for_quiet()
    call()
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return time.perf_counter() - start


def _bare_read(words: Any) -> Any:
    total = np.uint64(0)
    for i in numba.prange(len(words)):
        total += words[i]
    return total


def _bare_copy(words: Any, out: Any) -> None:
    for i in numba.prange(len(words)):
        out[i] = words[i]


def suite(threads: int) -> Suite:
    wf.set_num_threads(threads)
    ceilings: dict[str, tuple[Call, int]] = {}
    if numba:
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
        words = uniform_f32().view("u8")
        ceilings["read"] = functools.partial(parallel(_bare_read), words), 4 * COUNT
        ceilings["copy"] = functools.partial(parallel(_bare_copy), words, np.empty_like(words)), 8 * COUNT
        for compile_now, _ in ceilings.values():
            compile_now()
    if torch:
        torch.set_num_threads(threads)
    families = reductions, everyday, operators, products, scans, windows, histograms, sorts, filters, groups, selections
    rows = {name: row for family in families for name, row in family.rows().items()}
    peers = versions("NumPy", "SciPy", "torch", "Numba", "Bottleneck", "Polars", "pandas", "fast-histogram")
    found = {"warpfold": wf.__version__} | peers
    return Suite(f"cpu-{threads}", processor(), found, rows, _clock, ceilings, lambda peer: "Numba" not in peer)
