"""Every public function and class has a reference entry, which lists its parameters and has an example that holds."""

import doctest
import importlib
import inspect
import re

import numpy as np
import pytest
from support.libraries import module
from support.processes import ROOT, python

import warpfold as wf

# The functions for maps are NumPy's own, and an exception has no parameters.
OWN = [it for it in wf.__all__ if getattr(wf, it) is not getattr(np, it, None) and it != "DeviceError"]
METHODS = [
    f"{owner}.{name}"
    for owner in OWN
    if inspect.isclass(getattr(wf, owner))
    for name, _ in inspect.getmembers(getattr(wf, owner), inspect.isroutine)
    if not name.startswith("_")
]


def assert_holds(text, title, **names):
    example = doctest.DocTestParser().get_doctest(text, {"np": np, "wf": wf} | names, title, None, 0)
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted and not outcome.failed


def assert_complete(entry, **names):
    text = inspect.getdoc(entry)
    assert re.findall(r"^    (\w+): ", text.partition("Examples:")[0], re.M) == [
        it for it in inspect.signature(entry).parameters if it != "self"
    ]
    assert ("Returns:" in text) == (not inspect.isclass(entry) and entry.__annotations__["return"] is not None)
    assert_holds(text, entry.__name__, **names)


@pytest.mark.parametrize("name", OWN + METHODS)
def test_an_entry_is_complete_and_its_example_holds(name):
    owner, _, method = name.partition(".")
    assert_complete(getattr(getattr(wf, owner), method) if method else getattr(wf, owner))


@pytest.mark.parametrize("owner", [wf.Segments, wf.CSR])
def test_each_property_has_an_example_that_holds(owner):
    for name, entry in inspect.getmembers(owner, lambda it: isinstance(it, property)):
        if not name.startswith("_"):
            assert_holds(inspect.getdoc(entry), name)


def test_the_entries_of_the_torch_module_are_complete():
    module("torch_geometric")
    torch, scatter = module("torch"), importlib.import_module("warpfold.torch")
    for name in scatter.__all__:
        assert_complete(getattr(scatter, name), torch=torch)


def test_the_reference_page_lists_every_entry():
    listed = re.findall(r"\.\. auto(?:function|class):: (\w+)$", (ROOT / "docs/reference.md").read_text(), re.M)
    assert sorted(listed) == sorted(OWN)


def test_the_package_works_without_docstrings():
    assert python("-OO", "-c", "import warpfold as wf; print(wf.sum([1, 2]))") == "3\n"
