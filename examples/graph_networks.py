"""Trains a GCN, a GAT and a PNA model of PyTorch Geometric's own layers, with the same bits in every run.

From each node's degrees, they learn how many paths of two links end at it. Each entry (i, j) is a link from i to j.
"""

import argparse
import hashlib
from typing import Any

import numpy as np
import torch
from matrices import Example
from torch_geometric.nn import GAT, GCN, PNA

from warpfold.torch import patch_pyg


def models(incoming: Any) -> dict[str, Any]:
    sizes = {"in_channels": 2, "hidden_channels": 32, "num_layers": 2, "out_channels": 1}
    statistics = {"aggregators": ["mean", "min", "max", "std"], "scalers": ["identity", "amplification"]}
    return {
        "GCN": GCN(**sizes),
        "GAT": GAT(**sizes, heads=4),
        "PNA": PNA(**sizes, **statistics, deg=incoming.bincount()),
    }


def train(model: Any, features: Any, links: Any, targets: Any, steps: int) -> list[float]:
    """Gives the loss at each step."""
    optimiser, losses = torch.optim.Adam(model.parameters(), lr=0.01), []
    for _ in range(steps):
        optimiser.zero_grad()
        loss = (model(features, links)[:, 0] - targets).square().mean()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    return losses


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100, help="of training, for each model (default: 100)")
    parser.add_argument("--plain", action="store_true", help="leave PyTorch Geometric as it is, to compare")
    example = Example(parser)
    if example.options.steps < 1:
        example.error("there must be at least one step")
    if not example.options.plain:
        patch_pyg()  # This is the whole change.

    device, graph = "cpu" if example.xp is np else "cuda", example.matrix.tocoo()
    incoming, outgoing = (np.bincount(it, minlength=graph.shape[0]) for it in (graph.col, graph.row))
    paths = np.bincount(graph.col, incoming[graph.row], graph.shape[0])
    features, targets = (torch.tensor(np.log1p(it), dtype=torch.float32) for it in (np.c_[incoming, outgoing], paths))
    links = torch.tensor(np.stack([graph.row, graph.col]), dtype=torch.int64)

    torch.manual_seed(0)
    history = []
    for name, model in models(torch.tensor(incoming)).items():
        losses = train(
            model.to(device), features.to(device), links.to(device), targets.to(device), example.options.steps
        )
        weights = hashlib.sha256(b"".join(it.detach().cpu().numpy().tobytes() for it in model.parameters()))
        print(f"{name}: the loss fell from {losses[0]:.3f} to {losses[-1]:.3f}, weights {weights.hexdigest()[:16]}")
        history.append(losses)
    example.finish(example.xp.asarray(history))
