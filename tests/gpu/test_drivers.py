"""Missing parts, and the kernel cache between processes: the real NVRTC, under a driver that runs nothing."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.libraries import need

# An array that says it is on the first card, and comes through DLPack.
CALL = """
import numpy as np, warpfold as wf

class OnCard:
    def __init__(self, array):
        self.array = array
    def __dlpack_device__(self):
        return 2, 0
    def __dlpack__(self, stream):
        return self.array.__dlpack__()

try:
    wf.sum(OnCard(np.zeros(9, "f4")), out=OnCard(np.zeros((), "f4")))
except wf.DeviceError as error:
    print("refused:", error)
print(wf.devices(), wf.sum([1, 2]))
"""


# The same call on the default stream, as an array library with an adapter of its own would make it.
ON_DEFAULT_STREAM = """
import numpy as np, warpfold as wf

class Tensor(np.ndarray): ...

class Adapter(wf._libraries.NumPy):
    read = lambda self, array, name: (array, self.write(array))
    write = lambda self, array: wf._libraries.NumPy.write(self, array)._replace(device_id=0)

wf._libraries._by_type[Tensor] = Adapter()
try:
    wf.sum(np.zeros(10**6, "f4").view(Tensor), out=np.zeros((), "f4").view(Tensor))
except wf.DeviceError as error:
    print("refused:", error)
"""


@pytest.fixture(scope="module")
def mock(tmp_path_factory):
    """The folder of the driver."""
    folder, source = tmp_path_factory.mktemp("cuda"), Path(__file__).with_name("mock_cuda.c")
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", folder / "libcuda.so.1"], check=True)
    return folder


def start(driver, program=CALL, **more):
    environment = os.environ | {"LD_LIBRARY_PATH": str(driver), "CUDA_CACHE_DISABLE": "1"}
    environment |= {name: str(value) for name, value in more.items()}
    return subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, text=True, env=environment)


def output(process):
    printed = process.communicate()[0]
    assert process.returncode == 0
    return printed


def test_eight_processes_fill_one_empty_cache_and_a_truncated_file_is_made_again(mock, tmp_path):
    need("nvrtc", os.environ.get("WARPFOLD_NVRTC"))
    cache = tmp_path / "not/made/yet"
    (printed,) = set(map(output, [start(mock, WARPFOLD_CACHE_DIR=cache) for _ in range(8)]))
    assert printed.startswith("load ") and "warpfold_reduce in 1 blocks" in printed and "refused" not in printed
    (file,) = cache.iterdir()
    whole, written = file.read_bytes(), file.stat().st_ino
    assert output(start(mock, WARPFOLD_CACHE_DIR=cache)) == printed and file.stat().st_ino == written

    file.write_bytes(whole[: len(whole) // 2])
    assert output(start(mock, WARPFOLD_CACHE_DIR=cache)) == printed and file.read_bytes() == whole


def test_with_no_driver_a_card_is_refused_and_the_cpu_works(tmp_path):
    # The loader stops at the first file of that name.
    (tmp_path / "libcuda.so.1").write_text("no library" * 100)
    refusal, last = output(start(tmp_path)).splitlines()
    assert refusal.startswith("refused: NVIDIA's driver is not installed") and last == "['cpu'] 3"


@pytest.mark.parametrize("major", [12, 13])
def test_with_a_driver_but_no_nvrtc_the_error_names_the_package(mock, tmp_path, major):
    for version in (12, 13):
        (tmp_path / f"libnvrtc.so.{version}").write_text("no library" * 100)
    hidden = dict.fromkeys(("WARPFOLD_NVRTC", "CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"), "")
    without_wheels = "import sys; sys.modules['nvidia'] = None" + CALL
    printed = output(start(f"{mock}:{tmp_path}", without_wheels, MOCK_VERSION=major * 1000, **hidden))
    if "warpfold_reduce" in printed and Path("/usr/local/cuda").exists():
        pytest.skip("the toolkit in /usr/local/cuda cannot be hidden")
    assert f"pip install 'warpfold[cuda{major}]'" in printed and printed.endswith("['cpu'] 3\n")


@pytest.mark.parametrize(
    ("context", "outcome"),
    [
        ("green", "in the caller's context"),
        ("elsewhere", "in the primary context"),
        ("its own", "refused: the current CUDA context is not the card's primary one"),
    ],
)
def test_the_default_stream_is_that_of_the_callers_context(mock, context, outcome):
    need("nvrtc", os.environ.get("WARPFOLD_NVRTC"))
    assert outcome in output(start(mock, ON_DEFAULT_STREAM, MOCK_CONTEXT=context))


def test_a_card_with_no_pools_takes_plain_allocations(mock):
    need("nvrtc", os.environ.get("WARPFOLD_NVRTC"))
    # A sum of long columns takes two launches, whose scratch would come from the pool.
    columns = ON_DEFAULT_STREAM.replace("10**6", "(10**6, 4)").replace("out=np.zeros((),", "axis=0, out=np.zeros(4,")
    with_pools, without = (output(start(mock, columns, **it)) for it in ({}, {"MOCK_NO_POOLS": 1}))
    assert "plain allocation\nwarpfold_" in without and "warpfold_" in with_pools and "plain" not in with_pools


def old_nvrtc(folder, major):
    """A library that says it is NVRTC. It compiles for sm_80, unless MOCK_TARGET names another card."""
    source, library = Path(__file__).with_name("mock_nvrtc.c"), folder / f"libnvrtc.so.{major}"
    options = ["-shared", "-fPIC", f"-DMAJOR={major}", f"-Wl,-soname,{library.name}"]
    subprocess.run(["cc", *options, source, "-o", library], check=True)
    return library


@pytest.mark.parametrize("major", [12, 13])
def test_an_nvrtc_in_the_process_that_cannot_compile_for_the_card_is_passed_over(mock, tmp_path, major):
    need("nvrtc", "/nvidia/" in os.environ.get("WARPFOLD_NVRTC", ""))
    library = old_nvrtc(tmp_path, major)
    printed = output(start(mock, f"import ctypes; ctypes.CDLL('{library}')" + CALL, WARPFOLD_NVRTC=""))
    assert "warpfold_reduce" in printed and printed.endswith("['cuda:0', 'cpu'] 3\n")
    refusal = output(start(mock, WARPFOLD_NVRTC=library))
    assert f"refused: NVRTC {major}.0 ({library}) cannot compile for sm_90: pip install" in refusal


@pytest.mark.parametrize(
    ("version", "options", "order"),
    [(12020, {"MOCK_CAPTURES": 1}, "in turn"), (12020, {}, "early"), (12030, {"MOCK_CAPTURES": 1}, "early")],
)
def test_a_graph_starts_kernels_early_only_from_cuda_12_3(mock, tmp_path, version, options, order):
    options |= {"WARPFOLD_NVRTC": old_nvrtc(tmp_path, 12), "WARPFOLD_CACHE_DIR": tmp_path, "MOCK_TARGET": 90}
    assert f", {order}, " in output(start(mock, ON_DEFAULT_STREAM, MOCK_VERSION=version, **options))
