"""Dask's workers as processes, which die, run short of memory, and lack the caller's script."""

import os
import signal
import subprocess
import sys

import numpy as np
from support.libraries import module
from support.processes import cluster_client

import warpfold as wf


def pids(client):
    return set(client.run(os.getpid).values())


def test_results_are_the_same_when_a_worker_is_killed_part_way(tmp_path):
    da, rng = module("dask.array"), np.random.default_rng(0)
    x = (rng.normal(size=300_000) * 2.0 ** rng.integers(-30, 30, 300_000)).astype("f4")
    offsets, marker = np.sort(rng.integers(0, len(x), 25)), tmp_path / "killed"

    def die_once(chunk, block_id=None):
        if block_id == (20,) and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return chunk

    def calls(x, offsets):
        return (
            wf.reduce(x, "reproducible_sum"),
            wf.segment_reduce(x, offsets, "reproducible_sum"),
            wf.segment_scan(x, offsets, "reproducible_sum"),
            wf.argmax(x),
            wf.histogram(x, 9)[0],
        )

    lazy = da.from_array(x, 7_001).map_blocks(die_once, meta=x[:0])
    with cluster_client() as client:
        before, found = pids(client), client.compute(calls(lazy, da.from_array(offsets, 7)), sync=True)
        assert marker.exists() and not before <= pids(client)
    assert [it.tobytes() for it in found] == [it.tobytes() for it in calls(x, offsets)]


def test_data_may_be_four_times_the_workers_memory():
    da, limit, chunk, length = module("dask.array"), 320 << 20, 1 << 20, 1_000_003
    count = 4 * 2 * limit // 8
    x, offsets = da.arange(count, chunks=chunk, dtype="i8"), np.arange(0, count, length)
    triangle = offsets * (offsets - 1) // 2
    cases = [
        (wf.reduce(x, ("sum", "argmax")), (count * (count - 1) // 2, count - 1)),
        ([wf.segment_reduce(x, da.from_array(offsets, 100))], [np.diff(triangle)]),
        ([wf.cumsum(x)[length - 1 :: length]], [triangle[1:]]),
        (wf.histogram(x, 4, (0, count))[:1], [[count // 4] * 4]),
    ]
    with cluster_client(memory_limit=limit) as client:
        before = pids(client)
        assert x.nbytes == 4 * sum(it["memory_limit"] for it in client.scheduler_info()["workers"].values())
        for lazy, expected in cases:
            # Workers that pause for want of memory may never go on.
            np.testing.assert_array_equal([it.result(timeout=200) for it in client.compute(lazy)], expected)
        assert pids(client) == before


def test_the_median_and_the_top_100_of_four_times_the_memory_survive_a_killed_worker(tmp_path):
    da, limit, chunk = module("dask.array"), 224 << 20, 1 << 20
    chunks = 4 * 2 * limit // (8 * chunk)
    count, rng = chunks * chunk, np.random.default_rng(0)
    starts, doomed = rng.permutation(chunks).tolist(), chunks // 5

    def make(block_id):
        """The chunks interleave the numbers under `count`, so that each has a part in both answers."""
        with open(tmp_path / "made", "ab", buffering=0) as made:
            made.write(b".")
            is_doomed = made.tell() == doomed
        if is_doomed:
            os.kill(os.getpid(), signal.SIGKILL)
        return np.arange(starts[block_id[0]], count, chunks, dtype="f8")

    x = da.map_blocks(make, chunks=((chunk,) * chunks,), meta=np.empty(0))
    # Python itself takes half of so small a limit, so workers must spill early.
    spilling = {"distributed.worker.memory.target": 0.1, "distributed.worker.memory.pause": False}
    with module("dask").config.set(spilling), cluster_client(memory_limit=limit) as client:
        before = pids(client)
        assert x.nbytes == 4 * sum(it["memory_limit"] for it in client.scheduler_info()["workers"].values())
        median, values, indices = (it.result(timeout=200) for it in client.compute([wf.median(x), *wf.topk(x, 100)]))
        assert len(before - pids(client)) == 1
    assert median == (count - 1) / 2 and values.tolist() == list(range(count - 1, count - 101, -1))
    assert indices.tolist() == [(starts.index(chunks - 1 - it) + 1) * chunk - 1 for it in range(100)]


SCRIPT = """
if __name__ == "__main__":
    import pickle
    import dask.array as da, distributed, warpfold as wf

    @wf.operator(identity=0, commutative=True)
    def either(left, right):
        return left | right

    @wf.operator(identity=0)
    def nested(left, right):
        return either(left, right)

    assert pickle.loads(pickle.dumps(either))(1, 2) == 3
    with distributed.Client(n_workers=1, host="127.0.0.1", dashboard_address=None):
        print(wf.reduce(da.arange(4, chunks=1), nested, map=lambda x: either(1 << x, 64)).compute())
"""


def test_the_operators_of_a_script_reach_workers_that_lack_them(tmp_path):
    module("distributed")
    (script := tmp_path / "script.py").write_text(SCRIPT)
    finished = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=200)
    assert finished.stdout == "79\n", finished.stderr
