"""Converts a call's arrays and segments to the tensors that operators take."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..._call import LISTS
from ..._libraries import library_of
from ..._libraries._base import number
from ..._segments import is_pair, segments_of
from . import operators


def tensor_of(array: Any, like: Any, empty_dtype: Any = None) -> Any:
    """Converts `array` to a tensor. A list is put on the device of `like`, and any other array stays where it is."""
    if isinstance(array, Tensor):
        return array
    if isinstance(array, LISTS):
        return torch.as_tensor(np.asarray(list(array)), dtype=None if len(array) else empty_dtype, device=like.device)
    if hasattr(array, "__dlpack__") and not isinstance(array, np.ndarray):
        return torch.from_dlpack(array)
    if not torch.compiler.is_dynamo_compiling():
        # The array is copied, because PyTorch would not notice a change before the backward pass.
        array = library_of(array).read(array, "an array")[0].copy()
    return torch.as_tensor(array, device="cpu")


def scalar_of(value: Any, name: str) -> Any:
    """Converts an option to a Scalar. An integer beyond int64, which PyTorch cannot hold, becomes a float."""
    value = None if value is None else number(value, name)
    return float(value) if isinstance(value, int) and not -(2**63) <= value < 2**63 else value


def indices_of(given: Any, like: Any) -> Any:
    """Converts indices to a tensor of 32 or 64 bits, which is what the gradients take."""
    indices = tensor_of(given, like, torch.int64)
    return indices.int() if indices.dtype in (torch.int8, torch.int16, torch.uint8, torch.uint16) else indices


def fields_of(segments: Any, check: bool, x: Any) -> operators.SegmentFields:
    """Takes `segments` apart into the arguments that `operators.SEGMENTS_SCHEMA` lists."""
    if isinstance(segments, (list, range)) or (isinstance(segments, tuple) and not is_pair(segments)):
        segments = tensor_of(segments, x, torch.int64)
    segment_format, arrays, extent, pending = segments_of(segments, check)._parts()
    second = tensor_of(arrays[1], x) if len(arrays) > 1 else None
    sizes = list(extent or ()) if pending is None else [pending[0], int(pending[1])]
    return tensor_of(arrays[0], x), second, segment_format, sizes, pending is not None


def optional_fields(segments: Any, check: bool, x: Tensor) -> tuple[Any, ...]:
    """As `fields_of`, for `operators.OPTIONAL_SEGMENTS_SCHEMA`."""
    return (None, None, "", [], False) if segments is None else fields_of(segments, check, x)
