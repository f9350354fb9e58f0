"""The text of the parameters that many public functions share, so that it is written once and shown with each."""

import inspect
import re
from collections.abc import Callable
from typing import Any, TypeVar, get_args

from ._operators.names import OpName

Function = TypeVar("Function", bound=Callable[..., Any])

_SHARED = {
    "x": """The items: an array of any strides, or a list. A tuple of arrays of one shape is one array of tuples,
        for a ``map`` or an `operator` of your own.""",
    "op": f"""The operator: {", ".join(get_args(OpName))}, or an `Operator`.
        A tuple of operators reads ``x`` once, and gives a tuple.""",
    "segments": """A `Segments`, or its offsets as a list or as an array on the device of ``x``. Segments divide the
        first axis, or ``axis`` if there is one. Pass None if ``x`` is a column of lists, of Arrow, Polars or Awkward,
        which has its own offsets.""",
    "keys": """An array of any strides, or a list. A tuple of arrays of one shape is compared member by member, the
        first one first.""",
    "descending": "Whether the greatest come first.",
    "largest": "Whether to take the greatest items. Otherwise the least are taken, and the least comes first.",
    "q": "A number from 0 to 1, or a list of them. They are read on the host.",
    "method": """What a position between two items gives: their ``linear`` interpolation, the ``lower``, the ``higher``,
        their ``midpoint``, or the ``nearest``, with a tie going to the even position.""",
    "axis": "The axis or the tuple of axes to reduce. The default is all of them.",
    "keepdims": "Whether the reduced axes stay in the result, with length 1.",
    "exclusive": """Whether each item is left out of its own result. The first result is then ``initial``, or else the
        operator's identity.""",
    "reverse": """Whether each result is that of the items from there to the end. **The operator still sees its operands
        in their own order**, so for a recurrence that runs backwards, use `linear_recurrence`.""",
    "log": "Whether to give the logarithms of the results, which then do not underflow.",
    "ddof": """A variance is divided by ``n - ddof``, and is NaN if that is not positive. Only var and std take a value
        other than 0.""",
    "initial": """A value that takes part once in every result, as if it were one more item. For a tuple of operators it
        may be a tuple, with None in it. argmin, argmax, mean, var, std, first and last refuse it.""",
    "dtype": """The type to which each item is cast, after any ``map``. Sums of integers are then not widened to 64
        bits. **With argmin and argmax it casts the items too**, not the index.""",
    "skipna": """Whether NaN items, and a flat column's nulls, are skipped. **If all are skipped, the result is that of
        an empty segment**, which is -inf for max and -1 for argmax, where NumPy's ``nanmax`` gives NaN.""",
    "map": """A function of one item, whose result takes the item's place, with no temporary array. It is traced, so it
        is written as an `operator` is. For a tuple of arrays it takes one argument from each.""",
    "condition": """An array with a flag for each item, which is true if it is not zero. It may instead be a function of
        an item, which is traced as a ``map`` is, and needs no temporary array. For a tuple of arrays that takes one
        argument from each.""",
    "drop": "Whether an item whose id is out of range, such as -1, is in no segment. Otherwise it is an error.",
    "empty": """The result of an empty segment. The default is ``initial``, or else 0 for sum, -inf or the least integer
        for max, -1 for argmax, and NaN for mean. For a tuple of operators it may be a tuple, with None in it.""",
    "weights": """What multiplies each item. ``weights[i]`` is broadcast to the item's shape **from the last axis**, so
        for items of ``[heads, features]``, weights for each head need the shape ``[n, heads, 1]``. Weights with as many
        axes as ``x`` have their items along ``axis``, as it does. With mean the result is **not a weighted mean**: it
        is divided by the count of items, not by the sum of the weights.""",
    "size": """The number of results, which are cut or padded to it. The call then does not wait for a GPU to count
        them, so it can be captured and compiled. **Results beyond it are dropped without an error.**""",
    "fill_value": "What pads the results. It must fit their types.",
    "return_size": "Whether to give the true number of results too, last, as a 0-d array on their device.",
    "check": """Whether to refuse invalid offsets, ids or indices. On a GPU the check waits for the stream. Unchecked,
        invalid ones give unspecified results, but touch no other memory.""",
    "out": "An array of the result's shape, or a tuple of them for several results, which is filled and returned.",
    "stream": "The GPU stream to run on: CuPy's, PyTorch's or a handle. The default is the library's current stream.",
}


def documented_with(shared: dict[str, str]) -> Callable[[Function], Function]:
    return lambda function: documented(function, shared)


def documented(function: Function, shared: dict[str, str] = _SHARED) -> Function:
    """Adds the shared parameters to a docstring's "Args", which must come just before "Returns", if it has any."""
    # `python -OO` drops docstrings.
    if function.__doc__ is None:
        return function
    head, _, tail = inspect.cleandoc(function.__doc__).partition("\n\nReturns:")
    summary, _, own = head.partition("\n\nArgs:")
    texts = shared | dict(re.findall(r"\n    (\w+): (.*?)(?=\n    \w+: |\Z)", own, re.DOTALL))
    names = (name for name in inspect.signature(function).parameters if name not in ("self", "cls"))
    listed = "".join(f"\n    {name}: {texts[name]}" for name in names)
    function.__doc__ = f"{summary}\n\nArgs:{listed}\n\nReturns:{tail}"
    return function
