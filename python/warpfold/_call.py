"""The arguments that every primitive shares, in the form that the native module takes."""

import numbers
import operator
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.exceptions import AxisError

from . import _native
from ._libraries import library_of
from ._libraries._base import HOST, Library, View, code_of

Axis: TypeAlias = SupportsIndex | tuple[SupportsIndex, ...] | list[int] | None

# The input's library, the input, its view, the operator, the code of `dtype`, `initial`, the view of `out`, a stream.
Call: TypeAlias = tuple[Library, Any, View, str, int | None, complex | None, View | None, int]
# What the caller named segments by, the view of the offsets or begins, that of any order or ends, the items that they
# reach if they have been checked, and whether to check them now.
Division: TypeAlias = tuple[str, View, View | None, tuple[int, int] | None, bool]
# A matrix's shape, the views of its row pointers, its indices, any data and any plan, and the entries that its rows
# reach if they have been checked.
Sparse: TypeAlias = tuple[tuple[int, int], View, View, View | None, View | None, tuple[int, int] | None]
# The samples' library, the samples, the views of them, of any weights and of any `out`, the axes, a stream.
Counting: TypeAlias = tuple[Library, Any, View, View | None, View | None, list[int] | None, int]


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
        None if out is None else view_of_out(out),
        library.current_stream(view[-1]),
    )


def view_of_out(out: Any) -> View:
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


def axis_list(axis: Any, rank: int) -> list[int] | None:
    given = axis if isinstance(axis, tuple | list) else (axis,)
    axes = [axis_index(it, rank, "an integer, a tuple of them or None") for it in given]
    # NumPy lets a single axis of a 0-d array be 0 or -1.
    return None if rank == 0 and given is not axis and axes[0] in (0, -1) else axes


def place_list(host: Any, name: str, call: Call | Counting) -> Any:
    """Puts the array that was made of a list on the device of the call."""
    library, x, card, stream = call[0], call[1], call[2][-1], call[-1]
    if card != HOST and _native.is_capturing(card, stream):
        raise ValueError(f"graph capture cannot upload a list of {name}: put them on the card before the capture")
    return library.place(host, x)


def read_beside(given: Any, name: str, call: Call) -> tuple[Any, View]:
    """An array that goes with the input, or a list that is put on its device, and its view."""
    array, view = library_of(given).read(given, name)
    return (
        call[0].read(place_list(array, name, call), name) if isinstance(given, list | tuple | range) else (array, view)
    )


def integer(value: Any, name: str) -> int:
    try:
        return operator.index(value.item() if getattr(value, "ndim", None) == 0 else value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None


def size(value: Any, name: str) -> int:
    """`value` as a number of things."""
    count = integer(value, name)
    if not 0 <= count < 2**63:
        raise ValueError(f"{name} must be from 0 to under 2^63, not {count}")
    return count


def number(value: Any, name: str) -> complex:
    """`value` as an int, a float or a complex."""
    if type(value) in (int, float):
        return value  # type: ignore[no-any-return]
    if isinstance(value, np.generic | np.ndarray) and value.ndim == 0 and value.dtype.kind not in "mM":
        value = value.item()
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    if isinstance(value, numbers.Complex):
        return complex(value)
    raise TypeError(f"{name} must be a Python or NumPy number, not {type(value).__name__}")
