"""PyTorch Geometric's layers, through `patch_pyg`."""

import numpy as np
import pytest
from support.libraries import module

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit", "ignore:The usage of")

PNA = {"aggregators": ["mean", "min", "max", "std"], "scalers": ["identity"]}
LAYERS = {
    "GCNConv": lambda nn, torch: nn.GCNConv(4, 3),
    "GATConv": lambda nn, torch: nn.GATConv(4, 3, heads=2),
    "GATv2Conv": lambda nn, torch: nn.GATv2Conv(4, 3),
    "TransformerConv": lambda nn, torch: nn.TransformerConv(4, 3),
    "PNAConv": lambda nn, torch: nn.PNAConv(4, 3, deg=torch.arange(5), **PNA),
    "SAGEConv": lambda nn, torch: nn.SAGEConv(4, 3, aggr=["mul", "max", "softmax", "powermean"]),
}
# PyTorch's operators that add in any order on a GPU, and those whose gradients do.
UNREPEATABLE = ("ScatterAdd", "ScatterReduce", "IndexAdd", "IndexSelect", "Gather")


@pytest.fixture
def pyg(torch):
    return module("torch_geometric")


@pytest.fixture
def patch_pyg(pyg):
    return module("warpfold.torch").patch_pyg


def steps_of(result):
    """The names of the steps of its backward pass."""
    seen, waiting = set(), [result.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [it for it, _ in node.next_functions]
    return [type(it).__name__ for it in seen]


@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_keeps_its_answers_and_takes_no_atomics(torch, on, pyg, patch_pyg, name, is_sorted):
    # No link recurs, since PyTorch shares the gradient of a max among ties.
    x, links = on.leaf(20, 4), on.list(np.divmod(np.random.default_rng(0).choice(18 * 18, 90, replace=False), 18))
    links = pyg.EdgeIndex(links, sparse_size=(20, 20)).sort_by("col")[0].fill_cache_() if is_sorted else links
    layer = LAYERS[name](pyg.nn, torch).to(x.device, x.dtype)

    def step():
        result = layer(x, links)
        is_repeatable = not any(it.startswith(UNREPEATABLE) for it in steps_of(result))
        return is_repeatable, (result, torch.autograd.grad(result.square().sum(), (x, *layer.parameters())))

    with patch_pyg():
        is_repeatable, found = step()
    was_repeatable, expected = step()
    assert is_repeatable and not was_repeatable
    torch.testing.assert_close(found, expected)


def test_its_functions_keep_their_answers(torch, on, pyg, patch_pyg):
    x, index, ptr = on.leaf(2, 6, 3), on.list([0, 0, 2, 2, 2, 3]), on.list([0, 2, 2, 5, 6])

    def answers():
        return (
            [pyg.utils.scatter(x, index, -2, 5, it) for it in ("add", "mean", "amin", "max", "mul")],
            [pyg.utils.scatter(index, index, reduce=it) for it in ("any", "mean")],
            [pyg.utils.segment(x[0], ptr, it) for it in ("sum", "mean", "max")],
            (pyg.utils.softmax(x, index, dim=1), pyg.utils.softmax(x[0], ptr=ptr)),
            pyg.nn.global_mean_pool(x[0], index),
        )

    original, expected = pyg.utils.scatter, answers()
    with patch_pyg(), patch_pyg():
        assert pyg.nn.aggr.base.scatter is pyg.utils.scatter is not original
        torch.testing.assert_close(answers(), expected)
        with pytest.raises(ValueError, match=r"\[5\] is 3"):
            pyg.nn.global_add_pool(x[0], index, 3)
    assert pyg.nn.aggr.base.scatter is original


def test_a_version_that_is_not_tested_is_refused(pyg, patch_pyg, monkeypatch):
    monkeypatch.setattr(pyg, "__version__", "3.0.0")
    with pytest.raises(RuntimeError, match=r"2\.6 to 2\.8, not 3\.0\.0"):
        patch_pyg()


def test_the_example_learns_the_email_graph_with_the_same_bits_twice(pyg, result, data):
    first, second = (
        result("graph_networks", data / "graphs/email-Eu-core_from_csv.mtx", "--steps", "20") for _ in range(2)
    )
    assert first.tobytes() == second.tobytes()
    assert (first[:, -1] < first[:, 0] / 4).all()
