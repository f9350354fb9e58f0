"""Finds the shortest paths from one node, by Bellman and Ford. Entry (i, j) is the length of a road from i to j."""

import argparse
from typing import Any

import numpy as np
from matrices import Example

import warpfold as wf


def shortest_paths(xp: Any, roads: wf.CSR, start: int) -> Any:
    """None if a cycle of negative length is within reach."""
    distances = xp.full(roads.shape[0], np.inf)
    distances[start] = 0
    for _ in range(len(distances)):
        one_more = wf.spmv(roads.T, distances, semiring="min_plus")
        if not wf.any(one_more < distances):
            return distances
        distances = xp.minimum(distances, one_more)
    return None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--start", type=int, default=0, metavar="NODE", help="counted from 0 (default: 0)")
    example = Example(parser)
    start, nodes = example.options.start, example.matrix.shape[0]
    if not 0 <= start < nodes:
        example.error(f"the start must be from 0 to under {nodes}, not {start}")
    if example.matrix.dtype.kind == "c":
        example.error("lengths must be real")
    if (distances := shortest_paths(example.xp, example.on_device(), start)) is None:
        example.error("a cycle of negative length is within reach, so there are no shortest paths")
    reached = example.finish(distances)
    reached = reached[np.isfinite(reached)]
    print(f"{len(reached)} nodes are within reach of node {start}, and the farthest is {reached.max():g} away")
