"""PyArrow's encodings of a column, and its buffers as NumPy arrays."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ._nullable import Mask, Masked


def decoded(array: Any) -> Any:
    """Gives the values of an extension, dictionary or run-end array, with their nulls in its own bitmap."""
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name == "arrow.bool8":
            return array.storage.cast(pa.bool_())
        # pandas stores periods and intervals as numbers, which they are not.
        return array if kind.extension_name.startswith("pandas.") else decoded(array.storage)
    if pa.types.is_dictionary(kind):
        return decoded(array.dictionary).take(array.indices)
    if pa.types.is_run_end_encoded(kind):
        from pyarrow.compute import run_end_decode

        return decoded(run_end_decode(array))
    # This type is inferred for a column that holds nothing but nulls.
    return array.cast(pa.float64()) if pa.types.is_null(kind) else array


def decoded_column(column: Any) -> Any:
    """Decodes an array or a chunked array. The result is chunked, and has at least one chunk."""
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    return pa.chunked_array([decoded(it) for it in chunks or [pa.nulls(0, column.type)]])


def is_lists(kind: Any) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def is_numbers(kind: Any) -> bool:
    return bool(pa.types.is_boolean(kind) or pa.types.is_integer(kind) or pa.types.is_floating(kind))


def numbers_of(array: Any) -> NDArray[Any]:
    """Views the values in place, whatever lies under the nulls. Only bools, which are bits, are copied."""
    if pa.types.is_boolean(array.type):
        return _bits(array, 1)
    bare = pa.Array.from_buffers(array.type, len(array), [None, array.buffers()[1]], offset=array.offset)
    numbers: NDArray[Any] = bare.to_numpy()
    return numbers


def mask_of(array: Any) -> Mask:
    return _bits(array, 0) if array.null_count else None


def masked(array: Any) -> Masked:
    return Masked(numbers_of(array), mask_of(array))


def _bits(array: Any, buffer: int) -> NDArray[np.bool_]:
    """Unpacks one of the array's bitmaps."""
    if not len(array):
        return np.zeros(0, bool)
    first, skipped = divmod(array.offset, 8)
    packed = np.frombuffer(array.buffers()[buffer], np.uint8)[first:]
    return np.unpackbits(packed, count=skipped + len(array), bitorder="little")[skipped:].view(bool)
