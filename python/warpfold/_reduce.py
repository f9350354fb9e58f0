"""Reductions of a whole array, or along axes."""

from textwrap import indent
from typing import Any, Protocol

from ._call import are_gathers, members_of
from ._call.fold import Fold, fold_of, with_gathers
from ._docstrings import documented
from ._integrations import route
from ._operators import Op
from ._segments import Segments
from ._types import ArrayLike, Axis, DType, Map, Numbers, Out, Stream


@documented
def reduce(
    x: ArrayLike,
    op: Op = "sum",
    *,
    axis: Axis = None,
    keepdims: bool = False,
    gather: Segments | ArrayLike | None = None,
    ddof: float = 0,
    initial: Numbers | None = None,
    dtype: DType = None,
    skipna: bool = False,
    map: Map = None,
    check: bool = True,
    out: Out = None,
    stream: Stream = None,
) -> Any:
    """Combines the items of an array with an operator: all of them, or those along some axes.

    With ``op="sum"``, the result is ``initial + x[0] + x[1] + ... + x[n - 1]``.

    Args:
        gather: Indices into the first axis. ``x[gather]`` is then reduced, with no temporary array. A tuple has the
            indices of each array of ``x``, or None for an array that is not gathered. If ``x`` is one array, the
            ``map`` is handed a number of it for each member of the tuple.

    Returns:
        An array of the library and device of ``x``, or a tuple of them for a tuple of operators. A single NumPy result
        is a scalar.

    Examples:
        >>> x = np.array([[4, -9, 2], [7, 1, 5]])
        >>> wf.reduce(x)
        np.int64(10)
        >>> wf.reduce(x, "max", axis=0)
        array([7, 1, 5])

        Several results cost one read of ``x``:

        >>> wf.reduce(x, ("max", "argmax"), axis=1, map=abs)
        (array([9, 7]), array([1, 0]))

        The dot product of the rows at both ends of each of three edges:

        >>> wf.reduce(x, axis=1, gather=([0, 0, 1], [0, 1, 1]), map=lambda a, b: a * b)
        array([101,  29,  75])
    """
    fold = fold_of(op, ddof, initial, dtype, skipna, map)
    if gather is None:
        return route(stream, x).reduce(x, fold, axis, bool(keepdims), out)
    gathers: Any = gather if are_gathers(gather) else (gather,) * len(members_of(x))
    x, fold = with_gathers(x, fold, gathers)
    return route(stream, x, gathers).reduce(x, fold, axis, bool(keepdims), out, gathers, bool(check))


@documented
def var(
    x: ArrayLike,
    axis: Axis = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    initial: Numbers | None = None,
    dtype: DType = None,
    skipna: bool = False,
    map: Map = None,
    out: Out = None,
    stream: Stream = None,
) -> Any:
    """Gives the variance: ``sum(abs(x - mean(x)) ** 2) / (n - ddof)``, in one read of ``x``.

    Returns:
        The variances, as float64 for integers and otherwise as the real type of ``x``.

    Examples:
        >>> wf.var([1, 3])
        np.float64(1.0)
        >>> wf.var([1, 3], ddof=1)  # the sample variance
        np.float64(2.0)
    """
    fold = fold_of("var", ddof, initial, dtype, skipna, map)
    return route(stream, x).reduce(x, fold, axis, bool(keepdims), out)


@documented
def std(
    x: ArrayLike,
    axis: Axis = None,
    *,
    ddof: float = 0,
    keepdims: bool = False,
    initial: Numbers | None = None,
    dtype: DType = None,
    skipna: bool = False,
    map: Map = None,
    out: Out = None,
    stream: Stream = None,
) -> Any:
    """Gives the standard deviation, which is the square root of `var`.

    Returns:
        The standard deviations, as float64 for integers and otherwise as the real type of ``x``.

    Examples:
        >>> wf.std([[1, 5], [3, 5]], axis=0)
        array([1., 0.])
    """
    fold = fold_of("std", ddof, initial, dtype, skipna, map)
    return route(stream, x).reduce(x, fold, axis, bool(keepdims), out)


class Shorthand(Protocol):
    def __call__(
        self,
        x: ArrayLike,
        axis: Axis = None,
        *,
        keepdims: bool = False,
        initial: Numbers | None = None,
        dtype: DType = None,
        skipna: bool = False,
        map: Map = None,
        out: Out = None,
        stream: Stream = None,
    ) -> Any: ...


def _shorthand(op: str, summary: str, returns: str, examples: str) -> Shorthand:
    plain = Fold(op)

    def shorthand(
        x: ArrayLike,
        axis: Axis = None,
        *,
        keepdims: bool = False,
        initial: Numbers | None = None,
        dtype: DType = None,
        skipna: bool = False,
        map: Map = None,
        out: Out = None,
        stream: Stream = None,
    ) -> Any:
        # For a small sum, even the call of `fold_of` shows.
        is_plain = initial is None and dtype is None and map is None and skipna is False
        fold = plain if is_plain else fold_of(op, 0, initial, dtype, skipna, map)
        return route(stream, x).reduce(x, fold, axis, bool(keepdims), out)

    shorthand.__name__ = shorthand.__qualname__ = op
    shorthand.__doc__ = f"""{summary} It is short for ``reduce(x, "{op}", ...)``.

    Returns:
        {returns}

    Examples:{indent(examples, "    ")}"""
    return documented(shorthand)


sum = _shorthand(
    "sum",
    "Adds up the items.",
    "The sums. Integers give 64 bits unless ``dtype`` is given, and floats keep their type.",
    """
    >>> wf.sum([[1, 2], [3, 4]], axis=1)
    array([3, 7])
    >>> wf.sum(([1.0, 2.0], [3.0, 4.0]), map=lambda a, b: a * b)  # a dot product
    np.float64(11.0)
    """,
)

prod = _shorthand(
    "prod",
    "Multiplies the items.",
    "The products. Integers give 64 bits unless ``dtype`` is given, and floats keep their type.",
    """
    >>> wf.prod([2, 3, 4])
    np.int64(24)
    """,
)

min = _shorthand(
    "min",
    "Gives the least item, or NaN if there is one.",
    "The minima, in the type of ``x``. No items are an error, unless there is an ``initial``.",
    """
    >>> wf.min([4.0, np.nan, 2.0])
    np.float64(nan)
    >>> wf.min([4.0, np.nan, 2.0], skipna=True)
    np.float64(2.0)
    """,
)

max = _shorthand(
    "max",
    "Gives the greatest item, or NaN if there is one.",
    "The maxima, in the type of ``x``. No items are an error, unless there is an ``initial``.",
    """
    >>> wf.max([[1, 8], [3, 2]], axis=0)
    array([3, 8])
    >>> wf.max([np.nan], skipna=True)
    np.float64(-inf)
    """,
)

argmin = _shorthand(
    "argmin",
    "Gives the index of the first least item, or of the first NaN.",
    "The indices, as int64. Along several axes they count in C order.",
    """
    >>> wf.argmin([4, 2, 9, 2])
    np.int64(1)
    """,
)

argmax = _shorthand(
    "argmax",
    "Gives the index of the first greatest item, or of the first NaN.",
    "The indices, as int64. Along several axes they count in C order.",
    """
    >>> wf.argmax([[1, 8], [3, 2]], axis=1)
    array([1, 0])
    >>> wf.argmax([np.nan], skipna=True)
    np.int64(-1)
    """,
)

any = _shorthand(
    "any",
    "Tells whether any item is not zero.",
    "Bools. No items give False.",
    """
    >>> wf.any([4, -9, 2], map=lambda item: item < 0)
    np.True_
    """,
)

all = _shorthand(
    "all",
    "Tells whether no item is zero.",
    "Bools. No items give True.",
    """
    >>> wf.all([[1, 0], [3, 2]], axis=1)
    array([False,  True])
    """,
)

mean = _shorthand(
    "mean",
    "Gives the arithmetic mean, ``sum(x) / n``.",
    "The means, as float64 for integers and otherwise in the type of ``x``. No items give NaN.",
    """
    >>> wf.mean([1.0, np.nan, 4.0], skipna=True)
    np.float64(2.5)
    """,
)
