"""Long and hostile use of a card, with every answer checked: ``python -m benchmarks.gpu.soak [PART ...]``."""

import argparse
import itertools
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cupy as cp
import numpy as np

import warpfold as wf

from ..cases import cases, check, run_all


def threads(seconds: float = 120, count: int = 16) -> str:
    def work(seed: int) -> int:
        with cp.cuda.Stream(non_blocking=True):
            sets, calls = [cases(cp, size + seed, seed) for size in (3_000, 200_000, 2_000_000)], 0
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
    check("the refused call", wf.segment_reduce(x, wf.Segments.from_ids(ids, 2**27)).min(), 1)
    return f"every call was right after these: {refusals}"


def graph() -> str:
    with cp.cuda.Stream(non_blocking=True) as stream:
        own = dict(itertools.islice(cases(cp, 300_000, 0).items(), 6))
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
                check(name, result, own[name].answer)
    return f"a graph of {len(own)} calls was right after each of two sets of larger ones"


def growth(calls: int = 100_000) -> str:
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
    rng, calls = np.random.default_rng(0), 0
    with cp.cuda.using_allocator(None):
        for count, index in itertools.product((5, 70_001), ("i4", "i8")):
            top, x, wide = np.iinfo(index).max, cp.ones(count, "f4"), cp.ones((count, 12), "f4")
            lists = [
                rng.integers(-top, top, count),
                rng.integers(-count, 2 * count, count),
                np.arange(count)[::-1],
                rng.choice([0, count, count + 1, -1, top], count),
            ]
            for bad, other in itertools.pairwise(cp.asarray(it.astype(index)) for it in (*lists, lists[0])):
                matrix, strays = (
                    wf.CSR(it, other, x, shape=(count - 1, count), check=False) for it in (bad, cp.arange(count))
                )
                results = [
                    *(wf.segment_reduce(it, bad, check=False) for it in (x, wide)),
                    *(wf.segment_reduce(it, bad, gather=other, weights=x, check=False) for it in (x, wide)),
                    wf.segment_reduce(x, wf.Segments.from_ranges(bad, other, check=False)),
                    wf.segment_reduce(x, wf.Segments.from_ids(bad, 99, check=False)),
                    wf.segment_scan(x, wf.Segments.from_lengths(bad, check=False)),
                    wf.segment_softmax(x, bad, check=False),
                    matrix @ x,
                    strays @ wide,
                ]
                calls += len(results)
        run_all(cases(cp, 3_000, 0))
    return f"{calls} calls on bad offsets and indices ended, and good calls were right afterwards"


def main() -> None:
    parts: dict[str, Callable[[], str]] = {it.__name__: it for it in (threads, full, graph, growth, hostile)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu.soak", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}; by default, all")
    names = parser.parse_args().parts or list(parts)
    if unknown := set(names) - set(parts):
        parser.error(f"there is no part {min(unknown)}")
    for name in names:
        print(f"{name}: {parts[name]()}", flush=True)


if __name__ == "__main__":
    main()
