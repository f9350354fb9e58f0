"""Times each family of kernels at one size and at ten times that, and takes the peak of its memory."""

import argparse
import re
import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np

from .cases import Case, cases, check
from .race import SAMPLES, installed, markdown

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


def _measure(xp: Any, count: int) -> dict[str, tuple[float, int]]:
    figures = {}
    for name, case in cases(xp, count, dtype="f8").items():
        found, peak = _peak_bytes(xp, case)
        check(name, found, case.answer)
        del found
        figures[name] = statistics.median(_seconds(xp, case) for _ in range(SAMPLES)), peak
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--count", type=int, default=10**7, help="the f64 items of the smaller size (default: 10^7)")
    options = parser.parse_args()
    if not (xp := np if options.device == "cpu" else installed("cupy")):
        parser.error("the GPU's rows need CuPy")

    # Compilers and kernels are loaded before anything is measured.
    _measure(xp, options.count // FACTOR)
    small, large = (_measure(xp, options.count * factor) for factor in (1, FACTOR))
    lines = [["call", "µs", f"at {FACTOR} times the size", "ratio", "MB", f"at {FACTOR} times the size"]]
    for name, (seconds, peak) in small.items():
        longer, higher = large[name]
        times = [f"{seconds * 1e6:,.0f}", f"{longer * 1e6:,.0f}", f"{longer / seconds:.1f}"]
        lines.append([name, *times, f"{peak / 1e6:,.0f}", f"{higher / 1e6:,.0f}"])
    print(markdown(lines))


if __name__ == "__main__":
    main()
