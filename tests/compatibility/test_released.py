"""What users saved with each release still loads, and gives the right answers. released/make.py wrote the files."""

import io
import operator
import pickle
from pathlib import Path

import numpy as np
import pytest
from support.libraries import module

import warpfold as wf

RELEASES = sorted(it.parent for it in Path(__file__).parent.glob("released/*/schemas.txt"))
X = [4, 9, 2, 7]
SEGMENT_SUMS = {
    **{name: [4, 18] for name in ("offsets", "unchecked offsets", "starts", "lengths", "ranges", "sorted ids")},
    "unsorted ids": [16, 6],
}
PRODUCTS = {"matrix": [18, 27], "unchecked matrix": [18, 27], "pattern": [11, 9], "transpose": [18, 27]}


@pytest.fixture(params=RELEASES, ids=lambda it: it.name)
def release(request):
    return request.param


def load(release, name):
    return pickle.loads((release / f"{name}.pickle").read_bytes())


def answers(objects, x):
    """The sums of each `Segments`, and the product of each `CSR`."""
    return {
        name: (it @ x if isinstance(it, wf.CSR) else wf.segment_reduce(x, it)).tolist()
        for name, it in objects.items()
        if isinstance(it, (wf.Segments, wf.CSR))
    }


def test_the_first_release_is_among_them():
    assert RELEASES[0].name == "0.1.0"


@pytest.mark.parametrize(
    ("name", "library", "expected"),
    [
        ("numpy", "numpy", SEGMENT_SUMS | PRODUCTS),
        ("torch", "torch", SEGMENT_SUMS | PRODUCTS),
        ("deferred", "torch", SEGMENT_SUMS),
    ],
)
def test_segments_and_matrices_load_and_can_be_saved_again(release, name, library, expected):
    x = module(library).asarray(X)
    objects = load(release, name)
    assert answers(objects, x) == expected
    assert answers(pickle.loads(pickle.dumps(objects)), x) == expected
    assert all(len(objects[it]) == 2 for it in SEGMENT_SUMS)


def test_loaded_segments_keep_their_format_and_their_check(release):
    objects = load(release, "numpy")
    assert wf.segment_scan(X, objects["sorted ids"]).tolist() == [4, 9, 11, 18]
    with pytest.raises(ValueError, match="ranges"):
        wf.segment_scan(X, objects["ranges"])
    with pytest.raises(ValueError, match="3 items"):
        wf.segment_reduce(X[:3], objects["offsets"])


def test_operators_and_semirings_load(release):
    released = load(release, "numpy")
    for objects in (released, pickle.loads(pickle.dumps(released))):
        assert wf.scan(X, objects["operator"], exclusive=True).tolist() == [0, 4, 4 ^ 9, 4 ^ 9 ^ 2]
        assert wf.spmv(objects["matrix"], X, semiring=objects["semiring"]).tolist() == [4 ^ 14, 27]


def test_public_names_load_as_themselves(release):
    names = load(release, "names")
    assert {"sum", "histogram", "Segments"} <= names.keys()
    assert names == {name: getattr(wf, name) for name in names}
    # torch.load matches the classes that a user allows by their modules, so an alias would not do.
    modules = [it.__module__ for it in (wf.Segments, wf.CSR, wf.Operator)]
    assert modules == ["warpfold._segments", "warpfold._sparse", "warpfold._operators"]


def test_a_checkpoint_loads_with_only_its_classes_allowed(release, torch):
    torch.save(load(release, "torch"), checkpoint := io.BytesIO())
    with torch.serialization.safe_globals([wf.Segments, wf.CSR]):
        objects = torch.load(io.BytesIO(checkpoint.getvalue()), weights_only=True)
    assert answers(objects, torch.tensor(X)) == SEGMENT_SUMS | PRODUCTS


@pytest.mark.parametrize(
    ("saved", "keys"),
    [
        (wf.Segments([0, 1]), {"format", "arrays", "extent", "pending", "chunk_ends", "keys"}),
        (wf.CSR([0, 1], [0], shape=(1, 1)), {"arrays", "shape", "check"}),
        (wf.operator(identity=0)(operator.xor), {"function", "identity", "commutative"}),
    ],
    ids=["Segments", "CSR", "Operator"],
)
def test_the_state_is_as_documented_and_a_newer_one_is_refused(saved, keys, monkeypatch):
    state = saved.__reduce_ex__(4)[2]
    assert state.keys() == keys | {"version"} and state["version"] == 1
    with monkeypatch.context() as later:
        later.setattr(wf._pickles, "VERSION", 2)
        newer = pickle.dumps(saved)
    with pytest.raises(ValueError, match=f"{type(saved).__name__} was pickled by a newer warpfold, in version 2"):
        pickle.loads(newer)


def test_a_state_of_segments_may_lack_keys():
    state, loaded = wf.Segments([0, 2]).__getstate__(), object.__new__(wf.Segments)
    del state["keys"]
    loaded.__setstate__(state)
    assert wf.segment_reduce([4, 9], loaded).tolist() == [13] and not hasattr(loaded, "keys")


def test_the_operators_keep_their_schemas(release, torch):
    module("warpfold.torch")
    released = (release / "schemas.txt").read_text().splitlines()
    names = [it.removeprefix("warpfold::").partition("(")[0] for it in released]
    assert names and [str(getattr(torch.ops.warpfold, it).default._schema) for it in names] == released


def test_an_exported_program_runs(release, torch):
    module("warpfold.torch")
    program = torch.export.load(release / "program.pt2").module()
    x = torch.tensor([4.0, 9, 2, 7], requires_grad=True)
    results = program(x, torch.tensor([0, 2, 4]), torch.tensor([0, 1, 1, 1]))
    expected = [9, [22, 18, 9, 7], [0, 4, 0, 2], [4, 6], [97, 81], [0.5] * 4, [194, 162], [4, 9, 9, 9], [4, 18]]
    assert [it.tolist() for it in results] == expected
    np.testing.assert_allclose(torch.autograd.grad(results[3].sum(), x)[0], [1, 1 / 3, 1 / 3, 1 / 3])


@pytest.mark.parametrize("later", RELEASES[1:], ids=lambda it: it.name)
def test_an_exported_program_that_sorts_and_groups_runs(later, torch):
    module("warpfold.torch")
    program = torch.export.load(later / "order.pt2").module()
    results = program(torch.tensor([4.0, 9, 2, 7]), torch.tensor([0, 2, 4]), torch.tensor([0, 1, 1, 1]))
    assert [it.tolist() for it in results[:5]] == [[2, 4, 7, 9], [1, 0, 1, 0], [9, 7], [6.5, 4.5], [4, 9]]
    assert [it.tolist() for it in results[5:]] == [[0.25] * 4, [4, 45, 92, 651], [0, 1, 1, 1], [9, 2, 7], [0, 1]]


@pytest.mark.parametrize("later", RELEASES[1:], ids=lambda it: it.name)
def test_segments_from_keys_load_with_their_keys(later):
    groups = load(later, "keys")
    assert groups.keys.tolist() == [-5, 70] and wf.segment_reduce(X, groups).tolist() == [16, 6]


def test_the_released_backward_operator_runs(torch):
    """Only saved graphs call it."""
    module("warpfold.torch")
    grad, x, weights = torch.tensor([1.0, 10]), torch.tensor([4.0, 9, 2]), torch.tensor([1.0, 2, 3])
    segments = (torch.tensor([0, 1, 3]), None, "offsets", [0, 3], False)
    found = torch.ops.warpfold.segment_gradient(grad, x, weights, None, *segments, "sum", None, 3, [True, True])
    assert [it.tolist() for it in found] == [[1, 20, 30], [4, 90, 20]]
