"""Reductions of the items between offsets, and the gather that undoes them."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from .._integrations._torch import partitions
from .._integrations._torch.arguments import fields_of
from ._docstrings import by_offsets
from ._groups import Groups, operator_of, reduced
from ._layout import PLAIN, check_tensors, checked_out, expanded, layout_of


def _offsets_of(src: Tensor, indptr: Tensor, out: Tensor | None) -> Tensor:
    check_tensors(src, indptr, "indptr", out)
    if indptr.ndim == 0:
        raise ValueError("indptr must have an axis, but its shape is ()")
    # PyTorch 2.6 would compile again for each size whose truth is asked, but not for one that is compared.
    return indptr if indptr.shape[-1] > 0 else indptr.new_zeros((*indptr.shape[:-1], 1))


def _divided(src: Tensor, offsets: Tensor, steps: int, check: bool) -> Groups:
    """Gives the segments of so many `steps`. Those of several batches are one list of offsets, with gaps."""
    dim, length = offsets.ndim - 1, offsets.shape[-1] - 1
    if dim == 0:
        return Groups(PLAIN, offsets, False, length, length, check)
    each = expanded(offsets, (*src.shape[:dim], length + 1), "indptr", src, offsets)
    layout = layout_of(each, dim)
    joined, batches = layout.joined(each, steps, (steps + 1, "indptr") if check else None), math.prod(layout.batches)
    joined = joined if batches > 0 else joined.new_zeros(1)
    return Groups(layout, joined, False, joined.shape[0] - 1, length, check, batches > 1)


def _groups_of(src: Tensor, indptr: Tensor, out: Tensor | None, check: bool) -> Groups:
    offsets = _offsets_of(src, indptr, out)
    if out is not None:
        checked_out(out, src, offsets.ndim - 1, offsets.shape[-1] - 1)
    return _divided(src, offsets, src.shape[offsets.ndim - 1], check)


def _delivered(result: Tensor, out: Tensor | None) -> Tensor:
    return result if out is None else out.copy_(result)


@by_offsets
def segment_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None, reduce: str = "sum", *, check: bool = True
) -> Tensor:
    """Reduces the items from each offset up to the next.

    Returns:
        The results, in the type of ``src``. An empty segment gives 0.

    Examples:
        >>> from warpfold.torch import segment_csr
        >>> segment_csr(torch.tensor([5.0, 6.0, 3.0]), torch.tensor([0, 2, 2, 3]), reduce="max")
        tensor([6., 0., 3.])
    """
    return _delivered(reduced(_groups_of(src, indptr, out, check), src, operator_of(reduce), None, "trunc"), out)


@by_offsets
def segment_sum_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None, *, check: bool = True) -> Tensor:
    """Adds up the items from each offset up to the next.

    Returns:
        The sums, in the type of ``src``.

    Examples:
        >>> from warpfold.torch import segment_sum_csr
        >>> segment_sum_csr(torch.tensor([5.0, 6.0, 3.0]), torch.tensor([0, 2, 2, 3]))
        tensor([11.,  0.,  3.])
    """
    return segment_csr(src, indptr, out, "sum", check=check)


@by_offsets
def segment_add_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None, *, check: bool = True) -> Tensor:
    """Is another name for `segment_sum_csr`.

    Returns:
        The sums, in the type of ``src``.

    Examples:
        >>> from warpfold.torch import segment_add_csr
        >>> segment_add_csr(torch.tensor([5.0, 6.0, 3.0]), torch.tensor([0, 2, 2, 3]))
        tensor([11.,  0.,  3.])
    """
    return segment_csr(src, indptr, out, "add", check=check)


@by_offsets
def segment_mean_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None, *, check: bool = True) -> Tensor:
    """Gives the mean of the items from each offset up to the next.

    Returns:
        The means, or 0 for an empty segment. Those of integers are rounded towards 0.

    Examples:
        >>> from warpfold.torch import segment_mean_csr
        >>> segment_mean_csr(torch.tensor([5.0, 6.0, 3.0]), torch.tensor([0, 2, 2, 3]))
        tensor([5.5000, 0.0000, 3.0000])
    """
    return segment_csr(src, indptr, out, "mean", check=check)


@by_offsets
def segment_min_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None, *, check: bool = True
) -> tuple[Tensor, Tensor]:
    """Gives the least of the items from each offset up to the next, and where it is.

    Returns:
        The least items, or 0 for an empty segment, and their first positions along the reduced axis. Where no item
        gives the result, the position is the length of that axis in ``src``.

    Examples:
        >>> from warpfold.torch import segment_min_csr
        >>> segment_min_csr(torch.tensor([5.0, 6.0, 3.0]), torch.tensor([0, 2, 2, 3]))
        (tensor([5., 0., 3.]), tensor([0, 3, 2]))
    """
    values, places = _groups_of(src, indptr, out, check).extremes(src, "min", None, True)
    return _delivered(values, out), places


@by_offsets
def segment_max_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None, *, check: bool = True
) -> tuple[Tensor, Tensor]:
    """Gives the greatest of the items from each offset up to the next, and where it is.

    Returns:
        The greatest items, or 0 for an empty segment, and their first positions along the reduced axis. Where no item
        gives the result, the position is the length of that axis in ``src``.

    Examples:
        >>> from warpfold.torch import segment_max_csr
        >>> segment_max_csr(torch.tensor([5.0, 6.0, 3.0]), torch.tensor([0, 2, 2, 3]))
        (tensor([6., 0., 3.]), tensor([1, 3, 2]))
    """
    values, places = _groups_of(src, indptr, out, check).extremes(src, "max", None, True)
    return _delivered(values, out), places


@by_offsets
def gather_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None, *, check: bool = True) -> Tensor:
    """Repeats each item of ``src`` from its offset up to the next.

    Args:
        src: An item for each segment.

    Returns:
        As many items as ``out`` has, or else as the last offset says, for which a GPU call waits. One that is in no
        segment is 0, or is left as it is in ``out``.

    Examples:
        >>> from warpfold.torch import gather_csr
        >>> gather_csr(torch.tensor([5.0, 6.0, 3.0]), torch.tensor([0, 2, 2, 3]))
        tensor([5., 5., 3.])
    """
    offsets = _offsets_of(src, indptr, out)
    dim = offsets.ndim - 1
    if src.shape[dim] != offsets.shape[-1] - 1:
        raise ValueError(f"src must have an item for each of {offsets.shape[-1] - 1} segments, not {src.shape[dim]}")
    if out is None:
        steps = int(offsets[..., -1].max().clamp(min=0)) if offsets.numel() > 0 else 0
        torch._check(steps >= 0)
    else:
        steps = checked_out(out, src, dim).shape[dim]
    groups = _divided(src, offsets, steps, check)
    layout, rows = groups.layout, groups.layout.rows(src)
    if groups.has_gaps:
        batches = rows.reshape(math.prod(layout.batches), groups.length, *rows.shape[1:])
        rows = torch.cat([batches, batches.new_zeros((batches.shape[0], 1, *rows.shape[1:]))], 1).flatten(0, 1)[:-1]
    segments = partitions.Within(fields_of(groups.indices, check, src), math.prod(layout.batches) * steps)
    result = layout.restored(segments.spread(rows), steps)
    if out is None:
        return result
    places = torch.arange(steps, device=src.device)
    is_covered = (places >= offsets[..., :1]) & (places < offsets[..., -1:])
    return out.copy_(torch.where(is_covered.reshape(*is_covered.shape, *[1] * (src.ndim - 1 - dim)), result, out))
