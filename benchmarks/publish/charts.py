"""Draws pairs of bars, warpfold's time over its best peer's, as SVG."""

from html import escape
from typing import NamedTuple

from ..primitives import PRIMITIVES
from ..runs import Result
from .text import Runs, best_peer, device_name, duration, measured

DEVICES = "gpu", "cpu-2"
_WIDTH, _LABELS, _LONGEST, _PAIR, _HEADING = 800, 300, 290, 40, 34
_OURS, _THEIRS, _INK, _FAINT = "#c2410c", "#94a3b8", "#1e293b", "#526075"


class Pair(NamedTuple):
    label: str
    detail: str
    result: Result


def main_results(runs: Runs, device: str, key: str) -> list[Result]:
    found, primitive = measured(runs, device), PRIMITIVES[key]
    return [found[name] for name in (primitive.gpu if device == "gpu" else primitive.cpu) if name in found]


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y}"{style and " "}{style}>{escape(words)}</text>'


def _pair(top: int, label: str, detail: str, result: Result) -> list[str]:
    """The slower of the two has the full length."""
    bars = [(result.seconds, f"warpfold: {duration(result.seconds)}", _OURS, _OURS)]
    bars += [(result.best_peer[1], best_peer(result), _THEIRS, _FAINT)] if result.best_peer else []
    parts = [_text(_LABELS - 10, top + (12 if detail else 19), label, 'text-anchor="end" font-size="13"')]
    parts += [_text(_LABELS - 10, top + 27, detail, f'text-anchor="end" fill="{_FAINT}"')] if detail else []
    for at, (seconds, words, fill, ink) in enumerate(bars):
        length, y = max(1, _LONGEST * seconds / max(it[0] for it in bars)), top + 15 * at
        parts.append(f'<rect x="{_LABELS}" y="{y}" width="{length:.1f}" height="14" fill="{fill}"/>')
        parts.append(_text(_LABELS + length + 6, y + 11, words, f'fill="{ink}"'))
    return parts


def _svg(panels: dict[str, list[Pair]]) -> str:
    parts, top = [], 4
    for title, pairs in panels.items():
        parts.append(_text(12, top + 20, title, 'font-size="14" font-weight="bold"'))
        top += _HEADING
        for pair in pairs:
            parts += _pair(top, *pair)
            top += _PAIR
    note = "Shorter is faster. Each pair of bars has its own scale."
    parts.append(_text(_LABELS, top + 10, note, f'fill="{_FAINT}" font-style="italic"'))
    size, font = f'width="{_WIDTH}" height="{top + 22}"', f'font-family="sans-serif" font-size="12" fill="{_INK}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {_WIDTH} {top + 22}" {font}>'
    return "\n".join([head, f'<rect {size} rx="6" fill="white"/>', *parts, "</svg>\n"])


def charts(runs: Runs) -> dict[str, str]:
    """An overview for each device, and a chart for each primitive, by the stems of their files."""
    panels: dict[str, dict[str, list[Pair]]] = {}
    for device in DEVICES:
        for key, primitive in PRIMITIVES.items():
            results = [it for it in main_results(runs, device, key) if it.best_peer]
            if results:
                title = f"{device_name(device)}: {runs[device, 'rows'].machine}"
                panels.setdefault(key, {})[title] = [Pair(it.name, "", it) for it in results]
                overview = panels.setdefault(device.partition("-")[0], {}).setdefault(title, [])
                overview.append(Pair(primitive.title, results[0].name, results[0]))
    return {name: _svg(it) for name, it in panels.items()}
