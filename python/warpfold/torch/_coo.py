"""Reductions by a sorted index, and the gather that undoes them."""

from __future__ import annotations

import math

from torch import Tensor

from .._integrations._torch import operators
from ._docstrings import by_sorted_index
from ._groups import Groups, operator_of, reduced
from ._layout import PLAIN, Layout, check_tensors, checked_out, expanded, layout_of, result_length


def _laid_out(src: Tensor, index: Tensor, steps: int, length: int, check: bool) -> tuple[Layout, Tensor]:
    """Gives one list of an index that has so many `steps`, each under `length`."""
    if index.ndim == 1 and index.shape[0] == steps:
        return PLAIN, index
    each = expanded(index, (*src.shape[: index.ndim - 1], steps), "index", src, index)
    layout = layout_of(each, index.ndim - 1)
    return layout, layout.joined(each, length, (length, "index") if check else None)


def _dim_of(src: Tensor, index: Tensor, out: Tensor | None) -> int:
    check_tensors(src, index, "index", out)
    if index.ndim == 0:
        raise ValueError("index must have an axis, but its shape is ()")
    return index.ndim - 1  # type: ignore[no-any-return]


def _groups_of(src: Tensor, index: Tensor, out: Tensor | None, dim_size: int | None, check: bool) -> Groups:
    dim = _dim_of(src, index, out)
    length = result_length(src, index if math.prod(src.shape[:dim]) > 0 else index[..., :0], dim, out, dim_size)
    layout, ids = _laid_out(src, index, src.shape[dim], length, check)
    count = math.prod(layout.batches) * length
    return Groups(
        layout, operators.offsets_of_sorted(operators.SortedIds(ids, count, check)), False, count, length, False
    )


@by_sorted_index
def segment_coo(
    src: Tensor,
    index: Tensor,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
    *,
    check: bool = True,
) -> Tensor:
    """Reduces the items that have the same sorted index. A mean adds any ``out`` to its sum, but does not count it.

    Returns:
        The results, in the type of ``src``. An empty segment gives 0.

    Examples:
        >>> from warpfold.torch import segment_coo
        >>> segment_coo(torch.tensor([5.0, 6.0, 3.0]), torch.tensor([0, 0, 2]))
        tensor([11.,  0.,  3.])
    """
    return reduced(_groups_of(src, index, out, dim_size, check), src, operator_of(reduce), out, "trunc")


@by_sorted_index
def segment_sum_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None, *, check: bool = True
) -> Tensor:
    """Adds up the items that have the same sorted index.

    Returns:
        The sums, in the type of ``src``.

    Examples:
        >>> from warpfold.torch import segment_sum_coo
        >>> segment_sum_coo(torch.tensor([5.0, 6.0, 3.0]), torch.tensor([0, 0, 2]))
        tensor([11.,  0.,  3.])
    """
    return segment_coo(src, index, out, dim_size, "sum", check=check)


@by_sorted_index
def segment_add_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None, *, check: bool = True
) -> Tensor:
    """Is another name for `segment_sum_coo`.

    Returns:
        The sums, in the type of ``src``.

    Examples:
        >>> from warpfold.torch import segment_add_coo
        >>> segment_add_coo(torch.tensor([5.0, 6.0, 3.0]), torch.tensor([0, 0, 2]))
        tensor([11.,  0.,  3.])
    """
    return segment_coo(src, index, out, dim_size, "add", check=check)


@by_sorted_index
def segment_mean_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None, *, check: bool = True
) -> Tensor:
    """Gives the mean of the items that have the same sorted index.

    Returns:
        The means, or 0 for an empty segment. Those of integers are rounded towards 0.

    Examples:
        >>> from warpfold.torch import segment_mean_coo
        >>> segment_mean_coo(torch.tensor([5.0, 6.0, 3.0]), torch.tensor([0, 0, 2]))
        tensor([5.5000, 0.0000, 3.0000])
    """
    return segment_coo(src, index, out, dim_size, "mean", check=check)


@by_sorted_index
def segment_min_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None, *, check: bool = True
) -> tuple[Tensor, Tensor]:
    """Gives the least of the items that have the same sorted index, and where it is.

    Returns:
        The least items, or 0 for an empty segment, and their first positions along the reduced axis. Where no item
        gives the result, the position is the length of that axis in ``src``.

    Examples:
        >>> from warpfold.torch import segment_min_coo
        >>> segment_min_coo(torch.tensor([5.0, 6.0, 3.0]), torch.tensor([0, 0, 2]))
        (tensor([5., 0., 3.]), tensor([0, 3, 2]))
    """
    return _groups_of(src, index, out, dim_size, check).extremes(src, "min", out, True)


@by_sorted_index
def segment_max_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None, *, check: bool = True
) -> tuple[Tensor, Tensor]:
    """Gives the greatest of the items that have the same sorted index, and where it is.

    Returns:
        The greatest items, or 0 for an empty segment, and their first positions along the reduced axis. Where no item
        gives the result, the position is the length of that axis in ``src``.

    Examples:
        >>> from warpfold.torch import segment_max_coo
        >>> segment_max_coo(torch.tensor([5.0, 6.0, 3.0]), torch.tensor([0, 0, 2]))
        (tensor([6., 0., 3.]), tensor([1, 3, 2]))
    """
    return _groups_of(src, index, out, dim_size, check).extremes(src, "max", out, True)


@by_sorted_index
def gather_coo(src: Tensor, index: Tensor, out: Tensor | None = None) -> Tensor:
    """Gives the item of ``src`` at each index, with a gradient that has the same bits every run.

    Args:
        src: The items to take from.
        index: Indices from 0 on, in any order, along its last axis. Any axes before that are broadcast to the first
            axes of ``src``, whose next axis is the one that is indexed.
        out: A tensor of the results' shape, which is overwritten and returned.

    Returns:
        An item for each index.

    Examples:
        >>> from warpfold.torch import gather_coo
        >>> gather_coo(torch.tensor([5.0, 6.0, 3.0]), torch.tensor([2, 0, 2]))
        tensor([3., 5., 3.])
    """
    dim = _dim_of(src, index, out)
    steps = index.shape[dim]
    layout, ids = _laid_out(src, index, steps, src.shape[dim], True)
    result = layout.restored(operators.take(operators.Take(layout.rows(src), ids)), steps)
    return result if out is None else checked_out(out, src, dim, steps).copy_(result)
