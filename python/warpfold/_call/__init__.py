"""The arguments that several primitives share: their types, and the conversion of their less usual forms."""

import operator
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.exceptions import AxisError

from .. import _native
from .._libraries import NUMPY, library_of
from .._libraries._base import HOST, code_of, number
from .._types import Axis

# The first item and the end that some segments reach. It is None until they have been checked.
Extent: TypeAlias = tuple[int, int] | None

LISTS = (list, tuple, range)

# The most members of a tuple of keys. A test holds it to the native module's limit.
MAX_KEYS = 64


class Packing(NamedTuple):
    """The reordered copy of a packed matrix. Only the native module reads it."""

    lists: list[Any]
    slots: int
    data: Any


class Matrix(NamedTuple):
    """A sparse matrix in compressed rows. The last four fields are what a `CSR` keeps between its products."""

    indptr: Any
    indices: Any
    data: Any
    shape: tuple[int, int]
    plan: Any = None
    extent: Extent = None
    memo: dict[str, Any] | None = None
    packing: Packing | None = None


class Samples(NamedTuple):
    """What a histogram counts."""

    x: Any
    weights: Any = None
    axis: Axis = None
    map: Any = None


class Edges(NamedTuple):
    """The edges of a histogram's bins. If there is a copy `on_host`, that is checked in their place."""

    array: Any
    on_host: Any = None


class Ordering(NamedTuple):
    """The options of a sort. With segments, `axis` is not used."""

    axis: Any
    descending: bool
    gives_indices: bool = False
    absolute: bool = False
    check: bool = True
    # A bit for each member of the keys, which is set if its integers stand for times.
    times: int = 0


class Ranking(NamedTuple):
    """The options of a top k. With segments, `axis` is None."""

    k: int
    axis: Any
    largest: bool
    absolute: bool = False
    empty: Any = None
    check: bool = True
    is_time: bool = False


class Quantiling(NamedTuple):
    """The options of quantiles. With segments, `axis` is None."""

    q: tuple[float, ...]
    # Whether the results have an axis for `q`.
    is_list: bool
    axis: Axis
    keepdims: bool
    method: str
    skipna: bool
    check: bool = True


class Grouping(NamedTuple):
    """The options of a reduction by id."""

    num_segments: int
    drop: bool
    absolute: bool
    check: bool


class Sliding(NamedTuple):
    """How a window slides."""

    window: int
    min_periods: int | None
    axis: int
    check: bool


class Stepping(NamedTuple):
    """The options of a recurrence."""

    axis: int
    reverse: bool
    check: bool


class Sizing(NamedTuple):
    """The options of a call whose number of results depends on the data."""

    size: int | None = None
    fill_value: Any = 0
    return_size: bool = False


def sizing_of(given: Any, fill_value: Any, return_size: Any) -> Sizing:
    return Sizing(None if given is None else size(given, "size"), fill_value, bool(return_size))


def is_struct(x: Any) -> bool:
    """Whether `x` is a tuple of arrays, and not one of numbers."""
    return isinstance(x, tuple) and any(_is_array(it) for it in x)


def _is_array(value: Any) -> bool:
    if isinstance(value, LISTS):
        return True
    return not isinstance(value, np.generic) and (
        hasattr(value, "shape")
        or hasattr(value, "__dlpack__")
        or hasattr(value, "__arrow_c_stream__")
        or hasattr(value, "__cuda_array_interface__")
        or hasattr(value, "layout")  # Awkward's arrays have none of the others
    )


def are_gathers(gather: Any) -> bool:
    """Whether `gather` is a tuple of several gathers, and not one of numbers."""
    return isinstance(gather, tuple) and any(
        it is None or hasattr(it, "_ids_for") or (_is_array(it) and getattr(it, "ndim", 1) > 0) for it in gather
    )


def members_of(x: Any) -> list[Any]:
    """Gives the arrays of a tuple of them, and else `x` alone."""
    return list(x) if is_struct(x) else [x]


def first_of(x: Any) -> Any:
    """Gives the array that decides a call's library and device."""
    return x[0] if is_struct(x) else x


def arrays_of(nested: Any) -> list[Any]:
    """Flattens nested tuples of arrays into a list, in order."""
    return [array for part in nested for array in arrays_of(part)] if isinstance(nested, tuple) else [nested]


def on_stream(stream: Any, x: Any) -> AbstractContextManager[Any]:
    """Makes any `stream` current on the device of `x`."""
    if stream is None:
        return nullcontext()
    x = first_of(x)
    return library_of(x).using(stream, x)


def placed(given: Any, name: str, x: Any) -> Any:
    """Puts a list on the device of `x`, as an array of its library. Anything else is returned as it is."""
    return upload(library_of(given).read(given, name)[0], name, x) if isinstance(given, LISTS) else given


def upload(host: Any, name: str, x: Any) -> Any:
    """Copies `host`, the NumPy array that was made of a list, to the device of `x`."""
    library = library_of(first_of(x))
    # A column is not read here, where its errors would not have its name.
    if library is NUMPY:
        return library.place(host, None)
    like, view = library.read(first_of(x), "x")
    if view.device_id != HOST and _native.is_capturing(view.device_id, library.current_stream(view.device_id)):
        raise ValueError(f"graph capture cannot upload a list of {name}: put them on the card before the capture")
    return library.place(host, like)


def code_of_dtype(dtype: Any) -> int:
    try:
        return code_of(dtype, "dtype")
    except TypeError:
        # NumPy takes one of Polars' classes for its own type of objects.
        library = (dtype if isinstance(dtype, type) else type(dtype)).__module__.partition(".")[0]
        if library not in ("pandas", "polars", "pyarrow"):
            raise
        raise TypeError(f"dtype must be a NumPy or PyTorch type, not {dtype}, which is of {library}") from None


def axis_index(axis: Any, rank: int, wanted: str) -> int:
    try:
        index = operator.index(axis)
    except TypeError:
        index = None
    if index is None or isinstance(axis, bool):
        raise TypeError(f"axis must be {wanted}, not {axis!r}")
    if abs(index) >= 2**62:
        raise AxisError(index, rank)
    return index


def single_axis(axis: Any, x: Any) -> int:
    """Converts an `axis` of `x` that must be one integer."""
    return axis_index(axis, getattr(x, "ndim", 1), "an integer")


def axis_list(axis: Any, rank: int) -> list[int] | None:
    """Converts the `axis` of a reduction. None stands for all."""
    given = axis if isinstance(axis, (tuple, list)) else (axis,)
    axes = [axis_index(it, rank, "an integer, a tuple of them or None") for it in given]
    # NumPy lets a single axis of a 0-d array be 0 or -1.
    return None if rank == 0 and given is not axis and axes[0] in (0, -1) else axes


def scan_axis(axis: Any, rank: int) -> int | None:
    """Converts the `axis` of a scan. NumPy scans a 0-d array as a list of one item, for which this gives None."""
    index = axis_index(axis, rank, "an integer or None")
    return None if rank == 0 and index in (0, -1) else index


def axes_of(axis: Axis, rank: int) -> list[int]:
    """Gives the axes that `axis` names, sorted and counted from 0. None names all of them."""
    given = None if axis is None else axis_list(axis, rank)
    for index in given or ():
        if not -rank <= index < rank:
            raise AxisError(index, rank)
    axes = list(range(rank)) if given is None else sorted([index % rank for index in given])
    if len(set(axes)) < len(axes):
        raise ValueError(f"axis names one axis twice: {axis}")
    return axes


def range_ends(ends: Any) -> tuple[tuple[complex, int | None], ...]:
    """Gives each end of a histogram's range with its type's code. A Python number has no code."""
    is_iterable = np.iterable(ends)
    if not (is_iterable and hasattr(ends, "__len__") and len(ends) == 2):
        raise ValueError(f"range must be a lower and an upper end, not {ends!r}")
    return tuple(map(_typed_end, ends))


def _typed_end(end: Any) -> tuple[complex, int | None]:
    if getattr(end, "ndim", None) != 0:
        return number(end, "range"), None
    if hasattr(end, "item"):
        return number(end.item(), "range"), code_of(end.dtype, "range")
    code = library_of(end).read(end, "range")[1].code
    return int(end) if "int" in _native.DTYPES[code] else float(end), code


def integer(value: Any, name: str) -> int:
    # Under `torch.compile` a symbolic size passes this test, but does not support the ones below.
    if type(value) is int:
        return value
    try:
        return operator.index(value.item() if getattr(value, "ndim", None) == 0 and hasattr(value, "item") else value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None


def size(value: Any, name: str) -> int:
    """Converts `value` to a count, which must fit in an int64 and not be negative."""
    count = integer(value, name)
    if not 0 <= count < 2**63:
        raise ValueError(f"{name} must be from 0 to under 2^63, not {count}")
    return count
