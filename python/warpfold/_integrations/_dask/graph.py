"""Builds Dask's graphs, and gives their results as its arrays."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import cloudpickle
import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

Key: TypeAlias = tuple[Any, ...]
Index: TypeAlias = tuple[int, ...]
Value = TypeVar("Value")

# The most inputs that one task of a reduction tree joins.
_FAN_IN = 8
# The most pairs of chunks of two arrays, where any chunk of one may meet any of the other.
MOST_PAIRS = 100_000


class Graph:
    """The tasks of one call. Its `arguments` name them, so that equal calls share their work."""

    def __init__(self, label: str, *arguments: Any) -> None:
        self._name = f"warpfold-{label}-{tokenize(*arguments)}"
        self._tasks: dict[Key, Any] = {}
        self._inputs: dict[str, Any] = {}

    def chunk(self, array: Any, index: Index) -> Key:
        """Gives the key of one chunk of a Dask array, or of a tuple of them."""
        if isinstance(array, tuple):
            return self.together(*(self.chunk(it, index) for it in array))
        self._inputs[array.name] = array
        return (array.name, *index)

    def add(self, function: Callable[..., Any], /, *inputs: Key | None, **constants: Any) -> Key:
        """Adds a task on the results of `inputs`. `constants` are bound, since Dask looks into a task's arguments."""
        key = (f"{function.__name__.strip('_')}-{self._name}", len(self._tasks))
        self._tasks[key] = (functools.partial(function, **constants), *inputs)
        return key

    def constant(self, value: Any) -> Key:
        """Gives an input that is written into each task that takes it.

        A task of its own would queue with those that read chunks, and chunks would pile up while they wait for it.
        """
        return (functools.partial(_constant, value=value),)

    def together(self, *inputs: Key | None) -> Key:
        """Adds a task that gives the results of `inputs` as a tuple."""
        return self.add(_struct, *inputs)

    def part(self, whole: Key, place: int) -> Key:
        """Adds a task that gives one member of a task's result, so that the others need not travel with it."""
        return self.add(_part, whole, place=place)

    def tree(self, inputs: list[Key], join: Callable[..., Any], **constants: Any) -> Key:
        """Joins neighbours, a few at a time, until one is left. `join` is told whether it `is_last`."""
        while len(inputs) > _FAN_IN:
            groups = (inputs[at : at + _FAN_IN] for at in range(0, len(inputs), _FAN_IN))
            inputs = [self.add(join, *group, is_last=False, **constants) for group in groups]
        return self.add(join, *inputs, is_last=True, **constants)

    def total(self, inputs: list[Key]) -> Key:
        return self.tree(inputs, _sum) if len(inputs) > 1 else inputs[0]

    def arrays(
        self, blocks: dict[Index, Key], chunks: Sequence[Any], like: Any, dtypes: Sequence[Any], role: str = "result"
    ) -> list[Any]:
        """Gives a Dask array for each type, with chunks of the library of `like`. A block lists a chunk for each.

        No later task may read a new Dask array, since the arrays that were given would not know that input.
        """
        shared = HighLevelGraph.from_collections(self._name, self._tasks, list(self._inputs.values()))
        arrays = []
        for member, dtype in enumerate(dtypes):
            name = f"{role}-{member}-{self._name}"
            layer = {(name, *index): (functools.partial(_member, member=member), key) for index, key in blocks.items()}
            graph = HighLevelGraph({**shared.layers, name: layer}, {**shared.dependencies, name: {self._name}})
            meta = np.zeros_like(meta_from_array(like), dtype, shape=(0,) * len(chunks))
            arrays.append(da.Array(graph, name, tuple(chunks), meta=meta))
        return arrays


def frozen(value: Value) -> Value:
    """Copies a fold or a function. It is traced when the tasks run, but must see what it captures as it is now."""
    own: Value = cloudpickle.loads(cloudpickle.dumps(value))
    return own


def _struct(*chunks: Any) -> tuple[Any, ...]:
    return chunks


def _part(whole: Sequence[Any], *, place: int) -> Any:
    return whole[place]


def _sum(*terms: Any, is_last: bool) -> Any:
    return sum(terms)


def _constant(*, value: Any) -> Any:
    return value


def _member(block: list[Any], *, member: int) -> Any:
    """Takes one array of a block. A 0-d array becomes a scalar, as in NumPy."""
    return block[member][()]
