"""The input of the sparse examples."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse
from command import Command

import warpfold as wf


def random_graph(nodes: int) -> Any:
    """Roads of 1 to 99 miles, of which a few nodes get most."""
    rng = np.random.default_rng(0)
    ends = rng.integers(0, nodes, 8 * nodes), (nodes * rng.random(8 * nodes) ** 3).astype(int)
    return scipy.sparse.csr_array((rng.integers(1, 100, 8 * nodes), ends), shape=(nodes, nodes))


class Example(Command):
    """The command line's square matrix, in SciPy's form."""

    def __init__(self, parser: argparse.ArgumentParser, generate: Callable[[int], Any] = random_graph) -> None:
        parser.add_argument("matrix", type=Path, nargs="?", help="a Matrix Market file; without it, one is generated")
        parser.add_argument("--nodes", type=int, default=100_000, help="of a generated matrix (default: 100000)")
        super().__init__(parser)
        path = self.options.matrix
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
        self.summary = f"{self.matrix.shape[0]} rows and {self.matrix.nnz} entries"

    def on_device(self) -> wf.CSR:
        """Its values become f64, or complex128."""
        data = self.matrix.data.astype(np.promote_types(self.matrix.dtype, "f8"))
        return wf.CSR(*map(self.xp.asarray, (self.matrix.indptr, self.matrix.indices, data)), shape=self.matrix.shape)
