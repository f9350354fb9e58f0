"""Sparse matrices in compressed rows (CSR), and their products with dense arrays (SpMV).

A product is a segmented reduction: the row pointers are the offsets, and item `k` is ``data[k] * x[indices[k]]``. A
`CSR` does once what every product would otherwise repeat. It checks the arrays, and on a GPU makes the plan that shares
the entries among the thread blocks.
"""

import copy
import sys
from contextlib import suppress
from typing import Any, Literal, TypeAlias

import numpy as np

from . import _native, _pickles
from ._call import LISTS, Extent, Matrix, Packing, on_stream, placed, size, upload
from ._call.fold import Fold
from ._call.lifetimes import makes_private, note_private
from ._docstrings import documented
from ._integrations import (
    detached,
    integration_of,
    is_dask,
    is_tracer,
    jax_route,
    needs_gradient,
    register_pytree,
    route,
    untraced,
)
from ._libraries import library_of
from ._libraries._base import numpy_dtype
from ._libraries._nullable import Nullable, nulls_at_nan
from ._operators import Semiring
from ._segments import read_indices
from ._types import ArrayLike, Number, Out, SciPyMatrix, Stream, TorchMatrix

# A matrix's row pointers, indices, and data or None.
CsrArrays = tuple[Any, Any, Any]
SemiringName: TypeAlias = Literal["plus_times", "min_plus", "max_plus", "max_times", "max_min", "or_and"]

_CONJUGATED = Semiring("sum", lambda entry, item: entry.conj() * item)


class CSR:
    """A sparse matrix in compressed sparse rows, which is checked and planned once for any number of products.

    Row ``r`` is the entries from ``indptr[r]`` up to ``indptr[r + 1]``. Their columns may be unsorted, and may repeat.
    The arrays are borrowed, not copied: ``data`` may change between products, but the other two must not. SciPy's and
    CuPy's iterative solvers take a ``CSR`` as a linear operator.

    Args:
        indptr: One more integer than there are rows. Alone, it may be a SciPy, CuPy or PyTorch CSR matrix instead.
        indices: The column of each entry.
        data: The value of each entry. Without it the matrix is a pattern, whose products skip the multiplication.
        shape: The numbers of rows and of columns.
        check: Whether to refuse invalid row pointers, and columns out of range. On a GPU the check waits for the
            stream. Unchecked, they give unspecified results, but touch no other memory.
        stream: The GPU stream of the check and the planning. The default is the library's current stream.

    Examples:
        This is the matrix ``[[1, 0, 2], [0, 3, 0]]``:

        >>> A = wf.CSR([0, 2, 3], [0, 2, 1], [1.0, 2.0, 3.0], shape=(2, 3))
        >>> A @ np.array([1.0, 10.0, 100.0])
        array([201.,  30.])
        >>> A.T @ np.array([1.0, 10.0])
        array([ 1., 30.,  2.])
    """

    __slots__ = (
        "_arrays",
        "_assignments",
        "_extent",
        "_is_packed",
        "_memo",
        "_origin",
        "_packing",
        "_pending",
        "_plan",
        "_shape",
        "_transposed",
    )
    # This keeps NumPy from taking the matrix for a scalar in ``x @ A``.
    __array_ufunc__ = None

    # Any sparse tensor that the matrix was made of. A gradient reaches it only if its values are taken afresh.
    _origin: Any

    def __init__(
        self,
        indptr: "ArrayLike | CSR | SciPyMatrix | TorchMatrix",
        indices: ArrayLike | None = None,
        data: ArrayLike | None = None,
        *,
        shape: ArrayLike | None = None,
        check: bool = True,
        stream: Stream = None,
    ) -> None:
        origin = None
        if indices is None and data is None and shape is None:
            origin = indptr._origin if isinstance(indptr, CSR) else indptr if hasattr(indptr, "requires_grad") else None
            (indptr, indices, data), shape = _csr_arrays(indptr)
        elif indices is None or shape is None:
            raise TypeError("CSR takes indptr, indices and shape, or else a sparse matrix alone")
        with on_stream(stream, indptr):
            self._prepare((indptr, indices, data), _shape_of(shape), bool(check))
        self._origin = origin

    def _prepare(self, arrays: CsrArrays, shape: tuple[int, int], check: bool) -> None:
        self._shape = shape
        self._plan: Any = None
        # Whether it was packed, and its reordered copy, if that pays.
        self._is_packed = False
        self._packing: Packing | None = None
        self._extent: Extent = None
        # What gradients have worked out from `indptr` and `indices`.
        self._memo: dict[str, Any] = {}
        # A matrix and its transposes share a count of assignments to `data`. The cached transpose is kept with the
        # count at which it was built.
        self._assignments = [0]
        self._transposed: tuple[CSR, int] | None = None
        self._origin = None
        # While PyTorch or JAX traces them, the arrays have no values: each of PyTorch's products then does any check.
        self._pending: bool | None = None
        integration = integration_of(arrays)
        if integration is not None and integration.defers(arrays) and not any(map(is_dask, arrays)):
            self._arrays, self._pending = arrays, check
        else:
            untraced(CSR._read)(self, arrays, None, check)

    @makes_private
    def _read(self, arrays: CsrArrays, extent: Extent, check: bool) -> None:
        register_pytree(CSR)
        indptr, indices, data = read_indices(arrays[0], "indptr"), read_indices(arrays[1], "indices"), arrays[2]
        # Were other `data` a copy, later changes to the caller's array would be lost.
        self._arrays = indptr, indices, library_of(data).read(data, "data")[0] if isinstance(data, LISTS) else data
        matrix = Matrix(indptr, indices, detached(self._arrays[2]), self._shape, None, extent)
        self._extent, self._plan = _native.prepare_matrix(matrix, check)
        note_private((*self._arrays, self._plan), arrays)

    @classmethod
    def from_coo(
        cls,
        rows: ArrayLike,
        columns: ArrayLike,
        data: ArrayLike | None = None,
        *,
        shape: ArrayLike,
        stream: Stream = None,
    ) -> "CSR":
        """Builds a matrix from the coordinates of its entries, on their device, in arrays of its own.

        The entries of a row keep their order. Those at one place are kept apart, so a product adds them all.
        Coordinates out of range are refused, so on a GPU the call waits for the stream.

        Args:
            rows: The row of each entry, in any order.
            columns: The column of each entry.
            data: The value of each entry. Without it the matrix is a pattern.
            shape: The numbers of rows and of columns.
            stream: The GPU stream to run on. The default is the library's current stream.

        Returns:
            The matrix.

        Examples:
            >>> A = wf.CSR.from_coo([1, 0, 1], [2, 0, 2], [3.0, 2.0, 4.0], shape=(2, 3))
            >>> A.indptr.tolist(), A @ np.array([1.0, 10.0, 100.0])
            ([0, 1, 3], array([  2., 700.]))
        """
        first = next((it for it in (rows, columns, data) if it is not None and not isinstance(it, LISTS)), rows)
        with on_stream(stream, first):
            if any(map(is_tracer, (rows, columns, data))):
                return CSR(*jax_route().from_coo(rows, columns, data, _shape_of(shape)), shape=shape)
            return untraced(_from_coo)(first, (rows, columns, data), _shape_of(shape))

    def packed(self, *, stream: Stream = None) -> "CSR":
        """Gives the same matrix with a copy of its entries, in the order in which a GPU multiplies a vector fastest.

        That pays for many products with a large matrix whose columns are scattered, such as a graph's. Where it would
        not, as on the CPU or for a stencil, no copy is made. The copy takes 10 bytes an entry, besides its value.
        Floats may round otherwise than in the plain form, but are the same in every run.

        **The copy does not see changes in place: assign new values to** `data`, as ``A.data *= 2`` does.

        Args:
            stream: The GPU stream of the packing, for which the call waits. The default is the library's current one.

        Returns:
            A matrix that shares the arrays of this one. Its transpose is packed too.

        Examples:
            >>> A = wf.CSR([0, 2, 3], [0, 2, 1], [1.0, 2.0, 3.0], shape=(2, 3)).packed()
            >>> A.data = np.array([2.0, 4.0, 6.0])
            >>> A @ np.array([1.0, 10.0, 100.0])
            array([402.,  60.])
        """
        self._refuse_tracers("be packed")
        other = copy.copy(self)
        other._assignments, other._transposed = [0], None
        with on_stream(stream, self.indptr):
            untraced(CSR._pack)(other)
        return other

    @makes_private
    def _pack(self) -> None:
        if self._pending is not None:
            self._read(self._arrays, None, True)
        self._is_packed, self._packing, self._pending = True, None, None
        matrix = Matrix(*self._arrays[:2], detached(self._arrays[2]), self._shape, None, self._extent)
        if (found := _native.pack_matrix(matrix)) is not None:
            made, slots = found
            note_private(made)
            self._packing = Packing(made[:6], slots, made[6] if made[6:] else None)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns.

        Examples:
            >>> wf.CSR([0, 1], [2], shape=(1, 3)).shape
            (1, 3)
        """
        return self._shape

    @property
    def ndim(self) -> int:
        """The number of axes, which is 2.

        Examples:
            >>> wf.CSR([0, 1], [2], shape=(1, 3)).ndim
            2
        """
        return 2

    @property
    def dtype(self) -> Any:
        """The type of `data`, as NumPy's if it has one. A pattern's is float64, for a solver to work in.

        Examples:
            >>> wf.CSR([0, 1], [2], np.array([5], "f4"), shape=(1, 3)).dtype
            dtype('float32')
        """
        if self._arrays[2] is None:
            return np.dtype(np.float64)
        data, view = library_of(self._arrays[2]).read(detached(self._arrays[2]), "data")
        with suppress(TypeError):
            return numpy_dtype(view.code)
        return data.dtype

    @property
    def indptr(self) -> Any:
        """The first entry of each row, followed by the end of the last row.

        Examples:
            >>> wf.CSR.from_coo([1, 0, 1], [2, 0, 1], shape=(2, 3)).indptr.tolist()
            [0, 1, 3]
        """
        return self._arrays[0]

    @property
    def indices(self) -> Any:
        """The column of each entry.

        Examples:
            >>> wf.CSR.from_coo([1, 0, 1], [2, 0, 1], shape=(2, 3)).indices.tolist()
            [0, 2, 1]
        """
        return self._arrays[1]

    @property
    def data(self) -> Any:
        """The value of each entry, or None for a pattern. Assigning to it, as ``A.data *= 2`` does, renews `T`.

        Examples:
            >>> A = wf.CSR([0, 1], [2], np.array([5.0]), shape=(1, 3))
            >>> A.data *= 2
            >>> A @ np.ones(3)
            array([10.])
        """
        data = self._data()
        return np.asarray(data) if type(data) is Nullable else data

    @data.setter
    def data(self, data: Any) -> None:
        self._refuse_tracers("be given other data", data)
        arrays = (*self._arrays[:2], data)
        matrix = Matrix(*arrays[:2], detached(data), self._shape, packing=self._packing)
        _native.check_matrix(matrix)
        if self._packing is not None:
            self._packing = self._packing._replace(data=makes_private(_native.pack_data)(matrix))
            note_private([self._packing.data])
        self._arrays, self._transposed, self._origin = arrays, None, None
        self._assignments[0] += 1

    def _data(self) -> Any:
        """Gives the values to compute with. Unlike `data`, they may be a `Nullable`, which callers must not see."""
        return self._origin.values() if self._origin is not None and needs_gradient(self._origin) else self._arrays[2]

    @property
    def T(self) -> "CSR":
        """The transpose, built on the device when it is first asked for. It holds a copy of `data` as that was then.

        **The copy does not see changes in place**, such as an optimiser's step. Assign to `data` to renew it.

        Examples:
            >>> wf.CSR([0, 1], [2], [5.0], shape=(1, 3)).T @ np.array([2.0])
            array([ 0.,  0., 10.])
        """
        if any(map(is_tracer, self._arrays)):
            return CSR(*jax_route().transpose(*self._arrays, self._shape), shape=self._shape[::-1])
        if self._transposed is None or self._transposed[1] != self._assignments[0] or needs_gradient(self.data):
            self._transposed = untraced(CSR._transpose)(self), self._assignments[0]
        return self._transposed[0]

    @makes_private
    def _transpose(self) -> "CSR":
        if self._pending:
            checked = _unread(self._arrays, self._shape)
            checked._read(self._arrays, None, True)
            checked._assignments = self._assignments
            return checked.T
        data = self._data()
        data = None if data is None else library_of(data).read(data, "data")[0]
        indices, *values, indptr = _native.transpose(Matrix(*self._arrays[:2], data, self._shape, None, self._extent))
        note_private((indptr, indices, *values))
        if type(data) is Nullable:
            values = [nulls_at_nan(values[0], data.items.values.dtype)]
        arrays = indptr, indices, values[0] if values else None
        transposed = _unread(arrays, self._shape[::-1])
        transposed._read(arrays, (0, indices.shape[0]), False)
        if self._is_packed:
            transposed._pack()
        # The transpose points back at a copy, so that the two do not keep each other alive.
        original = copy.copy(self)
        original._transposed = None
        transposed._assignments, transposed._transposed = self._assignments, (original, self._assignments[0])
        return transposed

    def __matmul__(self, x: ArrayLike) -> Any:
        return spmv(self, x)

    def matvec(self, x: ArrayLike) -> Any:
        """Gives ``A @ x``, under the name that iterative solvers use.

        Args:
            x: A vector with an item for each column, or a matrix of such columns.

        Returns:
            The product.

        Examples:
            >>> wf.CSR([0, 2], [0, 1], [2.0, 3.0], shape=(1, 2)).matvec(np.array([1.0, 10.0]))
            array([32.])
        """
        return spmv(self, x)

    def rmatvec(self, x: ArrayLike) -> Any:
        """Gives the product of the conjugate transpose and ``x``. It uses `T`, and so that matrix's copy of `data`.

        Args:
            x: A vector with an item for each row, or a matrix of such columns.

        Returns:
            The product.

        Examples:
            >>> wf.CSR([0, 2], [0, 1], [2.0, 3.0], shape=(1, 2)).rmatvec(np.array([10.0]))
            array([20., 30.])
        """
        transposed = self.T
        return spmv(transposed, x, semiring=_CONJUGATED if "complex" in str(transposed.dtype) else "plus_times")

    def _refuse_tracers(self, what: str, *others: Any) -> None:
        if any(map(is_tracer, (*self._arrays, *others))):
            raise TypeError(f"a matrix cannot {what} while JAX traces its arrays: make a new CSR of them")

    def _flatten(self) -> tuple[CsrArrays, tuple[int, int]]:
        """Gives the children of JAX's pytree, and its static part."""
        return self._arrays, self._shape

    @staticmethod
    def _unflatten(shape: tuple[int, int], arrays: CsrArrays) -> "CSR":
        matrix = _unread(arrays, shape)
        matrix._pending = False
        return matrix

    def __copy__(self) -> "CSR":
        other = object.__new__(CSR)
        for name in CSR.__slots__:
            setattr(other, name, getattr(self, name))
        return other

    def __getstate__(self) -> _pickles.State:
        """The state holds no plan and no packed copy, because they suit only the GPU that they were made for."""
        data = np.asarray(self._arrays[2]) if type(self._arrays[2]) is Nullable else self._arrays[2]
        check = self._extent is not None or bool(self._pending)
        state = {"version": _pickles.VERSION, "arrays": (*self._arrays[:2], data), "shape": self._shape, "check": check}
        return state | {"packed": True} if self._is_packed else state

    def __setstate__(self, state: _pickles.State | tuple[Any, ...]) -> None:
        if isinstance(state, tuple):  # from release 0.1.0
            state = dict(zip(("arrays", "shape", "check"), state, strict=True), version=1)
        _pickles.check_version(state, "CSR")
        note_private(state["arrays"])
        self._prepare(state["arrays"], state["shape"], state["check"])
        if state.get("packed"):
            self._pack()

    def __repr__(self) -> str:
        (entries,) = library_of(self.indices).read(self.indices, "indices")[1].shape
        return f"<warpfold.CSR: {self._shape[0]} x {self._shape[1]}, {entries} entries>"


@documented
def spmv(
    A: CSR | SciPyMatrix | TorchMatrix,
    x: ArrayLike,
    *,
    semiring: SemiringName | str | Semiring = "plus_times",
    alpha: Number = 1,
    beta: Number = 0,
    check: bool = True,
    out: Out = None,
    stream: Stream = None,
) -> Any:
    """Multiplies a sparse matrix by a dense vector or matrix: ``alpha * A @ x + beta * out``.

    A semiring replaces the addition and the multiplication. With min_plus, result ``r`` is the least of
    ``A[r, c] + x[c]`` over the stored entries of row ``r``.

    Args:
        A: A `CSR`, or a SciPy, CuPy or PyTorch CSR matrix, which is checked and planned in each call.
        x: An array of the shape ``[columns]`` or ``[columns, k]``, on the device of ``A``. For a `Semiring` it may be
            a tuple.
        semiring: One of plus_times, min_plus, max_plus, max_times, max_min and or_and, or a `Semiring`.
        alpha: The number that scales the product. Only plus_times takes it.
        beta: The number that scales what ``out`` holds. If it is 0, ``out`` is not read. Only plus_times takes it.
        check: Whether to check a matrix of another library, as `CSR` does.

    Returns:
        An array of the shape ``[rows]`` or ``[rows, k]``, in the promotion of the types of ``A`` and ``x``.

    Examples:
        >>> A, x = wf.CSR([0, 2, 3], [0, 2, 1], [1.0, 2.0, 3.0], shape=(2, 3)), np.array([1.0, 10.0, 100.0])
        >>> wf.spmv(A, x, alpha=-1, beta=1, out=np.array([200.0, 30.0]))  # a residual
        array([-1.,  0.])
        >>> wf.spmv(A, x, semiring="min_plus")
        array([ 2., 13.])
    """
    matrix, check = _matrix_of(A, check)
    # The other arrays of a matrix that has been read need no route.
    way = route(
        stream, x, matrix.data if getattr(A, "_pending", None) is None else (matrix.indptr, matrix.indices, matrix.data)
    )
    return way.spmv(matrix, x, _semiring_of(semiring), alpha, beta, check, out)


def _matrix_of(given: Any, check: bool) -> tuple[Matrix, bool]:
    """Gives the parts of any library's matrix, and whether a product is to check them."""
    if not isinstance(given, CSR):
        arrays, shape = _csr_arrays(given)
        return Matrix(*arrays, _shape_of(shape)), bool(check)
    indptr, indices, _ = given._arrays
    kept = given._plan, given._extent, given._memo, given._packing
    return Matrix(indptr, indices, given._data(), given._shape, *kept), bool(given._pending)


def _semiring_of(given: Any) -> str | Fold:
    """Gives a semiring's name, or for a user's the fold whose map is the multiplication."""
    if isinstance(given, str):
        return given
    if not isinstance(given, Semiring):
        raise TypeError(f"semiring must be a name, such as 'min_plus', or a wf.Semiring, not {type(given).__name__}")
    return Fold(given._add, map=given._multiply)


def _unread(arrays: CsrArrays, shape: Any) -> CSR:
    """Assembles a `CSR` without reading its arrays."""
    matrix = object.__new__(CSR)
    matrix._arrays, matrix._shape, matrix._memo, matrix._assignments = arrays, shape, {}, [0]
    matrix._plan = matrix._extent = matrix._pending = matrix._transposed = matrix._origin = matrix._packing = None
    matrix._is_packed = False
    return matrix


@makes_private
def _from_coo(first: Any, lists: tuple[Any, Any, Any], shape: tuple[int, int]) -> CSR:
    """Plain lists go to the device of the array `first`."""

    def indices_of(given: Any, name: str) -> Any:
        if not isinstance(given, LISTS):
            return read_indices(given, name)
        # NumPy takes an empty list for floats.
        host = read_indices(given, name) if len(given) else np.zeros(0, np.int64)
        return host if isinstance(first, LISTS) else upload(host, name, detached(first))

    rows, columns = indices_of(lists[0], "rows"), indices_of(lists[1], "columns")
    given = placed(lists[2], "data", rows) if isinstance(lists[2], LISTS) else lists[2]
    data = None if given is None else library_of(given).read(detached(given), "data")[0]
    if needs_gradient(given):
        # The entries' places are moved instead, so that PyTorch sees the values move.
        data = sys.modules["torch"].arange(given.numel(), device=given.device).view(given.shape)
    indices, *values, indptr = _native.from_coo(rows, columns, data, shape)
    note_private((indptr, indices, *values))
    if type(data) is Nullable:
        values = [nulls_at_nan(values[0], data.items.values.dtype)]
    arrays = indptr, indices, given[values[0]] if needs_gradient(given) else values[0] if values else None
    matrix = _unread(arrays, shape)
    matrix._read(arrays, (0, indices.shape[0]), False)
    return matrix


def _shape_of(shape: Any) -> tuple[int, int]:
    if not (len(shape) == 2 if isinstance(shape, (tuple, list)) else np.shape(shape) == (2,)):
        raise ValueError(f"a matrix's shape must be its rows and its columns, not {shape!r}")
    return size(shape[0], "the rows"), size(shape[1], "the columns")


def _csr_arrays(matrix: Any) -> tuple[CsrArrays, Any]:
    """Gives the arrays and the shape of any library's CSR matrix."""
    if isinstance(matrix, CSR):
        return matrix._arrays, matrix._shape
    if (torch := sys.modules.get("torch")) and isinstance(matrix, torch.Tensor):
        if matrix.layout != torch.sparse_csr:
            # PyTorch turns blocks into rows only by way of coordinates.
            first = ".to_sparse_coo()" if matrix.layout in (torch.sparse_bsr, torch.sparse_bsc) else ""
            raise TypeError(f"the matrix has layout {matrix.layout}: pass its {first}.to_sparse_csr()")
        return (matrix.crow_indices(), matrix.col_indices(), matrix.values()), tuple(matrix.shape)
    if not hasattr(type(matrix), "tocsr"):
        raise TypeError(
            f"the matrix must be a warpfold, SciPy, CuPy or PyTorch CSR matrix, not {type(matrix).__name__}"
        )
    if matrix.format != "csr":
        raise TypeError(f"the matrix has format {matrix.format}: pass its .tocsr()")
    return (matrix.indptr, matrix.indices, matrix.data), matrix.shape
