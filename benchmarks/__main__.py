"""Races warpfold against the memory's ceiling and every peer that is installed, checking each answer."""

import argparse
import dataclasses
import json
import re
import sys
from pathlib import Path

import warpfold as wf

from .cpu.suite import suite as cpu_suite
from .race import Result, Suite, installed, race, table


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], help="default: both, if there is a card and CuPy")
    parser.add_argument("--only", type=re.compile, default="", metavar="REGEX", help="run the rows that match")
    parser.add_argument("--sweep", action="store_true", help="on the card, sweep row lengths in place of the rows")
    parser.add_argument("--threads", type=int, default=2, help="for the CPU's rows (default: 2)")
    parser.add_argument("--json", type=Path, default=Path(__file__).parent / "results/latest.json", metavar="FILE")
    options = parser.parse_args()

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

    options.json.parent.mkdir(parents=True, exist_ok=True)
    report: dict[str, list[Result]] = {}
    for suite in suites:
        rows = [(name, make) for name, make in suite.rows.items() if options.only.search(name)]
        for index, (name, make) in enumerate(rows, 1):
            print(f"[{index}/{len(rows)}] {name}", end=": ", file=sys.stderr, flush=True)
            result = race(name, make(), suite)
            print(f"{result.seconds * 1e6:,.1f} µs", file=sys.stderr)
            report.setdefault(suite.machine, []).append(result)
            # Saved as it goes, so that an interrupted run keeps its rows.
            options.json.write_text(json.dumps(report, default=dataclasses.asdict, indent=1))
    if not report:
        parser.error(f"no row matches {options.only.pattern!r}")

    for machine, results in report.items():
        print(f"\n{machine}\n\n{table(results)}")
    print(f"\nSaved {options.json}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
