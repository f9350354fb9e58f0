"""Hands what is known of a segment from chunk to chunk, along a chain of small tasks.

The chain is cut at each chunk that is known to hold a bound. So a chunk waits only for those that its segments reach.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from .bounds import Bounds
from .graph import Graph, Key


class Crossing(NamedTuple):
    """What a chunk has of the segments that cross its ends. Either part is None if no segment does."""

    # Of the items before the chunk's first bound, which are all of them if it has none.
    leading: Any
    # Of the items after its last bound.
    trailing: Any
    has_bounds: bool


def carries(
    graph: Graph, bounds: Bounds, crossings: list[Key], join: Callable[[Any, Any], Any], reverse: bool = False
) -> list[Key | None]:
    """Gives each chunk the joined parts, from earlier chunks, of the segment that is open at its start.

    In `reverse` they are those from later chunks, of the segment that is open at its end.
    """
    step = -1 if reverse else 1
    entering: list[Key | None] = [None]
    for index in range(len(crossings))[::step][:-1]:
        carry = None if index in bounds.bounded else entering[-1]
        entering.append(graph.add(_carry_on, carry, crossings[index], join=join, reverse=reverse))
    return entering[::step]


def _carry_on(carry: Any, crossing: Crossing, *, join: Callable[[Any, Any], Any], reverse: bool) -> Any:
    leading, trailing, has_bounds = crossing
    if has_bounds or carry is None or leading is None:
        return leading if reverse else trailing
    return join(leading, carry) if reverse else join(carry, leading)
