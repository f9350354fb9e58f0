"""Puts the worst workloads first."""

from ..race import table
from ..runs import Result
from .workloads import LEAST_SHARE, MOST_TIME

_SHOWN = 25


def _share(result: Result) -> float:
    return result.share or 0


def _time_over_peers(result: Result) -> float:
    return result.slowdown or 0


def report(results: list[Result]) -> str:
    held = sorted((it for it in results if f"{LEAST_SHARE:.0%}" in it.targets), key=_share)
    raced = sorted((it for it in results if it.best_peer), key=_time_over_peers, reverse=True)
    under, slower = sum(_share(it) < LEAST_SHARE for it in held), sum(_time_over_peers(it) > MOST_TIME for it in raced)
    parts = []
    if held:
        parts.append(
            f"Of {len(held)} that are held to the ceiling, {under} reach under {LEAST_SHARE:.0%} of it. "
            f"The median share is {_share(held[len(held) // 2]):.0%}. The lowest:\n\n{table(held[:_SHOWN])}"
        )
    if raced:
        parts.append(
            f"Of {len(raced)} that have a peer, {slower} take over {MOST_TIME} times the best one's time. "
            f"The median is {_time_over_peers(raced[len(raced) // 2]):.2f} times. The slowest:"
            f"\n\n{table(raced[:_SHOWN])}"
        )
    return "\n\n".join(parts)
