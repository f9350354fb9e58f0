"""Reductions by an index in any order."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from .._call import axes_of
from .._call.fold import Fold
from .._integrations._torch import eager
from ._docstrings import by_index
from ._groups import Groups, operator_of, reduced, sum_eagerly
from ._layout import PLAIN, check_tensors, expanded, layout_of, result_length


def groups_of(src: Tensor, index: Tensor, dim: int, out: Tensor | None, dim_size: int | None, check: bool) -> Groups:
    check_tensors(src, index, "index", out)
    dim = 0 if type(dim) is int and dim in (0, -src.ndim) else axes_of((dim,), src.ndim)[0]
    if dim == 0 and index.shape == src.shape[:1] and (dim_size is not None or src.numel() > 0):
        length = result_length(src, index, 0, out, dim_size)
        return Groups(PLAIN, index, True, length, length, check)
    before = dim if index.ndim == 1 else 0
    ranked = index.reshape(*[1] * before, *index.shape, *[1] * (src.ndim - before - index.ndim))
    each = expanded(ranked, src.shape, "index", src, index)
    length = result_length(src, index if src.numel() > 0 else each, dim, out, dim_size)
    layout = layout_of(each, dim)
    return Groups(
        layout,
        layout.joined(each, length, (length, "index") if check else None),
        True,
        math.prod(layout.batches) * length,
        length,
        check,
    )


def _is_usual(src: Any, index: Any, dim: Any, dim_size: Any) -> bool:
    """Whether this is an eager call on rows of floats, which needs no layout. A small one would notice making that."""
    if torch.compiler.is_dynamo_compiling() or src is None or index is None or not eager.are_usual(src, index):
        return False
    are_rows = index.dtype is torch.int64 and index.shape == (shape := src.shape)[:1] and len(shape) > 0
    are_counts = type(dim) is int and type(dim_size) is int and 0 <= dim_size < 2**63
    return bool(are_rows and are_counts and dim in (0, -len(shape)) and src.dtype.is_floating_point)


@by_index
def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
    *,
    check: bool = True,
) -> Tensor:
    """Reduces the items that have the same index, along an axis.

    Args:
        reduce: One of sum, add, mul, mean, min and max.

    Returns:
        The results, in the type of ``src``. An empty group gives 0, or 1 for mul.

    Examples:
        >>> from warpfold.torch import scatter
        >>> scatter(torch.tensor([5.0, 6.0, 3.0]), torch.tensor([2, 0, 2]), reduce="max")
        tensor([6., 0., 5.])
    """
    if out is None and (reduce == "sum" or reduce == "add") and _is_usual(src, index, dim, dim_size):
        return sum_eagerly(src, index, dim_size, check)
    op, groups = operator_of(reduce, "mul"), groups_of(src, index, dim, out, dim_size, check)
    if op != "mul":
        return reduced(groups, src, op, out, "floor")
    products = groups.restored(groups.reduce(groups.layout.rows(src), Fold("prod", dtype=src.dtype)))
    return products if out is None else out.copy_(out.clone() * products)


@by_index
def scatter_sum(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    *,
    check: bool = True,
) -> Tensor:
    """Adds up the items that have the same index.

    Returns:
        The sums, in the type of ``src``.

    Examples:
        >>> from warpfold.torch import scatter_sum
        >>> scatter_sum(torch.tensor([5.0, 6.0, 3.0]), torch.tensor([2, 0, 2]))
        tensor([6., 0., 8.])
    """
    return scatter(src, index, dim, out, dim_size, "sum", check=check)


@by_index
def scatter_add(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    *,
    check: bool = True,
) -> Tensor:
    """Is another name for `scatter_sum`.

    Returns:
        The sums, in the type of ``src``.

    Examples:
        >>> from warpfold.torch import scatter_add
        >>> scatter_add(torch.tensor([5.0, 6.0, 3.0]), torch.tensor([2, 0, 2]))
        tensor([6., 0., 8.])
    """
    return scatter(src, index, dim, out, dim_size, "add", check=check)


@by_index
def scatter_mul(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    *,
    check: bool = True,
) -> Tensor:
    """Multiplies the items that have the same index.

    Returns:
        The products, in the type of ``src``.

    Examples:
        >>> from warpfold.torch import scatter_mul
        >>> scatter_mul(torch.tensor([5.0, 6.0, 3.0]), torch.tensor([2, 0, 2]))
        tensor([ 6.,  1., 15.])
    """
    return scatter(src, index, dim, out, dim_size, "mul", check=check)


@by_index
def scatter_mean(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    *,
    check: bool = True,
) -> Tensor:
    """Gives the mean of the items that have the same index. Any ``out`` is added to each sum, but is not counted.

    Returns:
        The means, or 0 for an empty group. Those of integers are rounded down.

    Examples:
        >>> from warpfold.torch import scatter_mean
        >>> scatter_mean(torch.tensor([5.0, 6.0, 3.0]), torch.tensor([2, 0, 2]))
        tensor([6., 0., 4.])
    """
    return scatter(src, index, dim, out, dim_size, "mean", check=check)


@by_index
def scatter_min(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    *,
    check: bool = True,
) -> tuple[Tensor, Tensor]:
    """Gives the least of the items that have the same index, and where it is.

    Returns:
        The least items, or 0 for an empty group, and their first positions along the reduced axis. Where no item gives
        the result, the position is the length of that axis in ``src``.

    Examples:
        >>> from warpfold.torch import scatter_min
        >>> scatter_min(torch.tensor([5.0, 6.0, 3.0]), torch.tensor([2, 0, 2]))
        (tensor([6., 0., 3.]), tensor([1, 3, 2]))
    """
    return groups_of(src, index, dim, out, dim_size, check).extremes(src, "min", out, True)


@by_index
def scatter_max(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    *,
    check: bool = True,
) -> tuple[Tensor, Tensor]:
    """Gives the greatest of the items that have the same index, and where it is.

    Returns:
        The greatest items, or 0 for an empty group, and their first positions along the reduced axis. Where no item
        gives the result, the position is the length of that axis in ``src``.

    Examples:
        >>> from warpfold.torch import scatter_max
        >>> scatter_max(torch.tensor([5.0, 6.0, 3.0]), torch.tensor([2, 0, 2]))
        (tensor([6., 0., 5.]), tensor([1, 3, 0]))
    """
    return groups_of(src, index, dim, out, dim_size, check).extremes(src, "max", out, True)
