"""A column of lists that has Arrow's C interface, as those of PyArrow and Polars do."""

import sys
from typing import Any

import numpy as np

from ..._libraries._columns import is_of
from ..._libraries._nullable import Mask, Masked
from .lists import Content, Lists, column_error, from_zero, items_error

try:
    import pyarrow as pa
except ImportError as error:
    raise ImportError("Arrow columns, Polars' too, need PyArrow: pip install 'warpfold[arrow]'") from error

from ..._libraries._pyarrow import decoded, decoded_column, is_lists, is_numbers, mask_of, masked, numbers_of


class ArrowColumn:
    """Results are a Polars `Series` for one of those, an `Array` for an array, and else a `ChunkedArray`."""

    def __init__(self, given: Any, name: str) -> None:
        self._is_whole = hasattr(given, "__arrow_c_array__")
        self._series_name = given.name if is_of(given, "polars", "Series") else None
        # Polars exports these in a format of its own, which PyArrow cannot name.
        if self._series_name is not None and "Int128" in str(given.dtype):
            raise TypeError(f"{name} must be a column of lists, with integers of up to 64 bits, not of {given.dtype}")
        imported = pa.array(given) if self._is_whole else pa.chunked_array(given)
        column = decoded_column(imported)
        if not is_lists(column.type):
            raise column_error(name, imported.type, pa.types.is_struct(column.type))
        self._type, self._item_type = column.type, decoded(column.chunk(0).values[:0]).type
        self.is_struct = pa.types.is_struct(self._item_type) and self._item_type.num_fields > 0
        self.chunks = [self._read(it, name) for it in column.chunks]

    def _read(self, chunk: Any, name: str) -> Lists:
        size = chunk.type.list_size if pa.types.is_fixed_size_list(chunk.type) else None
        if size is not None:
            offsets = np.arange(chunk.offset, chunk.offset + len(chunk) + 1) * size
        else:
            # A chunk of no lists need not have even one offset.
            offsets = numbers_of(chunk.offsets) if len(chunk) else np.zeros(1, "i4")
        # A slice keeps the values of the whole, whose mask would cost more than the call.
        first, end = int(offsets[0]), int(offsets[-1])
        if not 0 <= first <= end <= len(chunk.values):
            raise ValueError(f"the lists reach from item {first} to {end}, but there are {len(chunk.values)}")
        items = decoded(chunk.values[first:end])
        fields = [decoded(items.field(at)) for at in range(items.type.num_fields)] if self.is_struct else [items]
        for field in fields:
            if not is_numbers(field.type):
                raise items_error(name, field.type)
        content = Content(list(map(masked, fields)), mask_of(items) if self.is_struct else None)
        return Lists(from_zero(offsets), mask_of(chunk), size, [content])

    def of_numbers(self, numbers: Masked) -> Any:
        values, mask = numbers
        if values.dtype.kind not in "biuf":
            raise TypeError(f"a result is of type {values.dtype}, which Arrow lacks")
        data = _bitmap(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
        return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [_bitmap(mask), data])

    def of_lists(self, lists: Lists, is_moved: bool) -> Any:
        ((fields, struct_mask),) = lists.contents
        children = list(map(self.of_numbers, fields))
        if is_moved and self.is_struct:
            kind = pa.struct([own.with_type(it.type) for own, it in zip(self._item_type, children, strict=True)])
            children = [pa.Array.from_buffers(kind, len(children[0]), [_bitmap(struct_mask)], children=children)]
        item = self._type.value_field.with_type(children[0].type) if is_moved else children[0].type
        buffers = [_bitmap(lists.list_mask)]
        if lists.size is not None:
            kind = pa.list_(item, lists.size)
        else:
            kind, index = (pa.list_(item), "i4") if pa.types.is_list(self._type) else (pa.large_list(item), "i8")
            buffers.append(pa.py_buffer(np.ascontiguousarray(lists.offsets, index)))
        return pa.Array.from_buffers(kind, len(lists.offsets) - 1, buffers, children=children)

    def joined(self, chunks: list[Any]) -> Any:
        if self._is_whole:
            return chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)
        column = pa.chunked_array(chunks)
        return column if self._series_name is None else sys.modules["polars"].Series(self._series_name, column)


def _bitmap(bools: Mask) -> Any:
    return None if bools is None else pa.py_buffer(np.packbits(bools, bitorder="little"))
