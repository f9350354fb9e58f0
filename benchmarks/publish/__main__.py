"""Stores saved runs in benchmarks/figures, and rewrites the generated parts of the manual and the README from them."""

import argparse
from pathlib import Path

from ..runs import load
from .pages import ROOT, generated, store, stored
from .shortfalls import unexplained


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.publish", description=__doc__)
    parser.add_argument(
        "files", nargs="*", type=Path, metavar="FILE", help="each of their runs replaces the stored one of its kind"
    )
    parser.add_argument("--merge", action="store_true", help="keep the stored rows that the files lack")
    options = parser.parse_args()
    store(ROOT, [run for path in options.files for run in load(path)], options.merge)
    for path, text in generated(ROOT).items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, "utf-8")
    for (device, kind), run in stored(ROOT).items():
        print(f"{device} {kind}: {len(run.results)} rows of {run.date}")
        run.status()
        for name in unexplained(run) if kind == "rows" else []:
            print(f"  no cause in benchmarks/publish/causes.py: {name}")


if __name__ == "__main__":
    main()
