"""The route's histograms. Samples and edges only choose bins, which has no gradient."""

from typing import Any

import torch
from torch import Tensor

from ..._call import Edges, Samples, axes_of, first_of
from ..._call.fold import Fold
from .. import _converted, detached
from . import opaque
from .arguments import tensor_of
from .opaque import Size


@opaque.fills
def histogram(samples: Samples, bins: int | Edges, range: Any, density: bool, out: Any) -> Any:
    # A density is divided by the bins' widths.
    if not density:
        samples, bins = _detached_samples(samples), _detached_bins(bins)
    samples = _inlined(samples)
    if not _are_opaque(samples, [bins], out):
        return opaque.plain(_converted.histogram)(samples, bins, range, density, out)
    own, count = _bins(bins, samples)
    return opaque.call("histogram", (samples, own, range, density, None), ([*_kept(samples), count], [count + 1]))


@opaque.fills
def histogramdd(samples: Samples, bins: Any, ranges: Any, density: bool, out: Any) -> Any:
    if not density:
        samples = _detached_samples(samples)
        bins = bins if isinstance(bins, int) else [_detached_bins(it) for it in bins]
    x = samples.x
    if not _are_opaque(samples, [] if isinstance(bins, int) else bins, out) or (isinstance(x, Tensor) and x.ndim > 2):
        return opaque.plain(_converted.histogramdd)(samples, bins, ranges, density, out)
    lists = x if isinstance(x, tuple) else tuple(x.unbind(1)) if x.ndim == 2 else (x,)
    each = [_bins(it, samples) for it in ([bins] * len(lists) if isinstance(bins, int) else bins)]
    shapes = [count for _, count in each], tuple([[count + 1] for _, count in each])
    arguments = Samples(lists, samples.weights), [own for own, _ in each], ranges, density, None
    return opaque.call("histogramdd", arguments, shapes)


@opaque.fills
def bincount(samples: Samples, minlength: int, length: int | None, out: Any) -> Any:
    samples = _inlined(_detached_samples(samples))
    if length is None or not _are_opaque(samples, [], out):
        return opaque.plain(_converted.bincount)(samples, minlength, length, out)
    return opaque.call("bincount", (samples, 0, Size(length), None), [*_kept(samples), length])


def _detached_samples(samples: Samples) -> Samples:
    return Samples(detached(samples.x), samples.weights, samples.axis, samples.map)


def _inlined(samples: Samples) -> Samples:
    mapped = opaque.inlined(samples.x, samples.map)
    return samples if mapped is None else Samples(mapped, samples.weights, samples.axis)


def _detached_bins(bins: int | Edges) -> int | Edges:
    return Edges(detached(bins.array)) if isinstance(bins, Edges) else bins


def _are_opaque(samples: Samples, bins: list[int | Edges], out: Any) -> bool:
    edges = [it.array for it in bins if isinstance(it, Edges) and isinstance(it.array, Tensor)]
    return opaque.is_wanted(out, Fold("count", map=samples.map), samples.x, samples.weights, *edges)


def _bins(bins: int | Edges, samples: Samples) -> tuple[Any, int]:
    """Gives the bins as an opaque call takes them, and their number."""
    if not isinstance(bins, Edges):
        return Size(bins), bins
    edges = tensor_of(bins.array, first_of(samples.x), torch.float64).to(first_of(samples.x).device)
    return Edges(edges), edges.shape[0] - 1


def _kept(samples: Samples) -> list[int]:
    """Gives the lengths of the axes that have a histogram each."""
    shape = first_of(samples.x).shape
    return [length for at, length in enumerate(shape) if at not in axes_of(samples.axis, len(shape))]
