"""JAX's arrays, through DLPack. They cannot change, and unless `jax_enable_x64` is set they have no 64-bit types."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from ._base import HOST, View, code_of
from ._dlpack import DLPack


@contextmanager
def _at_once() -> Iterator[None]:
    """Makes JAX allow 64-bit types and compute eagerly, even while it traces a function that captured the input.

    It also turns off JAX's debugging checks, which are for the caller's program and not for the making of a result.
    """
    with (
        jax.enable_x64(True),
        jax.ensure_compile_time_eval(),
        jax.debug_nans(False),
        jax.debug_infs(False),
        jax.transfer_guard("allow"),
    ):
        yield


class JAX(DLPack):
    def read(self, array: Any, name: str) -> tuple[Any, View]:
        if isinstance(array, jax.core.Tracer):
            # It has a type and a shape, but no memory, so the native module refuses its view.
            return array, View(0, code_of(array.dtype, name), array.shape, (0,) * array.ndim, 1, HOST)
        if len(array.devices()) > 1:
            raise ValueError(f"{name} is sharded over {len(array.devices())} devices: put it on one")
        return super().read(array, name)

    def write(self, out: Any) -> View:
        raise ValueError("out is a JAX array, which cannot change: use the result instead")

    def allocate(self, like: Any, shape: tuple[int, ...], code: int) -> tuple[Any, int]:
        with _at_once():
            return super().allocate(like, shape, code)

    def upload(self, host: NDArray[Any], like: Any) -> Any:
        """Uploads by an explicit transfer, which JAX's transfer guard allows."""
        with jax.ensure_compile_time_eval():
            return jax.device_put(host, like.device)

    def first_rows(self, array: Any, count: int) -> Any:
        with _at_once():
            return array[:count]

    def keeping_types(self) -> AbstractContextManager[Any]:
        manager: AbstractContextManager[Any] = jax.enable_x64(True)
        return manager

    def narrows(self, array: Any) -> bool:
        return bool(jax.dtypes.canonicalize_dtype(array.dtype) != array.dtype)

    def deliver(self, result: Any) -> Any:
        """Narrows the result to the widest type that JAX is set to use. A float is rounded, but an integer must fit."""
        dtype = jax.dtypes.canonicalize_dtype(result.dtype)
        if dtype == result.dtype:
            return result
        with _at_once():
            narrowed = result.astype(dtype)
            if np.issubdtype(dtype, np.integer) and (narrowed.astype(result.dtype) != result).any():
                raise ValueError(f"a result does not fit in {dtype}: set jax_enable_x64")
        return narrowed

    finish = deliver
