"""Times one row's contestants, checks their answers, and holds warpfold to the row's targets."""

import importlib
import importlib.util
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from .runs import Result

SAMPLES = 5
# A row may take 1.03 times the fastest peer's time.
LEVEL = {"any": 1 / 1.03}
# A peer that takes this many times warpfold's time is not worth more seconds.
FAR_BEHIND = 10

Call = Callable[[], Any]


@dataclass
class Row:
    """A job. Each contestant does it once per call, and returns its answer."""

    ours: Call
    is_right: Callable[[Any], bool]
    peers: dict[str, Call] = field(default_factory=dict)
    # The bytes that must move: inputs, offsets and outputs, once each.
    traffic: int = 0
    # The least part of the ceiling to reach.
    share: float | None = None
    # The least speed to reach, as a multiple of the named peer's. "any" stands for the fastest.
    speedups: dict[str, float] = field(default_factory=dict)
    # For a row whose call times itself: it then returns the answer and the seconds, and may take this many.
    limit: float | None = None
    # The scratch that warpfold takes, and the most that it may.
    scratch: tuple[int, int] | None = None
    # About how long each sample of each contestant runs.
    sample_seconds: float = 0.02
    ceiling: str = "read"
    # For peers that round worse than warpfold may.
    is_peer_right: Callable[[Any], bool] | None = None


@dataclass
class Suite:
    # As in a `Run`.
    device: str
    machine: str
    versions: dict[str, str]
    rows: dict[str, Callable[[], Row]]
    # The seconds that so many calls take, back to back.
    clock: Callable[[Call, int], float]
    # A bare "read" and a bare "copy", each with its bytes, if they can be made.
    ceilings: dict[str, tuple[Call, int]]
    # Whether the first call of a peer, by its name, compiles nothing and returns only when it is done.
    is_ready: Callable[[str], bool] = lambda _: False


def installed(name: str) -> Any:
    """The module, or None."""
    return importlib.import_module(name) if importlib.util.find_spec(name) else None


def _median_seconds(calls: list[Call], suite: Suite, sample_seconds: float) -> list[float]:
    """The calls take turns, so that a slow spell of the machine falls on all alike. Ours is the first."""
    once = [suite.clock(call, 1) for call in calls]
    close = [at for at, seconds in enumerate(once) if seconds < max(0.01, FAR_BEHIND * once[0])]
    repeats = {at: max(1, min(2000, round(sample_seconds / once[at]))) for at in close}
    turns = [{at: suite.clock(calls[at], n) / n for at, n in repeats.items()} for _ in range(SAMPLES)]
    return [statistics.median(turn[at] for turn in turns) if at in close else once[at] for at in range(len(calls))]


def _checked_peers(row: Row, suite: Suite) -> tuple[dict[str, Call], dict[str, float]]:
    """Of the peers whose answers are right: those that are still to be timed, and the seconds of the others.

    The call that is checked also gives a peer's time, if it takes over a second and is far behind.
    """
    untimed, timed = {}, {}
    for peer, call in row.peers.items():
        start = time.perf_counter()
        answer = call()
        seconds = time.perf_counter() - start
        is_right = (row.is_peer_right or row.is_right)(answer)
        del answer
        if is_right and suite.is_ready(peer) and seconds > 1 and seconds > FAR_BEHIND * suite.clock(row.ours, 1):
            timed[peer] = seconds
        elif is_right:
            untimed[peer] = call
    return untimed, timed


def race(name: str, row: Row, suite: Suite) -> Result:
    def checked(answer: Any) -> None:
        if not row.is_right(answer):
            raise AssertionError(f"warpfold's answer is wrong in the row {name!r}")

    if row.limit is not None:
        answers, times = zip(*(row.ours() for _ in range(3)), strict=True)
        checked(answers)
        seconds = statistics.median(times)
        return Result(name, seconds, targets={f"{row.limit * 1e3:g} ms": seconds <= row.limit})

    checked(row.ours())
    right, times_of = _checked_peers(row, suite)
    ceiling = suite.ceilings.get(row.ceiling) if row.traffic else None
    ours, *others = _median_seconds([row.ours, *right.values(), *(ceiling or ())[:1]], suite, row.sample_seconds)
    checked(row.ours())

    times_of |= zip(right, others, strict=False)
    result = Result(name, ours, {peer: times_of.get(peer) for peer in row.peers}, row.traffic / ours / 1e9 or None)
    if ceiling:
        result.share, result.ceiling = row.traffic / ours / (ceiling[1] / others[-1]), row.ceiling
        if row.share:
            result.targets[f"{row.share:.0%}"] = result.share >= row.share
    if times_of:
        times_of["any"] = min(times_of.values())
    for peer, speedup in row.speedups.items():
        if peer in times_of:
            result.targets[f"{speedup:.3g}x {peer}"] = times_of[peer] / ours >= speedup
    if row.scratch:
        result.memory, result.targets["scratch"] = row.scratch[0], row.scratch[0] <= row.scratch[1]
    return result


def _microseconds(seconds: float | None) -> str:
    return "wrong" if seconds is None else f"{seconds * 1e6:,.{1 if seconds < 1e-3 else 0}f}"


def table(results: list[Result]) -> str:
    lines = [["row", "µs", "GB/s", "share", "peers, µs", "targets"]]
    for result in results:
        targets = [
            name if met else f"{name} MISSED" for name, met in result.targets.items() if name != "scratch" or not met
        ]
        lines.append(
            [
                result.name,
                _microseconds(result.seconds),
                f"{result.speed:,.1f}" if result.speed else "",
                f"{result.share:.1%}" if result.share else "",
                "; ".join(f"{peer} {_microseconds(seconds)}" for peer, seconds in result.peers.items()),
                "; ".join(targets),
            ]
        )
    return markdown(lines)


def markdown(lines: list[list[str]]) -> str:
    """A table, whose first line is its head."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    ruled = [lines[0], ["-" * width for width in widths], *lines[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in ruled)
