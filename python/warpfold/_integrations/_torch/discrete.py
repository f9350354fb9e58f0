"""Calls whose results are integers or bools. Those have no gradient, so a tensor that needs one is detached."""

from collections.abc import Callable
from typing import Any

from ..._call import arrays_of
from ..._call.fold import Fold, ops_of
from ..._operators import builtin
from .. import detached, needs_gradient


def run(call: Callable[..., Any], arrays: tuple[Any, ...], fold: Fold, out: Any, part: int | None = None) -> Any:
    """Runs `call` on the detached `arrays` if its results are integers or bools, and otherwise gives None.

    If `part` is given, only that member of the results is tested.
    """
    if not needs_gradient(arrays):
        return None
    ops = ops_of(fold)
    if all(builtin.is_discrete(op) for op in ops) or _is_discrete(fold.dtype):
        return call(*detached(arrays))
    # Only a run tells the type that a map gives. A call that is then refused must not have written `out`.
    if fold.map is None or (out is not None and not _are_discrete(out, part)):
        return None
    result = call(*detached(arrays))
    return result if _are_discrete(result, part) else None


def _is_discrete(dtype: Any) -> bool:
    return dtype is not None and not (dtype.is_floating_point or dtype.is_complex)


def _are_discrete(results: Any, part: int | None) -> bool:
    """Whether the results, which may be of any library, are all integers or bools."""
    names = [str(getattr(it, "dtype", "")) for it in arrays_of(results if part is None else results[part])]
    return all("int" in name or "bool" in name for name in names)
