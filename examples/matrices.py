"""What the sparse examples share: their arguments, their matrix and their device."""

import argparse
import importlib
import importlib.util
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse

import warpfold as wf


def random_graph(nodes: int) -> Any:
    """Roads of 1 to 99 miles, of which a few nodes get most."""
    rng = np.random.default_rng(0)
    ends = rng.integers(0, nodes, 8 * nodes), (nodes * rng.random(8 * nodes) ** 3).astype(int)
    return scipy.sparse.csr_array((rng.integers(1, 100, 8 * nodes), ends), shape=(nodes, nodes))


class Example:
    """The command line's square matrix, in SciPy's form, and NumPy or CuPy as `xp`."""

    def __init__(self, parser: argparse.ArgumentParser, generate: Callable[[int], Any] = random_graph) -> None:
        parser.add_argument("matrix", type=Path, nargs="?", help="a Matrix Market file; without it, one is generated")
        parser.add_argument("--nodes", type=int, default=100_000, help="of a generated matrix (default: 100000)")
        parser.add_argument("--device", choices=["cpu", "cuda"], help="default: a card, if there is one and CuPy")
        parser.add_argument("--save", type=Path, metavar="FILE", help="where to save the result, as a .npy")
        self.options, self.error = parser.parse_args(), parser.error
        path, has_card = self.options.matrix, wf.devices()[0] != "cpu" and importlib.util.find_spec("cupy")
        if self.options.device == "cuda" and not has_card:
            self.error("cuda needs CuPy and a usable card: see `python -m warpfold`")
        self.xp = importlib.import_module("cupy") if has_card and self.options.device != "cpu" else np
        if self.options.nodes < 1:
            self.error("there must be at least one node")
        try:
            self.matrix = scipy.sparse.csr_array(scipy.io.mmread(path)) if path else generate(self.options.nodes)
        except (OSError, ValueError, EOFError) as error:
            self.error(f"cannot read {path}: {error}")
        if not 0 < self.matrix.shape[0] == self.matrix.shape[1]:
            self.error(f"the matrix must be square and have rows, but its shape is {self.matrix.shape}")
        if not np.isfinite(self.matrix.data).all():
            self.error("the matrix holds NaN or infinity")

    def on_device(self) -> wf.CSR:
        """Its values become f64, or complex128."""
        data = self.matrix.data.astype(np.promote_types(self.matrix.dtype, "f8"))
        return wf.CSR(*map(self.xp.asarray, (self.matrix.indptr, self.matrix.indices, data)), shape=self.matrix.shape)

    def finish(self, result: Any) -> Any:
        """`result` on the host, saved if that was asked for."""
        print(f"{self.matrix.shape[0]} rows and {self.matrix.nnz} entries, on {'cpu' if self.xp is np else 'cuda'}")
        result = result if self.xp is np else result.get()
        if self.options.save:
            try:
                np.save(self.options.save, result)
            except OSError as error:
                self.error(f"cannot write {self.options.save}: {error}")
        return result
