"""Draws the next token for each row of a batch of logits, by top-k and then top-p sampling."""

import argparse
from typing import Any

import numpy as np
from command import Command

import warpfold as wf


def random_batch(rows: int, vocabulary: int) -> list[Any]:
    """The logits, and a draw from 0 to under 1 for each row."""
    rng = np.random.default_rng(0)
    return [4 * rng.standard_normal((rows, vocabulary), "f4"), rng.random(rows)]


def sample(xp: Any, logits: Any, draws: Any, k: int, p: float) -> Any:
    """Keeps each row's `k` likeliest tokens, and of those the fewest whose probabilities reach `p`. No step waits."""
    scores, tokens = wf.topk(logits, k)
    # The first score is the greatest, so no exponential overflows.
    running = wf.cumsum(scores - scores[:, :1], 1, dtype="f8", map=wf.exp)
    rows = xp.arange(len(logits))
    last_kept = wf.searchsorted(running, p * running[:, -1:])[:, 0]
    chosen = wf.searchsorted(running, (draws * running[rows, last_kept])[:, None], "right")[:, 0]
    return tokens[rows, chosen]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=64, help="default: 64")
    parser.add_argument("--vocabulary", type=int, default=128_000, help="default: 128,000")
    parser.add_argument("-k", type=int, default=50, help="default: 50")
    parser.add_argument("-p", type=float, default=0.9, help="default: 0.9")
    example = Command(parser)
    options = example.options
    if options.rows < 0 or not 1 <= options.k <= options.vocabulary or not 0 < options.p <= 1:
        example.error("k must be from 1 to the vocabulary, p over 0 and at most 1, and the rows not negative")
    example.summary = f"{options.rows} rows of {options.vocabulary} logits"
    batch = map(example.xp.asarray, random_batch(options.rows, options.vocabulary))
    print("tokens:", *example.finish(sample(example.xp, *batch, options.k, options.p))[:16])  # type: ignore[call-arg]
