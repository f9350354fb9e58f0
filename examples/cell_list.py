"""Builds a cell list of particles in a square, and gives each the mass in its own and the neighbouring cells."""

import argparse
from typing import Any

import numpy as np
from command import Command

import warpfold as wf


def nearby_masses(xp: Any, positions: Any, masses: Any, side: int) -> Any:
    """`positions` are ``[particles, 2]``, from 0 to under 1, and the grid has `side` cells each way."""
    row, column = (positions * side).astype("i4").T
    # Once the particles are sorted by cell, those of three cells side by side are one range.
    cells, (masses, particles) = wf.sort_by_key(row * side + column, (masses, xp.arange(len(masses))))
    offsets = wf.Segments.from_ids(cells, side * side).offsets

    every = xp.arange(side * side)[:, None]
    rows, columns = every // side + xp.arange(-1, 2), every % side
    firsts, is_inside = rows.clip(0, side - 1) * side, (rows >= 0) & (rows < side)
    begins, ends = offsets[firsts + (columns - 1).clip(0)], offsets[firsts + (columns + 2).clip(0, side)]
    strips = wf.Segments.from_ranges((begins * is_inside).ravel(), (ends * is_inside).ravel())
    of_cells = wf.sum(wf.segment_reduce(masses, strips).reshape(-1, 3), axis=1)
    # Sorting by the particles' numbers puts the results back in their order.
    return wf.sort_by_key(particles, of_cells[cells])[1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--particles", type=int, default=1_000_000, help="how many to draw (default: 1,000,000)")
    parser.add_argument("--side", type=int, default=256, help="the cells along each side (default: 256)")
    example = Command(parser)
    count, side, rng = example.options.particles, example.options.side, np.random.default_rng(0)
    if count < 0 or not 1 <= side <= 2**15:
        example.error("--particles must not be negative, and --side must be from 1 to 32,768")
    positions, masses = (example.xp.asarray(it) for it in (rng.beta(2, 5, (count, 2)), rng.random(count)))
    example.summary = f"{count:,} particles in {side} x {side} cells"
    print(example.finish(nearby_masses(example.xp, positions, masses, side)))
