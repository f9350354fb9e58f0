"""The distinct items of Dask's arrays. Each chunk gives its own, and a tree merges them into one chunk."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from ... import _group
from ..._call import Sizing, members_of
from ..._order.search import searchsorted
from .. import _converted
from .chunks import each, flattened, items_of, joined, lead_of, sample_of
from .compress import fitted, true_size
from .graph import Graph


class _Distinct(NamedTuple):
    """The distinct items of a stretch of `length` items. Indices count from its start."""

    keys: tuple[Any, ...]
    indices: Any
    counts: Any
    length: int


def unique(x: Any, extras: tuple[bool, ...], sizing: Sizing) -> Any:
    given = items_of(x)
    _converted.unique(sample_of(given), extras, sizing._replace(size=sizing.size and 1))
    x = tuple(members_of(given))
    flat, graph, lead = each(x, flattened), Graph("unique", x, extras, sizing), lead_of(x)
    found = graph.tree([graph.add(_distinct, graph.chunk(flat, at)) for at in np.ndindex(flat[0].numblocks)], _merge)
    keys, chunks = graph.part(found, 0), [(math.nan if sizing.size is None else sizing.size,)]
    wants_indices, wants_inverse, wants_counts = extras
    places = {at: graph.add(_places, keys, graph.chunk(x, at)) for at in np.ndindex(lead.numblocks) if wants_inverse}
    dtypes = [*(it.dtype.newbyteorder("=") for it in x), "i8", "i8"]
    *members, indices, counts = graph.arrays({(0,): graph.add(_finish, found, sizing=sizing)}, chunks, lead, dtypes)
    results = [tuple(members) if isinstance(given, tuple) else members[0]]
    if wants_indices:
        results.append(indices)
    if wants_inverse:
        results.append(graph.arrays(places, lead.chunks, lead, ["i8"], "inverse")[0])
    if wants_counts:
        results.append(counts)
    if sizing.return_size:
        results.append(true_size(graph, [keys], 0, lead))
    return tuple(results) if len(results) > 1 else results[0]


def _distinct(x: tuple[Any, ...]) -> _Distinct:
    keys, indices, counts = _group.unique(x, return_index=True, return_counts=True)
    return _Distinct(keys, indices, counts, len(x[0]))


def _merge(*parts: _Distinct, is_last: bool) -> _Distinct:
    *firsts, length = itertools.accumulate((it.length for it in parts), initial=0)
    keys, places, ids = _group.unique(joined([it.keys for it in parts]), return_index=True, return_inverse=True)
    indices = joined([it.indices + first for it, first in zip(parts, firsts, strict=True)])
    return _Distinct(
        keys, indices[places], _group.reduce_by_id(ids, joined([it.counts for it in parts]), len(places)), length
    )


def _finish(found: _Distinct, *, sizing: Sizing) -> list[Any]:
    return [*fitted(found.keys, 0, sizing), *fitted((found.indices, found.counts), 0, Sizing(sizing.size))]


def _places(keys: tuple[Any, ...], x: tuple[Any, ...]) -> list[Any]:
    if len(keys) == 1:
        return [searchsorted(keys[0], x[0])]
    # A search takes no tuples. The keys hold every item, so the chunk adds none to them.
    ids = _group.unique(joined([keys, each(x, np.ravel)]), return_inverse=True)[1]
    return [ids[len(keys[0]) :].reshape(x[0].shape).copy()]
