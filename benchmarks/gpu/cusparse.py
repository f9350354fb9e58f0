"""cuSPARSE as a peer, called directly, so that its descriptors, workspace and preprocessing are made ahead."""

import ctypes
from typing import Any

import cupy as cp

from ..race import Call

# The library's numbers for its algorithms over CSR.
_ALGORITHMS = {"SpMV": {"cuSPARSE": 2, "cuSPARSE repeatable": 3}, "SpMM": {"cuSPARSE 2": 6, "cuSPARSE 3": 12}}
_INDEX_32, _ROW_MAJOR = 2, 2


def _call(name: str, *arguments: Any) -> None:
    # CuPy has loaded it by the time that it has made a handle.
    if status := getattr(ctypes.CDLL("libcusparse.so.12"), f"cusparse{name}")(*arguments):
        raise RuntimeError(f"cusparse{name} failed with status {status}")


def _describe(kind: str, sizes: list[int], arrays: list[Any], *codes: int) -> ctypes.c_void_p:
    made = ctypes.c_void_p()
    addresses = [ctypes.c_void_p(array.data.ptr) for array in arrays]
    _call(f"Create{kind}", ctypes.byref(made), *map(ctypes.c_int64, sizes), *addresses, *codes)
    return made


def _peer(product: str, algorithm: int, lists: list[Any], x: Any) -> Call:
    handle, (indptr, indices, _) = ctypes.c_void_p(cp.cuda.device.get_cusparse_handle()), lists
    out, code = cp.zeros((len(indptr) - 1, *x.shape[1:]), x.dtype), int(x.dtype == "f8")
    matrix = _describe("Csr", [len(out), len(x), len(indices)], lists, _INDEX_32, _INDEX_32, 0, code)
    if product == "SpMV":
        dense = [_describe("DnVec", [len(array)], [array], code) for array in (x, out)]
    else:
        dense = [_describe("DnMat", [*array.shape, x.shape[1]], [array], code, _ROW_MAJOR) for array in (x, out)]
    one, zero = (ctypes.byref((ctypes.c_double if code else ctypes.c_float)(value)) for value in (1, 0))
    arguments = (handle, *[0] * x.ndim, one, matrix, dense[0], zero, dense[1], code, algorithm)
    size = ctypes.c_size_t()
    _call(f"{product}_bufferSize", *arguments, ctypes.byref(size))
    held = (cp.empty(size.value + 1, "u1"), lists, x)
    _call(f"{product}_preprocess", *arguments, ctypes.c_void_p(held[0].data.ptr))

    def call() -> Any:
        _call(product, *arguments, ctypes.c_void_p(held[0].data.ptr))
        return out

    return call


def peers(lists: list[Any], x: Any) -> dict[str, Call]:
    """Products of a matrix, with 32-bit indices and f32 or f64 data, and a vector or a block in C order."""
    product = "SpMV" if x.ndim == 1 else "SpMM"
    return {name: _peer(product, algorithm, lists, x) for name, algorithm in _ALGORITHMS[product].items()}
