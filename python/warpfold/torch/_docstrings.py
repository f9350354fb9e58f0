"""The text of the parameters that torch_scatter's functions share."""

from .._docstrings import documented_with

_SHARED = {
    "src": "The items.",
    "dim_size": """The length of the results' axis. By default ``out`` decides, or else the greatest index, for which a
        GPU call waits.""",
    "out": "A tensor of the results' shape. It takes part in each result, and is overwritten and returned.",
    "reduce": "One of sum, add, mean, min and max.",
    "check": """Whether to refuse invalid indices or offsets. On a GPU the check waits for the stream, so graph capture
        skips it.""",
}

by_index = documented_with(
    _SHARED
    | {
        "index": """The group of each item, in any order. It is broadcast to ``src``: an index of one axis runs along
        ``dim``, and any other has the first axes of ``src``.""",
        "dim": "The axis that is reduced.",
    }
)
by_sorted_index = documented_with(
    _SHARED
    | {
        "index": """The segment of each item. It is broadcast to the first axes of ``src``, and is sorted along its last
        axis, which is the one that is reduced.""",
    }
)
by_offsets = documented_with(
    _SHARED
    | {
        "indptr": """Offsets along its last axis, with one more than there are segments. Any axes before that are
        broadcast to the first axes of ``src``, whose next axis is the one that the offsets divide.""",
        "out": "A tensor of the results' shape, which is overwritten and returned.",
    }
)
