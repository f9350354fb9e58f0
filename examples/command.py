"""What the examples share: the choice of a device, and the saving of a result."""

import argparse
import importlib
import importlib.util
from pathlib import Path
from typing import Any

import numpy as np

import warpfold as wf


class Command:
    """The command line's options, and NumPy or CuPy as `xp`."""

    # What the input is, in a few words.
    summary: str

    def __init__(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--device", choices=["cpu", "cuda"], help="default: a card, if there is one and CuPy")
        parser.add_argument("--save", type=Path, metavar="FILE", help="where to save the result, as a .npy")
        self.options, self.error = parser.parse_args(), parser.error
        has_card = wf.devices()[0] != "cpu" and importlib.util.find_spec("cupy")
        if self.options.device == "cuda" and not has_card:
            self.error("cuda needs CuPy and a usable card: see `python -m warpfold`")
        self.xp = importlib.import_module("cupy") if has_card and self.options.device != "cpu" else np

    def finish(self, result: Any) -> Any:
        """`result` on the host, saved if that was asked for."""
        print(f"{self.summary}, on {'cpu' if self.xp is np else 'cuda'}")
        result = result if self.xp is np else result.get()
        if self.options.save:
            try:
                np.save(self.options.save, result)
            except OSError as error:
                self.error(f"cannot write {self.options.save}: {error}")
        return result
