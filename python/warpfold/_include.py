"""The headers for kernel authors."""

from pathlib import Path


def include_dir() -> str:
    """The folder that holds ``warpfold/collectives.cuh``: the warp and block collectives, for your own kernels."""
    return str(Path(__file__).with_name("include"))
