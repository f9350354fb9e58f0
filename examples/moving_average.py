"""Gives each item the exponentially weighted mean of its segment so far, with an operator of its own."""

import argparse
from typing import Any

import numpy as np
from ragged import Ragged

import warpfold as wf


@wf.operator(identity=(1.0, 0.0, 0.0))
def decay(earlier: Any, later: Any) -> Any:
    """A stretch is what it shrinks all before it by, the sum of its weighted items, and the sum of their weights."""
    return earlier[0] * later[0], earlier[1] * later[0] + later[1], earlier[2] * later[0] + later[2]


def moving_average(values: Any, segments: wf.Segments, kept: float) -> Any:
    """Each step back weighs `kept` times as much. NaN is no step."""

    def stretch(value: Any) -> Any:
        return kept, value.astype(float), 1.0

    _, sums, weights = wf.segment_scan(values, segments, decay, map=stretch, skipna=True)
    return sums / weights


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kept", type=float, default=0.9, help="of the weight, at each step (default: 0.9)")
    example = Ragged(parser)
    with np.errstate(invalid="ignore"):  # before a segment's first number there is no mean
        print(example.finish(moving_average(example.values, example.segments, example.options.kept)))
