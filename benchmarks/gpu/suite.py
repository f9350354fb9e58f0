"""The card's clock, its ceilings and its rows."""

import functools

import cupy as cp

import warpfold as wf

from .. import jitted
from ..race import Call, Suite
from ..runs import versions
from . import (
    card_name,
    collectives,
    cub,
    filters,
    groups,
    histograms,
    namings,
    operators,
    products,
    reductions,
    scans,
    small,
    statistics,
    windows,
)
from .card import COUNT, cub_library, torch, uniform_f32
from .order import searches, selections, sorts

_BARE_READ = """
extern "C" __global__ void bare_read(const int4* x, int* y) {
  int4 v[4];
  int bits = 0;
  for (int j = 0; j < 4; j++) v[j] = __ldcs(x + blockIdx.x * 1024ll + j * 256 + threadIdx.x);
  for (int j = 0; j < 4; j++) bits ^= v[j].x ^ v[j].y ^ v[j].z ^ v[j].w;
  if (bits == 0x12345678) *y = bits;
}"""


def _clock(call: Call, repeats: int) -> float:
    start, end = cp.cuda.Event(), cp.cuda.Event()
    start.record()
    for _ in range(repeats):
        call()
    end.record()
    end.synchronize()
    return float(cp.cuda.get_elapsed_time(start, end)) / 1e3


def _versions() -> dict[str, str]:
    runtime = cp.cuda.runtime.runtimeGetVersion()
    cuda = f"{runtime // 1000}.{runtime // 10 % 100}"
    found = {"warpfold": wf.__version__, "CuPy's CUDA runtime": cuda, "CuPy": cp.__version__}
    if cub_library:
        found["CUB"] = cub.built_version()
    return found | versions(*(["torch"] if torch else []), *(["JAX"] if jitted.rows() else []))


def suite(sweep: bool) -> Suite:
    x, kernel, flag = uniform_f32(), cp.RawKernel(_BARE_READ, "bare_read"), cp.zeros(1, "i4")
    bare_read = functools.partial(kernel, (COUNT // 4096,), (256,), (x, flag))
    bare_read()
    copy = functools.partial(cp.empty_like(x).data.copy_from_device_async, x.data, x.nbytes)
    families = (
        [reductions.sweep_rows, scans.sweep_rows]
        if sweep
        else [
            reductions.rows,
            statistics.rows,
            operators.rows,
            namings.rows,
            products.rows,
            scans.rows,
            windows.rows,
            histograms.rows,
            sorts.rows,
            filters.rows,
            searches.rows,
            groups.rows,
            selections.rows,
            collectives.rows,
            small.rows,
            jitted.rows,
        ]
    )
    if torch and not sweep:
        from . import training

        families.append(training.rows)
    rows = {name: row for family in families for name, row in family().items()}
    ceilings: dict[str, tuple[Call, int]] = {"read": (bare_read, x.nbytes), "copy": (copy, 2 * x.nbytes)}
    return Suite("gpu", card_name(cp), _versions(), rows, _clock, ceilings)
