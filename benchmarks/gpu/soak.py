"""Long and hostile use of a card, with every answer checked: ``python -m benchmarks.gpu.soak [PART ...]``."""

import argparse
import itertools
import os
import sys
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cupy as cp

import warpfold as wf

from ..cases import Case, cases, run_all, run_hostile
from ..runs import LATEST, Log, Result, Run, failure
from . import card_name


def threads(seconds: float, count: int = 16) -> str:
    def work(seed: int) -> int:
        with cp.cuda.Stream(non_blocking=True):
            # Only the largest size has a matrix that is packed.
            sizes = 3_000, 200_000, 2_000_000 if seed % 4 else 5_000_000
            sets = [cases(cp, size + seed, seed) for size in sizes]
            # The clock starts once the kernels are compiled.
            calls = sum(map(run_all, sets))
            end = time.monotonic() + seconds
            for own in itertools.takewhile(lambda _: time.monotonic() < end, itertools.cycle(sets)):
                calls += run_all(own)
            return calls

    with ThreadPoolExecutor(count) as pool:
        return f"{sum(pool.map(work, range(count))):,} calls from {count} threads in {seconds:g} s were right"


def full() -> str:
    """It takes the card's memory, so nothing else should be using that."""
    own, x = cases(cp, 2_000_000, 0), cp.ones(2**27, "f4")
    ids, hoard, refusals = cp.arange(2**27, dtype="i4")[::-1].copy(), [], []
    run_all(own)
    # Room for the order and the offsets, in CuPy's pool, so that it is the sort's own scratch that does not fit.
    del [cp.empty(2**27 + 1, "i4") for _ in range(2)][:]
    for size in (2**30, 2**24):
        while cp.cuda.runtime.memGetInfo()[0] > 2 * size:
            hoard.append(cp.cuda.Memory(size))
    for call in (lambda: wf.Segments.from_ids(ids, 2**27), lambda: wf.cumsum(cp.broadcast_to(x, (64, 2**27)), 0)):
        try:
            call()
        except MemoryError as error:
            refusals.append(str(error))
    hoard.clear()
    if len(refusals) != 2:
        raise AssertionError(f"a full card refused only {refusals}")
    run_all(own)
    run_all({"the refused call": Case(lambda: wf.segment_reduce(x, wf.Segments.from_ids(ids, 2**27)).min(), lambda: 1)})
    return f"a full card refused {len(refusals)} calls with a MemoryError, and every call was right afterwards"


def graph() -> str:
    with cp.cuda.Stream(non_blocking=True) as stream:
        own = {name: case for name, case in cases(cp, 300_000, 0).items() if not case.waits}
        run_all(own)
        stream.begin_capture()
        results = {name: case.call() for name, case in own.items()}
        captured = stream.end_capture()
        for count in (1_000_000, 5_000_000):
            run_all(cases(cp, count, 1))
            for result in results.values():
                result.fill(-1)
            captured.launch(stream)
            for name, result in results.items():
                own[name].check(name, result)
    return f"a graph of {len(own)} calls was right after each of two sets of larger ones"


def growth(calls: int) -> str:
    """It watches the card's free memory, so nothing else should be using that."""

    def in_use() -> tuple[int, int]:
        cp.cuda.Device().synchronize()
        free, total = cp.cuda.runtime.memGetInfo()
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE"), total - free

    own = cases(cp, 20_000, 0)
    for _ in range(300):
        run_all(own)
    before, made = in_use(), 0
    while made < calls:
        made += run_all(own)
    host, card = (after - it for after, it in zip(in_use(), before, strict=True))
    # That is what a leak of one word for each call would take.
    if host >= 8 * calls or card > 0:
        raise AssertionError(f"memory grew by {host:,} bytes on the host and {card:,} on the card")
    return f"over {made:,} calls, memory grew by {host:,} bytes on the host and {card:,} on the card"


def hostile() -> str:
    """Run it under compute-sanitizer. Each array is an allocation of its own, so that a stray access shows."""
    with cp.cuda.using_allocator(None):
        calls = run_hostile(cp)
        run_all(cases(cp, 3_000, 0))
    return f"{calls} calls on bad offsets and indices ended, and good calls were right afterwards"


def main() -> int:
    parts: dict[str, Callable[[], str]] = {
        "threads": lambda: threads(options.seconds),
        "full": full,
        "graph": graph,
        "growth": lambda: growth(options.calls),
        "hostile": hostile,
    }
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu.soak", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}; by default, all")
    parser.add_argument("--seconds", type=float, default=120, help="how long the threads run (default: 120)")
    parser.add_argument("--calls", type=int, default=100_000, help="those over which memory is watched (default: 10^5)")
    parser.add_argument("--json", type=Path, default=LATEST, metavar="FILE", help="add the outcomes to this file")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {min(unknown)}")
    run = Run("gpu", "soak", card_name(cp), {"warpfold": wf.__version__})
    log = Log(options.json, run)
    for name in options.parts or parts:
        start = time.monotonic()
        try:
            result = Result(name, note=parts[name]())
        except Exception as error:
            traceback.print_exc()
            result = failure(name, error)
        result.seconds = time.monotonic() - start
        log.add(result)
        print(f"{name}: {result.note or result.error}", flush=True)
    return run.status()


if __name__ == "__main__":
    sys.exit(main())
