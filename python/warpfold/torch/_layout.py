"""Puts torch_scatter's axes in warpfold's form, a list of rows, and back.

An index that varies along `dim` alone makes that axis the rows. Any other axis along which it varies is a *batch*, and
batches are laid end to end. So the index [[0, 1], [1, 1]], with three results for each batch, becomes [0, 1, 4, 4].
"""

# The manual is built with a stand-in for PyTorch, whose types cannot be combined.
from __future__ import annotations

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._call import size
from .._integrations._torch import operators


class Layout(NamedTuple):
    """`axes` are the batches of a tensor, and last its `dim`. `batches` has the lengths of the former."""

    axes: list[int]
    batches: list[int]

    @property
    def is_plain(self) -> bool:
        return len(self.axes) == 1 and self.axes[0] == 0

    def rows(self, tensor: Tensor) -> Tensor:
        return tensor if self.is_plain else tensor.movedim(self.axes, self._first()).flatten(0, len(self.batches))

    def restored(self, rows: Tensor, length: int) -> Tensor:
        """The inverse of `rows`, for a `dim` of `length`."""
        if self.is_plain:
            return rows
        return rows.reshape(*self.batches, length, *rows.shape[1:]).movedim(self._first(), self.axes).contiguous()

    def joined(self, index: Tensor, length: int, check: tuple[int, str] | None) -> Tensor:
        """Gives one list of an `index` that was expanded. Each batch counts `length` further on.

        An index out of range would pass for one of another batch, so `check` may give its bound and its name.
        """
        rows = index[tuple([slice(None) if axis in self.axes else 0 for axis in range(index.ndim)])]
        if not self.batches:
            return rows
        rows = rows if check is None else operators.in_range(operators.InRange(rows, *check))
        rows = rows.movedim(sorted(self.axes).index(self.axes[-1]), -1)
        starts = torch.arange(math.prod(self.batches), device=index.device).reshape(*self.batches, 1) * length
        return (rows + starts).reshape(-1)

    def positions(self, rows: Tensor, length: int) -> Tensor:
        """Makes positions among the rows count along a `dim` of `length`, which is also the position of no item."""
        if not self.batches or length == 0:
            return rows
        return torch.where(rows == math.prod(self.batches) * length, length, rows % length)

    def _first(self) -> list[int]:
        return list(range(len(self.axes)))


PLAIN = Layout([0], [])


def layout_of(index: Tensor, dim: int) -> Layout:
    """Gives the layout for an `index` that was expanded. An empty axis counts as a batch, since it has no first row."""
    batches = [at for at, n in enumerate(index.shape) if at != dim and (n == 0 or (n > 1 and index.stride(at) != 0))]
    return Layout([*batches, dim], [index.shape[at] for at in batches])


def expanded(index: Tensor, shape: Any, name: str, src: Tensor, given: Tensor) -> Tensor:
    """Expands `index`, which was made of the one that was `given`."""
    if index.ndim != len(shape) or not all(own in (1, shape[at]) for at, own in enumerate(index.shape)):
        raise ValueError(
            f"{name} of shape {tuple(given.shape)} cannot be broadcast to src, of shape {tuple(src.shape)}"
        )
    return index.expand(shape)


def check_tensors(src: Any, index: Any, name: str, out: Any) -> None:
    if not (out is None or isinstance(out, Tensor)):
        raise TypeError(f"out must be a tensor or None, not {type(out).__name__}")
    if not (isinstance(src, Tensor) and isinstance(index, Tensor)):
        raise TypeError(f"src and {name} must be tensors, not {type(src).__name__} and {type(index).__name__}")
    if index.dtype not in (torch.int32, torch.int64):
        raise TypeError(f"{name} must be of int32 or int64, not {index.dtype}")
    if index.device != src.device and src.device.type != "meta":
        raise ValueError(f"{name} is on {index.device}, but the call runs on {src.device}")
    if src.ndim == 0 or index.ndim > src.ndim:
        shapes = f"{name} has shape {tuple(index.shape)} and src {tuple(src.shape)}"
        raise ValueError(f"src must have an axis, and no fewer than {name}, but {shapes}")


def checked_out(out: Tensor, src: Tensor, dim: int, length: int | None = None) -> Tensor:
    """Refuses an `out` that is not like `src`, but for the `length` of `dim`."""
    if out.dtype != src.dtype:
        raise TypeError(f"out must be of type {src.dtype}, not {out.dtype}")
    if length is None:
        length = out.shape[dim] if out.ndim == src.ndim else src.shape[dim]
    shape = (*src.shape[:dim], length, *src.shape[dim + 1 :])
    if out.shape != shape or out.device != src.device:
        raise ValueError(f"out must have shape {shape} on {src.device}, not {tuple(out.shape)} on {out.device}")
    return out


def result_length(src: Tensor, index: Tensor, dim: int, out: Tensor | None, dim_size: int | None) -> int:
    """Gives the length of the results' `dim`. If the index decides that, a GPU call waits."""
    if out is not None:
        return checked_out(out, src, dim).shape[dim]  # type: ignore[no-any-return]
    if dim_size is not None:
        return dim_size if isinstance(dim_size, torch.SymInt) else size(dim_size, "dim_size")
    length = int((index.max().long() + 1).clamp(min=0)) if index.numel() > 0 else 0
    torch._check(length >= 0)
    return length
