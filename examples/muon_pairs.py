"""Cuts on the muons of collision events, takes the two leading ones of each, and makes a histogram of their momenta."""

import argparse
from pathlib import Path
from typing import Any

import awkward as ak  # type: ignore[import-not-found, import-untyped, unused-ignore]
import numpy as np

import warpfold as wf

FIELDS = ("Muon_pt", "Muon_eta", "Muon_charge")
# In GeV, for both axes.
EDGES = np.array([0, 10, 15, 20, 30, 45, 70, 200])


def random_events() -> Any:
    """The transverse momenta, pseudorapidities and charges of the muons of 10,000 events."""
    rng = np.random.default_rng(0)
    lengths = rng.poisson(2.4, 10_000)
    count = lengths.sum()
    columns = 3 + rng.exponential(16, count), rng.normal(0, 1.4, count), rng.choice([-1, 1], count)
    return ak.Array({name: ak.unflatten(it, lengths) for name, it in zip(FIELDS, columns, strict=True)})


def count_pairs(events: Any, least: float) -> Any:
    """Counts the pairs of opposite charge, by the leading muon's momentum and then by the other's."""
    muons = tuple(events[it] for it in FIELDS)
    pt, _, charge = wf.segment_compress(lambda pt, eta, _: (pt > least) & (abs(eta) < 2.4), muons, None)
    pt, leading = wf.segment_topk(pt, None, 2)
    count, net_charge = wf.segment_reduce(charge[leading], None, ("count", "sum"))
    # An event whose lists are null has no pair.
    pairs = pt[ak.fill_none((count == 2) & (net_charge == 0), False)]
    return wf.histogramdd((pairs[:, 0], pairs[:, 1]), [EDGES, EDGES])[0]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    about = f"a Parquet file with the list columns {', '.join(FIELDS)}; without it, some events are generated"
    parser.add_argument("file", type=Path, nargs="?", metavar="FILE", help=about)
    parser.add_argument("--pt", type=float, default=5, help="a muon must have more, in GeV (default: 5)")
    options = parser.parse_args()
    try:
        events = ak.from_parquet(options.file) if options.file else random_events()
    except (OSError, ValueError) as error:
        parser.error(f"cannot read {options.file}: {error}")
    if missing := [it for it in FIELDS if it not in events.fields]:
        parser.error(f"{options.file} lacks {', '.join(missing)}")
    counts = count_pairs(events, options.pt)
    print(f"{counts.sum()} pairs in {len(events)} events; a row for each bin of the leading muon, in GeV")
    for low, high, row in zip(EDGES[:-1], EDGES[1:], counts, strict=True):
        print(f"{low:3} to {high:3}:", *(f"{it:5}" for it in row))
