"""The route's reductions, scans and products. Built-in operators on one tensor are operators of PyTorch's."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..._call import Grouping, Matrix, Sizing, Sliding, are_gathers, axes_of, axis_index, first_of, members_of
from ..._call.fold import Fold, ops_of
from ..._libraries._base import number
from ..._operators.builtin import gives, is_discrete
from ..._segments import Segments, from_parts
from ..._types import Axis
from .. import _converted, _slopes, detached, is_traced, is_transformed, may_vary, needs_gradient
from . import discrete, eager, groups, opaque, operators
from .arguments import fields_of, indices_of, scalar_of, tensor_of
from .opaque import Check, Size
from .operator import Kept, dtype_named, may_wait, need_dispatch


def reduce(x: Any, fold: Fold, axis: Axis, keepdims: bool, out: Any, gather: Any = None, check: bool = True) -> Any:
    return _reduce(x, fold, axis, keepdims, gather, check, out)


@opaque.fills
def _reduce(x: Any, fold: Fold, axis: Axis, keepdims: bool, gather: Any, check: bool, out: Any) -> Any:
    x, fold, gather, _ = _inlined(x, fold, gather)

    def shape_of(shape: Any) -> Any:
        axes = axes_of(axis, len(shape))
        return [1 if at in axes else length for at, length in enumerate(shape) if keepdims or at not in axes]

    def plain(x: Any) -> Any:
        if not opaque.is_wanted(out, fold, x):
            return opaque.plain(_converted.reduce)(x, fold, axis, keepdims, out, gather, check)
        own, shape = _gathers(gather, x), list(first_of(x).shape)
        shape[:1] = shape[:1] if own is None or own[0] is None else own[0].shape
        return opaque.call("reduce", (x, _constant(fold), axis, keepdims, None, own, Check(check)), shape_of(shape))

    def one(part: Fold, x: Tensor, known: Any) -> Any:
        call = operators.Reduce(x, _name(part), axes_of(axis, x.ndim), *_options(part))
        if not keepdims:
            return operators.reduce(call, None, known)
        return operators.reduce(call, None, known if known is None else known.squeeze(call.axes)).reshape(
            shape_of(x.shape)
        )

    return _folded(fold, (x,), out, _slopes.REDUCED, plain, one if gather is None else None)


@opaque.fills
def scan(x: Any, fold: Fold, axis: Any, exclusive: bool, reverse: bool, out: Any) -> Any:
    x, fold, _, _ = _inlined(x, fold)

    def plain(x: Any) -> Any:
        if not opaque.is_wanted(out, fold, x):
            return opaque.plain(_converted.scan)(x, fold, axis, exclusive, reverse, out)
        shape = [first_of(x).numel()] if axis is None or first_of(x).ndim == 0 else list(first_of(x).shape)
        return opaque.call("scan", (x, _constant(fold), axis, exclusive, reverse, None), shape)

    def one(part: Fold, x: Tensor, known: Any) -> Any:
        axes = [] if axis is None else axes_of(axis_index(axis, x.ndim, "an integer or None"), x.ndim)
        x, along = (x, axes[0]) if axes else (x.reshape(-1), 0)
        return operators.scan(operators.Scan(x, _name(part), along, exclusive, reverse, *_options(part)), None, known)

    return _folded(fold, (x,), out, _slopes.SCANNED, plain, one)


@opaque.fills
def segment_scan(x: Any, segments: Any, fold: Fold, exclusive: bool, reverse: bool, check: bool, out: Any) -> Any:
    x, fold, _, _ = _inlined(x, fold)

    def plain(x: Any) -> Any:
        if not opaque.is_wanted(out, fold, x):
            return opaque.plain(_converted.segment_scan)(x, segments, fold, exclusive, reverse, check, out)
        arguments = x, _segments(segments, check, x)[0], _constant(fold), exclusive, reverse, False, None
        return opaque.call("segment_scan", arguments, list(first_of(x).shape))

    def one(part: Fold, x: Tensor, known: Any) -> Any:
        options = _name(part), exclusive, reverse, *_options(part)
        return operators.segment_scan(operators.SegmentScan(x, *fields_of(segments, check, x) + options), None, known)

    return _folded(fold, (x,), out, _slopes.SCANNED, plain, one)


@opaque.fills
def segment_reduce(
    x: Any, segments: Any, fold: Fold, absolute: bool, gather: Any, weights: Any, check: bool, out: Any
) -> Any:
    is_usual = out is None and not absolute and not torch.compiler.is_dynamo_compiling()
    if is_usual and eager.takes(x, segments, fold, None if type(gather) is Segments else gather, weights):
        indices, checks_indices, kept = _gather(gather, segments, check, x)
        own = _checked(segments, gather is not None and check)
        return eager.segment_reduce(x, weights, indices, own, fold, checks_indices and may_wait(x), kept)
    x, fold, gather, weights = _inlined(x, fold, gather, weights)
    return _segment_reduce(x, segments, fold, absolute, gather, weights, check, out)


def _segment_reduce(
    x: Any, segments: Any, fold: Fold, absolute: bool, gather: Any, weights: Any, check: bool, out: Any
) -> Any:
    def plain(x: Any, weights: Any) -> Any:
        if not opaque.is_wanted(out, fold, x, weights):
            return opaque.plain(_converted.segment_reduce)(x, segments, fold, absolute, gather, weights, check, out)
        own, count = _segments(segments, check, x)
        arguments = x, own, _constant(fold), absolute, _gathers(gather, x), weights, Check(check), None
        return opaque.call("segment_reduce", arguments, [count, *first_of(x).shape[1:]])

    def one(part: Fold, x: Tensor, weights: Any, known: Any) -> Any:
        indices, checks_indices, kept = _gather(gather, segments, check, x)
        fields = fields_of(_checked(segments, gather is not None and check), check, x)
        is_absolute = absolute and (gives(part.op) == "position" or all(gives(op) != "position" for op in ops_of(fold)))
        options = _name(part), *_options(part), scalar_of(part.empty, "empty"), is_absolute, checks_indices
        weights = None if weights is None else tensor_of(weights, x)
        return operators.segment_reduce(operators.SegmentReduce(x, weights, indices, *fields + options), kept, known)

    return _folded(fold, (x, weights), out, _slopes.REDUCED, plain, one)


def _checked(segments: Any, is_wanted: bool) -> Any:
    """A check of raw offsets beforehand also tells a gather's gradient whether every item is in a segment."""
    is_raw = is_wanted and type(segments) is Tensor and not (is_traced(torch) or is_transformed(torch))
    return Segments(segments) if is_raw and may_wait(segments) and not segments.is_meta else segments


@opaque.fills
def rolling(x: Any, segments: Any, fold: Fold, sliding: Sliding, out: Any) -> Any:
    x, fold, _, _ = _inlined(x, fold)

    def plain(x: Any) -> Any:
        if not opaque.is_wanted(out, fold, x):
            return opaque.plain(_converted.rolling)(x, segments, fold, sliding, out)
        own = None if segments is None else _segments(segments, sliding.check, x)[0]
        unchecked = Sliding(sliding.window, sliding.min_periods, sliding.axis, False)
        return opaque.call("rolling", (x, own, _constant(fold), unchecked, None), list(first_of(x).shape))

    found = discrete.run(plain, (x,), _typed(fold), out)
    return plain(x) if found is None else found


@opaque.fills
def softmax(x: Any, segments: Any, axis: int, log: bool, check: bool, out: Any) -> Any:
    if out is not None or not isinstance(x, Tensor):
        return opaque.plain(_converted.softmax)(x, segments, axis, log, check, out)
    if segments is None:
        axes = axes_of(axis, x.ndim)
        return operators.softmax(operators.AxisSoftmax(x if axes else x[None], axes[0] if axes else 0, log)).view(
            x.shape
        )
    operator = operators.segment_log_softmax if log else operators.segment_softmax
    return operator(operators.Softmax(x, *fields_of(segments, check, x)))


@opaque.fills
def reduce_by_key(keys: Any, x: Any, fold: Fold, sizing: Sizing, out: Any) -> Any:
    """Only a call with a size has an operator, since otherwise the data decide its shapes. Keys need no gradient."""
    x, fold, _, _ = _inlined(x, fold)

    def plain(x: Any) -> Any:
        if (
            sizing.size is not None
            and out is None
            and _is_built_in(fold, x)
            and isinstance(fold.op, str)
            and not may_vary(x)
        ):
            options = _name(fold), *_options(fold), sizing.size, scalar_of(sizing.fill_value, "fill_value")
            results = operators.reduce_by_key(operators.ReduceByKey(x, tensor_of(keys, x).detach(), *options))
            return tuple(results[: 2 + sizing.return_size])
        if sizing.size is None or not opaque.is_wanted(out, fold, x, detached(keys)):
            return opaque.plain(_converted.reduce_by_key)(detached(keys), x, fold, sizing, out)
        shapes: Any = [sizing.size], [sizing.size, *first_of(x).shape[1:]], []
        own = Sizing(Size(sizing.size), sizing.fill_value, sizing.return_size)  # type: ignore[arg-type]
        return opaque.call("reduce_by_key", (detached(keys), x, _constant(fold), own, None), shapes)

    found = discrete.run(plain, (x,), _typed(fold), out, part=1)
    return plain(x) if found is None else found


@opaque.fills
def reduce_by_id(ids: Any, x: Any, fold: Fold, grouping: Grouping, gather: Any, weights: Any, out: Any) -> Any:
    (x, fold, gather, weights), (count, drop, absolute, check) = _inlined(x, fold, gather, weights), grouping

    def plain(x: Any, weights: Any) -> Any:
        if not opaque.is_wanted(out, fold, x, weights):
            return opaque.plain(_converted.reduce_by_id)(ids, x, fold, grouping, gather, weights, out)
        own = Grouping(Size(count), drop, absolute, Check(check))  # type: ignore[arg-type]
        arguments = (
            tensor_of(ids, first_of(x), torch.int64),
            x,
            _constant(fold),
            own,
            _gathers(gather, x),
            weights,
            None,
        )
        return opaque.call("reduce_by_id", arguments, [count, *first_of(x).shape[1:]])

    def one(part: Fold, x: Tensor, weights: Any, known: Any) -> Any:
        weights, indices = None if weights is None else tensor_of(weights, x), _gather(gather, None, check, x)[0]
        options = _name(part), *_options(part), scalar_of(part.empty, "empty"), drop, absolute, check
        call = groups.ReduceById(x, weights, indices, tensor_of(ids, x, torch.int64), count, *options)
        return groups.reduce_by_id(call, None, known)

    return _folded(fold, (x, weights), out, _slopes.REDUCED, plain, one)


def spmv(matrix: Matrix, x: Any, semiring: str | Fold, alpha: Any, beta: Any, check: bool, out: Any) -> Any:
    if number(beta, "beta") == 0:
        return _spmv(matrix, x, semiring, alpha, check, out)
    if not opaque.is_wanted(None, None, x, matrix.data, out) or out is None or semiring != "plus_times":
        return opaque.plain(_converted.spmv)(matrix, x, semiring, alpha, beta, check, out)
    return out.copy_(_spmv(matrix, x, semiring, alpha, check, None) + beta * out)


@opaque.fills
def _spmv(matrix: Matrix, x: Any, semiring: str | Fold, alpha: Any, check: bool, out: Any) -> Any:
    def plain(x: Any, data: Any) -> Any:
        # A user's multiplication takes an entry beside each item.
        if not opaque.is_wanted(out, semiring, (*members_of(x), data), matrix.indptr):
            own = Matrix(matrix.indptr, matrix.indices, data, matrix.shape, matrix.plan, matrix.extent)
            return opaque.plain(_converted.spmv)(own, x, semiring, alpha, 0, check, out)
        shape, extent = (it and (Size(it[0]), Size(it[1])) for it in (matrix.shape, matrix.extent))
        own = Matrix(matrix.indptr, matrix.indices, data, shape, matrix.plan, extent)  # type: ignore[arg-type]
        arguments = own, x, semiring, alpha, 0, Check(check), None
        return opaque.call("spmv", arguments, [matrix.shape[0], *first_of(x).shape[1:]])

    if not isinstance(semiring, str):
        found = discrete.run(plain, (x, matrix.data), semiring, out)
        return plain(x, matrix.data) if found is None else found
    if out is not None or not isinstance(x, Tensor) or (semiring != "plus_times" and needs_gradient((x, matrix.data))):
        return plain(x, matrix.data)
    data, plan = (None if it is None else tensor_of(it, x) for it in (matrix.data, matrix.plan))
    tensors = x, data, indices_of(matrix.indptr, x), indices_of(matrix.indices, x), plan
    sizes = list(matrix.shape), list(matrix.extent or ())
    kept = None if is_traced(torch) else Kept(matrix.memo)
    return operators.spmv(operators.Spmv(*tensors, *sizes, semiring, scalar_of(alpha, "alpha"), check), kept)


def _folded(
    fold: Fold,
    arrays: tuple[Any, ...],
    out: Any,
    differentiable: tuple[str, ...],
    plain: Callable[..., Any],
    one: Callable[..., Any] | None,
) -> Any:
    """Makes a call on `arrays`, which are `x` and any weights.

    `plain` takes those. `one` makes the call of an operator of PyTorch's: it takes a fold of one built-in operator, the
    arrays, and any result that is already known.
    """
    is_covered = one is not None and out is None and _is_built_in(fold, arrays[0])
    parts = _parts(fold) if is_covered else []
    varying = [part for part in parts if _varies(part)]
    is_recorded = needs_gradient(arrays) and len(varying) > 0
    is_covered = len(parts) > 0 and not (
        is_recorded and any(_slopes.name_of(_name(it)) not in differentiable for it in varying)
    )
    is_single = not isinstance(fold.op, tuple)
    if (
        one is None
        or not is_covered
        or (not is_single and not is_recorded and opaque.is_wanted(out, fold, *detached(arrays)))
    ):
        found = discrete.run(plain, arrays, _typed(fold), out)
        return plain(*arrays) if found is None else found
    # An eager call still reads the items once for all its operators.
    is_fused = not (is_single or is_traced(torch) or is_transformed(torch) or need_dispatch(arrays[:1]))
    known = plain(*detached(arrays)) if is_fused else [None] * len(parts)
    results = [one(it, *(arrays if _varies(it) else detached(arrays)), known[at]) for at, it in enumerate(parts)]
    return results[0] if is_single else tuple(results)


def _inlined(x: Any, fold: Fold, gather: Any = None, weights: Any = None) -> tuple[Any, Fold, Any, Any]:
    """Gives the same four, or else the items with nothing left to do, if the compiler must trace the map itself."""
    if fold.map is None:
        return x, fold, gather, weights

    def gathers() -> Any:
        return _gathers(gather, x) if are_gathers(gather) else [_gathers(gather, x)] * len(members_of(x))

    if (items := opaque.inlined(x, fold.map, None if gather is None else gathers, weights)) is None:
        return x, fold, gather, weights
    return items, Fold(fold.op, fold.initial, fold.dtype, fold.skipna, None, fold.empty), None, None


def _is_built_in(fold: Fold, x: Any) -> bool:
    return isinstance(x, Tensor) and fold.map is None and all(isinstance(op, str) for op in ops_of(fold))


def _parts(fold: Fold) -> list[Fold]:
    """Gives a fold for each operator, or none if their options do not match them."""
    if not isinstance(fold.op, tuple):
        return [fold]
    initial, empty = (it if isinstance(it, tuple) else (it,) * len(fold.op) for it in (fold.initial, fold.empty))
    if not len(initial) == len(empty) == len(fold.op):
        return []
    return [Fold(op, initial[at], fold.dtype, fold.skipna, None, empty[at]) for at, op in enumerate(fold.op)]


def _varies(part: Fold) -> bool:
    """Whether its results may be floats, which have a derivative."""
    dtype = _dtype(part.dtype)
    return not is_discrete(part.op) and (dtype is None or dtype.is_floating_point or dtype.is_complex)


def _name(part: Fold) -> str:
    return (_slopes.SKIPPING if part.skipna else "") + str(part.op)


def _typed(fold: Fold) -> Fold:
    return Fold(fold.op, dtype=_dtype(fold.dtype), map=fold.map)


def _dtype(dtype: Any) -> Any:
    if dtype is None or isinstance(dtype, torch.dtype):
        return dtype
    if not torch.compiler.is_dynamo_compiling():
        return dtype_named(dtype)
    from . import compiled

    return compiled.constant_dtype(dtype)


def _constant(fold: Fold) -> Fold:
    return Fold(fold.op, fold.initial, _dtype(fold.dtype), fold.skipna, fold.map, fold.empty)


def _options(fold: Fold) -> tuple[Any, Any]:
    return scalar_of(fold.initial, "initial"), _dtype(fold.dtype)


def _segments(segments: Any, check: bool, x: Any) -> tuple[Segments, int]:
    """Gives a `Segments` of tensors for an opaque call, and their number."""
    own = operators.OffsetsOf(*fields_of(segments, check, first_of(x)))
    arrays, sizes = (own.first,) if own.second is None else (own.first, own.second), tuple(own.sizes) or None
    extent, pending = (None, sizes) if own.is_pending else (sizes, None)
    return from_parts(own.naming, arrays, extent, pending), operators.segment_count(own)  # type: ignore[arg-type]


def _gathers(gather: Any, x: Any) -> Any:
    """Gives the indices of a gather, or of each of several, for an opaque call."""
    if not are_gathers(gather):
        return _gather(gather, None, False, first_of(x))[0]
    return tuple([_gather(it, None, False, x[min(at, len(x) - 1)])[0] for at, it in enumerate(gather)])


def _gather(gather: Any, segments: Any, check: bool, x: Any) -> tuple[Any, bool, Kept | None]:
    """Gives the indices of any gather, whether to check them, and what is kept of them for the gradient."""
    if not isinstance(gather, Segments):
        return None if gather is None else indices_of(gather, x), check, None
    if gather._pending is not None:
        return indices_of(gather._ids_for(x.shape[0]), x), bool(gather._pending[1]), None
    if is_traced(torch) or is_transformed(torch):
        return _traced_ids(gather, x), False, None
    # Segments that were never checked may change between calls.
    is_fixed = isinstance(segments, Segments) and segments._extent is not None
    by_row = gather if isinstance(gather._arrays[0], Tensor) else None
    kept = Kept(gather._memo, segments, by_row) if is_fixed else Kept(None, None, by_row)
    return tensor_of(gather._ids_for(x.shape[0]), x), False, kept


def _traced_ids(gather: Segments, x: Any) -> Any:
    """Gives the ids that `gather` was made of, by operators that a tracer can see."""
    gather._check_gather(x.shape[0])
    offsets, count = tensor_of(gather._arrays[0], x), gather._extent[1] if gather._extent else 0
    ids = torch.searchsorted(offsets, torch.arange(count, dtype=offsets.dtype, device=offsets.device), right=True) - 1
    return ids.index_copy(0, tensor_of(gather._arrays[1], x).long(), ids) if len(gather._arrays) > 1 else ids
