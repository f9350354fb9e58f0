"""CUB as a peer. ``python -m benchmarks.gpu.cub`` builds it ahead, which needs nvcc but no card."""

import ctypes
import hashlib
import importlib.util
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from ..race import Call

HEADERS = Path(__file__).parents[2] / "crates/warpfold/kernels"
# CUB's calls for whole arrays, and kernels that hold its collectives beside warpfold's. Each has the oldest
# CUB that it is known to build with.
SOURCES = {"cub": (3, 5), "collectives/folds": (3, 0), "collectives/sorts": (3, 5), "collectives/tiles": (3, 5)}


def find_nvcc() -> list[str] | None:
    """The compiler of NVIDIA's wheels (`pip install --group cub`), or else a toolkit's."""
    nvidia = importlib.util.find_spec("nvidia")
    for root in (nvidia and nvidia.submodule_search_locations) or ():
        if (nvcc := Path(root, "cu13/bin/nvcc")).exists():
            return [str(nvcc), f"-L{root}/cu13/lib"]
    return ["nvcc"] if shutil.which("nvcc") else None


def cub_version(nvcc: list[str]) -> tuple[int, int]:
    """Of the CUB that `nvcc` finds."""
    with tempfile.TemporaryDirectory() as folder:
        (probe := Path(folder, "version.cu")).write_text("#include <cub/version.cuh>\nCUB_VERSION\n")
        number = int(subprocess.check_output([*nvcc, "-E", probe], text=True).split()[-1])
    return number // 100_000, number // 100 % 1000


def _source_and_library(capability: str, name: str) -> tuple[Path, Path]:
    source = Path(__file__).parent / f"{name}.cu"
    read = [source, *(sorted([*HEADERS.rglob("*.cuh"), *source.parent.glob("*.cuh")]) if name != "cub" else [])]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in read)).hexdigest()[:12]
    return source, Path(__file__).parents[1] / "results" / f"{source.stem}-sm_{capability}-{digest}.so"


def _nvcc_for(source: Path, name: str) -> list[str] | None:
    """An nvcc whose CUB is recent enough for one of `SOURCES`. If there is none, it says so."""
    nvcc, (major, minor) = find_nvcc(), SOURCES[name]
    if nvcc and cub_version(nvcc) >= (major, minor):
        return nvcc
    cure = "pip install --upgrade --group cub"
    print(f"Leaving out {source.name}, which needs nvcc and CUB {major}.{minor}: {cure}", file=sys.stderr)
    return None


def is_available(capability: str, name: str) -> bool:
    """Whether the library of one of `SOURCES` is built, or can be."""
    source, library = _source_and_library(capability, name)
    return library.exists() or _nvcc_for(source, name) is not None


def build(capability: str, name: str = "cub") -> Path | None:
    """The library of one of `SOURCES`, or None if it is not available."""
    source, library = _source_and_library(capability, name)
    if not library.exists():
        if not (nvcc := _nvcc_for(source, name)):
            return None
        print(f"Building {source.name}, once ...", file=sys.stderr, flush=True)
        library.parent.mkdir(exist_ok=True)
        options = ["-O3", "-std=c++17", f"-arch=sm_{capability}", "-shared", "-Xcompiler=-fPIC", f"-I{HEADERS}"]
        subprocess.run([*nvcc, *options, source, "-o", library], check=True)
    return library


def built_version() -> str:
    """Of the CUB in the library of whole arrays, which may have been built on another machine."""
    nvcc, oldest = find_nvcc(), SOURCES["cub"]
    found = cub_version(nvcc) if nvcc else (0, 0)
    return "{}.{}".format(*found) if found >= oldest else "{}.{} or later".format(*oldest)


def peer(library: Path, name: str, answer: Any, *arguments: Any) -> Call:
    """A call of the function `name` on the default stream, with its workspace made ahead. It returns `answer`."""
    import cupy

    loaded = ctypes.CDLL(str(library))
    loaded.keep_pool()
    function, size = getattr(loaded, name), ctypes.c_size_t()
    values = [ctypes.c_int64(it if isinstance(it, int) else it.data.ptr) for it in arguments]

    def run(workspace: int | None) -> None:
        if status := function(ctypes.c_void_p(workspace), ctypes.byref(size), None, *values):
            raise RuntimeError(f"CUB's {name} failed with status {status}")

    run(None)
    held = (cupy.empty(size.value, "u1"), arguments)

    def call() -> Any:
        run(held[0].data.ptr)
        return answer

    return call


if __name__ == "__main__":
    for name in SOURCES:
        print(build(sys.argv[1] if len(sys.argv) > 1 else "90", name) or "")
