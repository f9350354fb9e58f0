"""Gives the median and the 90th percentile of each aircraft's delays. A flight that never arrived is NaN."""

import argparse
from typing import Any

from ragged import Ragged

import warpfold as wf


def percentiles(delays: Any, aircraft: wf.Segments) -> Any:
    """Gives a row for each percentile. An aircraft with no arrivals has NaN."""
    return wf.segment_quantile(delays, aircraft, [0.5, 0.9], skipna=True)


if __name__ == "__main__":
    example = Ragged(argparse.ArgumentParser(description=__doc__))
    table = example.finish(percentiles(example.values, example.segments))
    print(f"{'aircraft':>8} {'median':>8} {'90%':>8}")
    for aircraft in wf.topk(table[1], min(5, table.shape[1]))[1]:
        print(f"{aircraft:8}", *(f"{value:8.4g}" for value in table[:, aircraft]))
