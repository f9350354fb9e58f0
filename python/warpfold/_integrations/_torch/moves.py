"""The calls that filter, expand and merge, as PyTorch sees them. An operator gives the position of each result, and a
gather moves the items, so gradients have the same bits in every run. Padding takes a row of the fill value, which is
put after the items.

Without a size the positions are no operator's, since the data decide their number. That breaks a compiled graph.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ... import _native
from ..._call import LISTS, Sizing, axes_of, axis_index, integer, is_struct, members_of
from ..._call.fold import Fold
from ..._libraries._base import number
from ..._libraries._times import time_type
from ..._segments import Segments
from .. import _converted, detached, is_traced, is_transformed, may_vary
from .._converted.arguments import item_array
from .._converted.moves import read_times, without_nulls
from . import folds, opaque, operators, sorts
from .arguments import fields_of, indices_of, tensor_of
from .operator import Operator, may_wait
from .operators import SEGMENTS_SCHEMA, segments_from


class Nonzero(NamedTuple):
    x: Tensor
    size: int
    fill: int


class KeptOffsets(NamedTuple):
    flags: Tensor
    first: Tensor
    second: Tensor | None
    naming: str
    sizes: list[int]
    is_pending: bool


class Owners(NamedTuple):
    """If `naming` is "counts", `first` holds those, and `sizes` ends with `check`."""

    first: Tensor
    second: Tensor | None
    naming: str
    sizes: list[int]
    is_pending: bool
    rows: int
    size: int


class Search(NamedTuple):
    a: Tensor
    v: Tensor
    is_right: bool


class MergeOrder(NamedTuple):
    a: Tensor
    b: Tensor


def _indices(like: Tensor, *shape: int) -> Tensor:
    return like.new_empty(shape, dtype=torch.int64)


def _numbers(like: Tensor, start: int, end: int) -> Tensor:
    return torch.arange(start, end, device=like.device)


def _run_kept_offsets(call: KeptOffsets) -> Any:
    return _native.segment_compress(call.flags, call.flags, segments_from(call), False, Sizing(len(call.flags)), None)[
        1
    ]


def _run_owners(call: Owners) -> Any:
    is_listed = call.naming == "counts"
    counts, check = (call.first, call.sizes[-1] and may_wait(call.first)) if is_listed else (segments_from(call), False)
    sizing = Sizing(call.size, call.rows, True)
    return _native.repeat(_numbers(call.first, 0, call.rows), counts, 0, bool(check), sizing, None)


def _run_merge_order(call: MergeOrder) -> Any:
    a, b = call
    return _native.merge(a, b, (_numbers(a, 0, len(a)), _numbers(a, len(a), len(a) + len(b))), None)[1]


_nonzero = Operator(
    "flatnonzero",
    "Tensor x, SymInt size, SymInt fill",
    Nonzero,
    lambda call: _native.flatnonzero(call.x, Sizing(call.size, call.fill, True), None),
    lambda call: (_indices(call.x, call.size), _indices(call.x)),
    "(Tensor, Tensor)",
)

_kept_offsets = Operator(
    "kept_offsets",
    f"Tensor flags, {SEGMENTS_SCHEMA}",
    KeptOffsets,
    _run_kept_offsets,
    lambda call: _indices(call.flags, operators.segment_count(call) + 1),
)

_owners = Operator(
    "owners",
    f"{SEGMENTS_SCHEMA}, SymInt rows, SymInt size",
    Owners,
    _run_owners,
    lambda call: (_indices(call.first, call.size), _indices(call.first)),
    "(Tensor, Tensor)",
)

_search = Operator(
    "searchsorted",
    "Tensor a, Tensor v, bool is_right",
    Search,
    lambda call: _native.searchsorted(*call, None),
    lambda call: _indices(call.a, *call.v.shape),
)

_merge_order = Operator(
    "merge_order",
    "Tensor a, Tensor b",
    MergeOrder,
    _run_merge_order,
    lambda call: _indices(call.a, call.a.shape[0] + call.b.shape[0]),
)


@opaque.fills
def compress(condition: Any, x: Any, axis: Any, sizing: Sizing, out: Any) -> Any:
    def plain(x: Any) -> Any:
        return opaque.plain(_converted.compress)(detached(condition), x, axis, sizing, out)

    if not (arrays := _tensors(x, out)):
        return plain(x)
    flags, (rows, along) = _flags(condition, arrays), _along(arrays, axis)
    are_enough = flags.shape == rows[0].shape[:1] or (axis is None and flags.shape == arrays[0].shape)
    if not (are_enough and _fit(arrays, flags)):
        return plain(detached(x))
    positions, size = _positions(flags, sizing.size, rows[0].shape[0])
    return _with_size(sizing, size, _moved(x, rows, along, positions, sizing.size is not None, sizing.fill_value))


@opaque.fills
def segment_compress(condition: Any, x: Any, segments: Any, check: bool, sizing: Sizing, out: Any) -> Any:
    if not (arrays := _tensors(x, out)):
        return opaque.plain(_converted.segment_compress)(detached(condition), x, segments, check, sizing, out)
    flags = _flags(condition, arrays)
    kept, size = compress(flags, x, 0, Sizing(sizing.size, sizing.fill_value, True), None)
    offsets = _kept_offsets(KeptOffsets(flags, *fields_of(segments, check, flags)))
    return _with_size(sizing, size, kept, offsets if sizing.size is None else offsets.clamp(max=sizing.size))


@opaque.fills
def flatnonzero(x: Any, sizing: Sizing, out: Any) -> Any:
    if out is not None or sizing.size is None or not isinstance(x, Tensor):
        return opaque.plain(_converted.flatnonzero)(detached(x), sizing, out)
    positions, size = _positions(x.detach(), sizing.size, integer(sizing.fill_value, "fill_value"))
    return _with_size(sizing, size, positions)


@opaque.fills
def partition_by(condition: Any, x: Any, out: Any) -> Any:
    if not (arrays := _tensors(x, out)):
        return opaque.plain(_converted.partition_by)(detached(condition), x, out)
    flags = _flags(condition, arrays)
    if not (_fit(arrays, flags) and flags.ndim == 1 and flags.shape == arrays[0].shape[:1]):
        return opaque.plain(_converted.partition_by)(flags, detached(x), out)
    flags = flags.bool()
    return _moved(x, arrays, 0, sorts.argsort(sorts.Argsort(flags, 0, True)), False, 0), flags.sum()


@opaque.fills
def run_lengths(x: Any, sizing: Sizing, out: Any) -> Any:
    if not (arrays := _tensors(x, out)):
        return opaque.plain(_converted.run_lengths)(x, sizing, out)
    if not (_fit(arrays, arrays[0]) and arrays[0].ndim == 1):
        return opaque.plain(_converted.run_lengths)(detached(x), sizing, out)
    count = arrays[0].shape[0]
    changes = torch.stack([it[1:] != it[:-1] for it in arrays]).any(0)
    # The head after the last run that has room tells that run's length.
    heads = torch.cat([changes.new_ones(min(count, 1)), changes])
    starts, size = _positions(heads, None if sizing.size is None else sizing.size + 1, count)
    starts = torch.cat([starts, starts.new_full((1,), count)]) if sizing.size is None else starts
    values = _moved(x, arrays, 0, starts[:-1], sizing.size is not None, sizing.fill_value)
    return _with_size(sizing, size, values, starts[1:] - starts[:-1])


@opaque.fills
def repeat(x: Any, counts: Any, axis: Any, check: bool, sizing: Sizing, out: Any) -> Any:
    if not (arrays := _tensors(x, out)):
        return opaque.plain(_converted.repeat)(x, counts, axis, check, sizing, out)
    rows, along = _along(arrays, axis)
    like, count, size = rows[0], rows[0].shape[0], sizing.size
    if not _fit(arrays, like) or (isinstance(counts, int) and count * counts >= 2**63):
        return opaque.plain(_converted.repeat)(detached(x), counts, axis, check, sizing, out)
    if isinstance(counts, Segments):
        fields = fields_of(counts, check, like)
        size = counts._extent[1] if size is None and counts._extent is not None else size
    else:
        size = count * counts if size is None and isinstance(counts, int) else size
        listed = (
            _indices(like, 1).fill_(counts) if isinstance(counts, int) else indices_of(_read(counts, "counts"), like)
        )
        fields = listed, None, "counts", [int(check and not isinstance(counts, int))], False
    if size is None:
        numbers, sized = _numbers(like, 0, count), Sizing(None, count, True)
        positions, true_size = opaque.plain(_converted.repeat)(numbers, counts, 0, check, sized, None)
    else:
        positions, true_size = _owners(Owners(*fields, count, size))
    is_padded = sizing.size is not None or isinstance(counts, Segments)
    # Bad counts or offsets that were not checked may leave positions unwritten.
    positions = positions.clamp(0, count if is_padded else count - 1)
    return _with_size(sizing, true_size, _moved(x, rows, along, positions, is_padded, sizing.fill_value, _summed))


@opaque.fills
def searchsorted(a: Any, v: Any, is_right: bool, out: Any) -> Any:
    tensors = [it for it in (a, v) if isinstance(it, Tensor)]
    if out is not None or not tensors or not (is_traced(torch) or is_transformed(torch)):
        return opaque.plain(_converted.searchsorted)(detached(a), detached(v), is_right, out)
    # As a list, a number keeps all its digits, and goes to the table's device.
    keys = tensor_of([v], tensors[0])[0] if isinstance(v, (int, float, complex)) else tensor_of(v, tensors[0])
    return _search(Search(tensor_of(a, tensors[0]).detach(), keys.detach(), is_right))


@opaque.fills
def merge(a: Any, b: Any, values: tuple[Any, Any] | None, out: Any) -> Any:
    given = [a, b] if values is None else [a, b, *members_of(values[0]), *members_of(values[1])]
    if not (arrays := _tensors(tuple(given), out)):
        return opaque.plain(_converted.merge)(a, b, values, out)
    half = len(arrays) // 2 + 1
    pairs = list(zip([arrays[0], *arrays[2:half]], [arrays[1], *arrays[half:]], strict=False))
    if not _match(pairs) or (values is not None and len(members_of(values[0])) != len(members_of(values[1]))):
        return opaque.plain(_converted.merge)(detached(a), detached(b), detached(values), out)
    order = _merge_order(MergeOrder(arrays[0].detach(), arrays[1].detach()))
    keys, *moved = [sorts.taken(torch.cat(pair), order, 0) for pair in pairs]
    return keys if values is None else (keys, tuple(moved) if is_struct(values[0]) else moved[0])


def _match(pairs: list[tuple[Tensor, Tensor]]) -> bool:
    """Whether the keys and the values of a merge suit it. If not, the native module says why."""
    a, b = pairs[0]
    return a.ndim == b.ndim == 1 and all(
        (ours.dtype, ours.device, theirs.device) == (theirs.dtype, a.device, a.device)
        and (ours.shape[:1], theirs.shape[:1], ours.shape[1:]) == (a.shape, b.shape, theirs.shape[1:])
        for ours, theirs in pairs
    )


def _tensors(x: Any, out: Any) -> list[Tensor]:
    """Gives the members of `x` as tensors, or none if PyTorch need not see the call or cannot."""
    tensors = [it for it in members_of(x) if isinstance(it, Tensor)]
    if out is not None or not tensors or not (is_traced(torch) or may_vary(tuple(tensors))):
        return []
    return [tensor_of(_read(it, None), tensors[0]) for it in members_of(x)]


def _read(given: Any, name: str | None) -> Any:
    """Converts a column as the plain call would. Flags and counts have a `name`, and must have no nulls."""
    if isinstance(given, Tensor) or torch.compiler.is_dynamo_compiling():
        return given
    if time_type(read_times(given)) is not None:
        raise TypeError("times cannot go beside a tensor that needs a gradient: move them in a call of their own")
    if isinstance(given, LISTS):
        return given
    return item_array(given, "x", None) if name is None else without_nulls(given, name, None)


def _fit(arrays: list[Tensor], other: Tensor) -> bool:
    """Whether the arrays have one shape, on the device of `other`. If not, the native module says why."""
    return all(it.shape == arrays[0].shape and it.device == other.device for it in arrays)


def _flags(condition: Any, arrays: list[Tensor]) -> Any:
    if not callable(condition):
        return tensor_of(_read(condition, "the condition"), arrays[0]).detach()
    items = tuple(it.detach() for it in arrays)
    # On integers, PyTorch's rules for types give other answers than a map's: 200 > -1 is false of a uint8.
    if is_traced(torch) and all(it.is_floating_point() for it in items):
        # The compiler follows NumPy's rules for an array of NumPy's, and leaves it on its device.
        as_numpy = torch.compiler.is_dynamo_compiling() and all(it.dtype != torch.bfloat16 for it in items)
        return torch.as_tensor(
            condition(*(it.numpy() if as_numpy else it for it in items)), device=items[0].device
        ).expand(items[0].shape)
    return folds.reduce(items, Fold("any", map=condition), (), False, None)


def _along(arrays: list[Tensor], axis: Any) -> tuple[list[Tensor], int]:
    """Gives the arrays with `axis` first, or else flattened, and where their first axis belongs."""
    if axis is None:
        return [it.reshape(-1) for it in arrays], 0
    along = axes_of((axis_index(axis, arrays[0].ndim, "an integer or None"),), arrays[0].ndim)[0]
    return [it.movedim(along, 0) if it.ndim > along else it for it in arrays], along


def _positions(flags: Tensor, size: int | None, fill: int) -> Any:
    """Gives the positions of the true flags, and their true number."""
    if size is None:
        return opaque.plain(_converted.flatnonzero)(flags, Sizing(None, 0, True), None)
    return _nonzero(Nonzero(flags, size, fill))


def _summed(rows: Tensor, positions: Tensor, axis: int) -> Any:
    """A gather of rows that recur. PyTorch's own would add their gradients in any order."""
    if not may_vary(rows):
        return sorts.taken(rows, positions, axis)
    return operators.take(operators.Take(rows, positions))


def _moved(
    x: Any,
    rows: list[Tensor],
    along: int,
    positions: Tensor,
    is_padded: bool,
    fill: Any,
    take: Callable[[Tensor, Tensor, int], Tensor] = sorts.taken,
) -> Any:
    """Gathers each array's `rows`, and nests the results as `x` is. The position after the last row pads."""
    if is_padded:
        rows = [torch.cat([it, _padding(it, number(fill, "fill_value"))]) for it in rows]
    results = [take(it, positions, 0).movedim(0, along).contiguous() for it in rows]
    return tuple(results) if is_struct(x) else results[0]


def _padding(rows: Tensor, fill: Any) -> Tensor:
    """A row of `fill`, which is refused as the plain call would refuse it."""
    if rows.is_floating_point() or rows.is_complex():
        is_infinite = abs(fill) == float("inf")
        fits = (rows.is_complex() or not isinstance(fill, complex)) and (
            is_infinite or not abs(fill) > torch.finfo(rows.dtype).max
        )
    else:
        least, most = (0, 1) if rows.dtype == torch.bool else (torch.iinfo(rows.dtype).min, torch.iinfo(rows.dtype).max)
        fits = not isinstance(fill, complex) and least <= fill <= most and fill % 1 == 0
    if not fits:
        raise ValueError(f"fill_value is {fill}, which the result's type, {rows.dtype}, cannot hold")
    return rows.new_full((1, *rows.shape[1:]), fill)


def _with_size(sizing: Sizing, size: Tensor, *results: Any) -> Any:
    return (*results, size) if sizing.return_size else results[0] if len(results) == 1 else results
