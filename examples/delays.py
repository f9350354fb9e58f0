"""Describes the delays of each aircraft in one pass. A flight that never arrived is NaN."""

import argparse
from typing import Any

import numpy as np
from ragged import Ragged

import warpfold as wf

STATISTICS = ("count", "min", "max", "mean", "std")


def describe(delays: Any, aircraft: wf.Segments) -> Any:
    """An aircraft with no arrivals has a count of 0, and NaN for the rest."""
    return wf.segment_reduce(delays, aircraft, STATISTICS, skipna=True, empty=(0, np.nan, np.nan, np.nan, np.nan))


if __name__ == "__main__":
    example = Ragged(argparse.ArgumentParser(description=__doc__))
    table = example.finish(example.xp.stack(describe(example.values, example.segments), axis=1))
    print(f"{'aircraft':>8}", *(f"{name:>8}" for name in STATISTICS))
    for aircraft in np.argsort(-table[:, 3], kind="stable")[:5]:
        print(f"{aircraft:8}", *(f"{value:8.4g}" for value in table[aircraft]))
