"""NumPy's arrays, and whatever NumPy can make one of."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._native import address_of
from ._base import CODES, HOST, Library, View, code_of, numpy_dtype

_INTEGER_LISTS = ("offsets", "starts", "lengths", "begins", "ends", "ids", "gather", "indptr", "indices")


class NumPy(Library):
    def read(self, array: Any, name: str) -> tuple[Any, View]:
        if type(array) is not np.ndarray:
            array = _as_array(array, name)
        code = CODES.get(array.dtype) or code_of(array.dtype, name)
        if not (array.flags.aligned and array.dtype.isnative):
            # A broadcast axis is copied only once.
            distinct = array[(..., *(slice(None) if stride else slice(1) for stride in array.strides))]
            array = np.broadcast_to(np.require(distinct, numpy_dtype(code), "A"), array.shape)
        return array, (address_of(array), code, array.shape, array.strides, 1, HOST)

    def write(self, out: Any) -> View:
        if type(out) is not np.ndarray:
            _refuse_masked(out, "out")
            if not isinstance(out, np.ndarray):
                raise TypeError(f"out must be a NumPy, CuPy or PyTorch array, not {type(out).__name__}")
        if not out.flags.writeable:
            raise ValueError("out is read-only")
        if not out.dtype.isnative:
            raise TypeError(f"out must be in this machine's byte order, not {out.dtype.str}")
        return address_of(out), CODES.get(out.dtype) or code_of(out.dtype, "out"), out.shape, out.strides, 1, HOST

    def allocate(self, like: Any, shape: tuple[int, ...], code: int) -> tuple[Any, int]:
        array = np.empty(shape, numpy_dtype(code))
        return array, address_of(array)

    def place(self, host: NDArray[Any], like: Any) -> Any:
        return np.asarray(host)

    def adopt(self, array: Any, like: Any) -> Any:
        return np.from_dlpack(array)

    def current_stream(self, card: int) -> int:
        return 0

    def finish(self, result: Any) -> Any:
        return result if result.ndim else result[()]


def _refuse_masked(array: Any, name: str) -> None:
    if (ma := sys.modules.get("numpy.ma")) and isinstance(array, ma.MaskedArray):
        raise TypeError(f"{name} is a masked array, whose mask would be ignored: pass {name}.filled(...)")


def _as_array(value: Any, name: str) -> NDArray[Any]:
    _refuse_masked(value, name)
    if isinstance(value, tuple) and any(np.ndim(member) for member in value):
        raise TypeError(f"{name} is a tuple of arrays, where one array belongs")
    if hasattr(value, "__cuda_array_interface__"):
        raise TypeError(f"{name} is a {type(value).__name__}, which lacks DLPack: pass cupy.asarray of it")
    if hasattr(value[0] if isinstance(value, list) and value else value, "__dask_graph__"):
        raise TypeError(f"this call takes no Dask collection as {name}: pass its .compute()")
    if hasattr(value, "tocsr") or hasattr(value, "indptr"):
        raise TypeError(f"{name} must be a dense array, not a sparse {type(value).__name__}")
    array = np.asarray(value)
    if hasattr(value, "__arrow_c_array__") or hasattr(value, "__arrow_c_stream__"):
        _check_columns(value, array, name)
    # NumPy takes an empty list for floats, which would hide what is wrong with it.
    return array.astype(np.int64) if name in _INTEGER_LISTS and array.size == 0 else array


def _check_columns(columns: Any, array: NDArray[Any], name: str) -> None:
    """`array` is what NumPy made of a column or a table of Arrow's, in which a null has become NaN or an object."""
    counts = [getattr(it, "null_count", 0) for it in (columns, *getattr(columns, "itercolumns", tuple)())]
    has_lists = array.dtype == object and any(isinstance(it, np.ndarray) for it in array.flat)
    if not has_lists and any(np.any(count() if callable(count) else count) for count in counts):
        raise ValueError(f"{name} has nulls, which are skipped only within a column of lists: fill or drop them")
    if array.dtype == object:
        raise TypeError(f"{name} holds no plain numbers: for a column of lists, call segment_reduce({name}, None)")
