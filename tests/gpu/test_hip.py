"""AMD's cards: the real hipRTC, under a runtime that only says what it is asked."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.libraries import need
from support.processes import ROOT

# An array that says it is on the second card, and comes through DLPack.
ROCM_ARRAYS = """
import ctypes, os, numpy as np, warpfold as wf

class Rocm:
    def __init__(self, array):
        self.array = array
    def __dlpack_device__(self):
        return 10, 1
    def __dlpack__(self, stream):
        print("export for", stream, flush=True)
        return self.array.__dlpack__()

x, out = Rocm(np.zeros(10**6, "f4")), Rocm(np.zeros((), "f4"))
"""


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    need("hiprtc", os.environ.get("WARPFOLD_HIPRTC"))
    runtime = tmp_path_factory.mktemp("hip") / "libmock.so"
    subprocess.run(["cc", "-shared", "-fPIC", Path(__file__).with_name("mock_hip.c"), "-o", runtime], check=True)

    def python(*arguments, **more):
        environment = os.environ | {"WARPFOLD_HIP": str(runtime), "CUDA_VISIBLE_DEVICES": ""} | more
        finished = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, env=environment)
        return finished.stdout + finished.stderr

    return python


def test_cards_are_found_with_their_warp_widths(python):
    assert python("-c", "import warpfold; print(*warpfold.devices())") == "hip:0 hip:1 cpu\n"
    report = python("-m", "warpfold")
    assert "rocm    HIP 6.3\n" in report and "hip:0   Mock 0, 64 lanes a warp\nhip:1   Mock 1, 32 lanes" in report
    assert "Mock 0, not usable: WARPFOLD_HIPRTC must name libhiprtc" in python("-m", "warpfold", WARPFOLD_HIPRTC="/no")


def test_a_call_runs_on_its_arrays_card_and_leaves_the_current_one(python):
    script = """
wf.sum(x, out=out)
current = ctypes.c_int(-1)
ctypes.CDLL(os.environ["WARPFOLD_HIP"]).hipGetDevice(ctypes.byref(current))
print(current.value, x.array.ctypes.data)
"""
    *calls, last = python("-c", ROCM_ARRAYS + script).splitlines()
    current, address = last.split()
    export, gfx1100 = ["export for 71", "wait for 71 on 1"], 0x41
    assert current == "0" and calls[:5] == ["pool for 1 on 1", *export, *export]
    assert f"load {gfx1100:#x} on 1" in calls and "allocate in 71 on 1" in calls
    assert calls[-3:] == [f"warpfold_reduce of {address} in 71 on 1", "free in 71 on 1", "wait for 71 on 1"]


def test_a_call_waits_only_if_one_of_its_arrays_came_through_dlpack(python):
    script = """
from warpfold import _libraries

class Adapted(Rocm): ...

class Adapter(_libraries.DLPack):
    read = lambda self, array, name: (array, self.write(array))
    write = lambda self, it: _libraries.NumPy().write(it.array)._replace(device_id=wf._native.FIRST_HIP + 1)
    current_stream = lambda self, card: 5

_libraries._by_type[Adapted] = Adapter()
x, offsets = Adapted(x.array), np.array([0, 9])
for Kind in Rocm, Adapted:
    wf.sum(x, out=Kind(out.array))
    wf.segment_reduce(x, Kind(offsets), check=False, out=Adapted(out.array[None]))
    wf.bincount(Adapted(offsets), Kind(np.ones(2)), length=2, out=Adapted(np.zeros(2)))
    print("done")
"""
    with_dlpack, without, rest = python("-c", ROCM_ARRAYS + script).split("done\n")
    assert with_dlpack.count("wait for 5") == 3 and "wait" not in without and not rest


def test_with_no_pools_scratch_is_freed_only_after_its_stream_has_run(python):
    calls = python("-c", ROCM_ARRAYS + "wf.sum(x, out=out)", MOCK_NO_POOLS="1").splitlines()
    launch = next(index for index, call in enumerate(calls) if call.startswith("warpfold_reduce"))
    assert "plain allocation on 1" in calls[:launch] and not any("pool" in call for call in calls)
    assert calls[launch + 1 : launch + 3] == ["wait for 71 on 1", "plain free on 1"]


def test_the_runtimes_errors_keep_their_kinds(python):
    # Early versions of ROCm 6 report success, with a null pointer.
    for status in ("2", "0"):
        assert "MemoryError: cannot allocate" in python(
            "-c", ROCM_ARRAYS + "wf.sum(x, out=out)", MOCK_FULL_STATUS=status
        )
    refused = python("-c", ROCM_ARRAYS + "wf.Segments(Rocm(np.arange(3)))")
    assert "DeviceError: HIP failed in allocate_mapped: operation not supported (hipErrorNotSupported)" in refused
    assert "out is on cpu but the call runs on hip:1" in python("-c", ROCM_ARRAYS + "wf.sum(x, out=out.array)")


def test_a_c_call_takes_only_the_workspace_that_it_asked_for(python, prefix):
    script = """
import ctypes, pathlib, sys, types, numpy as np
from support.c_library import Library, List, Refused

c, x = Library(pathlib.Path(sys.argv[1]), types.SimpleNamespace(is_gpu=False)), np.zeros(120_000, "f2")
on_card, ends = {"device_type": c.ids["hip"], "flags": c.ids["unchecked"]}, map(ctypes.c_double, (0, 9))
total, counts = np.zeros(1, "f2"), np.zeros(500, "i8")
for call in [("reduce", "sum", x, None, total, List()), ("histogram_even", x, List(), *ends, counts)]:
    room = np.zeros(c.needed(*call, **on_card), "u1")
    for size in len(room) - 1, len(room):
        try:
            c.call(call[0], c.queue(workspace=room.ctypes.data, workspace_bytes=size, **on_card), *call[1:])
        except Refused as refusal:
            print(refusal)
        print("done", flush=True)
"""
    *calls, rest = python("-c", script, prefix, PYTHONPATH=str(ROOT / "tests")).split("done\n")
    assert len(calls) == 4 and not rest
    for short, exact in calls[:2], calls[2:]:
        assert "error_value: the workspace has" in short and "warpfold_" not in short
        assert "warpfold_" in exact and "error" not in exact and "allocate" not in exact


def test_the_real_runtime_has_every_function(python):
    runtime = Path(os.environ["WARPFOLD_HIPRTC"]).with_name("libamdhip64.so.6")
    need("hiprtc", runtime.exists())
    has_cards = ctypes.CDLL(runtime).hipInit(0) == 0
    report = python("-m", "warpfold", WARPFOLD_HIP=str(runtime))
    assert ("rocm    HIP 6." if has_cards else "rocm    not available: HIP failed in init") in report
