"""Turns saved runs into the figures of the manual and the README. Run ``python -m benchmarks.publish --help``."""
