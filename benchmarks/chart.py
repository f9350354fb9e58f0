"""Draws the speed of ragged sums against segment length, from the JSON that the GPU's benchmark saves."""

import argparse
import json
import re
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

# Each is an exponent of two, or a plain length.
_ROW = re.compile(r"ragged sum, 0\.\.(2\^)?(\d+)")
_STYLES: dict[str, dict[str, Any]] = {
    "warpfold": {"color": "#c2410c", "marker": "o", "linewidth": 2.5},
    "CUB": {"color": "#4d7c0f", "marker": "s"},
    "CUB by key": {"color": "#4d7c0f", "marker": "^", "linestyle": ":"},
    "PyTorch": {"color": "#1d4ed8", "marker": "x", "linestyle": "--"},
}
_LABELS = {"CUB by key": "CUB, given a key for each item"}


def speeds(results: list[dict[str, Any]]) -> dict[str, dict[float, float]]:
    """Each contestant's GB/s, by the segments' mean length."""
    found: dict[str, dict[float, float]] = {}
    for result in results:
        if row := _ROW.fullmatch(result["name"]):
            mean = (2 ** int(row[2]) if row[1] else int(row[2])) / 2
            for name, seconds in {"warpfold": result["seconds"], **result["peers"]}.items():
                if seconds:
                    found.setdefault(name, {})[mean] = result["bytes_per_second"] * result["seconds"] / seconds / 1e9
    return found


def draw(machine: str, results: list[dict[str, Any]]) -> Figure:
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="mean length of a segment", ylabel="GB/s")
    axes.set_title(f"Segmented sums of 2^28 floats, {machine.partition(',')[0]}", loc="left")
    ceiling = next(it["ceiling"] for it in results if _ROW.fullmatch(it["name"]))
    axes.axhline(ceiling / 1e9, color="grey", linewidth=1, label="a bare read")
    for name, points in speeds(results).items():
        lengths = sorted(points)
        axes.plot(lengths, [points[it] for it in lengths], label=_LABELS.get(name, name), **_STYLES[name])
    axes.set_ylim(bottom=0)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=5, frameon=False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chart", description=__doc__)
    parser.add_argument("--json", type=Path, default=Path(__file__).parent / "results/latest.json", metavar="FILE")
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "docs/segments.svg", metavar="FILE")
    options = parser.parse_args()
    runs = [(machine, results) for machine, results in json.loads(options.json.read_text()).items() if speeds(results)]
    if not runs:
        parser.error(f"{options.json} has no ragged sums of a GPU: run python -m benchmarks --only 'ragged sum'")
    # The same figures then give the same file.
    matplotlib.rcParams.update({"svg.hashsalt": "warpfold", "svg.fonttype": "none"})
    draw(*runs[0]).savefig(options.out, metadata={"Date": None})


if __name__ == "__main__":
    main()
