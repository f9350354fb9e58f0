"""Streams, graphs and the kernel cache, on a real card."""

import contextlib

import numpy as np
import pytest
from support.libraries import Lib, need
from support.processes import python
from support.streams import capture, current, new_stream

import warpfold as wf


@pytest.mark.parametrize("how", ["current", "object", "handle"])
def test_a_call_is_ordered_on_a_busy_side_stream(gpu, how):
    x, segments = gpu.put(np.zeros(2**24, "f4")), wf.Segments(gpu.put([0, 2**23, 2**24]))
    gpu.get(wf.sum(x)), gpu.get(wf.segment_reduce(x, segments))
    stream = new_stream(gpu)
    with current(gpu, stream):
        for _ in range(256):
            x += 1 / 256
    named = {"current": None, "object": stream, "handle": stream.cuda_stream if gpu.is_torch else stream.ptr}[how]
    with current(gpu, stream) if named is None else contextlib.nullcontext():
        total, halves = wf.sum(x, stream=named), wf.segment_reduce(x, segments, stream=named)
    stream.synchronize()
    assert (gpu.get(total), *gpu.get(halves)) == (2**24, 2**23, 2**23)


@pytest.mark.parametrize("groups", [16, 5000, 100_000])
def test_sums_by_id_keep_their_bits_beside_a_busy_stream(gpu, groups):
    rng = np.random.default_rng(0)
    ids, x = gpu.put((rng.random(2**21) ** 4 * groups).astype("i4")), gpu.put(rng.standard_normal(2**21, "f4"))
    other, stream = gpu.put(np.zeros(2**24, "f4")), new_stream(gpu)
    first = gpu.get(wf.reduce_by_id(ids, x, groups))
    np.testing.assert_allclose(first, np.bincount(gpu.get(ids), gpu.get(x), groups), 1e-6, 1e-5)
    for repeat in range(1000):
        with current(gpu, stream):
            for _ in range(repeat % 4):
                other += 1
        assert gpu.get(wf.reduce_by_id(ids, x, groups, check=False)).tobytes() == first.tobytes()
    stream.synchronize()


@pytest.mark.parametrize("bins", [16, 100_000, 2**22])
def test_weighted_histograms_keep_their_bits_beside_a_busy_stream(gpu, bins):
    rng = np.random.default_rng(0)
    x, weights = gpu.put(rng.random(2**21) ** 4), gpu.put(rng.standard_normal(2**21))
    other, stream = gpu.put(np.zeros(2**24, "f4")), new_stream(gpu)
    first = wf.histogram(x, bins, (0, 1), weights=weights, density=True)[0]
    expected = np.histogram(gpu.get(x), bins, (0, 1), weights=gpu.get(weights), density=True)[0]
    np.testing.assert_allclose(gpu.get(first), expected, 1e-8, 1e-8)
    for repeat in range(1000):
        with current(gpu, stream):
            for _ in range(repeat % 4):
                other += 1
        assert (wf.histogram(x, bins, (0, 1), weights=weights, density=True)[0] == first).all()
    stream.synchronize()


def test_a_replayed_graph_reads_the_new_input(gpu):
    x, offsets, replays = gpu.put(np.zeros(100_000, "i2")), gpu.put([0, 7, 100_000]), []
    segments = wf.Segments(offsets)
    with capture(gpu, replays):
        results = wf.sum(x), wf.segment_reduce(x, segments), wf.segment_reduce(x, offsets, "max", check=False)
    for value in (1, 2):
        x += 1
        assert gpu.get(wf.segment_reduce(gpu.put(np.ones(2**22, "i2")), [0, 2**22])) == 2**22
        replays[0]()
        assert [gpu.get(it).tolist() for it in results] == [100_000 * value, [7 * value, 99_993 * value], [value] * 2]


def test_selections_are_captured_whatever_their_items(gpu):
    x, offsets, replays = gpu.put(np.zeros(2**21, "f4")), gpu.put([0, 7, 900, 30_000, 2**21]), []
    segments, rising = wf.Segments(offsets), np.arange(2**21, dtype="f4")
    with capture(gpu, replays):
        found = wf.topk(x, 9_000)[1], wf.median(x), wf.segment_topk(x, segments, 2)[0], wf.segment_median(x, segments)
    for items in rising, rising % 2, np.where(rising % 3 > 0, -np.inf, -rising):
        x[:] = gpu.put(items)
        replays[0]()
        parts = np.split(items, [7, 900, 30_000])
        expected = np.argsort(-items, stable=True)[:9_000], np.median(items)
        expected += [np.sort(it)[:-3:-1] for it in parts], [np.median(it) for it in parts]
        for ours, theirs in zip(found, expected, strict=True):
            np.testing.assert_array_equal(gpu.get(ours), theirs)


@pytest.mark.filterwarnings("ignore:The CUDA Graph is empty")
def test_a_check_under_capture_names_the_way_round(gpu):
    x, offsets = gpu.put(np.ones(9, "f4")), gpu.put([0, 9])
    with capture(gpu, []), pytest.raises(ValueError, match="check=False"):
        wf.segment_reduce(x, offsets)
    with capture(gpu, []), pytest.raises(ValueError, match="put them on the card before the capture"):
        wf.segment_reduce(x, [0, 9], check=False)


FIRST_CALL_UNDER_CAPTURE = """
import cupy, numpy, warpfold as wf
x, out = cupy.asarray(numpy.ones(99999, "f4")), cupy.empty((), "f4")
with cupy.cuda.Stream() as stream:
    stream.begin_capture(cupy.cuda.runtime.streamCaptureModeGlobal)
    wf.sum(x, out=out)
    stream.end_capture().launch()
    print(out.get())
"""


def test_a_second_process_compiles_nothing(tmp_path):
    Lib("cupy")
    files = []
    for _ in range(2):
        assert python("-c", FIRST_CALL_UNDER_CAPTURE, WARPFOLD_CACHE_DIR=str(tmp_path)) == "99999.0\n"
        files.append([(path, path.stat().st_ino, path.stat().st_mtime_ns) for path in tmp_path.iterdir()])
    assert len(files[0]) == 1
    assert files[0] == files[1]


IN_A_GREEN_CONTEXT = """
import torch, warpfold as wf
from torch.cuda.green_contexts import GreenContext

x, segments = torch.zeros(2**20, device="cuda"), wf.Segments(torch.tensor([0, 2**20], device="cuda"))
wf.sum(x).item()
green = GreenContext.create(num_sms=16, device_id=0)

def sums():
    torch.cuda._sleep(10**8)
    x.add_(1)
    results = wf.sum(x), wf.cumsum(x)[-1], wf.segment_reduce(x, segments)[0], wf.histogram(x, 1, (0.5, 9))[0][0]
    print(*(int(it) // 2**20 for it in results))

green.set_context()
sums()
green.pop_context()
sums()
torch.cuda.synchronize()
with torch.cuda.stream(green.Stream()):
    sums()
"""


def test_a_call_is_ordered_within_a_green_context():
    need("cuda", getattr(getattr(Lib("torch-cuda").module.cuda, "green_contexts", None), "SUPPORTED", False))
    assert python("-c", IN_A_GREEN_CONTEXT) == "1 1 1 1\n2 2 2 1\n3 3 3 1\n"
