"""Converts the arguments of a traced call: each array to one of JAX's, and each option to a constant."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from ..._call import LISTS, Sizing, are_gathers, code_of_dtype, is_struct
from ..._call.fold import Fold
from ..._libraries import NUMPY, library_of
from ..._libraries._base import code_of, numpy_dtype
from ..._libraries._nullable import Nullable
from ..._segments import Segments, segments_of
from .calls import Division, check_size, run
from .steps import Within, is_within, signed
from .tapes import Tape


def on_host(given: Any, name: str) -> Any:
    """Converts whatever NumPy's adapter takes to an array of a type that JAX is set to use."""
    if library_of(given) is not NUMPY:
        raise TypeError(f"{name} is a {type(given).__name__}, but a call that JAX traces takes JAX's or NumPy's arrays")
    host = NUMPY.read(given, name)[0]
    if type(host) is Nullable:
        raise ValueError(f"{name} has nulls, which a call that JAX traces does not take: fill or drop them")
    narrowed = host.astype(jax.dtypes.canonicalize_dtype(host.dtype), copy=False)
    if narrowed is not host and host.dtype.kind in "iu" and not np.array_equal(narrowed, host):
        raise ValueError(f"{name} does not fit in {narrowed.dtype}: set jax_enable_x64")
    return narrowed


def array(given: Any, name: str) -> Any:
    if not isinstance(given, jax.Array):
        return jnp.asarray(on_host(given, name))
    code_of(given.dtype, name)
    # A `Segments` or a `CSR` may hold wider arrays than JAX is set to use.
    return given if isinstance(given, jax.core.Tracer) else library_of(given).deliver(given)


def arrays(given: Any, name: str) -> Any:
    """Converts None, an array, or a tuple of arrays."""
    if is_struct(given):
        return tuple(array(it, f"{name}[{at}]") for at, it in enumerate(given))
    return None if given is None else array(given, name)


def indices(given: Any, name: str) -> Any:
    """Converts offsets, indices or counts. Back ends take those in 32 or 64 bits."""
    own = jnp.zeros(0, int) if isinstance(given, LISTS) and not given else array(given, name)
    return own.astype("int32") if own.dtype.kind in "iu" and own.dtype.itemsize < 4 else own


def constant(given: Any, name: str) -> Any:
    """Converts an option that is a number, or nested numbers."""

    def converted(value: Any) -> Any:
        if isinstance(value, jax.core.Tracer):
            raise TypeError(f"{name} is being traced, but it must be a constant: make it a static argument")
        if not isinstance(value, (jax.Array, np.ndarray)):
            return value
        return tuple(map(converted, np.asarray(value))) if value.ndim else np.asarray(value)[()]

    return jax.tree.map(converted, given)


def taped(function: Any) -> Any:
    """Anything but a function is left for the native module to take or to refuse."""
    return Tape(function) if callable(function) else function


def fixed_fold(fold: Fold) -> Fold:
    dtype = None if fold.dtype is None else numpy_dtype(code_of_dtype(fold.dtype))
    initial, empty = constant(fold.initial, "initial"), constant(fold.empty, "empty")
    return Fold(fold.op, initial, dtype, bool(fold.skipna), taped(fold.map), empty)


def fixed_sizing(sizing: Sizing, function: str) -> Sizing:
    if sizing.size is None:
        raise ValueError(f"the data decide the size of the result of {function}, so under JAX's tracing give a size")
    return sizing._replace(fill_value=constant(sizing.fill_value, "fill_value"))


def division(given: Any, items: int | None = None) -> Any:
    """Converts any segments. Those that were checked must suit any number of `items`."""
    if given is None:
        return None
    segments = segments_of(given, True)
    kind, extent = segments._format, segments._extent
    if extent is not None and items is not None:
        is_exact = kind == "ids" and len(segments._arrays) == 1
        if extent[1] > items or (is_exact and extent[1] != items):
            raise ValueError(f"the segments were made for {extent[1]} items, but there are {items}")
    lists = tuple(indices(it, kind) for it in segments._arrays)
    if segments._pending is not None and kind not in ("offsets", "ranges"):
        lists = _converted(kind, lists[0], segments._pending[0])
    if len(lists) > 1 and kind == "ids" and items not in (None, lists[1].shape[0]):
        raise ValueError(f"the segments were made for {lists[1].shape[0]} items, but there are {items}")
    return Division(kind if len(lists) > 1 else "offsets", lists)


def _converted(kind: str, given: Any, count: int) -> tuple[Any, ...]:
    """Gives the offsets of starts, lengths or ids, and the order of ids."""
    check_size(count)
    if kind == "ids":
        return tuple(run("group", ids=given, count=count))
    if given.ndim != 1 or given.dtype.kind not in "iu":
        raise TypeError(f"{kind} must be a list of integers, not {given.dtype} of shape {given.shape}")
    if kind == "starts":
        return (jnp.concatenate([given.astype(int), jnp.array([count])]),)
    options = {"axis": 0, "exclusive": False, "reverse": False, "out": None}
    return (jnp.pad(run("scan", x=given.astype(int), fold=Fold("sum"), **options), (1, 0)),)


def ids_of(segments: Segments) -> Any:
    """Gives each item's segment, or -1."""
    if segments._format == "ids" and segments._pending is not None:
        ids = array(segments._arrays[0], "ids")
        return jnp.where(is_within(ids, len(segments)), signed(ids), -1)
    if (items := item_count(segments)) is None:
        raise ValueError("traced offsets do not say how many ids they have: use repeat(numbers, segments, size=...)")
    return Within.of(division(segments), items).ids


def item_count(segments: Segments) -> int | None:
    """Gives how many items the segments have, if that is known while they are traced."""
    if segments._format == "ids" and (segments._pending is not None or len(segments._arrays) > 1):
        return len(segments._arrays[-1])
    if segments._format == "starts" and segments._pending is not None:
        return segments._pending[0]
    return None if segments._extent is None else segments._extent[1]


def gather_of(given: Any, x: Any) -> Any:
    """Converts None, indices, a `Segments` of them, or a tuple with any of those for each array of `x`."""
    if are_gathers(given):
        # If there are too many or too few, the native module says so.
        return tuple(gather_of(it, x[min(at, len(x) - 1)]) for at, it in enumerate(given))
    if isinstance(given, Segments):
        given._check_gather(length_of(x) or 0)
        return ids_of(given)
    return None if given is None else indices(given, "gather")


def length_of(x: Any, axis: int = 0) -> int | None:
    """Gives the length of `x`, or of the first of a tuple. If it has no such axis, the native module says so."""
    shape = getattr(x[0] if isinstance(x, tuple) else x, "shape", ())
    return int(shape[axis]) if -len(shape) <= axis < len(shape) else None
