"""The derivative of each call, as the tangent of its results. JAX makes gradients of those, with `transposes`.

A rule takes the call's arguments, their tangents and its results. Tangents are nested as their arrays are, and None
stands for zeros. Reductions and scans use the formulas of `_slopes`. A call that moves items is made again on their
positions, and its tangents are gathered by those.
"""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.interpreters import ad

from ..._call import Matrix, Sizing, first_of
from ..._call.fold import Fold
from ..._libraries._base import number
from .. import _slopes
from .._slopes import REDUCED, SCANNED, SKIPPING, SUMS, Reduction, Running
from . import primitives
from .calls import Arguments, Call, Division, call_p, run
from .steps import JAX, ById, Sequences, Whole, Within, cast, distinct_rows, is_inexact, rows_of, rows_p

Rule = Callable[[Arguments, Arguments, Any], Any]


def _refusal(what: str) -> ValueError:
    return ValueError(f"{what} has no derivative: pass its arrays through jax.lax.stop_gradient, or do without it")


def _varies(tangents: Any) -> bool:
    return bool(jax.tree.leaves(tangents))


def _are_discrete(results: Any) -> bool:
    return not any(is_inexact(it.dtype) for it in jax.tree.leaves(results))


def _each(function: Callable[[Any], Any], tangents: Any) -> Any:
    """Applies `function` to one tangent or to a tuple of them, but not to zeros."""
    return jax.tree.map(function, tangents)


def _of_fold(formulas: tuple[str, ...], of_one: Callable[[Arguments, Arguments, Any, str], Any]) -> Rule:
    """`of_one` is the rule of one built-in operator. It also takes that operator's name, as `_slopes` writes it."""

    def rule(call: Arguments, tangents: Arguments, results: Any) -> Any:
        fold = call["fold"]

        def of_part(at: int, result: Any) -> Any:
            if _are_discrete(result):
                return jax.tree.map(lambda _: None, result)
            op, is_listed = fold.ops[at], isinstance(fold.op, tuple) and isinstance(fold.initial, tuple)
            _check_formula(call, op)
            _slopes.need(op, formulas)
            initial = fold.initial[at] if is_listed else fold.initial
            initial = None if initial is None else number(jax.tree.leaves(initial)[0], "initial")
            own = call | {"fold": Fold(op, initial, fold.dtype, fold.skipna)}
            return of_one(own, tangents, result, SKIPPING * fold.skipna + op)

        return tuple(map(of_part, range(len(results)), results)) if isinstance(fold.op, tuple) else of_part(0, results)

    return rule


def _check_formula(call: Arguments, op: Any) -> None:
    if isinstance(call.get("gather"), tuple):
        raise _refusal("the gather of reduce, or a tuple of gathers,")
    if call["fold"].map is not None:
        raise _refusal("a call with a map")
    if not isinstance(op, str):
        raise _refusal(f"an operator of your own, such as {op!r},")
    if isinstance(call["x"], tuple):
        raise _refusal("a reduction or a scan of a tuple of arrays")


def _is_linear(call: Arguments, op: str, result: Any) -> bool:
    """Whether the call is a sum that, on the tangent of `x`, gives that of its result as exactly as the formula."""
    weights, dtype = call.get("weights"), call["x"].dtype
    has_like_weights = weights is None or (weights.dtype == dtype == JAX.working_type(result))
    return op in SUMS and call["fold"].dtype is None and dtype == result.dtype and has_like_weights


def _summed(function: str, call: Arguments, tangent: Any) -> Any:
    return run(function, **call | {"x": tangent, "fold": Fold(call["fold"].op)})


def _reduce(call: Arguments, tangents: Arguments, result: Any, op: str) -> Any:
    if _is_linear(call, op, result):
        return _summed("reduce", call, tangents["x"])
    x, fold = JAX.as_items(call["x"], call["axis"]), call["fold"]
    reduction = Reduction(JAX, x, None, None, Whole(len(x)), len(x), len(x), op, fold.initial, fold.dtype)
    return reduction.tangent(JAX.as_items(tangents["x"], call["axis"]), None, result).reshape(result.shape)


def groups_of(call: Arguments, items: int) -> ById | Within:
    if "ids" in call:
        return ById(call["ids"], call["grouping"].num_segments)
    if call["segments"].format == "ranges":
        raise _refusal("a reduction over ranges, whose number of items JAX does not know,")
    return Within.of(call["segments"], items)


def _by_group(call: Arguments, tangents: Arguments, result: Any, op: str) -> Any:
    x, weights, gather, fold = (call[it] for it in ("x", "weights", "gather", "fold"))
    of_x, of_weights, items = tangents["x"], tangents["weights"], len(x if gather is None else gather)
    groups, parts = groups_of(call, items), []
    if of_x is not None and _is_linear(call, op, result):
        parts, of_x = [_summed("reduce_by_id" if "ids" in call else "segment_reduce", call, of_x)], None
    if of_x is not None or of_weights is not None:
        reduction = Reduction(JAX, x, weights, gather, groups, items, len(x), op, fold.initial, fold.dtype)
        parts.append(reduction.tangent(of_x, of_weights, result))
    return sum(parts[1:], parts[0])


def _scan(call: Arguments, tangents: Arguments, result: Any, op: str) -> Any:
    x, of_x, fold, segments = call["x"], tangents["x"], call["fold"], call.get("segments")
    if _is_linear(call, op, result):
        return _summed("scan" if segments is None else "segment_scan", call, of_x)
    sequences = Sequences(segments, call.get("axis") or 0, call["reverse"])
    running = Running(JAX, x.reshape(result.shape), sequences, op, call["exclusive"], fold.initial, fold.dtype)
    return running.tangent(of_x.reshape(result.shape), result)


def _softmax(call: Arguments, tangents: Arguments, result: Any) -> Any:
    of_x, shares = jnp.atleast_1d(tangents["x"], result)
    within = call["axis"] if call["segments"] is None else Within.of(call["segments"], len(result))
    return _slopes.through_softmax(JAX, of_x, shares, within, call["log"], True).reshape(result.shape)


def _recurrence(call: Arguments, tangents: Arguments, states: Any) -> Any:
    """The tangent is the same recurrence, whose terms are the changes of `b`, of `a` and of `initial`."""
    segments, (axis, reverse, _), wide = call["segments"], call["stepping"], JAX.working_type(states)
    sequences = Sequences(segments, axis, reverse)

    def at_each_step(initial: Any) -> Any:
        if not isinstance(initial, jax.Array):
            return initial
        groups, count = (None, 0) if segments is None else (Within.of(segments, states.shape[axis]), segments.segments)
        return _slopes.initial_states(JAX, cast(initial, wide), axis, states.ndim, groups, count)

    a = _slopes.ranked(call["a"], states.ndim) if isinstance(call["a"], jax.Array) else call["a"]
    terms = [] if tangents["b"] is None else [cast(tangents["b"], wide)]
    if tangents["a"] is not None:
        before = _slopes.states_before(JAX, sequences, cast(states, wide), at_each_step(call["initial"]))
        terms.append(cast(_slopes.ranked(tangents["a"], states.ndim), wide) * before)
    if tangents["initial"] is not None:
        heads = _slopes.heads(JAX, sequences, states)
        terms.append(JAX.kept(at_each_step(tangents["initial"]), heads) * JAX.kept(a, heads))
    return sequences.recur(a, jnp.broadcast_to(sum(terms[1:], terms[0]), states.shape))


def sum_of_rows(matrix: Matrix, dtype: Any) -> Arguments:
    """Gives a product with the matrix as a `segment_reduce` with a gather and weights, less its `x`."""
    rows, weights = Division("offsets", (matrix.indptr,)), _each(lambda it: cast(it, dtype), matrix.data)
    options = {"fold": Fold("sum"), "absolute": False, "check": False, "out": None}
    return {"segments": rows, "gather": matrix.indices, "weights": weights} | options


def _spmv(call: Arguments, tangents: Arguments, result: Any) -> Any:
    if not isinstance(call["semiring"], str):
        raise _refusal("a semiring of your own")
    _slopes.need(call["semiring"], ("plus_times",))
    wide = JAX.working_type(result)
    x, of_x, of_data = _each(lambda it: cast(it, wide), (call["x"], tangents["x"], tangents["matrix"].data))
    own = sum_of_rows(call["matrix"], wide) | {"x": x}
    return _by_group(own, {"x": of_x, "weights": of_data}, cast(result, wide), "sum") * number(call["alpha"], "alpha")


def _along(tangents: Any, positions: Any, axis: int | None, take: Callable[[Any, Any], Any] = distinct_rows) -> Any:
    """Gathers each tangent by a list of `positions` along `axis`, or else in its flattened form."""
    if axis is None:
        return _each(lambda it: take(it.reshape(-1), positions), tangents)
    return _each(lambda it: jnp.moveaxis(take(jnp.moveaxis(it, axis, 0), positions), 0, axis), tangents)


def _by_lines(tangents: Any, positions: Any, axis: int | None, rank: int) -> Any:
    """Gathers each tangent by distinct `positions` in each line along `axis`, of keys that have `rank` axes."""
    if rank == 1 or axis is None:
        return _along(tangents, positions, 0 if rank == 1 else None)
    return _each(lambda it: jnp.take_along_axis(it, positions, axis), tangents)


def _sort(call: Arguments, tangents: Arguments, _: Any) -> Any:
    ordering = call["ordering"]._replace(gives_indices=True, absolute=call["segments"] is not None)
    order = run("sort", **call | {"values": None, "ordering": ordering})
    moved = tangents["keys"] if call["values"] is None else (tangents["keys"], tangents["values"])
    return _by_lines(moved, order, ordering.axis, first_of(call["keys"]).ndim)


def _topk(call: Arguments, tangents: Arguments, results: Any) -> Any:
    ranking = call["ranking"]
    if call["segments"] is None:
        return _by_lines(tangents["x"], results[1], ranking.axis, call["x"].ndim), None
    places = results[1] if ranking.absolute else run("topk", **call | {"ranking": ranking._replace(absolute=True)})[1]
    return rows_of(tangents["x"], places.reshape(-1)).reshape(places.shape), None


def _quantile(call: Arguments, tangents: Arguments, result: Any) -> Any:
    """A quantile is a mix of two neighbours, by shares that the items do not change."""
    if call["gives_neighbours"]:
        return None, None
    x, of_x, quantiling = call["x"], tangents["x"], call["quantiling"]._replace(is_list=True, keepdims=False)
    if call["segments"] is None:
        items = [JAX.as_items(it, quantiling.axis) for it in (x, of_x)]
        x, of_x = (it.reshape(len(it), math.prod(it.shape[1:])).T for it in items)
        quantiling = quantiling._replace(axis=(1,))
    shares, places = run("quantile", **call | {"x": x, "quantiling": quantiling, "gives_neighbours": True})
    # A neighbour with no share is dropped, or an infinite tangent would become NaN.
    wide, places = JAX.working_type(result), jnp.where(shares == 0, -1, places)
    chosen = rows_of(cast(of_x, wide).reshape(-1), places.reshape(-1)).reshape(shares.shape)
    return (chosen * cast(shares, wide)).sum(-1).reshape(result.shape)


def _filter(function: str) -> Rule:
    """Gives the rule of a call that moves the rows of `x`, and whose other results are integers."""

    def rule(call: Arguments, tangents: Arguments, results: Any) -> Any:
        like, axis, own = first_of(call["x"]), call.get("axis", 0), dict(call)
        own["x"] = jnp.arange(like.size).reshape(like.shape) if axis is None else jnp.arange(like.shape[axis])
        if callable(condition := call.get("condition")):
            fold = Fold("any", map=condition)
            own["condition"] = run("reduce", x=call["x"], fold=fold, axis=(), keepdims=False, out=None, gather=None)
        if "axis" in call and axis is not None:
            own["axis"] = 0
        if "sizing" in call:
            own["sizing"] = Sizing(call["sizing"].size, -1)
        positions = jax.tree.leaves(run(function, **own))[0]
        return _along(tangents["x"], positions, axis, rows_of if function == "repeat" else distinct_rows)

    return rule


def _run_lengths(call: Arguments, tangents: Arguments, results: Any) -> Any:
    """The value of a run is its first item."""
    lengths = results[1]
    starts = Sequences(None, 0, False).scan(lengths, "sum", True)
    return _along(tangents["x"], jnp.where(lengths > 0, starts, -1), None)


def _merge(call: Arguments, tangents: Arguments, _: Any) -> Any:
    counts = len(call["a"]), len(call["b"])
    order = run("merge", **call | {"values": (jnp.arange(counts[0]), counts[0] + jnp.arange(counts[1]))})[1]

    def merged(ours: Any, theirs: Any) -> Any:
        if isinstance(ours, tuple):
            return tuple(map(merged, ours, theirs))
        if (like := theirs if ours is None else ours) is None:
            return None
        zeros = [jnp.zeros((count, *like.shape[1:]), like.dtype) for count in counts]
        both = zeros[0] if ours is None else ours, zeros[1] if theirs is None else theirs
        return distinct_rows(jnp.concatenate(both), order)

    of_keys = merged(tangents["a"], tangents["b"])
    return of_keys if call["values"] is None else (of_keys, merged(*tangents["values"]))


def _reduce_by_key(call: Arguments, tangents: Arguments, results: Any) -> Any:
    if _varies(tangents["keys"]) or not _are_discrete(results[1]):
        raise _refusal("reduce_by_key")


_RULES: dict[str, Rule] = {
    "reduce": _of_fold(REDUCED, _reduce),
    "segment_reduce": _of_fold(REDUCED, _by_group),
    "reduce_by_id": _of_fold(REDUCED, _by_group),
    "reduce_by_key": _reduce_by_key,
    "scan": _of_fold(SCANNED, _scan),
    "segment_scan": _of_fold(SCANNED, _scan),
    "softmax": _softmax,
    "linear_recurrence": _recurrence,
    "spmv": _spmv,
    "sort": _sort,
    "topk": _topk,
    "quantile": _quantile,
    "run_lengths": _run_lengths,
    "merge": _merge,
} | {function: _filter(function) for function in ("compress", "segment_compress", "partition_by", "repeat")}


def _is_zero(tangent: Any) -> bool:
    return type(tangent) is ad.Zero or jax.typeof(tangent).dtype == jax.dtypes.float0


def _with_tangents(operands: Any, tangents: Any, *, call: Call) -> tuple[list[Any], list[Any]]:
    """A rule may leave out the zeros that follow its last tangent."""
    operands = primitives.as_arrays(operands)
    results = call_p.bind(*operands, call=call)
    given = call.each_operand(primitives.as_arrays(None if _is_zero(it) else it for it in tangents))
    found: list[Any] = []
    if _varies(given) and not _are_discrete(results):
        if call.function not in _RULES:
            raise _refusal(call.function)
        with primitives.usual_promotion():
            nested = _RULES[call.function](call.arguments(operands), given, call.nesting.unflatten(results))
        found = jax.tree.leaves(nested, is_leaf=lambda it: it is None)
    found += [None] * (len(results) - len(found))
    return results, [
        ad.Zero(jax.typeof(result).to_tangent_aval()) if it is None else cast(it, result.dtype)
        for result, it in zip(results, found, strict=True)
    ]


def _rows_with_tangents(operands: Any, tangents: Any) -> tuple[list[Any], list[Any]]:
    (rows,) = rows_p.bind(*operands)
    is_zero = _is_zero(tangents[0])
    return [rows], [ad.Zero(jax.typeof(rows).to_tangent_aval()) if is_zero else rows_of(tangents[0], operands[1])]


ad.primitive_jvps[call_p] = _with_tangents
ad.primitive_jvps[rows_p] = _rows_with_tangents
