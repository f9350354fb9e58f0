"""The groups into which the rows fall, and the main rows of each primitive, which its chart shows."""

import re
from typing import NamedTuple


class Primitive(NamedTuple):
    title: str
    # The names of its rows match this.
    pattern: str
    # The first of each stands for the primitive in the overview.
    gpu: tuple[str, ...] = ()
    cpu: tuple[str, ...] = ()


# A row belongs to the last group that it matches.
PRIMITIVES = {
    "reductions": Primitive(
        "Reductions",
        "",
        ("sum f32", "rows of 100", "axis 0 of 1024 columns", "var f32"),
        ("sum f32", "rows of 3", "argmax f32"),
    ),
    "segments": Primitive(
        "Segmented reductions",
        r"ragged|ranges",
        ("ragged sum, power law", "ragged sum, 0..8192", "ragged sum, 0..8", "ragged, 64 wide, 0..64"),
        ("ragged sum, mean 32", "ragged sum, mean 1000", "ragged sum, mean 4"),
    ),
    "scans": Primitive(
        "Scans",
        r"cumsum|cumprod",
        ("cumsum f32", "ragged cumsum, 0..512", "cumsum along rows of 4096", "cumsum down 64 columns"),
        ("cumsum f32", "cumsum i64", "cumsum along rows of 16"),
    ),
    "operators": Primitive(
        "Maps and your own operators",
        r"^user's|^affine|^fused|^min, max|^sum of v ",
        ("fused dot product", "affine scan, two arrays", "min, max, mean and var, 0..512"),
        ("fused dot product", "affine scan", "min, max, mean and var"),
    ),
    "windows": Primitive(
        "Softmax and sliding windows",
        r"^softmax|^rolling",
        ("softmax, rows of 2048", "rolling max of 20", "softmax, rows of 10", "softmax, 0..512"),
        ("softmax, rows of 2048", "rolling mean of 1000, f8", "rolling var of 1000, f8"),
    ),
    "histograms": Primitive(
        "Histograms",
        r"^histogram|^bincount|^skew",
        ("histogram, 2048 even bins", "histogram, 256 even bins", "histogram, 256 edges", "bincount i32, 2^20 bins"),
        ("histogram, 256 even bins", "bincount u8", "histogram, 256 edges"),
    ),
    "sorts": Primitive(
        "Sorts",
        r"^(ragged )?(arg)?sort",
        ("sort, normal f32", "ragged sort, power law", "sort of pairs, uniform u32", "sort, uniform u64"),
        ("sort, normal f32", "argsort, normal f32", "ragged sort, mean 256"),
    ),
    "selections": Primitive(
        "Top k and quantiles",
        r"^(ragged )?(top |median)",
        ("top 1,000 of 2^28", "median of 2^28", "top 50 of 2,048 rows of 2^17", "top 8 of rows of 256"),
        ("top 1,000 of rows of 16,777,216", "medians of rows of 365", "top 8 of rows of 256"),
    ),
    "filters": Primitive(
        "Filters and repeats",
        r"^(compress|flatnonzero|partition|run lengths|repeat)",
        ("compress by flags, keeping 50%", "repeat by counts, 0..512", "run lengths, 0..512", "partition, 50%"),
        ("compress by flags, keeping 50%", "run lengths, 0..512", "repeat, 0..8"),
    ),
    "searches": Primitive(
        "Searches and merges",
        r"^(search|merge)",
        ("search for random keys among 2^20", "merge", "search for sorted keys among 2^20"),
        ("search for random keys among 1,048,576", "merge"),
    ),
    "groups": Primitive(
        "Grouping",
        r"by (i64 )?id|by key|shuffled ids|^unique|^group",
        ("sum by id, 8,192 groups", "unique with the inverse, among 10^6", "sum by id, 2^20 groups", "by key, 0..512"),
        ("sum by id, 8,192 groups", "unique with the inverse, among 1,000,000", "sum by id, 1,048,576 groups"),
    ),
    "products": Primitive(
        "Sparse products",
        r"^SpM|^packing|^aggregation",
        (
            "SpMV f32, stencil of 5",
            "SpMV f32, 0..64, at random, packed",
            "SpMV f32, 0..64, at random",
            "aggregation, sum, neighbours power law",
        ),
        ("SpMV f32, banded", "SpMV f32, random", "SpMV f64, 5-point stencil"),
    ),
    "training": Primitive("Training in PyTorch", r"^training|^attention|^aggregation with gradient"),
    "jax": Primitive("JAX", r"^jitted"),
    "collectives": Primitive("Collectives", r"^collective"),
    "small": Primitive("Small calls", r"^small|\b100 items|sum of 2\^(1\d|2[012]) items"),
    "first": Primitive("First calls", r"^first"),
}


def primitive_of(name: str) -> str:
    """A random workload's is the function that its name starts with."""
    if drawn := re.match(r"#\d+ ([^,]+)", name):
        return drawn[1]
    return next(key for key, it in reversed(PRIMITIVES.items()) if re.search(it.pattern, name))


def main_rows(device: str, count: int | None = None) -> list[str]:
    """The first `count` of each primitive's."""
    return [name for it in PRIMITIVES.values() for name in (it.gpu if device == "gpu" else it.cpu)[:count]]
