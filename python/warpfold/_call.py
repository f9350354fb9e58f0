"""The arguments that every primitive shares, in the form that the native module takes."""

import numbers
import operator
from typing import Any, TypeAlias

import numpy as np
from numpy.exceptions import AxisError

from ._libraries import library_of
from ._libraries._base import Library, View, code_of

# The input's library, the input, its view, the operator, the code of `dtype`, `initial`, the view of `out`, a stream.
Call: TypeAlias = tuple[Library, Any, View, str, int | None, complex | None, View | None, int]
# The view of offsets, their first and last if they have been checked, and whether to check them now.
Division: TypeAlias = tuple[View, tuple[int, int] | None, bool]


def prepare(library: Library, x: Any, op: str, initial: Any, dtype: Any, out: Any) -> Call:
    if not isinstance(op, str):
        raise TypeError(f"op must be an operator's name, such as 'sum', not {type(op).__name__}")
    x, view = library.read(x, "x")
    return (
        library,
        x,
        view,
        op,
        None if dtype is None else code_of(dtype, "dtype"),
        None if initial is None else number(initial, "initial"),
        None if out is None else _view_of_out(out),
        library.current_stream(view[-1]),
    )


def _view_of_out(out: Any) -> View:
    return library_of(out).write(out)


def written(out: Any) -> Any:
    """`out`, once its library knows that it has changed."""
    library_of(out).mark_written(out)
    return out


def axis_index(axis: Any, rank: int, wanted: str) -> int:
    if isinstance(axis, bool) or not hasattr(axis, "__index__"):
        raise TypeError(f"axis must be {wanted}, not {axis!r}")
    index = operator.index(axis)
    if index.bit_length() > 62:
        raise AxisError(index, rank)
    return index


def number(value: Any, name: str) -> complex:
    """`value` as an int, a float or a complex."""
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0 and value.dtype.kind not in "mM":
        value = value.item()
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    if isinstance(value, numbers.Complex):
        return complex(value)
    raise TypeError(f"{name} must be a Python or NumPy number, not {type(value).__name__}")
