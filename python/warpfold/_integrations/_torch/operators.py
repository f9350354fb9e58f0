"""The primitives as operators of PyTorch's.

Each has a schema, a named tuple of the same arguments, a function that makes the plain call, and one that gives only
the result's shape and type. Exported programs hold the schemas, so a released one must never change: add a new
operator.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import Tensor

from ... import _native
from ..._call import Matrix, Sizing
from ..._call.fold import Fold
from ..._libraries._base import code_of
from ..._segments import DROP, Segments, from_parts, grouped
from .._slopes import SKIPPING
from . import gradients
from .operator import Operator, may_wait

# A `Segments` as arguments. `naming` is its format. `sizes` is its extent, or if it is pending its count and `check`.
# A gradient may name "grouping": ids that it groups with no wait, and of which it drops the bad ones.
SEGMENTS_SCHEMA = "Tensor first, Tensor? second, str naming, SymInt[] sizes, bool is_pending"
# The same, with no first tensor if there are no segments.
OPTIONAL_SEGMENTS_SCHEMA = SEGMENTS_SCHEMA.replace("Tensor first", "Tensor? first")
SegmentFields: TypeAlias = tuple[Tensor, Tensor | None, str, list[int], bool]
_OPTIONS = "Scalar? initial, ScalarType? dtype"


def fold_of(call: Any, empty: Any = None) -> Fold:
    """Gives the `Fold` in any operator's inputs."""
    return Fold(call.op.removeprefix(SKIPPING), call.initial, call.dtype, call.op.startswith(SKIPPING), None, empty)


def segment_fields(call: Any) -> SegmentFields:
    """Gives the arguments of `SEGMENTS_SCHEMA` in any operator's inputs."""
    return call.first, call.second, call.naming, call.sizes, call.is_pending


def segments_from(call: Any, check: bool = True) -> Segments:
    """Gives the `Segments` in any operator's inputs."""
    arrays, sizes = (call.first,) if call.second is None else (call.first, call.second), call.sizes
    if not call.is_pending:
        return from_parts(call.naming, arrays, (sizes[0], sizes[1]) if sizes else None, None)
    if call.naming == "grouping":
        return grouped(call.first, sizes[0], drop=True)
    if call.naming == "ids" and sizes[1] != DROP and not may_wait(call.first):
        return grouped(call.first, sizes[0])
    rule = DROP if sizes[1] == DROP else check and bool(sizes[1]) and may_wait(call.first)
    is_ready = call.naming == "offsets" and not rule
    return from_parts(call.naming, arrays, None, None if is_ready else (sizes[0], rule))._resolved()


def segment_count(call: Any) -> Any:
    """Gives the number of segments in any operator's inputs."""
    has_end = call.naming == "offsets" or not (call.is_pending or call.naming == "ranges")
    return call.sizes[0] if call.is_pending and call.naming == "ids" else call.first.shape[0] - int(has_end)


def result_type(op: str, x: Tensor, weights: Tensor | None, dtype: Any, is_widened: bool = True) -> Any:
    weight = None if weights is None or dtype is not None else code_of(weights.dtype, "weights")
    code = _native.result_type(
        op.removeprefix(SKIPPING), code_of(dtype or x.dtype, "x"), weight, is_widened and dtype is None
    )
    return getattr(torch, _native.DTYPES[code])


class Reduce(NamedTuple):
    x: Tensor
    op: str
    axes: list[int]
    initial: Any
    dtype: Any


def _run_reduce(call: Reduce) -> Any:
    return _native.reduce(call.x, fold_of(call), call.axes, False, None)


def _reduced(call: Reduce) -> Tensor:
    shape = [length for axis, length in enumerate(call.x.shape) if axis not in call.axes]
    return call.x.new_empty(shape, dtype=result_type(call.op, call.x, None, call.dtype))


reduce = Operator("reduce", f"Tensor x, str op, int[] axes, {_OPTIONS}", Reduce, _run_reduce, _reduced)


class Scan(NamedTuple):
    x: Tensor
    op: str
    axis: int
    exclusive: bool
    reverse: bool
    initial: Any
    dtype: Any


def _run_scan(call: Scan) -> Any:
    fold = fold_of(call)
    return _native.scan(call.x, fold, call.axis, call.exclusive, call.reverse, None).contiguous()


def _scanned(call: "Scan | SegmentScan") -> Tensor:
    return call.x.new_empty(call.x.shape, dtype=result_type(call.op, call.x, None, call.dtype))


scan = Operator(
    "scan", f"Tensor x, str op, int axis, bool exclusive, bool reverse, {_OPTIONS}", Scan, _run_scan, _scanned
)


class SegmentScan(NamedTuple):
    x: Tensor
    first: Tensor
    second: Tensor | None
    naming: str
    sizes: list[int]
    is_pending: bool
    op: str
    exclusive: bool
    reverse: bool
    initial: Any
    dtype: Any


def _run_segment_scan(call: SegmentScan) -> Any:
    fold = fold_of(call)
    return _native.segment_scan(call.x, segments_from(call), fold, call.exclusive, call.reverse, False, None)


segment_scan = Operator(
    "segment_scan",
    f"Tensor x, {SEGMENTS_SCHEMA}, str op, bool exclusive, bool reverse, {_OPTIONS}",
    SegmentScan,
    _run_segment_scan,
    _scanned,
)


class SegmentReduce(NamedTuple):
    x: Tensor
    weights: Tensor | None
    gather: Tensor | None
    first: Tensor
    second: Tensor | None
    naming: str
    sizes: list[int]
    is_pending: bool
    op: str
    initial: Any
    dtype: Any
    empty: Any
    absolute: bool
    check: bool


def _run_segment_reduce(call: SegmentReduce) -> Any:
    fold = fold_of(call, call.empty)
    check = call.check and call.gather is not None and may_wait(call.x)
    return _native.segment_reduce(
        call.x, segments_from(call), fold, call.absolute, call.gather, call.weights, check, None
    )


def _segments_reduced(call: SegmentReduce) -> Tensor:
    dtype = result_type(call.op, call.x, call.weights, call.dtype)
    return call.x.new_empty((segment_count(call), *call.x.shape[1:]), dtype=dtype)


segment_reduce = Operator(
    "segment_reduce",
    f"Tensor x, Tensor? weights, Tensor? gather, {SEGMENTS_SCHEMA}, str op, {_OPTIONS}, "
    "Scalar? empty, bool absolute, bool check",
    SegmentReduce,
    _run_segment_reduce,
    _segments_reduced,
)


class ReduceByKey(NamedTuple):
    x: Tensor
    keys: Tensor
    op: str
    initial: Any
    dtype: Any
    size: int
    fill: Any


def _run_reduce_by_key(call: ReduceByKey) -> Any:
    fold = fold_of(call)
    return _native.reduce_by_key(call.keys, call.x, fold, Sizing(call.size, call.fill, True), None)


def _runs_reduced(call: ReduceByKey) -> tuple[Tensor, Tensor, Tensor]:
    x, keys = call.x, call.keys
    results = x.new_empty((call.size, *x.shape[1:]), dtype=result_type(call.op, x, None, call.dtype))
    return keys.new_empty(call.size), results, x.new_empty((), dtype=torch.int64)


reduce_by_key = Operator(
    "reduce_by_key",
    f"Tensor x, Tensor keys, str op, {_OPTIONS}, SymInt size, Scalar fill",
    ReduceByKey,
    _run_reduce_by_key,
    _runs_reduced,
    "(Tensor, Tensor, Tensor)",
)


class Softmax(NamedTuple):
    x: Tensor
    first: Tensor
    second: Tensor | None
    naming: str
    sizes: list[int]
    is_pending: bool


def _shares_like(call: Any) -> Tensor:
    return call.x.new_empty(call.x.shape, dtype=result_type("logsumexp", call.x, None, None))


def _softmax_of_segments(name: str, log: bool) -> Operator[Softmax]:
    def run(call: Softmax) -> Any:
        return _native.softmax(call.x, segments_from(call), 0, log, False, None)

    return Operator(name, f"Tensor x, {SEGMENTS_SCHEMA}", Softmax, run, _shares_like)


segment_softmax = _softmax_of_segments("segment_softmax", False)
segment_log_softmax = _softmax_of_segments("segment_log_softmax", True)


class AxisSoftmax(NamedTuple):
    x: Tensor
    axis: int
    log: bool


softmax = Operator(
    "softmax",
    "Tensor x, int axis, bool log",
    AxisSoftmax,
    lambda call: _native.softmax(call.x, None, call.axis, call.log, False, None).contiguous(),
    _shares_like,
)


class OffsetsOf(NamedTuple):
    first: Tensor
    second: Tensor | None
    naming: str
    sizes: list[int]
    is_pending: bool


def offsets_like(call: OffsetsOf) -> Tensor:
    """The types are those that the native module gives to the offsets of each format."""
    given, count = call.first, call.sizes[0]
    if call.naming == "ids":
        return given.new_empty(count + 1, dtype=torch.int64 if max(count, given.shape[0]) >= 2**31 else torch.int32)
    dtype = torch.int32 if given.itemsize < 4 else given.dtype
    is_wide = call.naming == "lengths" or (dtype.itemsize == 4 and count >= 2**31)
    return given.new_empty(given.shape[0] + 1, dtype=torch.int64 if is_wide else dtype)


offsets_of = Operator(
    "offsets_of", SEGMENTS_SCHEMA, OffsetsOf, lambda call: segments_from(call)._arrays[0], offsets_like
)


class Spmv(NamedTuple):
    x: Tensor
    data: Tensor | None
    indptr: Tensor
    indices: Tensor
    plan: Tensor | None
    shape: list[int]
    reached: list[int]
    semiring: str
    alpha: Any
    check: bool


def _run_spmv(call: Spmv) -> Any:
    extent = (call.reached[0], call.reached[1]) if call.reached else None
    matrix = Matrix(call.indptr, call.indices, call.data, (call.shape[0], call.shape[1]), call.plan, extent)
    return _native.spmv(matrix, call.x, call.semiring, call.alpha, 0, call.check and may_wait(call.x), None)


def _multiplied(call: Spmv) -> Tensor:
    dtype = result_type("sum", call.x, call.data, None, False)
    return call.x.new_empty((call.shape[0], *call.x.shape[1:]), dtype=dtype)


spmv = Operator(
    "spmv",
    "Tensor x, Tensor? data, Tensor indptr, Tensor indices, Tensor? plan, SymInt[] shape, SymInt[] reached, "
    "str semiring, Scalar alpha, bool check",
    Spmv,
    _run_spmv,
    _multiplied,
)


class Take(NamedTuple):
    x: Tensor
    indices: Tensor


def _check_indices(indices: Tensor, count: int, name: str = "index") -> None:
    """Refuses indices out of range. Valid ones cost one pass, and no temporary."""
    least, most = torch.stack(indices.aminmax()).tolist()
    if least < 0 or most >= count:
        at = ((indices < 0) | (indices.long() >= count)).nonzero()[0].tolist()
        found = f"{name}{at} is {int(indices[tuple(at)])}"
        raise ValueError(f"{name} must be from 0 to under {count}, but {found}")


class InRange(NamedTuple):
    indices: Tensor
    bound: int
    name: str


def _run_in_range(call: InRange) -> Tensor:
    if call.indices.numel() and may_wait(call.indices):
        _check_indices(*call)
    return call.indices.clone(memory_format=torch.contiguous_format)


# It gives a copy of the indices, since a compiler would drop a check whose result is not used.
in_range = Operator(
    "in_range",
    "Tensor indices, SymInt bound, str name",
    InRange,
    _run_in_range,
    lambda call: call.indices.new_empty(call.indices.shape),
)


def _run_take(call: Take) -> Any:
    x, indices = call
    if indices.is_cpu and len(indices):
        _check_indices(indices, len(x))
    # On a GPU, index_select gives each row a block, however short it is.
    if x.is_cuda and math.prod(row := x.shape[1:]) * x.itemsize < 512:
        wide = indices.long()
        return x.gather(0, wide.as_strided((len(wide), *row), (wide.stride(0), *(0,) * len(row)))).contiguous()
    return x.index_select(0, indices).contiguous()


take = Operator(
    "take",
    "Tensor x, Tensor indices",
    Take,
    _run_take,
    lambda call: call.x.new_empty((call.indices.shape[0], *call.x.shape[1:])),
)


class SortedIds(NamedTuple):
    ids: Tensor
    segments: int
    check: bool


def _run_offsets_of_sorted(call: SortedIds) -> Any:
    ids, count, check = call
    if not (check and may_wait(ids)):
        return torch.searchsorted(ids.contiguous(), torch.arange(count + 1, dtype=ids.dtype, device=ids.device))
    offsets, *order = Segments.from_ids(ids, count)._arrays
    if order:
        at = int((ids[1:] < ids[:-1]).byte().argmax()) + 1
        raise ValueError(
            f"index must be sorted, but index[{at}] is {ids[at]} and index[{at - 1}] is {ids[at - 1]}: "
            "for any order, give warpfold.segment_reduce a Segments.from_ids"
        )
    return offsets.long()


offsets_of_sorted = Operator(
    "offsets_of_sorted",
    "Tensor ids, SymInt count, bool check",
    SortedIds,
    _run_offsets_of_sorted,
    lambda call: call.ids.new_empty(call.segments + 1, dtype=torch.int64),
)


class SumBy(NamedTuple):
    x: Tensor
    ids: Tensor
    rows: int


sum_by = Operator(
    "sum_by",
    "Tensor x, Tensor ids, SymInt count",
    SumBy,
    lambda call: gradients.sum_by(*call),
    lambda call: call.x.new_empty((call.rows, *call.x.shape[1:])),
)
