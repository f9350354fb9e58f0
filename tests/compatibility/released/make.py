"""Writes what users of a release may have saved, into a folder named for its version.

Run it once for each release, with that release installed, and never again: the files stand for users' own. Use the
oldest PyTorch that the release supports, since newer ones load its files but not the reverse.
"""

import operator
import pickle
from pathlib import Path

import numpy as np
import torch

import warpfold as wf
import warpfold.torch


def segments(array):
    """Every format of `Segments`, over four items."""
    return {
        "offsets": wf.Segments(array([0, 1, 4])),
        "unchecked offsets": wf.Segments(array([0, 1, 4]), check=False),
        "starts": wf.Segments.from_starts(array([0, 1]), 4),
        "lengths": wf.Segments.from_lengths(array([1, 3])),
        "ranges": wf.Segments.from_ranges(array([0, 1]), array([1, 4])),
        "sorted ids": wf.Segments.from_ids(array([0, 1, 1, 1]), 2),
        "unsorted ids": wf.Segments.from_ids(array([1, 0, 1, 0]), 2),
    }


def matrices(array):
    indptr, indices, data = array([0, 2, 3]), array([0, 3, 1]), array([1, 2, 3])
    return {
        "matrix": wf.CSR(indptr, indices, data, shape=(2, 4)),
        "unchecked matrix": wf.CSR(indptr, indices, data, shape=(2, 4), check=False),
        "pattern": wf.CSR(indptr, indices, shape=(2, 4)),
        "transpose": wf.CSR(array([0, 1, 2, 2, 3]), array([0, 1, 0]), array([1, 3, 2]), shape=(4, 2)).T,
    }


class Watching(torch.utils._python_dispatch.TorchDispatchMode):
    """Under any dispatch mode, a `Segments` keeps its arrays unread, as it does for Dask's."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        return function(*args, **(kwargs or {}))


class Model(torch.nn.Module):
    """Calls every operator that a forward pass can."""

    def forward(self, x, offsets, ids):
        matrix = wf.CSR(offsets, ids, x, shape=(2, 2))
        return (
            wf.max(x),
            wf.scan(x, reverse=True),
            wf.segment_scan(x, offsets, exclusive=True),
            wf.segment_reduce(x, wf.Segments.from_ids(ids, 2), "mean"),
            wf.segment_reduce(x, offsets, gather=ids, weights=x),
            wf.segment_softmax(x * 0, offsets),
            wf.spmv(matrix, x[:2], alpha=2),
            warpfold.torch.gather_coo(x, ids),
            warpfold.torch.segment_coo(x, ids, dim_size=2),
        )


class OrderModel(torch.nn.Module):
    """Calls the operators that 0.2.0 added."""

    def forward(self, x, offsets, ids):
        return (
            wf.sort(x),
            wf.segment_argsort(x, offsets, descending=True),
            wf.topk(x, 2)[0],
            wf.segment_median(x, offsets),
            wf.reduce_by_id(ids, x, 2, "max"),
            wf.softmax(x * 0),
            wf.linear_recurrence(x, x),
            wf.searchsorted(offsets, ids),
            wf.compress(ids > 0, x, size=3),
            wf.unique(ids, size=2),
        )


def main():
    folder = Path(__file__).with_name(wf.__version__)
    folder.mkdir()
    xor = wf.operator(identity=0, commutative=True)(operator.xor)
    others = {"operator": xor, "semiring": wf.Semiring(xor, operator.mul)}
    public = {name: getattr(wf, name) for name in wf.__all__}
    functions = {name: it for name, it in public.items() if "warpfold" in getattr(it, "__module__", "")}
    with Watching():
        deferred = segments(torch.tensor)
    saved = {
        "numpy": segments(np.array) | matrices(np.array) | others,
        "names": functions,
        "torch": segments(torch.tensor) | matrices(torch.tensor),
        "deferred": deferred,
        "keys": wf.Segments.from_keys(np.array([70, -5, 70, -5])),
    }
    for name, objects in saved.items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(objects, 4))

    names = sorted(it for it in torch._C._dispatch_get_all_op_names() if it.startswith("warpfold::"))
    schemas = [getattr(torch.ops.warpfold, it.partition("::")[2]).default._schema for it in names]
    (folder / "schemas.txt").write_text("".join(f"{it}\n" for it in schemas))

    inputs = torch.ones(4), torch.tensor([0, 2, 4]), torch.tensor([0, 0, 1, 1])
    for name, model in {"program": Model(), "order": OrderModel()}.items():
        program = torch.export.export(model, inputs, strict=False)
        # These hold the paths of the machine that exported the program.
        for node in program.graph.nodes:
            node.meta.pop("stack_trace", None)
        torch.export.save(program, folder / f"{name}.pt2")


if __name__ == "__main__":
    main()
