"""A jagged Awkward array, which is read from its layout, with no need of PyArrow."""

import sys
from typing import Any

import numpy as np

from ..._libraries._awkward import check_on_host, is_lists, is_numbers, is_records, masked, opened
from ..._libraries._nullable import Mask, Masked
from .lists import Content, Lists, column_error, from_zero, items_error, offsets_of


class AwkwardColumn:
    """Results keep the array's behavior and attrs. Moved items keep their records' names and their option types."""

    # The layout of the items, under any option type, if they are records.
    _records: Any

    def __init__(self, given: Any, name: str) -> None:
        check_on_host(given, name)
        self._ak, self._given = sys.modules["awkward"], given
        layout, list_mask = opened(given.layout)
        if not is_lists(layout):
            raise column_error(name, given.type.content, layout.is_record)
        layout = layout.to_RegularArray() if layout.is_numpy else layout
        size, layout = layout.size if layout.is_regular else None, layout.to_ListOffsetArray64(False)
        offsets = np.asarray(layout.offsets.data)
        self._own_items = layout.content[offsets[0] : offsets[-1]]
        offsets = from_zero(offsets)
        if list_mask is not None and len(layout) < len(list_mask):
            lengths = np.zeros(len(list_mask), np.int64)
            lengths[list_mask] = np.diff(offsets)
            offsets = offsets_of(lengths)
        self.is_struct = is_records(self._own_items)
        self._records, struct_mask = opened(self._own_items) if self.is_struct else (None, None)
        self._own_fields = (
            list(map(self._records.content, self._records.fields)) if self.is_struct else [self._own_items]
        )
        for field in self._own_fields:
            if not is_numbers(field):
                raise items_error(name, field.form.type)
        self.chunks = [Lists(offsets, list_mask, size, [Content(list(map(masked, self._own_fields)), struct_mask)])]

    def of_numbers(self, numbers: Masked) -> Any:
        return self._optional(self._ak.contents.NumpyArray(numbers.values), numbers.mask, self._given.layout)

    def of_lists(self, lists: Lists, is_moved: bool) -> Any:
        contents, ((fields, struct_mask),) = self._ak.contents, lists.contents
        likes = self._own_fields if is_moved else [None]
        children = [
            self._optional(contents.NumpyArray(values), mask, like)
            for (values, mask), like in zip(fields, likes, strict=True)
        ]
        items = children[0]
        if is_moved and self.is_struct:
            names = None if self._records.is_tuple else self._records.fields
            records = contents.RecordArray(children, names, parameters=self._records.parameters)
            items = self._optional(records, struct_mask, self._own_items)
        if lists.size is None:
            layout = contents.ListOffsetArray(self._ak.index.Index64(lists.offsets.astype("i8", copy=False)), items)
        else:
            layout = contents.RegularArray(items, lists.size, len(lists.offsets) - 1)
        return self._optional(layout, lists.list_mask, self._given.layout)

    def joined(self, chunks: list[Any]) -> Any:
        layout = chunks[0] if len(chunks) == 1 else self._ak.concatenate(chunks, highlevel=False)
        # The names of the axes are among the attrs, and a result of numbers lacks one of those axes.
        like = self._given if layout.purelist_depth > 1 else self._ak.without_named_axis(self._given)
        return self._ak.Array(layout, behavior=like.behavior, attrs=dict(like.attrs))

    def _optional(self, layout: Any, mask: Mask, like: Any) -> Any:
        """Gives `layout` an option type if it has a mask, or if the layout `like` has such a type."""
        if mask is not None:
            return self._ak.contents.ByteMaskedArray(self._ak.index.Index8(mask.view("i1")), layout, valid_when=True)
        return self._ak.contents.UnmaskedArray(layout) if like is not None and like.is_option else layout
