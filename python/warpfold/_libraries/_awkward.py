"""The layouts of Awkward's arrays. Awkward is never imported here, since a caller that has one has imported it."""

import sys
from typing import Any

import numpy as np

from ._nullable import Mask, Masked


def check_on_host(array: Any, name: str) -> None:
    if (backend := sys.modules["awkward"].backend(array)) != "cpu":
        raise TypeError(f"{name} is an Awkward array of the {backend} backend: pass ak.to_backend({name}, 'cpu')")


def has_nulls(array: Any) -> bool:
    """Whether any place along the first axis is null. An array on another backend is left for a call to refuse."""
    is_readable = array.layout.is_option and sys.modules["awkward"].backend(array) == "cpu"
    return bool(is_readable and not array.layout.mask_as_bool(valid_when=True).all())


def opened(layout: Any) -> tuple[Any, Mask]:
    """Gives what lies under any option type or index, and the mask of its nulls.

    Under an index, null lists of variable length are left out, since each would be a copy of some other list. Any other
    null keeps its place.
    """
    if not layout.is_option:
        return layout.project() if layout.is_indexed else layout, None
    mask = np.asarray(layout.mask_as_bool(valid_when=True))
    if layout.content.is_unknown:
        inner = sys.modules["awkward"].contents.NumpyArray(np.zeros(len(layout)))
    elif not layout.is_indexed:
        inner = layout.content[: len(layout)]
    elif layout.content.is_list and not layout.content.is_regular:
        inner = layout.project()
    else:
        inner = layout.to_ByteMaskedArray(True).content
    return inner, None if mask.all() else mask


def _under_options(layout: Any) -> Any:
    return layout.content if layout.is_option or layout.is_indexed else layout


def is_lists(layout: Any) -> bool:
    """Whether the array has a second axis. Strings are not lists."""
    layout = _under_options(layout)
    return bool((layout.is_list or layout.is_numpy) and layout.purelist_depth != 1)


def is_records(layout: Any) -> bool:
    layout = _under_options(layout)
    return bool(layout.is_record and layout.fields)


def is_numbers(layout: Any) -> bool:
    layout = _under_options(layout)
    return bool(layout.is_unknown or (layout.is_numpy and not layout.inner_shape and layout.dtype.kind in "biuf"))


def masked(layout: Any) -> Masked:
    """Reads a layout of numbers, in place unless it has an index. No items, or only nulls, are taken for floats."""
    inner, mask = opened(layout)
    return Masked(np.zeros(0) if inner.is_unknown else np.asarray(inner.data), mask)
