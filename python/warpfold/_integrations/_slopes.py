"""The derivatives of every built-in operator, made of steps that have derivatives too, so that any order is right.

A result changes by the sum of its items' changes, each times its *slope*. For the product of [2, 3, 4] the slopes are
[12, 8, 6]. So a gradient is spread to the items and multiplied by the slopes, and a tangent is multiplied and summed.
In a scan each result also follows the one before it, by a factor, so both derivatives are linear recurrences.

Only *active* items count: those that are in a group, were not skipped, and for a min or a max have won. The others are
replaced before any arithmetic, so that their NaNs reach no derivative.

PyTorch and JAX share these formulas. Each gives them a `Framework`, and its own steps as `Groups` and `Sequences`.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

SUMS = ("sum", "reproducible_sum")
# The operators whose scans, and whose reductions, have derivatives.
SCANNED = (*SUMS, "mean", "prod", "min", "max", "first", "last", "logsumexp")
REDUCED = (*SCANNED, "var", "std")
# Comes before the name of an operator that skips NaN, since PyTorch's released schemas have no argument for that.
SKIPPING = "skipna "

_INFINITY, _NAN = float("inf"), float("nan")


class Framework(NamedTuple):
    """`xp` is `torch` or `jax.numpy`. The functions are those that the two spell differently."""

    xp: Any
    # Takes an array and a type.
    cast: Callable[[Any, Any], Any]
    detached: Callable[[Any], Any]
    # Takes a count and an array, and gives the numbers up to the count on that array's device.
    numbers: Callable[[int, Any], Any]
    # Takes an array and indices, and gives its rows at those, which are clamped.
    take: Callable[[Any, Any], Any]
    # Gives the type of the parts of a complex type, and any other type as it is.
    real_type: Callable[[Any], Any]
    is_inexact: Callable[[Any], bool]

    def working_type(self, *arrays: Any) -> Any:
        inexact = (it.dtype for it in arrays if it is not None and self.is_inexact(it.dtype))
        return functools.reduce(self.xp.promote_types, inexact, self.xp.float32)

    def kept(self, values: Any, mask: Any, otherwise: Any = 0) -> Any:
        return None if values is None else self.xp.where(mask, values, otherwise)

    def as_items(self, x: Any, axes: Sequence[int]) -> Any:
        """Makes the reduced `axes` one, and the first."""
        moved = self.xp.moveaxis(x, tuple(axes), tuple(range(len(axes))))
        return moved.reshape((math.prod(moved.shape[: len(axes)]), *moved.shape[len(axes) :]))

    def beats(self, name: str, items: Any, others: Any) -> Any:
        """Whether each item lies strictly beyond the other, for a min or a max. NaN lies beyond all else."""
        high, low = (items, others) if name == "max" else (others, items)
        if self.real_type(items.dtype) != items.dtype:
            beyond = self.xp.where(high.real == low.real, high.imag > low.imag, high.real > low.real)
        else:
            beyond = high > low
        return (beyond | self.xp.isnan(items)) & ~self.xp.isnan(others)


class Groups(Protocol):
    """The groups of a reduction's items, along their first axis."""

    def reduce(self, x: Any, op: str, initial: Any = None) -> Any:
        """Gives the result of each group. Positions count from the first item."""

    def spread(self, values: Any) -> Any:
        """Gives each item the value of its group, or 0 if it is in none. It is the transpose of a sum."""

    def members(self, like: Any) -> Any:
        """Gives whether each item is in a group, on the device of `like`."""


class Sequences(Protocol):
    """The lines along an axis, or any segments of those, in the order of their steps."""

    @property
    def axis(self) -> int: ...

    @property
    def reverse(self) -> bool: ...

    def scan(self, x: Any, op: str, exclusive: bool = False, initial: Any = None) -> Any:
        """Any segments must divide the first axis."""

    def shift(self, x: Any) -> Any:
        """Gives each step the item of the step before it, and a first step 0."""

    def recur(self, a: Any, b: Any) -> Any:
        """Gives the states of a linear recurrence that starts from 0. `a` may be a number."""


def name_of(op: str) -> str:
    """Gives the operator's name without its options."""
    return op.removeprefix(SKIPPING).partition("(")[0]


def need(op: str, formulas: tuple[str, ...]) -> None:
    if name_of(op) not in formulas:
        raise ValueError(f"{op} has no gradient here, only {', '.join(formulas)}")


def aligned(weights: Any, rank: int) -> Any:
    """Inserts axes of length 1 after the first of `weights`, so that it has the items' rank."""
    return weights[(slice(None), *(None,) * (rank - weights.ndim))]


def column(numbers: Any, rank: int) -> Any:
    return numbers.reshape(numbers.shape[0], *(1,) * (rank - 1))


def ranked(array: Any, rank: int) -> Any:
    """Adds or drops first axes of length 1, as broadcasting does."""
    return array.reshape([*[1] * (rank - array.ndim), *array.shape[max(array.ndim - rank, 0) :]])


def times(values: Any, factor: Any) -> Any:
    return values if factor is None else values * factor


class Reduction(NamedTuple):
    """A reduction of `items` items, from `rows` rows. `x` is None unless a gradient depends on it."""

    framework: Framework
    x: Any
    weights: Any
    gather: Any
    groups: Groups
    items: int
    rows: int
    op: str
    initial: Any
    dtype: Any

    def tangent(self, of_x: Any, of_weights: Any, result: Any) -> Any:
        xp, cast, kept = self.framework.xp, self.framework.cast, self.framework.kept
        wide = self.framework.working_type(result, self.x, self.weights)
        own = self._gathered(xp.zeros_like(self.x, dtype=wide) if of_x is None else cast(of_x, wide))
        rows, weights, active, slopes = self.linearised(own)
        change = 0 if of_x is None else times(own, kept(weights, active))
        if of_weights is not None:
            change = change + kept(rows, active) * cast(aligned(of_weights, own.ndim), wide)
        return self.groups.reduce(kept(times(change, slopes), active), "sum")

    def _gathered(self, x: Any) -> Any:
        """An index that is in no group may be anything."""
        return x if self.gather is None else self.framework.take(x, self.gather)

    def linearised(self, like: Any) -> tuple[Any, Any, Any, Any]:
        """Gives the two factors of the items, which are `like` those, whether each is active, and any slopes."""
        xp, cast, kept = self.framework.xp, self.framework.cast, self.framework.kept
        rows = None if self.x is None else self._gathered(cast(self.x, like.dtype))
        weights = None if self.weights is None else cast(aligned(self.weights, like.ndim), like.dtype)
        present, name = column(self.groups.members(like), like.ndim), name_of(self.op)
        if self.op.startswith(SKIPPING):
            present = present & ~xp.isnan(times(rows, weights))
        if name in SUMS or any(length == 0 for length in like.shape):
            return rows, weights, present, None
        if name in ("min", "max", "first", "last"):
            won = self._winners(name, rows, weights, xp.broadcast_to(present, like.shape))
            return rows, weights, present & won, None
        counts = cast(self.groups.reduce(cast(present, xp.int32), "sum"), self.framework.real_type(like.dtype))
        if name == "mean":
            return rows, weights, present, self.groups.spread(1 / xp.clip(counts, min=1))
        items = times(kept(rows, present), kept(weights, present))
        if name == "prod":
            return rows, weights, present, self._others(items, present)
        skipping = SKIPPING if self.op.startswith(SKIPPING) else ""
        given = kept(items, present, _NAN) if skipping else items
        results = self.groups.reduce(given, self.op, self.initial)
        if name == "logsumexp":
            totals = self.groups.spread(results)
            active = present & (totals != -_INFINITY)
            shares = kept(xp.exp(kept(items - totals, active)), active)
            # A large total is rounded by more than its items differ, so the shares are made to add up again.
            sums = self.groups.reduce(shares, "sum")
            if self.initial is not None:
                sums = sums + xp.exp(kept(self.initial - results, xp.isfinite(results)))
            return rows, weights, active, shares / kept(self.groups.spread(sums), active, 1)
        freedom = counts - float(self.op.partition("(ddof=")[2][:-1] or 0)
        # A result that has too few items, or a standard deviation of 0, gives no derivative.
        varies = (freedom > 0) & (results != 0 if name == "std" else True)
        divisors = kept(freedom, varies, 1) * (kept(results, varies, 1) if name == "std" else 0.5)
        deviations = kept(items - self.groups.spread(self.groups.reduce(given, skipping + "mean")), present)
        return rows, weights, present, deviations.conj() * self.groups.spread(kept(1 / divisors, varies))

    def _winners(self, name: str, rows: Any, weights: Any, present: Any) -> Any:
        """Gives whether each item is the one that its group's result is."""
        xp, cast, kept = self.framework.xp, self.framework.cast, self.framework.kept
        places = column(self.framework.numbers(self.items, present), present.ndim)
        if name in ("first", "last"):
            op, none = ("min", self.items) if name == "first" else ("max", -1)
            return places == self.groups.spread(self.groups.reduce(kept(places, present, none), op))
        # Items that the call's own type rounds to one number tie.
        stored = self.x.dtype if weights is None else xp.promote_types(self.x.dtype, self.weights.dtype)
        items = cast(self.framework.detached(times(rows, weights)), stored)
        items = items if self.dtype is None else cast(items, self.dtype)
        won = places == self.groups.spread(self.groups.reduce(items, self.op.replace(name, f"arg{name}")))
        if self.initial is None:
            return won
        return won & self.framework.beats(name, items, xp.full_like(items, self.initial))

    def _others(self, items: Any, present: Any) -> Any:
        """Gives the product of each item's others. Zeros are kept apart, since they cannot be divided out."""
        xp, kept = self.framework.xp, self.framework.kept

        def of_group(values: Any, op: str, initial: Any = None) -> Any:
            return self.groups.spread(self.groups.reduce(values, op, initial))

        is_zero = present & (items == 0)
        factors, zeros = kept(items, present & ~is_zero, 1), kept(items, is_zero)
        count = of_group(self.framework.cast(is_zero, xp.int32), "sum")
        # With two zeros, each is the other's product, which a second derivative sees.
        other_zeros = xp.where(count == 1, 1, kept(of_group(zeros, "sum") - zeros, count == 2))
        other_zeros = xp.where(is_zero, other_zeros, of_group(kept(items, is_zero, 1), "prod"))
        return of_group(factors, "prod", self.initial) / factors * other_zeros


class Running(NamedTuple):
    """A scan."""

    framework: Framework
    x: Any
    sequences: Sequences
    op: str
    exclusive: bool
    initial: Any
    dtype: Any

    def tangent(self, of_x: Any, result: Any) -> Any:
        of_x = self.framework.cast(of_x, self.framework.working_type(result, self.x))
        factors, active, slopes = self.linearised(of_x.dtype)
        change = self.sequences.recur(factors, self.framework.kept(times(of_x, slopes), active))
        return self.sequences.shift(change) if self.exclusive else change

    def linearised(self, wide: Any) -> tuple[Any, Any, Any]:
        """Gives how each inclusive result follows the one before it, whether its own item is active, and any slopes."""
        xp, cast, kept, beats = self.framework.xp, self.framework.cast, self.framework.kept, self.framework.beats
        x, name, scan = cast(self.x, wide), name_of(self.op), self.sequences.scan
        present = ~xp.isnan(x) if self.op.startswith(SKIPPING) else xp.ones_like(x, dtype=xp.bool)
        counts = scan(cast(present, xp.int32), "sum")
        present = present & (counts > 0)
        if name in SUMS:
            return 1, present, None
        if name == "mean":
            slopes = kept(1 / cast(xp.clip(counts, min=1), wide), present)
            return 1 - slopes, present, slopes
        if name == "prod":
            factors = kept(x, present, 1)
            return factors, present, scan(factors, "prod", True, self.initial)
        if name == "logsumexp":
            before, totals = (scan(x, self.op, exclusive, self.initial) for exclusive in (True, False))
            active = present & (totals != -_INFINITY)
            return xp.exp(kept(before - totals, active)), active, xp.exp(kept(x - totals, active))
        is_first = present & (counts == 1)
        if name in ("first", "last"):
            wins = present if (name == "last") != self.sequences.reverse else is_first
        else:
            items = self.framework.detached(self.x)
            items = items if self.dtype is None else cast(items, self.dtype)
            before = scan(items, self.op, True, self.initial)
            # Of items that tie the first in memory wins, which a reverse scan meets last.
            wins = ~beats(name, before, items) if self.sequences.reverse else beats(name, items, before)
            wins = (present & wins) | (is_first & (self.initial is None))
        return cast(~wins, wide), wins, None


def through_softmax(framework: Framework, change: Any, result: Any, within: Any, log: bool, is_tangent: bool) -> Any:
    """Multiplies a gradient or a tangent by the derivative of a softmax, which is symmetric but for a logarithm's.

    The softmax is `within` an axis, which is an integer, or else within `Groups`.
    """
    xp, is_axis = framework.xp, isinstance(within, int)

    def total(items: Any) -> Any:
        return items.sum(within, keepdims=True) if is_axis else within.spread(within.reduce(items, "sum"))

    wide = framework.working_type(change, result)
    change, shares = framework.cast(change, wide), framework.cast(result, wide)
    if not log:
        return shares * (change - total(change * shares))
    shares = xp.exp(shares)
    found = change - (total(change * shares) if is_tangent else shares * total(change))
    # An item in no segment gives a constant.
    return found if is_axis else framework.kept(found, total(xp.ones_like(shares)) > 0)


def heads(framework: Framework, sequences: Sequences, like: Any) -> Any:
    """Gives whether each step of an array `like` this one is the first of its sequence, or is in none."""
    steps = [length if axis == sequences.axis else 1 for axis, length in enumerate(like.shape)]
    numbers = framework.numbers(like.shape[sequences.axis], like)
    return ~sequences.shift(framework.xp.ones_like(numbers, dtype=framework.xp.bool).reshape(steps))


def initial_states(framework: Framework, initial: Any, axis: int, rank: int, groups: Groups | None, count: int) -> Any:
    """Broadcasts a recurrence's `initial` array to its steps along `axis`, which may be in `count` `groups`."""
    xp = framework.xp
    if groups is None:
        return xp.moveaxis(ranked(initial, rank - 1)[None], 0, axis)
    each = xp.moveaxis(ranked(initial, rank), axis, 0)
    return xp.moveaxis(groups.spread(xp.broadcast_to(each, (count, *each.shape[1:]))), 0, axis)


def states_before(framework: Framework, sequences: Sequences, states: Any, initial: Any) -> Any:
    """Gives a recurrence's state before each step. Any `initial` is a number, or is from `initial_states`."""
    before = sequences.shift(states)
    return before if initial is None else framework.xp.where(heads(framework, sequences, states), initial, before)
