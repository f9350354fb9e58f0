"""The derivatives of every built-in operator, made of steps that have derivatives too, so that any order is right.

A result changes by the sum of its items' changes, each times its *slope*. For the product of [2, 3, 4] the slopes are
[12, 8, 6]. So a gradient is spread to the items and multiplied by the slopes, and a tangent is multiplied and summed.
In a scan each result also follows the one before it, by a factor, so both derivatives are linear recurrences.

Only *active* items count: those that are in a group, were not skipped, and for a min or a max have won. The others are
replaced before any arithmetic, so that their NaNs reach no derivative.
"""

import functools
from typing import Any, NamedTuple

import torch
from torch import Tensor

from . import operators
from .gradients import aligned, column
from .operators import SKIPPING
from .partitions import Groups, Sequences

SUMS = ("sum", "reproducible_sum")
# The operators whose scans, and whose reductions, have derivatives.
SCANNED = (*SUMS, "mean", "prod", "min", "max", "first", "last", "logsumexp")
REDUCED = (*SCANNED, "var", "std")

_INFINITY, _NAN = float("inf"), float("nan")


def name_of(op: str) -> str:
    """Gives the operator's name without its options."""
    return op.removeprefix(SKIPPING).partition("(")[0]


def working_type(*tensors: Tensor | None) -> Any:
    inexact = (it.dtype for it in tensors if it is not None and (it.is_floating_point() or it.is_complex()))
    return functools.reduce(torch.promote_types, inexact, torch.float32)


def _kept(values: Any, mask: Tensor, otherwise: Any = 0) -> Any:
    return None if values is None else torch.where(mask, values, otherwise)


def _times(values: Tensor, factor: Any) -> Tensor:
    return values if factor is None else values * factor


def _conjugate(values: Any) -> Any:
    return None if values is None else values.conj()


class Reduction(NamedTuple):
    """A reduction of `items` items, from `rows` rows. `x` is None unless a gradient depends on it."""

    x: Any
    weights: Any
    gather: Any
    groups: Groups
    items: int
    rows: int
    op: str
    initial: Any
    dtype: Any

    def gradients(self, grad: Tensor, wanted: list[Any]) -> tuple[Any, Any]:
        """Gives the gradients of `x` and of the weights, or None for one that is not `wanted`."""
        wide = torch.promote_types(working_type(grad, self.x, self.weights), wanted[0] or torch.float32)
        each = self.groups.spread(grad.to(wide))
        rows, weights, active, slopes = self._linearised(each)
        each, for_x, for_weights = _kept(_times(each, _conjugate(slopes)), active), None, None
        if wanted[0]:
            for_x = _times(each, _conjugate(_kept(weights, active)))
            if self.gather is not None:
                for_x = operators.sum_by(operators.SumBy(for_x, self._indices(), self.rows))
        if wanted[1]:
            for_weights = (each * _kept(rows, active).conj()).sum_to_size(weights.shape).reshape(self.weights.shape)
        return for_x, for_weights

    def tangent(self, of_x: Any, of_weights: Any, result: Tensor) -> Any:
        wide = working_type(result, self.x, self.weights)
        own = self._gathered(torch.zeros_like(self.x, dtype=wide) if of_x is None else of_x.to(wide))
        rows, weights, active, slopes = self._linearised(own)
        change = 0 if of_x is None else _times(own, _kept(weights, active))
        if of_weights is not None:
            change = change + _kept(rows, active) * aligned(of_weights, own.ndim).to(wide)
        return self.groups.reduce(_kept(_times(change, slopes), active), "sum")

    def _indices(self) -> Any:
        """An index that is in no group may be anything."""
        return self.gather.long().clamp(0, self.rows - 1)

    def _gathered(self, x: Tensor) -> Any:
        return x if self.gather is None else operators.take(operators.Take(x, self._indices()))

    def _linearised(self, like: Tensor) -> tuple[Any, Any, Tensor, Any]:
        """Gives the two factors of the items, which are `like` those, whether each is active, and any slopes."""
        rows = None if self.x is None else self._gathered(self.x.to(like.dtype))
        weights = None if self.weights is None else aligned(self.weights, like.ndim).to(like.dtype)
        present, name = column(self.groups.members(like), like.ndim), name_of(self.op)
        if self.op.startswith(SKIPPING):
            present = present & ~_times(rows, weights).isnan()
        if name in SUMS or like.numel() == 0:
            return rows, weights, present, None
        if name in ("min", "max", "first", "last"):
            return rows, weights, present & self._winners(name, rows, weights, present.expand(like.shape)), None
        counts = self.groups.reduce(present.to(torch.int32), "sum").to(like.dtype.to_real())
        if name == "mean":
            return rows, weights, present, self.groups.spread(1 / counts.clamp(min=1))
        items = _times(_kept(rows, present), _kept(weights, present))
        if name == "prod":
            return rows, weights, present, self._others(items, present)
        skipping = SKIPPING if self.op.startswith(SKIPPING) else ""
        given = _kept(items, present, _NAN) if skipping else items
        results = self.groups.reduce(given, self.op, self.initial)
        if name == "logsumexp":
            totals = self.groups.spread(results)
            active = present & (totals != -_INFINITY)
            shares = _kept(_kept(items - totals, active).exp(), active)
            # A large total is rounded by more than its items differ, so the shares are made to add up again.
            sums = self.groups.reduce(shares, "sum")
            if self.initial is not None:
                sums = sums + _kept(self.initial - results, results.isfinite()).exp()
            return rows, weights, active, shares / _kept(self.groups.spread(sums), active, 1)
        freedom = counts - float(self.op.partition("(ddof=")[2][:-1] or 0)
        # A result that has too few items, or a standard deviation of 0, gives no derivative.
        varies = (freedom > 0) & (results != 0 if name == "std" else True)
        divisors = _kept(freedom, varies, 1) * (_kept(results, varies, 1) if name == "std" else 0.5)
        deviations = _kept(items - self.groups.spread(self.groups.reduce(given, skipping + "mean")), present)
        return rows, weights, present, deviations.conj() * self.groups.spread(_kept(1 / divisors, varies))

    def _winners(self, name: str, rows: Any, weights: Any, present: Tensor) -> Any:
        """Gives whether each item is the one that its group's result is."""
        places = column(torch.arange(self.items, device=present.device), present.ndim)
        if name in ("first", "last"):
            op, none = ("min", self.items) if name == "first" else ("max", -1)
            return places == self.groups.spread(self.groups.reduce(_kept(places, present, none), op))
        # Items that the call's own type rounds to one number tie.
        stored = self.x.dtype if weights is None else torch.promote_types(self.x.dtype, self.weights.dtype)
        items = _times(rows, weights).detach().to(stored).to(self.dtype or stored)
        won = places == self.groups.spread(self.groups.reduce(items, self.op.replace(name, f"arg{name}")))
        if self.initial is None:
            return won
        return won & _beats(name, items, torch.full_like(items, self.initial))

    def _others(self, items: Tensor, present: Tensor) -> Any:
        """Gives the product of each item's others. Zeros are kept apart, since they cannot be divided out."""

        def of_group(values: Tensor, op: str, initial: Any = None) -> Any:
            return self.groups.spread(self.groups.reduce(values, op, initial))

        is_zero = present & (items == 0)
        factors, zeros = _kept(items, present & ~is_zero, 1), _kept(items, is_zero)
        count = of_group(is_zero.to(torch.int32), "sum")
        # With two zeros, each is the other's product, which a second derivative sees.
        other_zeros = torch.where(count == 1, 1, _kept(of_group(zeros, "sum") - zeros, count == 2))
        other_zeros = torch.where(is_zero, other_zeros, of_group(_kept(items, is_zero, 1), "prod"))
        return of_group(factors, "prod", self.initial) / factors * other_zeros


def _beats(name: str, items: Tensor, others: Tensor) -> Tensor:
    """Whether each item lies strictly beyond the other, for a min or a max. NaN lies beyond all else."""
    high, low = (items, others) if name == "max" else (others, items)
    if items.is_complex():
        beyond = torch.where(high.real == low.real, high.imag > low.imag, high.real > low.real)
    else:
        beyond = high > low
    return (beyond | items.isnan()) & ~others.isnan()


class Running(NamedTuple):
    """A scan."""

    x: Tensor
    sequences: Sequences
    op: str
    exclusive: bool
    initial: Any
    dtype: Any

    def gradient(self, grad: Tensor) -> Any:
        grad = grad.to(working_type(grad, self.x))
        factors, active, slopes = self._linearised(grad.dtype)
        total = self.sequences.recur_back(factors, self.sequences.backwards().shift(grad) if self.exclusive else grad)
        return _kept(_times(total, _conjugate(slopes)), active)

    def tangent(self, of_x: Tensor, result: Tensor) -> Any:
        of_x = of_x.to(working_type(result, self.x))
        factors, active, slopes = self._linearised(of_x.dtype)
        change = self.sequences.recur(factors, _kept(_times(of_x, slopes), active))
        return self.sequences.shift(change) if self.exclusive else change

    def _linearised(self, wide: Any) -> tuple[Any, Tensor, Any]:
        """Gives how each inclusive result follows the one before it, whether its own item is active, and any slopes."""
        x, name, scan = self.x.to(wide), name_of(self.op), self.sequences.scan
        present = ~x.isnan() if self.op.startswith(SKIPPING) else torch.ones_like(x, dtype=torch.bool)
        counts = scan(present.to(torch.int32), "sum")
        present = present & (counts > 0)
        if name in SUMS:
            return 1, present, None
        if name == "mean":
            slopes = _kept(1 / counts.clamp(min=1).to(wide), present)
            return 1 - slopes, present, slopes
        if name == "prod":
            factors = _kept(x, present, 1)
            return factors, present, scan(factors, "prod", True, self.initial)
        if name == "logsumexp":
            before, totals = (scan(x, self.op, exclusive, self.initial) for exclusive in (True, False))
            active = present & (totals != -_INFINITY)
            return _kept(before - totals, active).exp(), active, _kept(x - totals, active).exp()
        is_first = present & (counts == 1)
        if name in ("first", "last"):
            wins = present if (name == "last") != self.sequences.reverse else is_first
        else:
            items = self.x.detach().to(self.dtype or self.x.dtype)
            before = scan(items, self.op, True, self.initial)
            # Of items that tie the first in memory wins, which a reverse scan meets last.
            wins = ~_beats(name, before, items) if self.sequences.reverse else _beats(name, items, before)
            wins = (present & wins) | (is_first & (self.initial is None))
        return (~wins).to(wide), wins, None
