"""The reductions that the functions share, of rows that an index or offsets divide."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _native
from .._call import Grouping
from .._call.fold import Fold
from .._integrations import _torch
from .._integrations._slopes import column
from .._integrations._torch import eager
from .._integrations._torch.operator import may_wait
from ._layout import Layout

_SUM = Fold("sum")


class Groups(NamedTuple):
    """The groups of the rows of a tensor whose `dim` is to have `length` results."""

    layout: Layout
    # Ids, or else offsets.
    indices: Tensor
    are_ids: bool
    groups: int
    length: int
    check: bool
    # Whether the offsets have one more segment after each batch but the last, which gives no result.
    has_gaps: bool = False

    def trusted(self) -> Groups:
        return Groups(self.layout, self.indices, self.are_ids, self.groups, self.length, False, self.has_gaps)

    def reduce(self, rows: Tensor, fold: Fold, absolute: bool = False) -> Any:
        """Gives a row for each group."""
        if not self.are_ids:
            return _torch.segment_reduce(rows, self.indices, fold, absolute, None, None, self.check, None)
        grouping = Grouping(self.groups, False, absolute, self.check)
        return _torch.reduce_by_id(self.indices, rows, fold, grouping, None, None, None)

    def restored(self, results: Tensor) -> Tensor:
        if self.has_gaps:
            padded = torch.cat([results, results.new_zeros((1, *results.shape[1:]))])
            results = padded.unflatten(0, (-1, self.length + 1))[:, :-1].flatten(0, 1)
        return self.layout.restored(results, self.length)

    def counts(self, src: Tensor) -> Any:
        """Gives the items of each group, as a column beside the rows of `src`."""
        lengths = self.trusted().reduce(self.indices, Fold("count")) if self.are_ids else self.indices.diff()
        return column(lengths, src.ndim - len(self.layout.batches))

    def sums(self, src: Tensor, dtype: Any) -> Tensor:
        rows = self.layout.rows(src)
        if self.are_ids and dtype is src.dtype and src.is_floating_point() and self._is_eager(rows):
            return self.restored(sum_eagerly(rows, self.indices, self.groups, self.check))
        return self.restored(self.reduce(rows, Fold("sum", dtype=dtype)))

    def means(self, src: Tensor, out: Tensor | None, rounding: str) -> Tensor:
        """`out` is added to each sum, and is not counted. A mean of integers has that `rounding`."""
        is_exact = not (src.is_floating_point() or src.is_complex())
        if out is None and not is_exact:
            return self.restored(self.reduce(self.layout.rows(src), Fold("mean", dtype=src.dtype, empty=0)))
        sums = self.sums(src, torch.int64 if is_exact else torch.promote_types(src.dtype, torch.float32))
        counts = self.restored(self.counts(src).clamp(min=1))
        means = (sums if out is None else sums + out).div(counts, rounding_mode=rounding if is_exact else None)
        return means.to(src.dtype) if out is None else out.copy_(means)

    def extremes(self, src: Tensor, op: str, out: Tensor | None, gives_positions: bool) -> tuple[Tensor, Any]:
        """Gives the least or the greatest item of each group, or 0, and its position. Any `out` takes part."""
        rows, steps = self.layout.rows(src), src.shape[self.layout.axes[-1]]
        is_eager = self._is_eager(rows)
        # The gradient of a plain min or max of offsets is as fast, and holds no positions.
        if out is None and not gives_positions and not (is_eager and self.are_ids and rows.requires_grad):
            return self.restored(self.reduce(rows, Fold(op, dtype=src.dtype, empty=0))), None
        if is_eager:
            fold = Fold((op, f"arg{op}"), empty=(0, len(rows)))
            values, places = eager.extremes(rows, lambda rows: self._find(rows, fold))
        else:
            values, places = self.reduce(rows, Fold((op, f"arg{op}"), empty=(0, None)), absolute=True)
            places = places.masked_fill(places < 0, rows.shape[0])
        values, places = self.restored(values), self.restored(self.layout.positions(places, steps))
        if out is None:
            return values, places
        before = out.clone()
        stays = (values >= before if op == "min" else values <= before) | before.isnan() | (places == steps)
        return out.copy_(torch.where(stays, before, values)), places.masked_fill(stays, steps)

    def _is_eager(self, rows: Tensor) -> bool:
        return not torch.compiler.is_dynamo_compiling() and eager.are_usual(rows, self.indices)

    def _find(self, rows: Tensor, fold: Fold) -> Any:
        check = self.check and may_wait(rows)
        if self.are_ids:
            return _native.reduce_by_id(
                self.indices, rows, fold, Grouping(self.groups, False, True, check), None, None, None
            )
        return _native.segment_reduce(rows, self.indices, fold, True, None, None, check, None)


def sum_eagerly(rows: Tensor, ids: Tensor, groups: Any, check: bool) -> Any:
    """Sums plain tensors of floats by id."""
    grouping = Grouping(groups, False, True, check and may_wait(rows))
    if rows.requires_grad and torch.is_grad_enabled():
        return eager.sum_by_id(rows, ids, _SUM, grouping)
    return _native.reduce_by_id(ids, rows, _SUM, grouping, None, None, None)


def unshared(result: Tensor) -> Tensor:
    """Copies a result that its own gradient reads, since torch_scatter's may be changed in place."""
    return result.clone() if result.requires_grad else result


def reduced(groups: Groups, src: Tensor, op: str, out: Tensor | None, rounding: str) -> Tensor:
    """Gives each group's sum, mean, min or max. Any `out` takes part, and a mean of integers has that `rounding`."""
    if op == "mean":
        return groups.means(src, out, rounding)
    if op != "sum":
        return groups.extremes(src, op, out, False)[0]
    if out is None:
        return groups.sums(src, src.dtype)
    # Wide sums are rounded only once, as they are added to `out`.
    wide = torch.promote_types(src.dtype, torch.float32) if src.is_floating_point() else src.dtype
    return out.add_(groups.sums(src, wide))


def operator_of(reduce: str, *others: str) -> str:
    names = ("sum", "add", *others, "mean", "min")
    if reduce not in (*names, "max"):
        raise ValueError(f"reduce must be {', '.join(names)} or max, not {reduce!r}")
    return "sum" if reduce == "add" else reduce
