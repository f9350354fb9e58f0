"""Which items belong together, as the few differentiable steps of which every derivative is made.

They are the `Groups` and the `Sequences` of `_slopes`.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ... import _native
from ..._call import Stepping
from ..._call.fold import Fold
from ..._libraries._base import code_of
from ..._operators.builtin import gives
from ..._segments import DROP
from .._slopes import SKIPPING
from . import gradients, groups, operators
from .operator import Operator
from .operators import SEGMENTS_SCHEMA, segment_count, segment_fields, segments_from


class Whole(NamedTuple):
    """One group of all the items, whose results lack the first axis."""

    items: int

    def reduce(self, x: Tensor, op: str, initial: Any = None) -> Any:
        return operators.reduce(operators.Reduce(x, op, [0], initial, None))

    def spread(self, values: Tensor) -> Any:
        return values.expand(self.items, *values.shape)

    def members(self, like: Tensor) -> Any:
        return torch.ones(self.items, dtype=torch.bool, device=like.device)


class ById(NamedTuple):
    ids: Tensor
    groups: int

    def reduce(self, x: Tensor, op: str, initial: Any = None) -> Any:
        call = groups.ReduceById(x, None, None, self.ids, self.groups, op, initial, None, None, True, True, False)
        return groups.reduce_by_id(call)

    def spread(self, values: Tensor) -> Any:
        return groups.rows_of(values, self.ids)

    def members(self, like: Tensor) -> Any:
        return (self.ids.long() >= 0) & (self.ids.long() < self.groups)


class Spread(NamedTuple):
    x: Tensor
    first: Tensor
    second: Tensor | None
    naming: str
    sizes: list[int]
    is_pending: bool
    items: int


spread = Operator(
    "spread",
    f"Tensor x, {SEGMENTS_SCHEMA}, SymInt items",
    Spread,
    lambda call: gradients.to_items(call.x, segments_from(call), call.items),
    lambda call: call.x.new_empty((call.items, *call.x.shape[1:])),
)


class Within(NamedTuple):
    """Segments that are no ranges."""

    fields: operators.SegmentFields
    items: int

    def reduce(self, x: Tensor, op: str, initial: Any = None) -> Any:
        options = op, initial, None, None, gives(op.removeprefix(SKIPPING)) == "position", False
        return operators.segment_reduce(operators.SegmentReduce(x, None, None, *self.fields + options))

    def spread(self, values: Tensor) -> Any:
        return spread(Spread(values, *self.fields, self.items))

    def members(self, like: Tensor) -> Any:
        count = segment_count(operators.OffsetsOf(*self.fields))
        return self.spread(torch.ones(count, dtype=torch.bool, device=like.device))


def trusted(call: Any) -> Any:
    """Gives the segments of a forward call as arguments, with no second check."""
    first, second, naming, sizes, is_pending = segment_fields(call)
    return first, second, naming, [sizes[0], 0] if is_pending and sizes[1] != DROP else sizes, is_pending


class Shift(NamedTuple):
    x: Tensor
    first: Tensor
    second: Tensor | None
    naming: str
    sizes: list[int]
    is_pending: bool
    reverse: bool


def _run_shift(call: Shift) -> Any:
    fold = Fold(("first" if call.reverse else "last", "count"))
    neighbours, counts = _native.segment_scan(call.x, segments_from(call), fold, True, call.reverse, False, None)
    return neighbours.masked_fill_(counts == 0, 0)


shift = Operator(
    "shift",
    f"Tensor x, {SEGMENTS_SCHEMA}, bool reverse",
    Shift,
    _run_shift,
    lambda call: call.x.new_empty(call.x.shape),
)


class Recurrence(NamedTuple):
    """`factor` stands for an `a` that is None, and `start` for an `initial` that is."""

    b: Tensor
    a: Tensor | None
    initial: Tensor | None
    first: Tensor | None
    second: Tensor | None
    naming: str
    sizes: list[int]
    is_pending: bool
    axis: int
    reverse: bool
    factor: Any
    start: Any


def _run_recurrence(call: Recurrence) -> Any:
    a, initial = call.factor if call.a is None else call.a, call.start if call.initial is None else call.initial
    segments = None if call.first is None else segments_from(call)
    return _native.linear_recurrence(a, call.b, initial, segments, Stepping(call.axis, call.reverse, False), None)


def _states(call: Recurrence) -> Tensor:
    codes = [code_of(it.dtype, "x") for it in (call.b, call.a, call.initial) if it is not None]
    code = _native.recurrence_type(codes, [it for it in (call.factor, call.start) if it is not None])
    return call.b.new_empty(call.b.shape, dtype=getattr(torch, _native.DTYPES[code]))


recurrence = Operator(
    "linear_recurrence",
    f"Tensor b, Tensor? a, Tensor? initial, {operators.OPTIONAL_SEGMENTS_SCHEMA}, int axis, bool reverse, "
    "Scalar? factor, Scalar? start",
    Recurrence,
    _run_recurrence,
    _states,
)


class Sequences(NamedTuple):
    # As for `operators.OPTIONAL_SEGMENTS_SCHEMA`.
    fields: Any
    axis: int
    reverse: bool

    @property
    def are_segments(self) -> bool:
        return self.fields[0] is not None

    def backwards(self) -> "Sequences":
        return Sequences(self.fields, self.axis, not self.reverse)

    def scan(self, x: Tensor, op: str, exclusive: bool = False, initial: Any = None) -> Any:
        if self.are_segments:
            options = op, exclusive, self.reverse, initial, None
            return operators.segment_scan(operators.SegmentScan(x, *self.fields + options))
        return operators.scan(operators.Scan(x, op, self.axis, exclusive, self.reverse, initial, None))

    def shift(self, x: Tensor) -> Any:
        if self.are_segments:
            fields: operators.SegmentFields = self.fields
            return shift(Shift(x.movedim(self.axis, 0), *fields, self.reverse)).movedim(0, self.axis)
        if (steps := x.shape[self.axis]) == 0:
            return x
        parts = [torch.zeros_like(x.narrow(self.axis, 0, 1)), x.narrow(self.axis, int(self.reverse), steps - 1)]
        return torch.cat(parts[::-1] if self.reverse else parts, self.axis)

    def recur(self, a: Any, b: Tensor, initial: Tensor | None = None) -> Any:
        tensor, factor = (a, None) if isinstance(a, Tensor) else (None, a)
        options = self.axis, self.reverse, factor, None
        return recurrence(Recurrence(b, tensor, initial, *self.fields + options))

    def recur_back(self, a: Any, grad: Tensor) -> Any:
        """The adjoint of `recur`, which gives the gradient of `b`. A tensor `a` has the rank of `grad`."""
        if isinstance(a, Tensor) and (self.are_segments or a.shape[self.axis] != 1):
            a = self.backwards().shift(a.expand([grad.shape[at] if at == self.axis else -1 for at in range(a.ndim)]))
        return self.backwards().recur(a.conj() if isinstance(a, Tensor) else a.conjugate(), grad)
