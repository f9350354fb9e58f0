"""The calls that group by ids and by keys, as operators of PyTorch's. Neither pass of a reduction waits for the GPU."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ... import _native
from ..._call import Grouping, Sizing
from . import operators
from .operator import Operator, may_wait


class ReduceById(NamedTuple):
    x: Tensor
    weights: Tensor | None
    gather: Tensor | None
    ids: Tensor
    groups: int
    op: str
    initial: Any
    dtype: Any
    empty: Any
    drop: bool
    absolute: bool
    check: bool


def _run_reduce_by_id(call: ReduceById) -> Any:
    fold = operators.fold_of(call, call.empty)
    grouping = Grouping(call.groups, call.drop, call.absolute, call.check and may_wait(call.x))
    return _native.reduce_by_id(call.ids, call.x, fold, grouping, call.gather, call.weights, None)


def _reduced(call: ReduceById) -> Tensor:
    dtype = operators.result_type(call.op, call.x, call.weights, call.dtype)
    return call.x.new_empty((call.groups, *call.x.shape[1:]), dtype=dtype)


reduce_by_id = Operator(
    "reduce_by_id",
    "Tensor x, Tensor? weights, Tensor? gather, Tensor ids, SymInt groups, str op, Scalar? initial, ScalarType? dtype, "
    "Scalar? empty, bool drop, bool absolute, bool check",
    ReduceById,
    _run_reduce_by_id,
    _reduced,
)


def rows_of(values: Tensor, ids: Tensor) -> Any:
    """Gives each item the row of its id. A bad id takes a row of zeros."""
    rows, count = torch.cat([values, values.new_zeros((1, *values.shape[1:]))]), values.shape[0]
    # Bad ids on either side become `count`.
    return operators.take(operators.Take(rows, ids.long().clamp(-1, count).remainder(count + 1)))


class Unique(NamedTuple):
    x: Tensor
    extras: list[bool]
    size: int
    fill: Any


def _run_unique(call: Unique) -> list[Tensor]:
    return list(_native.unique(call.x, tuple(call.extras), Sizing(call.size, call.fill, True)))


def _distinct(call: Unique) -> list[Tensor]:
    shapes = [shape for shape, own in zip([call.size, call.x.shape, call.size], call.extras, strict=True) if own]
    return [call.x.new_empty(call.size), *(call.x.new_empty(it, dtype=torch.int64) for it in [*shapes, ()])]


unique = Operator(
    "unique", "Tensor x, bool[] extras, SymInt size, Scalar fill", Unique, _run_unique, _distinct, "Tensor[]"
)


def _run_order_of(call: operators.OffsetsOf) -> Any:
    return operators.segments_from(call).order


order_of = Operator(
    "order_of",
    operators.SEGMENTS_SCHEMA,
    operators.OffsetsOf,
    _run_order_of,
    lambda call: call.first.new_empty(call.first.shape[0], dtype=operators.offsets_like(call).dtype),
)
