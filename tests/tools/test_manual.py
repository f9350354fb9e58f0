"""The manual's Python examples run. Its Rust examples are doctests, or parts of a program that is built."""

import re

import pytest
from support.libraries import module
from support.processes import ROOT

# Those of kernels.md need a card, and test_collectives.py runs them.
PAGES = [it for it in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))) if it.name != "kernels.md"]


@pytest.mark.parametrize("page", [it for it in PAGES if "```python" in it.read_text()], ids=lambda it: it.name)
def test_the_examples_hold(page):
    """An example may use the names of earlier ones on its page."""
    names = {}
    for example in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        for name in re.findall(r"\b(awkward|cupy|dask|jax|pandas|polars|pyarrow|torch)\b", example.partition("\n")[0]):
            module(name)
        exec(example, names)


def test_the_cudarc_guide_quotes_its_program():
    program = " ".join((ROOT / "crates/warpfold/examples/beside_cudarc.rs").read_text().split())
    excerpts = re.findall(r"```rust\n(.*?)```", (ROOT / "docs/guides/cudarc.md").read_text(), re.DOTALL)
    assert excerpts and [it for it in excerpts if " ".join(it.split()) not in program] == []
