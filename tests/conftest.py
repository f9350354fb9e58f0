"""Each test that takes `lib` runs on every array library and device present."""

import contextlib
import importlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from tensors import Tensors

import warpfold as wf
from benchmarks.gpu.cub import find_nvcc

# JAX would take most of the card from the other libraries.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

EXAMPLES = Path(__file__).parent.parent / "examples"


def need(part, is_present):
    """Skips for want of a part, unless WARPFOLD_REQUIRE names it."""
    if not is_present:
        required = os.environ.get("WARPFOLD_REQUIRE", "").split(",")
        (pytest.fail if part in required else pytest.skip)(f"needs {part}")


def module(name):
    package = name.partition(".")[0]
    need(package, importlib.util.find_spec(package))
    return importlib.import_module(name)


@contextlib.contextmanager
def cluster_client(**options):
    """Of two of Dask's worker processes, on loopback."""
    distributed = module("distributed")
    options |= {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


class Lib:
    """Moves arrays to and from one library's device."""

    def __init__(self, name):
        self.name, self.is_torch, self.is_gpu = name, name.startswith("torch"), name in ("cupy", "torch-cuda")
        need("cuda", not self.is_gpu or wf.devices()[0] != "cpu")
        self.module = module(name.split("-")[0])

    def put(self, array):
        if self.is_torch:
            return self.module.from_numpy(np.array(array)).to("cuda" if self.is_gpu else "cpu")
        return self.module.array(array)

    def get(self, array):
        """Also checks that `array` is of this library, and on its device."""
        if self.is_torch:
            assert array.is_cuda == self.is_gpu
            return array.cpu().numpy()
        assert isinstance(array, self.module.ndarray if self.is_gpu else np.ndarray | np.generic)
        return array.get() if self.is_gpu else np.asarray(array)


@pytest.fixture(params=["numpy", "torch-cpu", "cupy", "torch-cuda"])
def lib(request):
    return Lib(request.param)


@pytest.fixture(params=["cupy", "torch-cuda"])
def gpu(request):
    return Lib(request.param)


@pytest.fixture(params=["torch-cpu", "torch-cuda"])
def on(request):
    return Tensors(Lib(request.param))


@pytest.fixture
def torch():
    return module("torch")


@pytest.fixture(scope="session")
def nvcc():
    need("nvcc", command := find_nvcc())
    return command


@pytest.fixture(scope="session")
def prefix():
    """Where the C library is installed."""
    folder = os.environ.get("WARPFOLD_C_PREFIX")
    need("c", folder)
    return Path(folder).resolve()


@pytest.fixture
def data():
    folder = os.environ.get("WARPFOLD_DATA")
    need("data", folder and Path(folder).is_dir())
    return Path(folder)


def run(name, *arguments):
    """Runs an example."""
    return subprocess.run([sys.executable, EXAMPLES / f"{name}.py", *arguments], capture_output=True, text=True)


@pytest.fixture(params=["cpu", "cuda"])
def result(request, tmp_path):
    """What an example saves, on each device."""
    if request.param == "cuda":
        Lib("cupy")

    def result(name, *arguments):
        finished = run(name, *arguments, "--device", request.param, "--save", tmp_path / "result.npy")
        assert finished.returncode == 0 and f"on {request.param}" in finished.stdout, finished.stderr
        return np.load(tmp_path / "result.npy")

    return result
