"""Races warpfold against the ceilings and its peers. Run ``python -m benchmarks --help``."""
