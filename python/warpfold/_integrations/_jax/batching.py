"""How one call serves a whole batch of `jax.vmap`'s: the batch becomes one more axis, or more columns of each item.

A rule takes the call's arguments, with the batch first in those that are `batched`. It gives the results and the axis
of their batch, or None if it does not cover the call. Such a call is a loop over the members, within the program.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.interpreters import batching

from ..._call import first_of
from .. import _slopes
from . import primitives
from .calls import Arguments, Call, call_p, run
from .steps import is_within, rows_of, rows_p, signed

Rule = Callable[[str, Arguments, set[str], int], tuple[Any, Any] | None]


def _in_front(array: Any, axis: int | None, size: int) -> Any:
    return jnp.broadcast_to(array, (size, *array.shape)) if axis is None else jnp.moveaxis(array, axis, 0)


def _as_columns(x: Any) -> Any:
    return jax.tree.map(lambda it: jnp.moveaxis(it, 0, 1), x)


def _later(axis: Any, rank: int) -> Any:
    """Gives an axis, or a tuple of them, of a member that has `rank` axes, as that of the batch."""
    return tuple(it + 1 for it in axis) if isinstance(axis, tuple) else axis % rank + 1


def _along_axis(options: str | None, items: str = "x") -> Rule:
    """Gives the rule of a call whose `axis` is an argument, or else a field of its `options`."""

    def rule(function: str, call: Arguments, batched: set[str], size: int) -> Any:
        axis, rank = call["axis"] if options is None else call[options].axis, first_of(call[items]).ndim - 1
        # The neighbours of a quantile are positions in the whole of `x`.
        is_plain = call.get("gather") is None and call.get("values") is None and not call.get("gives_neighbours")
        if batched != {items} or not is_plain or rank == 0:
            return None
        if axis is None:
            flat = jax.tree.map(lambda it: it.reshape(size, it[:1].size), call[items])
            return rule(function, call | {items: flat} | moved(call, 0), batched, size) if size else None
        has_q = function == "quantile" and call["quantiling"].is_list
        return run(function, **call | moved(call, _later(axis, rank))), int(has_q)

    def moved(call: Arguments, axis: Any) -> Arguments:
        return {"axis": axis} if options is None else {options: call[options]._replace(axis=axis)}

    return rule


def _by_columns(function: str, call: Arguments, batched: set[str], size: int) -> Any:
    if "x" not in batched or not batched <= {"x", "weights"} or first_of(call["x"]).ndim < 2:
        return None
    own = call | {"x": _as_columns(call["x"])}
    if "weights" in batched:
        # Weights are broadcast from the last axis.
        members = jnp.moveaxis(call["weights"], 0, -1)
        if not 1 < members.ndim <= first_of(own["x"]).ndim:
            return None
        own["weights"] = jnp.moveaxis(_slopes.aligned(members, first_of(own["x"]).ndim), -1, 1)
    return run(function, **own), 1


def _with_segments(with_them: Rule | None, without: Rule) -> Rule:
    def rule(function: str, call: Arguments, batched: set[str], size: int) -> Any:
        own = without if call["segments"] is None else with_them
        return own and own(function, call, batched, size)

    return rule


def _flat_ids(ids: Any, count: int) -> Any:
    """Gives each member of a batch its own stretch of `count` ids, and lays the members end to end."""
    return jnp.where(is_within(ids, count), signed(ids) + count * jnp.arange(len(ids))[:, None], -1).reshape(-1)


def _flat(array: Any) -> Any:
    return array.reshape(array.shape[0] * array.shape[1], *array.shape[2:])


def _by_id(function: str, call: Arguments, batched: set[str], size: int) -> Any:
    if "ids" not in batched:
        return _by_columns(function, call, batched, size)
    count, is_plain = call["grouping"].num_segments, call["gather"] is None and call["weights"] is None
    if "x" not in batched or not is_plain or call["fold"].is_positional or size * count >= 2**31:
        return None
    own = {"ids": _flat_ids(call["ids"], count), "x": jax.tree.map(_flat, call["x"])}
    results = run(function, **call | own | {"grouping": call["grouping"]._replace(num_segments=size * count)})
    return jax.tree.map(lambda it: it.reshape(size, count, *it.shape[1:]), results), 0


def _spmv(function: str, call: Arguments, batched: set[str], size: int) -> Any:
    if batched != {"x"} or not isinstance(call["semiring"], str):
        return None
    x = _as_columns(call["x"])
    product = run(function, **call | {"x": x.reshape(len(x), math.prod(x.shape[1:]))})
    return product.reshape(len(product), *x.shape[1:]), 1


def _recurrence(function: str, call: Arguments, batched: set[str], size: int) -> Any:
    if "segments" in batched:
        return None
    b, stepping = call["b"] if "b" in batched else _in_front(call["b"], None, size), call["stepping"]
    own = call | {"b": b, "stepping": stepping._replace(axis=stepping.axis + 1)}
    for name, rank in (("a", b.ndim), ("initial", b.ndim - (call["segments"] is None))):
        if name in batched:
            own[name] = jax.vmap(lambda it, rank=rank: _slopes.ranked(it, rank - 1))(call[name])
    return run(function, **own), 0


def _search(function: str, call: Arguments, batched: set[str], size: int) -> Any:
    return (run(function, **call), 0) if batched == {"v"} and call["a"].ndim == 1 else None


def _count(function: str, call: Arguments, batched: set[str], size: int) -> Any:
    samples = call["samples"]
    like = first_of(samples.x)
    if batched != {"samples"} or any(it.shape != like.shape for it in jax.tree.leaves(samples.weights)):
        return None
    axis = _later(tuple(range(like.ndim - 1)) if samples.axis is None else samples.axis, 0)
    results = run(function, **call | {"samples": samples._replace(axis=axis)})
    # All members share the edges.
    return results, [0] * len(jax.tree.leaves(results[0])) + [None] if function == "histogram" else 0


_RULES: dict[str, Rule] = {
    "reduce": _along_axis(None),
    "scan": _along_axis(None),
    "segment_reduce": _by_columns,
    "segment_scan": _by_columns,
    "reduce_by_id": _by_id,
    "softmax": _with_segments(_by_columns, _along_axis(None)),
    "rolling": _with_segments(_by_columns, _along_axis("sliding")),
    "sort": _with_segments(None, _along_axis("ordering", "keys")),
    "topk": _with_segments(None, _along_axis("ranking")),
    "quantile": _with_segments(None, _along_axis("quantiling")),
    "linear_recurrence": _recurrence,
    "spmv": _spmv,
    "searchsorted": _search,
    "histogram": _count,
    "bincount": _count,
}


def _batched(operands: Any, axes: Any, *, call: Call) -> tuple[list[Any], list[Any]]:
    operands = primitives.as_arrays(operands)
    size = next(it.shape[axis] for it, axis in zip(operands, axes, strict=True) if axis is not None)
    places = {name: jax.tree.leaves(own) for name, own in call.each_operand(range(len(operands))).items()}
    batched = {name for name, own in places.items() if any(axes[at] is not None for at in own)}
    if call.function in _RULES:
        moved = {at: _in_front(operands[at], axes[at], size) for name in batched for at in places[name]}
        arguments = call.arguments(moved.get(at, it) for at, it in enumerate(operands))
        found = _RULES[call.function](call.function, arguments, batched, size)
        if found is not None:
            results, axis = jax.tree.leaves(found[0]), found[1]
            return results, axis if isinstance(axis, list) else [axis] * len(results)

    def of_member(members: list[Any]) -> Any:
        return call_p.bind(*[it if own is None else own for it, own in zip(operands, members, strict=True)], call=call)

    each = [None if axis is None else jnp.moveaxis(it, axis, 0) for it, axis in zip(operands, axes, strict=True)]
    return jax.lax.map(of_member, each), [0] * len(call.results)


def _rows_batched(operands: Any, axes: Any) -> tuple[list[Any], list[int]]:
    values, ids = operands
    if axes[1] is None:
        return [rows_of(jnp.moveaxis(values, axes[0], 1), ids)], [1]
    ids = jnp.moveaxis(ids, axes[1], 0)
    if axes[0] is None:
        rows = rows_of(values, ids.reshape(-1))
    else:
        values = jnp.moveaxis(values, axes[0], 0)
        rows = rows_of(_flat(values), _flat_ids(ids, values.shape[1]))
    return [rows.reshape(*ids.shape, *rows.shape[1:])], [0]


batching.primitive_batchers[call_p] = _batched
batching.primitive_batchers[rows_p] = _rows_batched
