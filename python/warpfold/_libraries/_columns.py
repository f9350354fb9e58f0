"""Converts the columns and tables of pandas, Polars, PyArrow and Awkward to NumPy arrays that remember their nulls.

Each column is split into `Items`: its values in their own type, and a validity mask. The columns of a table are
stacked, and the nulls become NaN only at the end. Objects are recognised by their classes and never by their
attributes, because a table's columns and a Series' labels are attributes too.
"""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _awkward
from ._nullable import Items, Masked, Nullable, stacked

_NUMBERS = "biufc"


class ListsError(TypeError):
    """A column holds lists. What to do instead depends on the call, which may add its advice."""

    def __str__(self) -> str:
        return f"{self.args[0]} holds lists, where numbers belong"


def is_of(value: Any, module: str, *classes: str) -> bool:
    """Whether `value` is an instance of one of those classes of `module`, which this never imports."""
    return (found := sys.modules.get(module)) is not None and any(
        isinstance(value, getattr(found, it)) for it in classes
    )


def to_numpy(value: Any, name: str) -> NDArray[Any]:
    """Converts anything that NumPy can make an array of. The result is a `Nullable` if nulls have become NaN."""
    if is_of(value, "pandas", "DataFrame"):
        return _of_pandas_table(value, name)
    if is_of(value, "pandas", "Series", "Index") or is_of(value, "pandas.api.extensions", "ExtensionArray"):
        return _pandas_items(value, name).to_numpy()
    if is_of(value, "polars", "Series", "DataFrame"):
        return _of_polars(value, name)
    if is_of(value, "pyarrow", "Array", "ChunkedArray", "Table", "RecordBatch"):
        return _of_pyarrow(value, name)
    if is_of(value, "awkward", "Array"):
        return _of_awkward(value, name)
    array = np.asarray(value)
    if array.dtype == object and array.size:
        raise _objects_error(name, array)
    return array


def _has_flat_nulls(value: Any) -> bool:
    """Whether an Arrow column or table counts any in `null_count`, which leaves out nested ones, or Awkward has any."""
    kind = type(value)
    if hasattr(kind, "itercolumns"):
        return any(map(_has_flat_nulls, value.itercolumns()))
    if hasattr(kind, "null_count"):
        count = value.null_count
        return bool(np.any(count() if callable(count) else count))
    return is_of(value, "awkward", "Array") and _awkward.has_nulls(value)


def refuse_flat_nulls(value: Any, name: str) -> None:
    if _has_flat_nulls(value):
        raise ValueError(f"{name} has nulls, which it may not have in this call: fill or drop them")


def to_masked(value: Any, name: str) -> Masked | None:
    """Reads a column or a table that has flat nulls, in its own type. Gives None for lists, and for anything else."""
    is_known = (
        is_of(value, "pyarrow", "Array", "ChunkedArray", "Table", "RecordBatch")
        or is_of(value, "polars", "Series", "DataFrame")
        or is_of(value, "awkward", "Array")
    )
    if not (is_known and _has_flat_nulls(value)):
        return None
    if is_of(value, "polars", "Series") and _is_polars_number(value.dtype):
        return Masked(np.asarray(value.fill_null(strategy="zero")), np.asarray(value.is_not_null()))
    try:
        if is_of(value, "pyarrow", "Array", "ChunkedArray"):
            return _pyarrow_masked(value, name)
        array = to_numpy(value, name)
    except ListsError:
        return None
    return Masked(array.items.values, array.items.valid) if type(array) is Nullable else None


def _of_awkward(value: Any, name: str) -> NDArray[Any]:
    _awkward.check_on_host(value, name)
    if _awkward.is_numbers(value.layout):
        return _awkward.masked(value.layout).to_items().to_numpy()
    try:
        return np.asarray(value)
    except ValueError:
        # Lists of one length and without nulls are an axis of an array.
        raise (ListsError(name) if _awkward.is_lists(value.layout) else _type_error(name, value.type.content)) from None


def _of_pandas_table(table: Any, name: str) -> NDArray[Any]:
    if not any(map(_may_be_null, table.dtypes)) and (array := np.asarray(table)).dtype.kind in _NUMBERS:
        return array
    # pandas itself gives objects for several nullable columns, and may give the least integer for a category's null.
    parts = [_pandas_items(it, f"{name}[{label!r}]") for label, it in table.items()]
    return stacked(parts, 1, by_column=True).to_numpy()


def _may_be_null(kind: Any) -> bool:
    """Whether a pandas type has nulls. In the types that wrap NumPy's, the sparse ones too, NaN is only NaN."""
    return not (isinstance(kind, np.dtype) or type(kind).__name__ in ("NumpyEADtype", "PandasDtype", "SparseDtype"))


def _pandas_items(column: Any, name: str) -> Items:
    kind, present = column.dtype, None
    if _may_be_null(kind):
        column = getattr(column, "array", column)
        if is_of(kind, "pandas", "ArrowDtype"):
            return _pyarrow_items(column.__arrow_array__(), name)
        if (nulls := np.asarray(column.isna())).any():
            present = ~nulls
            # Masked types can fill their nulls, which is faster than to drop them and scatter the items back.
            if hasattr(kind, "numpy_dtype"):
                return Items(column.to_numpy(kind.numpy_dtype, na_value=kind.numpy_dtype.type(0)), present)
            column = column[present]
    values = np.asarray(column)
    if values.dtype.kind in _NUMBERS or (not values.size and present is None):
        return Items(values).with_null_rows(present)
    if kind == np.dtype(object):
        raise ListsError(name) if isinstance(values.flat[0], (list, np.ndarray)) else _objects_error(name, values)
    if kind.name == "category" and name in ("ids", "keys"):
        raise TypeError(f"{name} holds categories of {kind.categories.dtype}: pass their codes, such as .cat.codes")
    raise _type_error(name, f"categories of {kind.categories.dtype}" if kind.name == "category" else kind)


def _of_polars(value: Any, name: str) -> NDArray[Any]:
    polars, is_table = sys.modules["polars"], is_of(value, "polars", "DataFrame")
    columns = {f"{name}[{it.name!r}]": it for it in value} if is_table else {name: value}
    for label, column in columns.items():
        # Converting these fails in Polars' own words, or panics.
        if "Int128" in str(column.dtype):
            raise _type_error(label, column.dtype)
        if column.dtype == polars.List or (is_table and column.dtype == polars.Array):
            raise ListsError(label)
    # A table's structs are objects to NumPy.
    if any(map(_has_nulls, columns.values())) and not (is_table and any(it.is_nested() for it in value.dtypes)):
        parts = [_polars_items(it, label) for label, it in columns.items()]
        items = stacked(parts, 1, by_column=True) if is_table else parts[0]
        # Polars gives float32 for integers of 8 and 16 bits.
        return items.to_numpy(np.float32 if np.asarray(value).dtype == np.float32 else np.float64)
    array = np.asarray(value)
    if array.dtype.kind not in _NUMBERS:
        for label, column in columns.items():
            if not _is_polars_number(column.dtype):
                raise _type_error(label, column.dtype)
    return array


def _is_polars_number(kind: Any) -> bool:
    is_number = kind.is_integer() or kind.is_float() or kind == sys.modules["polars"].Boolean
    return bool(is_number) and "Int128" not in str(kind)


def _children(series: Any) -> list[Any]:
    """Gives the items of Polars' arrays, or the fields of its structs, in the rows that are not null."""
    polars = sys.modules["polars"]
    if series.dtype == polars.Array and series.dtype.size:
        return [series.drop_nulls().arr.explode()]
    return series.drop_nulls().struct.unnest().get_columns() if series.dtype == polars.Struct else []


def _has_nulls(series: Any) -> bool:
    return bool(series.null_count()) or any(map(_has_nulls, _children(series)))


def _polars_items(series: Any, name: str) -> Items:
    children = [_polars_items(it, name) for it in _children(series)]
    if not children:
        items = Items(np.asarray(series.drop_nulls()))
    elif series.dtype == sys.modules["polars"].Struct:
        if any(it.values.ndim > 1 for it in children):
            raise _type_error(name, series.dtype)
        items = stacked(children, 1, by_column=True)
    else:
        values, valid, were_rounded = children[0]
        shape = (len(series) - series.null_count(), series.dtype.size, *values.shape[1:])
        items = Items(values.reshape(shape), None if valid is None else valid.reshape(shape), were_rounded)
    if items.values.dtype.kind not in _NUMBERS:
        raise _type_error(name, series.dtype)
    return items.with_null_rows(np.asarray(series.is_not_null()) if series.null_count() else None)


def _of_pyarrow(value: Any, name: str) -> NDArray[Any]:
    if not is_of(value, "pyarrow", "Table", "RecordBatch"):
        return _pyarrow_items(value, name).to_numpy()
    labelled = zip(value.column_names, value.columns, strict=True)
    parts = [_pyarrow_items(it, f"{name}[{label!r}]") for label, it in labelled]
    return stacked(parts, 1).to_numpy() if parts else np.asarray(value)


def _pyarrow_items(column: Any, name: str) -> Items:
    return _pyarrow_masked(column, name).to_items()


def _pyarrow_masked(column: Any, name: str) -> Masked:
    from ._pyarrow import decoded_column, is_lists, is_numbers, masked

    column = decoded_column(column)
    if not is_numbers(column.type):
        raise ListsError(name) if is_lists(column.type) else _type_error(name, column.type)
    return masked(column.chunk(0) if column.num_chunks == 1 else column.combine_chunks())


def _type_error(name: str, kind: Any) -> TypeError:
    return TypeError(f"{name} must be of a bool, integer, float or complex type of NumPy's sizes, not {kind}")


def _objects_error(name: str, objects: NDArray[Any]) -> TypeError:
    for item in objects.flat:
        if not isinstance(item, (int, float, complex, np.number, np.bool_)):
            if item is None or type(item).__name__ == "NAType":
                return _type_error(name, f"object: it holds the null {item}, so fill or drop those")
            return _type_error(name, f"object: it holds a {type(item).__name__}")
        if isinstance(item, int) and not -(2**63) <= item < 2**64:
            return _type_error(name, "object: it holds an integer of over 64 bits")
    return _type_error(name, "object: convert it with astype")
