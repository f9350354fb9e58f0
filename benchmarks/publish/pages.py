"""The stored runs, and the files that are made from them.

In a page, all between the lines `<!-- figures: NAME ARGUMENT ... -->` and `<!-- end -->` is generated, by the function
of that name in `REGIONS`.
"""

import re
from collections.abc import Callable
from pathlib import Path

from ..runs import Run, dumps, load, merged
from . import charts, shortfalls, tables
from .text import Runs

ROOT = Path(__file__).parents[2]
STORE = "benchmarks/figures"
REGIONS: dict[str, Callable[..., str]] = {
    it.__name__: it
    for it in (
        tables.machines,
        tables.headline,
        tables.tally,
        tables.primitive,
        tables.rows,
        tables.sweep,
        tables.families,
        tables.worst,
        tables.scaling,
        tables.scratch,
        tables.soak,
        shortfalls.shortfalls,
    )
}
_REGION = re.compile(r"^(<!-- figures: ([^\n]*) -->\n).*?^(<!-- end -->)$", re.DOTALL | re.MULTILINE)


def stored(root: Path) -> Runs:
    paths = sorted((root / STORE).glob("*.json"))
    return {(run.device, run.kind): run for path in paths for run in load(path)}


def store(root: Path, new: list[Run], keeps_rows: bool) -> None:
    """Each device has a file."""
    old = stored(root)
    runs = old | {(run.device, run.kind): run for run in merged([*old.values(), *new] if keeps_rows else new)}
    for device in {run.device for run in new}:
        (root / STORE).mkdir(parents=True, exist_ok=True)
        (root / STORE / f"{device}.json").write_text(dumps(it for it in runs.values() if it.device == device), "utf-8")


def generated(root: Path) -> dict[Path, str]:
    """What each page and each chart should hold."""
    runs = stored(root)

    def region(found: re.Match[str]) -> str:
        name, *arguments = found[2].split()
        text = REGIONS[name](runs, *arguments) or "This has not been measured on the current code."
        return f"{found[1]}{text}\n{found[3]}"

    pages = [root / "README.md", root / "docs/performance.md", *sorted(root.glob("docs/performance/*.md"))]
    drawn = {root / f"docs/performance/charts/{name}.svg": svg for name, svg in charts.charts(runs).items()}
    return drawn | {page: _REGION.sub(region, page.read_text("utf-8")) for page in pages}
