"""Imports, threads, forks and the device report."""

import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import need

import warpfold as wf

X = np.random.default_rng(0).random(3_000_000, "f4")


def python(*arguments, **environment):
    return subprocess.check_output([sys.executable, *arguments], text=True, env=os.environ | environment)


def sums(_=None):
    return wf.sum(X).tobytes() + wf.segment_reduce(X, [0, 5, 2_000_000, len(X)]).tobytes()


def test_no_other_array_library_is_imported():
    program = "import sys, warpfold as wf; wf.segment_reduce([1, 2], [0, 2]); wf.histogram([1]); print(*sys.modules)"
    imported = set(python("-c", program).split())
    assert "warpfold" in imported and not imported & {"torch", "dask", "pyarrow", "polars", "jax", "cupy", "scipy"}


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_gets_the_same_bits_while_the_parent_is_busy():
    wf.set_num_threads(3)
    expected, stop = sums(), threading.Event()

    def stay_busy():
        while not stop.is_set():
            sums()

    busy = threading.Thread(target=stay_busy)
    busy.start()
    try:
        with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
            assert pool.map_async(sums, range(8), 1).get(120) == [expected] * 8
    finally:
        stop.set()
        busy.join()


def test_python_threads_get_the_same_bits():
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(sums, range(16))) == {sums()}


def test_the_report_says_why_a_part_is_missing():
    report = python("-m", "warpfold", WARPFOLD_NVRTC="/no/such/libnvrtc.so", CUDA_VISIBLE_DEVICES="")
    assert "driver  not available: NVIDIA's driver" in report
    assert "nvrtc   not available: WARPFOLD_NVRTC must name NVRTC's library file: /no/such/libnvrtc.so" in report
    assert wf.devices()[-1] == "cpu"


def test_nvrtc_is_found_in_its_wheel():
    need("nvrtc", any("nvrtc" in name for folder in sys.path if os.path.isdir(folder) for name in os.listdir(folder)))
    assert "/nvidia/" in python("-m", "warpfold", WARPFOLD_NVRTC="")
