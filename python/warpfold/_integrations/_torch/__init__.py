"""The route of calls on tensors that need a gradient, or that are being traced. It turns them into operators.

`operators` defines those, `formulas` gives them their gradients, and `gradients` computes the segmented ones. A schema
holds only tensors and numbers, so the functions here take a `Segments` or a `CSR` apart, unless `eager` takes the call.
A call that no operator covers goes on to `_converted`, which refuses gradients and breaks a compiled graph.
`torch.compile` traces all of this module.
"""

from typing import Any

import torch
from torch import Tensor

from ..._call import Edges, Grouping, Matrix, Ordering, Samples, Sizing, axes_of, axis_index, is_struct, members_of
from ..._call.fold import Fold
from ..._libraries._base import number
from ..._segments import Segments
from ..._types import Axis
from .. import _converted, detached, is_traced, untraced
from . import (
    discrete,
    eager,
    formulas,  # noqa: F401  It registers the gradients.
    groups,
    operators,
    sorts,
)
from .arguments import check_transforms, fields_of, indices_of, scalar_of, tensor_of
from .gradients import DIFFERENTIABLE
from .moves import (  # noqa: F401  They are functions of this route.
    compress,
    flatnonzero,
    merge,
    partition_by,
    repeat,
    run_lengths,
    searchsorted,
    segment_compress,
)
from .operator import Kept, dtype_named, may_wait
from .selections import quantile, topk  # noqa: F401  They are functions of this route.


def defers(arrays: tuple[Any, ...]) -> bool:
    return is_traced(torch)


def validate(segments: Any) -> None:
    """Traced segments are checked by the operators that take them."""


def offsets_of(segments: Segments) -> Any:
    """Converts pending starts, lengths or ids."""
    return operators.offsets_of(operators.OffsetsOf(*fields_of(segments, True, segments._arrays[0])))


def order_of(segments: Segments) -> Any:
    """Groups pending ids."""
    return groups.order_of(operators.OffsetsOf(*fields_of(segments, True, segments._arrays[0])))


def reduce(x: Any, fold: Fold, axis: Axis, keepdims: bool, out: Any) -> Any:
    if not _takes(fold, DIFFERENTIABLE, out, x):
        others = fold, axis, keepdims, out
        found = discrete.run(lambda x: reduce(x, *others), (x,), _typed(fold), out)
        return untraced(_converted.reduce)(x, *others) if found is None else found
    axes = axes_of(axis, x.ndim)
    result = operators.reduce(operators.Reduce(x, str(fold.op), axes, *_options(fold)))
    return result.reshape([1 if at in axes else length for at, length in enumerate(x.shape)]) if keepdims else result


def scan(x: Any, fold: Fold, axis: Any, exclusive: bool, reverse: bool, out: Any) -> Any:
    if not _takes(fold, ("sum",), out, x):
        others = fold, axis, exclusive, reverse, out
        found = discrete.run(lambda x: scan(x, *others), (x,), _typed(fold), out)
        return untraced(_converted.scan)(x, *others) if found is None else found
    axes = [] if axis is None else axes_of(axis_index(axis, x.ndim, "an integer or None"), x.ndim)
    x, axis = (x, axes[0]) if axes else (x.reshape(-1), 0)
    return operators.scan(operators.Scan(x, str(fold.op), axis, exclusive, reverse, *_options(fold)))


def segment_scan(x: Any, segments: Any, fold: Fold, exclusive: bool, reverse: bool, check: bool, out: Any) -> Any:
    if not _takes(fold, ("sum",), out, x):
        others = segments, fold, exclusive, reverse, check, out
        found = discrete.run(lambda x: segment_scan(x, *others), (x,), _typed(fold), out)
        return untraced(_converted.segment_scan)(x, *others) if found is None else found
    fields = fields_of(segments, check, x)
    return operators.segment_scan(operators.SegmentScan(x, *fields, str(fold.op), exclusive, reverse, *_options(fold)))


def segment_reduce(
    x: Any, segments: Any, fold: Fold, absolute: bool, gather: Any, weights: Any, check: bool, out: Any
) -> Any:
    is_usual = out is None and not absolute and not torch.compiler.is_dynamo_compiling()
    is_eager = is_usual and eager.takes(x, segments, fold, None if type(gather) is Segments else gather, weights)
    if not is_eager and not _takes(fold, DIFFERENTIABLE, out, x, weights):
        others = segments, fold, absolute, gather
        found = discrete.run(lambda x, by: segment_reduce(x, *others, by, check, out), (x, weights), _typed(fold), out)
        return untraced(_converted.segment_reduce)(x, *others, weights, check, out) if found is None else found
    indices, checks_indices, kept = _gather(gather, segments, check, x)
    if gather is not None and check and type(segments) is Tensor and not is_traced(torch) and may_wait(segments):
        # The check then also tells the gradient whether every item is in a segment.
        segments = segments if segments.is_meta else Segments(segments)
    if is_eager:
        return eager.segment_reduce(x, weights, indices, segments, fold, checks_indices and may_wait(x), kept)
    weights, fields = None if weights is None else tensor_of(weights, x), fields_of(segments, check, x)
    options = str(fold.op), *_options(fold), scalar_of(fold.empty, "empty"), absolute, checks_indices
    return operators.segment_reduce(operators.SegmentReduce(x, weights, indices, *fields + options), kept)


def segment_softmax(x: Any, segments: Any, check: bool, out: Any) -> Any:
    if out is not None or not isinstance(x, Tensor):
        return untraced(_converted.segment_softmax)(x, segments, check, out)
    check_transforms(x)
    return operators.segment_softmax(operators.Softmax(x, *fields_of(segments, check, x)))


def reduce_by_key(keys: Any, x: Any, fold: Fold, sizing: Sizing, out: Any) -> Any:
    """Only a call with a size has an operator, since otherwise the data decide its shapes. Keys need no gradient."""
    if sizing.size is not None and _takes(fold, (), out, x):
        options = str(fold.op), *_options(fold), sizing.size, scalar_of(sizing.fill_value, "fill_value")
        results = operators.reduce_by_key(operators.ReduceByKey(x, tensor_of(keys, x).detach(), *options))
        return tuple(results[: 2 + sizing.return_size])
    found = discrete.run(lambda x: reduce_by_key(keys, x, fold, sizing, out), (x,), _typed(fold), out, part=1)
    return untraced(_converted.reduce_by_key)(detached(keys), x, fold, sizing, out) if found is None else found


def reduce_by_id(ids: Any, x: Any, fold: Fold, grouping: Grouping, gather: Any, weights: Any, out: Any) -> Any:
    def again(x: Any, weights: Any) -> Any:
        return reduce_by_id(ids, x, fold, grouping, gather, weights, out)

    if not _takes(fold, DIFFERENTIABLE, out, x, weights):
        found = discrete.run(again, (x, weights), _typed(fold), out)
        return (
            untraced(_converted.reduce_by_id)(ids, x, fold, grouping, gather, weights, out) if found is None else found
        )
    count, drop, absolute, check = grouping
    weights, indices = None if weights is None else tensor_of(weights, x), _gather(gather, None, check, x)[0]
    options = str(fold.op), *_options(fold), scalar_of(fold.empty, "empty"), drop, absolute, check
    return groups.reduce_by_id(groups.ReduceById(x, weights, indices, tensor_of(ids, x, torch.int64), count, *options))


def unique(x: Any, extras: tuple[bool, ...], sizing: Sizing) -> Any:
    """Only a call on one tensor with a size has an operator. Keys have no gradient."""
    if sizing.size is None or not isinstance(x, Tensor):
        return untraced(_converted.unique)(detached(x), extras, sizing)
    check_transforms(x)
    found = groups.unique(
        groups.Unique(x.detach(), list(extras), sizing.size, scalar_of(sizing.fill_value, "fill_value"))
    )
    results = found if sizing.return_size else found[:-1]
    return results[0] if len(results) == 1 else tuple(results)


def sort(keys: Any, values: Any, segments: Any, ordering: Ordering, out: Any) -> Any:
    own_keys, own_values = members_of(keys), [] if values is None else members_of(values)
    tensors = [it for it in own_keys + own_values if isinstance(it, Tensor)]
    if out is not None or not tensors:
        # Indices need no gradient.
        plain_keys = detached(keys) if ordering.gives_indices else keys
        return untraced(_converted.sort)(plain_keys, values, segments, ordering, out)
    times: list[Any] = []
    if len(tensors) < len(own_keys + own_values) and not torch.compiler.is_dynamo_compiling():
        own_keys, own_values, times = sorts.without_times(own_keys, own_values, ordering)
    own_keys, own_values = ([tensor_of(it, tensors[0]) for it in own] for own in (own_keys, own_values))
    if not sorts.fit(own_keys, own_values):
        return untraced(_converted.sort)(detached(keys), detached(values), segments, ordering, out)
    for tensor in own_keys:
        check_transforms(tensor)
    fields = None if segments is None else fields_of(segments, ordering.check, own_keys[0])
    results = sorts.sort(own_keys, own_values, fields, ordering)
    if ordering.gives_indices:
        return results[0]
    if times:
        results = sorts.with_times(results, times, ordering)
    of_keys = tuple(results[: len(own_keys)]) if is_struct(keys) else results[0]
    if values is None:
        return of_keys
    return of_keys, tuple(results[len(own_keys) :]) if is_struct(values) else results[-1]


def spmv(matrix: Matrix, x: Any, semiring: str | Fold, alpha: Any, beta: Any, check: bool, out: Any) -> Any:
    def plain(x: Any, data: Any) -> Any:
        own = Matrix(matrix.indptr, matrix.indices, data, matrix.shape, matrix.plan, matrix.extent)
        return untraced(_converted.spmv)(own, x, semiring, alpha, beta, check, out)

    if not isinstance(semiring, str):
        found = discrete.run(plain, (x, matrix.data), semiring, out)
        return plain(x, matrix.data) if found is None else found
    if not _takes(Fold(semiring), ("plus_times",), out, x, matrix.data) or number(beta, "beta") != 0:
        return plain(x, matrix.data)
    data, plan = (None if it is None else tensor_of(it, x) for it in (matrix.data, matrix.plan))
    tensors = x, data, indices_of(matrix.indptr, x), indices_of(matrix.indices, x), plan
    sizes = list(matrix.shape), list(matrix.extent or ())
    kept = None if is_traced(torch) else Kept(matrix.memo)
    return operators.spmv(operators.Spmv(*tensors, *sizes, semiring, scalar_of(alpha, "alpha"), check), kept)


def histogram(samples: Samples, bins: int | Edges, range: Any, density: bool, out: Any) -> Any:
    """Samples and edges only choose bins, which has no gradient. But a density is divided by the bins' widths."""
    if not density:
        samples, bins = _detached_samples(samples), Edges(detached(bins.array)) if isinstance(bins, Edges) else bins
    return untraced(_converted.histogram)(samples, bins, range, density, out)


def histogramdd(samples: Samples, bins: Any, ranges: Any, density: bool, out: Any) -> Any:
    if not density:
        samples = _detached_samples(samples)
        bins = (
            bins if isinstance(bins, int) else [it if isinstance(it, int) else Edges(detached(it.array)) for it in bins]
        )
    return untraced(_converted.histogramdd)(samples, bins, ranges, density, out)


def bincount(samples: Samples, minlength: int, length: int | None, out: Any) -> Any:
    return untraced(_converted.bincount)(_detached_samples(samples), minlength, length, out)


def _detached_samples(samples: Samples) -> Samples:
    return Samples(detached(samples.x), samples.weights, samples.axis, samples.map)


def _takes(fold: Fold, differentiable: tuple[str, ...], out: Any, x: Any, other: Any = None) -> bool:
    """Whether an operator covers the call."""
    if not isinstance(x, Tensor) or not isinstance(fold.op, str) or fold.skipna or fold.map is not None:
        return False
    if out is not None:
        return False
    check_transforms(x, other)
    if not (torch.is_grad_enabled() and (x.requires_grad or (isinstance(other, Tensor) and other.requires_grad))):
        return True
    dtype = _dtype(fold.dtype)
    return fold.op in differentiable and (dtype is None or dtype.is_floating_point or dtype.is_complex)


def _typed(fold: Fold) -> Fold:
    return Fold(fold.op, dtype=_dtype(fold.dtype), map=fold.map)


def _dtype(dtype: Any) -> Any:
    if dtype is None or isinstance(dtype, torch.dtype):
        return dtype
    if not torch.compiler.is_dynamo_compiling():
        return dtype_named(dtype)
    from . import compiled

    return compiled.constant_dtype(dtype)


def _options(fold: Fold) -> tuple[Any, Any]:
    return scalar_of(fold.initial, "initial"), _dtype(fold.dtype)


def _gather(gather: Any, segments: Any, check: bool, x: Any) -> tuple[Any, bool, Kept | None]:
    """Gives the indices of any gather, whether to check them, and what is kept of them for the gradient."""
    if not isinstance(gather, Segments):
        return None if gather is None else indices_of(gather, x), check, None
    if gather._pending is not None:
        return indices_of(gather._ids_for(x.shape[0]), x), bool(gather._pending[1]), None
    if is_traced(torch):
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
