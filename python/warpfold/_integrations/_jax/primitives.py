"""What warpfold's two primitives share, and the few places where versions of JAX differ."""

import functools
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from numbers import Number
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import xla


def define(name: str, types: Callable[..., list[Any]]) -> Any:
    """Gives a primitive whose results are a list. `types` gives theirs from those of its operands."""
    primitive = Primitive(name)
    primitive.multiple_results = True
    primitive.def_impl(functools.partial(xla.apply_primitive, primitive))
    primitive.def_abstract_eval(types)
    return primitive


def as_arrays(values: Iterable[Any]) -> list[Any]:
    """Converts the numbers and NumPy's arrays among the operands that a rule is handed."""
    return [jnp.asarray(it) if hasattr(it, "__array__") or isinstance(it, Number) else it for it in values]


def type_beside(operand: Any, shape: tuple[int, ...], dtype: Any) -> Any:
    """Gives the type of a result that is whole on each device, and within `shard_map` varies as the `operand` does."""
    whole = operand.sharding.update(spec=jax.sharding.PartitionSpec())
    return operand.update(shape=shape, dtype=dtype, weak_type=False, sharding=whole)


def whole(array: Any) -> Any:
    """Gathers an array whose type says that it is sharded. JAX then shards its gradient as the array is."""
    own = jax.typeof(array).sharding
    return jax.sharding.reshard(array, own.update(spec=jax.sharding.PartitionSpec())) if any(own.spec) else array


def _varying_axes(array: Any) -> Any:
    own = jax.typeof(array)
    return own.manual_axis_type.varying if hasattr(own, "manual_axis_type") else own.vma


def varying_alike(arrays: list[Any]) -> list[Any]:
    """Within `shard_map`, has each array vary over every axis of the mesh that any does, as a primitive's must."""
    each = [_varying_axes(it) for it in arrays]
    if not (axes := frozenset().union(*each)):
        return arrays
    vary = functools.partial(jax.lax.pcast, to="varying") if hasattr(jax.lax, "pcast") else jax.lax.pvary
    return [it if own == axes else vary(it, tuple(axes - own)) for it, own in zip(arrays, each, strict=True)]


@contextmanager
def usual_promotion() -> Iterator[None]:
    """Turns off JAX's strict promotion, which is for the caller's program and not for warpfold's formulas."""
    with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
        yield
