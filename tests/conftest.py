"""Each test that takes `lib` runs on every array library and device present."""

import os
from pathlib import Path

import numpy as np
import pytest
from support.libraries import Lib, module, need
from support.processes import cluster_client, run
from support.tensors import Tensors

from benchmarks.gpu.cub import find_nvcc

# JAX would take most of the card from the other libraries.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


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


@pytest.fixture
def pa():
    return module("pyarrow")


@pytest.fixture
def pl(pa):
    return module("polars")


@pytest.fixture(scope="module")
def client():
    with cluster_client() as client:
        yield client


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
