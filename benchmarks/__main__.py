"""Races warpfold against the memory's ceiling and every peer that is installed, checking each answer."""

import argparse
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path

import warpfold as wf

from .cliffs import ranking, workloads
from .cpu.suite import suite as cpu_suite
from .primitives import main_rows, primitive_of
from .race import Row, Suite, installed, race, table
from .runs import LATEST, Log, Result, Run, failure

# By the family of random workloads. Sorts hold more memory.
_BATCHES = {"streaming": 12, "sorts": 6, "filters": 6, "groups": 6, "selections": 6, "windows": 6}


def _ahead(makers: list[Callable[[], Row]], batch: int) -> Iterator[Callable[[], Row]]:
    """Makes so many rows at once. Nothing is being made while a row is timed."""
    if batch == 1:
        yield from makers
        return
    with ThreadPoolExecutor(batch) as pool:
        for first in range(0, len(makers), batch):
            made: list[Future[Row]] = [pool.submit(make) for make in makers[first : first + batch]]
            wait(made)
            while made:
                yield made.pop(0).result


def _measure(name: str, make: Callable[[], Row], suite: Suite, sample_ms: float | None) -> Result:
    """A row that fails does not end the run."""
    try:
        row = make()
        if sample_ms:
            row.sample_seconds = min(row.sample_seconds, sample_ms / 1e3)
        result = race(name, row, suite)
    except Exception as error:
        traceback.print_exc()
        result = failure(name, error)
    result.primitive = primitive_of(name)
    return result


def _run(suite: Suite, options: argparse.Namespace) -> Run | None:
    """Gives None if no row matches."""
    is_gpu, seeds = suite.device == "gpu", range(options.seed, options.seed + options.cliffs)
    offered = suite.rows
    if seeds:
        offered = workloads.rows(installed("cupy" if is_gpu else "numpy"), seeds, family=options.family)
    wanted = main_rows(suite.device, options.main) if options.main else offered
    if not (names := [name for name in offered if options.only.search(name) and name in wanted]):
        return None
    kind = options.family if seeds else "sweep" if options.sweep else "rows"
    run = Run(suite.device, kind, suite.machine, suite.versions, sample_ms=options.sample_ms)
    log = Log(options.json, run)
    names = [name for name in names if not (options.resume and name in log.done)]
    if is_gpu and options.warm:
        from .warm import warm

        warm(names, options.warm, options.sweep, seeds, options.family)
    # Random workloads each have kernels of their own, so several are compiled at a time.
    makers = _ahead([offered[name] for name in names], _BATCHES[options.family] if seeds and is_gpu else 1)
    for index, name in enumerate(names, 1):
        print(f"[{index}/{len(names)}] {name}", end=": ", file=sys.stderr, flush=True)
        result = _measure(name, next(makers), suite, options.sample_ms)
        print(result.error or f"{result.seconds * 1e6:,.1f} µs", file=sys.stderr)
        log.add(result)
    return run


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--device", choices=["cpu", "cuda"], help="default: both, if there is a card and CuPy")
    add("--only", type=re.compile, default="", metavar="REGEX", help="run the rows that match")
    add("--main", type=int, metavar="N", help="run the first N of the rows that each primitive's chart shows")
    add("--sweep", action="store_true", help="on the card, sweep row lengths in place of the rows")
    add("--cliffs", type=int, default=0, metavar="N", help="rank N random workloads in place of the rows")
    add("--family", choices=workloads.FAMILIES, default="streaming", help="that of those (default: streaming)")
    add("--seed", type=int, default=0, help="that of the first of those workloads (default: 0)")
    add("--threads", type=int, default=2, help="for the CPU's rows (default: 2)")
    add("--sample-ms", type=float, metavar="MS", help="shorten each timed sample, from 20 ms, to about this")
    add("--warm", type=int, default=0, metavar="N", help="first compile the card's kernels, in N processes")
    add("--json", type=Path, default=LATEST, metavar="FILE", help="add the rows to this file, which keeps its others")
    add("--resume", action="store_true", help="skip the rows that the file holds already, unless they failed")
    return parser


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    if options.family != "streaming" and not options.cliffs:
        parser.error("--family is for random workloads: give --cliffs too, or choose rows with --only")

    suites: list[Suite] = []
    if options.device != "cpu":
        if wf.devices()[0] != "cpu" and installed("cupy"):
            from .gpu.suite import suite as gpu_suite

            suites.append(gpu_suite(options.sweep))
        elif options.device == "cuda":
            parser.error("the GPU's rows need CuPy and a usable card: see `python -m warpfold`")
        else:
            print("Skipping the GPU's rows: they need CuPy and a usable card.", file=sys.stderr)
    if options.device != "cuda" and not options.sweep:
        suites.append(cpu_suite(options.threads))

    runs = [run for suite in suites if (run := _run(suite, options))]
    if not runs:
        parser.error(f"no row matches {options.only.pattern!r}")
    for run in runs:
        results = [it for it in run.results.values() if not it.error]
        print(f"\n{run.machine}\n\n{(ranking.report if options.cliffs else table)(results)}")
    print(f"\nSaved {options.json}")
    return max(run.status() for run in runs)


if __name__ == "__main__":
    sys.exit(main())
