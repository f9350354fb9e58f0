"""Lists every row that a peer wins, or that misses a target, beside its cause."""

import re

from ..runs import Result, Run
from .causes import CAUSES
from .text import Runs, loses, number, table, target


def _falling_short(run: Run) -> list[Result]:
    return [it for it in run.results.values() if it.error or it.missed or loses(it)]


def _cause(run: Run, name: str) -> str | None:
    causes = CAUSES[run.device.partition("-")[0]]
    return next((cause for pattern, cause in causes.items() if re.search(pattern, name)), None)


def unexplained(run: Run) -> list[str]:
    return [it.name for it in _falling_short(run) if not _cause(run, it.name)]


def _described(result: Result) -> str:
    """A missed target of a speed goes unsaid where a peer wins outright."""
    facts = ["it failed"] if result.error else []
    if result.best_peer and loses(result):
        facts.append(f"**{result.best_peer[0]} is {number(result.slowdown or 0)}× as fast**")
    for name in result.missed:
        if name.endswith("%"):
            facts.append(f"{result.share or 0:.1%}, for a target of {name}")
        elif name.endswith(" ms"):
            facts.append(f"{number(result.seconds * 1e3)} ms, for a target of {name}")
        elif name == "scratch":
            facts.append("too much scratch")
        elif not loses(result):
            peer = name.partition(" ")[2]
            seconds = min(filter(None, result.peers.values() if peer == "any" else [result.peers[peer]]))
            speedup = seconds / result.seconds
            # A miss must not round up to its target.
            digits = 2 if round(speedup, 2) < float(name.partition("x")[0]) else 3
            facts.append(f"{speedup:.{digits}f}×, for a target of {target(name)}")
    return f"{result.name}: {'; '.join(facts)}"


def shortfalls(runs: Runs, device: str) -> str:
    if not (run := runs.get((device, "rows"))):
        return ""
    groups: dict[str | None, list[str]] = {}
    for result in _falling_short(run):
        groups.setdefault(None if result.error else _cause(run, result.name), []).append(_described(result))
    causes = sorted(groups, key=lambda it: it is None)
    lines = (["<br>".join(groups[it]), it or "The cause has not been found."] for it in causes)
    return table(["rows", "cause"], lines) or "No peer wins a row, and every target is met."
