"""How figures are worded."""

import re
import textwrap
from collections.abc import Iterable

from ..runs import Result, Run

# By device and kind.
Runs = dict[tuple[str, str], Run]
# A peer wins a row in which warpfold takes over this many times its time.
MARGIN = 1.03


def measured(runs: Runs, device: str, kind: str = "rows") -> dict[str, Result]:
    """Failed rows are left out."""
    run = runs.get((device, kind))
    return {name: it for name, it in run.results.items() if not it.error} if run else {}


def device_name(device: str) -> str:
    return "GPU" if device == "gpu" else f"CPU, {device.removeprefix('cpu-')} threads"


def number(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def duration(seconds: float) -> str:
    """It takes the unit that suits it."""
    scale, unit = (1e6, "µs") if seconds < 0.01 else (1e3, "ms") if seconds < 10 else (1, "s")
    return f"{number(seconds * scale)} {unit}"


def percent(share: float | None) -> str:
    """A call that stops early reads few of its bytes, and so has no true share."""
    return f"{share:.0%}" if share and share < 10 else ""


def best_peer(result: Result) -> str:
    return f"{result.best_peer[0]}: {duration(result.best_peer[1])}" if result.best_peer else ""


def speedup(result: Result) -> str:
    if not result.slowdown:
        return ""
    return "under 0.01×" if result.slowdown > 100 else f"{number(1 / result.slowdown)}×"


def loses(result: Result) -> bool:
    return (result.slowdown or 0) > MARGIN


def target(name: str) -> str:
    return re.sub(r"^([\d.]+)x ", r"\1× ", name).replace("× any", "× the fastest")


def paragraph(text: str) -> str:
    return textwrap.fill(text, 120, break_on_hyphens=False)


def table(head: list[str], lines: Iterable[list[str]]) -> str:
    """A heading that ends in a colon is set to the right. With no lines there is no table."""
    if not (body := list(lines)):
        return ""
    ruled = [[it.removesuffix(":") for it in head], ["--:" if it.endswith(":") else "---" for it in head], *body]
    return "\n".join(f"| {' | '.join(line)} |" for line in ruled)
