"""Routes tokens to their two best experts and back, as a mixture-of-experts layer does. Padding goes to none."""

import argparse
from typing import Any

import numpy as np
from command import Command

import warpfold as wf

CHOICES, FEATURES = 2, 16


def random_layer(tokens: int, experts: int) -> list[Any]:
    """The tokens, the router's scores, whether each token is padding, and a scale for each expert and feature."""
    rng = np.random.default_rng(0)
    return [
        rng.normal(size=(tokens, FEATURES)),
        rng.normal(size=(tokens, experts)),
        rng.random(tokens) < 0.1,
        rng.normal(size=(experts, FEATURES)),
    ]


def layer(xp: Any, tokens: Any, scores: Any, is_padding: Any, scales: Any) -> tuple[Any, Any]:
    """Gives each token's output, and each expert's number of tokens."""
    # A slot is one choice of one token.
    best, chosen = wf.topk(scores, CHOICES)
    gates = wf.segment_softmax(best, [0, CHOICES], axis=1).ravel()
    experts = wf.Segments.from_ids(xp.where(is_padding[:, None], -1, chosen).ravel(), len(scales), drop=True)
    # The slots of each expert lie together, in their order. Dropped ones come last.
    slots = experts.order[: int(experts.offsets[-1])]
    outputs = xp.tanh(tokens[slots // CHOICES] * wf.repeat(scales, experts.lengths, axis=0))
    return wf.reduce_by_id(slots // CHOICES, outputs, len(tokens), weights=gates[slots]), experts.lengths


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=10_000, help="default: 10,000")
    parser.add_argument("--experts", type=int, default=8, help="default: 8")
    example = Command(parser)
    if example.options.tokens < 0 or example.options.experts < CHOICES:
        example.error(f"there must be at least {CHOICES} experts, and the number of tokens must not be negative")
    example.summary = f"{example.options.tokens} tokens and {example.options.experts} experts"
    outputs, counts = layer(
        example.xp, *map(example.xp.asarray, random_layer(example.options.tokens, example.options.experts))
    )
    example.finish(outputs)
    print("tokens of each expert:", *counts.tolist())
