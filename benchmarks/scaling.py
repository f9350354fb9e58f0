"""Times each family of kernels at one size and at ten times that, and takes the peak of its memory."""

import argparse
import re
import statistics
import sys
import time
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import warpfold as wf

from .cases import Case, cases
from .cpu.host import processor
from .gpu import card_name
from .race import SAMPLES, installed, markdown
from .runs import LATEST, Log, Result, Run, failure

FACTOR = 10


def _resident(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _peak_bytes(xp: Any, case: Case) -> tuple[Any, int]:
    """The result, and what the call takes beyond its inputs."""
    if xp is np:
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before = _resident("VmRSS")
        return case.call(), _resident("VmHWM") - before
    # Pools give nothing back between these two looks, so the second sees the peak.
    xp.get_default_memory_pool().free_all_blocks()
    xp.cuda.Device().synchronize()
    before = xp.cuda.runtime.memGetInfo()[0]
    return case.call(), before - xp.cuda.runtime.memGetInfo()[0]


def _seconds(xp: Any, case: Case) -> float:
    wait = (lambda: None) if xp is np else xp.cuda.Device().synchronize
    wait()
    start = time.perf_counter()
    case.call()
    wait()
    return time.perf_counter() - start


def _measure(xp: Any, name: str, case: Case) -> Result:
    try:
        found, peak = _peak_bytes(xp, case)
        case.check(name, found)
        del found
        return Result(name, statistics.median(_seconds(xp, case) for _ in range(SAMPLES)), memory=peak)
    except Exception as error:
        traceback.print_exc()
        return failure(name, error)


def _results(xp: Any, count: int) -> Iterator[Result]:
    own = cases(xp, count, dtype="f8")
    for name in list(own):
        # Each case is dropped once it is measured, and its answer with it.
        result = _measure(xp, f"{name}, {count:,} items", own.pop(name))
        result.primitive = name
        yield result


def table(run: Run) -> list[list[str]]:
    """Sets the two sizes of each call side by side. The first line is the head."""
    sizes: dict[str, list[Result]] = {}
    for result in run.results.values():
        sizes.setdefault(result.primitive, []).append(result)
    lines = [["call", "µs", f"µs at {FACTOR} times the size", "ratio", "MB", f"MB at {FACTOR} times the size"]]
    for name, results in sizes.items():
        if len(results) >= 2 and not any(it.error for it in results[-2:]):
            small, large = results[-2:]
            times = [
                f"{small.seconds * 1e6:,.0f}",
                f"{large.seconds * 1e6:,.0f}",
                f"{large.seconds / small.seconds:.1f}",
            ]
            lines.append([name, *times, *(f"{max(it.memory or 0, 0) / 1e6:,.0f}" for it in (small, large))])
    return lines


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--count", type=int, default=10**7, help="the f64 items of the smaller size (default: 10^7)")
    parser.add_argument("--threads", type=int, default=2, help="for the CPU (default: 2)")
    parser.add_argument("--json", type=Path, default=LATEST, metavar="FILE", help="add the figures to this file")
    options = parser.parse_args()
    if not (xp := np if options.device == "cpu" else installed("cupy")):
        parser.error("the GPU's rows need CuPy")
    wf.set_num_threads(options.threads)
    device, machine = (f"cpu-{options.threads}", processor()) if xp is np else ("gpu", card_name(xp))
    run = Run(device, "scaling", machine, {"warpfold": wf.__version__})
    log = Log(options.json, run)

    # Compilers and kernels are loaded before anything is measured.
    list(_results(xp, options.count // FACTOR))
    for factor in (1, FACTOR):
        for result in _results(xp, options.count * factor):
            log.add(result)
    print(markdown(table(run)))
    return run.status()


if __name__ == "__main__":
    sys.exit(main())
