"""The calls on sorted arrays."""

from typing import Any, Literal

from .._docstrings import documented
from .._integrations import route
from .._types import ArrayLike, Out, Stream


@documented
def searchsorted(
    a: ArrayLike, v: ArrayLike, side: Literal["left", "right"] = "left", *, out: Out = None, stream: Stream = None
) -> Any:
    """Gives, for each key, how many items of a sorted table come before it. That is where it would be inserted.

    The two may be of different types. Integers are compared exactly.

    Args:
        a: The table, in the order of `sort`: one list, or a list along the last axis for each row of ``v``. If it is
            not sorted, the results are unspecified.
        v: The keys: a number, or an array of any shape. Beside a table of several axes, it has the same axes but for
            the last.
        side: With "right", the items that tie with a key are counted too.

    Returns:
        An int64 for each key.

    Examples:
        >>> wf.searchsorted([1, 4, 4, 9], [4, 10, 0.5])
        array([1, 4, 0])
        >>> wf.searchsorted([[1, 4], [5, 9]], [[4], [4]], side="right")
        array([[2],
               [0]])
    """
    if not isinstance(side, str) or side not in ("left", "right"):
        raise ValueError(f'side must be "left" or "right", not {side!r}')
    # A route would take an integer for a count, which needs no upload.
    return route(stream, a, [v] if isinstance(v, int) else v).searchsorted(a, v, side == "right", out)


@documented
def merge(a: ArrayLike, b: ArrayLike, *, out: Out = None, stream: Stream = None) -> Any:
    """Merges two sorted lists into one, which is faster than sorting them afresh.

    Args:
        a: An array of one axis, in the order of `sort`. If it is not sorted, the results are unspecified.
        b: Another, of the same type.

    Returns:
        The items of both, in order.

    Examples:
        >>> wf.merge([1, 4], [2, 4, 9])
        array([1, 2, 4, 4, 9])
    """
    return route(stream, a, b).merge(a, b, None, out)


@documented
def merge_by_key(
    a: ArrayLike,
    a_values: ArrayLike,
    b: ArrayLike,
    b_values: ArrayLike,
    *,
    out: tuple[Out, Out] | None = None,
    stream: Stream = None,
) -> tuple[Any, Any]:
    """Merges two lists of sorted keys, and moves each value with its key. Of keys that tie, those of ``a`` come first.

    Args:
        a: Keys of one axis, in the order of `sort`. If they are not sorted, the results are unspecified.
        a_values: An array with a row for each of those keys, or a tuple of such arrays of one shape.
        b: More sorted keys, of the same type.
        b_values: Their values, with the types and the rows of ``a_values``.
        out: A pair for the keys and the values, which is filled and returned.

    Returns:
        The merged keys and their values.

    Examples:
        >>> wf.merge_by_key([1, 4], [10, 11], [2, 4], [20, 21])
        (array([1, 2, 4, 4]), array([10, 20, 11, 21]))
    """
    way = route(stream, a, b, a_values, b_values)
    return way.merge(a, b, (a_values, b_values), out)  # type: ignore[no-any-return]
