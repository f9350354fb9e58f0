"""The C interface, as it is installed."""

import os
import re
import subprocess
from ctypes import c_double, c_int64

import numpy as np
import pytest
import scipy.sparse
from support.c_library import Csr, Library, List, Refused
from support.libraries import Lib
from support.processes import EXAMPLES

NONE = List()
RNG = np.random.default_rng(0)
X = RNG.integers(-99, 99, 120_000).astype("f4")
OFFSETS = np.unique([5, *RNG.integers(5, len(X), 900)]).astype("i4")
PARTS = np.split(X, OFFSETS)[1:-1]

PRINTED = """\
least: -8.5 at 3
sums of three: 14 -3.5
greatest of each segment: 6 4
sums of ranges: -3.5 5.5
sum before the last: 9.5
even bins: 1 1 4
bins between edges: 1 3 2
product: 65 418
refused: op is 7, which names no operator
"""


@pytest.fixture(params=["numpy", "cupy"])
def c(request, prefix):
    return Library(prefix, Lib(request.param))


@pytest.fixture(params=["managed", "exact", "exact and unchecked"])
def run(request, c):
    """Makes a call, with any workspace just large enough, misaligned, and between guards."""

    def run(name, *arguments):
        if request.param == "managed":
            return c.call(name, c.queue(), *arguments)
        flags = c.ids["unchecked"] * request.param.endswith("unchecked")
        needed = c.needed(name, *arguments, flags=flags)
        room = c.lib.put(np.full(needed + 64, 0x7B, "u1"))
        c.call(name, c.queue(workspace=c.list(room).data + 33, workspace_bytes=needed, flags=flags), *arguments)
        assert (np.delete(c.lib.get(room), np.s_[33 : 33 + needed]) == 0x7B).all()

    return run


def assert_gives(c, expected, call):
    """`call` is given an output for each array that is expected."""
    expected = [np.ravel(it) for it in expected]
    outs = [c.lib.put(np.ones_like(it)) for it in expected]
    call(*outs)
    for out, wanted in zip(outs, expected, strict=True):
        np.testing.assert_allclose(c.lib.get(out), wanted, 1e-6)


@pytest.mark.parametrize("op", ["sum", "prod", "min", "max", "argmin", "argmax", "any", "all", "mean", "var", "std"])
def test_each_operator_has_its_id(c, op):
    x = np.array([3, 200, 1, 0, 7], "u1") + (op == "prod")
    assert_gives(c, [getattr(x, op)()], lambda out: c.call("reduce", c.queue(), op, c.lib.put(x), None, out, NONE))


@pytest.mark.parametrize(("op", "expected"), [("first", 3), ("last", 7)])
def test_first_and_last_have_their_ids(c, op, expected):
    x = c.lib.put(np.array([3, 200, 7], "u1"))
    assert_gives(c, [np.uint8(expected)], lambda out: c.call("reduce", c.queue(), op, x, None, out, NONE))


@pytest.mark.parametrize("dtype", ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"])
def test_each_type_has_its_id(c, dtype):
    x = np.array([3, -2, 0]).astype(dtype)
    assert_gives(c, [x.max()], lambda out: c.call("reduce", c.queue(), "max", c.lib.put(x), None, out, NONE))


@pytest.mark.parametrize("total", [np.uint8(45), np.int64(301), np.float32(301)])
def test_the_type_of_out_casts_the_items(c, total):
    x, one = c.lib.put(np.array([200, 100], "u1")), type(total)(1)
    assert_gives(c, [total], lambda out: c.call("reduce", c.queue(), "sum", x, one, out, NONE))


def test_reductions_give_numpys_answers(c, run):
    x, offsets, cube = c.lib.put(X), c.lib.put(OFFSETS), X.reshape(4, 10_000, 3)
    assert_gives(c, [X.argmax(), X.max()], lambda *outs: run("reduce", "argmax", x, None, *outs))
    sizes = [c_int64(it) for it in cube.shape]
    assert_gives(c, [cube.argmin(1), cube.min(1)], lambda *outs: run("reduce_fixed", "argmin", x, *sizes, None, *outs))
    least = [[it.argmin() for it in PARTS], [it.min() for it in PARTS]]
    assert_gives(c, least, lambda *outs: run("reduce_segments", "argmin", x, offsets, None, *outs))
    begins, ends = c.lib.put(OFFSETS[-2::-1].astype("u8")), c.lib.put(OFFSETS[:0:-1].astype("u8"))
    sums = [it.sum() + np.float32(2) for it in PARTS[::-1]]
    assert_gives(c, [sums], lambda out: run("reduce_ranges", "sum", x, begins, ends, np.float32(2), out, NONE))


def test_sorts_give_numpys_answers(c, run):
    x, offsets, places = c.lib.put(X), c.lib.put(np.array([0, *OFFSETS, len(X)])), np.arange(len(X))
    assert_gives(c, [np.sort(X)[::-1]], lambda out: run("sort", x, NONE, "descending", out))
    orders = np.concatenate([np.argsort(it, stable=True) for it in np.split(X, OFFSETS)])
    assert_gives(c, [orders], lambda out: run("argsort", x, offsets, 0, out))
    values = c.lib.put(places)
    run("sort_by_key", x, values, NONE, 0, x, values)
    np.testing.assert_array_equal(c.lib.get(values), np.argsort(X, stable=True))
    with pytest.raises(Refused, match="out_values must be of type int64, not float32"):
        run("sort_by_key", x, values, NONE, 0, x, c.lib.put(X))


def test_scans_give_numpys_answers(c, run):
    x, offsets = c.lib.put(X), c.lib.put(np.array([0, *OFFSETS, len(X)]))
    assert_gives(c, [X.cumsum() - X + 1], lambda out: run("scan", "sum", x, NONE, "exclusive", np.float32(1), out))
    greatest = np.concatenate([np.maximum.accumulate(it[::-1])[::-1] for it in np.split(X, OFFSETS)])
    assert_gives(c, [greatest], lambda out: run("scan", "max", x, offsets, "reverse", None, out))
    run("scan", "sum", x, NONE, 0, None, x)
    np.testing.assert_array_equal(c.lib.get(x), X.cumsum())


@pytest.mark.parametrize("dtype", ["f4", "f2", "i1"])
def test_histograms_give_numpys_answers(c, run, dtype):
    samples, edges, ends = X.astype(dtype), np.array([-50.5, -3, 0, 0, 1, 2, 80]), (c_double(-64), c_double(64))
    x, weights, bins = c.lib.put(samples), c.lib.put(X), c.lib.put(edges)
    for given, weighed in [(NONE, None), (weights, X)]:
        even = np.histogram(samples.astype("f4"), 128, (-64, 64), weights=weighed)[0]
        assert_gives(c, [even], lambda out, given=given: run("histogram_even", x, given, *ends, out))
        between = np.histogram(samples, edges, weights=None if weighed is None else X.astype("f8"))[0].astype(
            even.dtype
        )
        assert_gives(c, [between], lambda out, given=given: run("histogram_edges", x, given, bins, out))


def test_products_give_scipys_answers(c, run):
    a = scipy.sparse.random_array((900, 700), density=0.05, format="csr", random_state=0)
    lists, x = [c.lib.put(it) for it in (a.indptr, a.indices, a.data)], np.arange(700, dtype="f4")
    matrix, scales = Csr(900, 700, *map(c.list, lists)), (np.float64(2), np.float64(-3))
    assert_gives(c, [2 * a @ x - 3], lambda out: run("spmv", "plus_times", matrix, c.lib.put(x), *scales, out))
    matrix.data, last = NONE, np.maximum.reduceat(x[a.indices], a.indptr[:-1])
    assert_gives(c, [last], lambda out: run("spmv", "max_times", matrix, c.lib.put(x), None, None, out))


def test_unchecked_nonsense_touches_nothing_else(c):
    queue, x = c.queue(flags=c.ids["unchecked"]), c.lib.put(X)
    for seed in range(4):
        rng, guarded = np.random.default_rng(seed), c.lib.put(np.full(320, 7))
        edges = c.lib.put(rng.choice([np.nan, np.inf, -np.inf, *range(-99, 99)], 301))
        c.call("histogram_edges", queue, x, NONE, edges, guarded[10:310])
        offsets = c.lib.put(rng.integers(-9_999, 2 * len(X), 301))
        c.call("reduce_segments", queue, "argmax", x, offsets, None, guarded[10:310], NONE)
        assert (np.delete(c.lib.get(guarded), np.s_[10:310]) == 7).all()


def test_bad_calls_give_a_status_and_a_message_and_write_nothing(c):
    x, out, falling = c.lib.put(X), c.lib.put(np.ones(1, "f4")), c.lib.put(np.array([5, 2]))
    address, f32, huge = c.list(x).data, c.ids["f32"], c_int64(2**62)
    plain, waves = ("sum", x, None, out, NONE), c.lib.put(np.array([1 + 5j, 1 - 5j]))
    cases = [
        ("value: queue is null", "reduce", None, *plain),
        ("value: device_type is 0", "reduce", c.queue(device_type=0), *plain),
        ("value: device_id must not be negative", "reduce", c.queue(device_id=-1), *plain),
        ("device: ", "reduce", c.queue(device_type=c.ids["cuda"], device_id=99), *plain),
        ("value: the queue's flags are 0x2", "reduce", c.queue(flags=2), *plain),
        ("value: workspace is null", "reduce", c.queue(workspace_bytes=9), *plain),
        *(
            (message, name, c.queue(), *arguments)
            for message, name, *arguments in [
                ("value: op is 12, which names no operator", "reduce", f32, *plain[1:]),
                ("value: x is null, but its count is 3", "reduce", "sum", List(None, f32, 3), *plain[2:]),
                ("value: out is null", "reduce", "sum", x, None, List(None, f32, 1), NONE),
                ("value: the dtype of x is 99", "reduce", "sum", List(address, 99, 3), *plain[2:]),
                ("value: the count of x must not be negative", "reduce", "sum", List(address, f32, -3), *plain[2:]),
                ("value: x cannot hold", "reduce", "sum", List(address, f32, 2**62), *plain[2:]),
                ("value: x holds float32 items that are not", "reduce", "sum", List(address + 1, f32, 3), *plain[2:]),
                ("value: min of no items has no answer", "reduce", "min", List(None, f32, 0), *plain[2:]),
                ("type: argmax of float32 gives int64, but out is of float32", "reduce", "argmax", *plain[1:]),
                ("value: values is for argmin and argmax", "reduce", *plain[:-1], out),
                ("value: values overlaps x", "reduce", "argmax", x, None, falling[:1], x[:1]),
                ("value: values holds", "reduce", "argmax", x, None, falling[:1], List(address + 1, f32, 1)),
                ("type: var of complex128 gives float64, but out is of float32", "reduce", "var", waves, *plain[2:]),
                ("value: the count of out must be 1, not 120000", "reduce", "sum", x, None, x, NONE),
                ("value: out overlaps x", "reduce", "sum", x, None, x[:1], NONE),
                ("value: the count of x must be", "reduce_fixed", "sum", x, huge, huge, huge, *plain[2:]),
                ("value: offsets must not decrease", "reduce_segments", "sum", x, falling, *plain[2:]),
                ("value: .*ends", "reduce_ranges", "sum", x, falling[:1], falling[1:], *plain[2:]),
                ("value: the scan's flags are 0x1", "scan", "sum", x, NONE, "unchecked", None, x),
                ("value: range must not decrease", "histogram_even", x, x, c_double(1), c_double(0), out),
                ("value: edges must not decrease", "histogram_edges", x, x, falling, out),
                ("value: semiring is 101", "spmv", "sum", Csr(1, len(X), *[c.list(falling)] * 2), x, None, None, out),
            ]
        ),
    ]
    for message, *call in cases:
        with pytest.raises(Refused, match=f"^error_{message}"):
            c.call(*call)
    assert c.lib.get(out) == 1 and (c.lib.get(x) == X).all()


def test_asking_for_the_workspace_checks_the_types_of_outputs(c):
    x, index, values = (c.lib.put(np.ones(count, dtype)) for count, dtype in [(8, "f4"), (1, "i8"), (1, "f8")])
    with pytest.raises(Refused, match=r"^error_type: values must be of type float32, not float64"):
        c.needed("reduce", "argmin", x, None, index, values)


def test_a_small_workspace_is_refused(prefix):
    c = Library(prefix, Lib("cupy"))
    x, out, counts = c.lib.put(X.astype("f2")), c.lib.put(np.ones(1, "f2")), c.lib.put(np.ones(500, "i8"))
    for call in [("reduce", "sum", x, None, out, NONE), ("histogram_even", x, NONE, c_double(0), c_double(9), counts)]:
        needed = c.needed(*call)
        room = c.lib.put(np.zeros(needed, "u1"))
        with pytest.raises(Refused, match=f"^error_value: the workspace has {needed - 1} bytes, .* needs {needed}"):
            c.call(call[0], c.queue(workspace=room.data.ptr, workspace_bytes=needed - 1), *call[1:])
    assert c.lib.get(out) == 1 and (c.lib.get(counts) == 1).all()


def output_of(*command, **environment):
    return subprocess.check_output(command, text=True, env=os.environ | environment)


def flags_of(prefix):
    return output_of("pkg-config", "--cflags", "--libs", "warpfold", PKG_CONFIG_PATH=f"{prefix}/lib/pkgconfig").split()


def compile_and_run(source, prefix, folder):
    strict = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    output_of("cc", *strict, source, *flags_of(prefix), "-o", folder / "example")
    return output_of(folder / "example", LD_LIBRARY_PATH=f"{prefix}/lib")


def test_the_example_builds_with_pkg_config(prefix, tmp_path):
    assert compile_and_run(EXAMPLES / "c/primitives.c", prefix, tmp_path) == PRINTED


def test_the_header_describes_each_parameter_and_its_examples_hold(prefix, tmp_path):
    header = (prefix / "include/warpfold.h").read_text()
    functions = re.findall(r"((?://.*\n)+)\w[\w *]*?(warpfold_\w+)\(([^)]*)\);", header)
    exported = re.findall(r" T (warpfold_\w+)", output_of("nm", "--dynamic", prefix / "lib/libwarpfold.so"))
    assert sorted(name for _, name, _ in functions) == sorted(exported)
    for comment, name, parameters in functions:
        text, _, example = comment.partition("```c")
        assert f"{name}(" in example
        assert set(re.findall(r"(\w+)(?:,|$)", parameters)) - {"queue", "void"} <= set(re.findall(r"`(\w+)`", text))

    definitions, *examples = re.findall(r"```c\n(.*?)```", re.sub(r"(?m)^// ?", "", header), re.DOTALL)
    blocks = "".join(f"{{\n{it}}}\n" for it in examples)
    (tmp_path / "examples.c").write_text(f"{definitions}int main(void) {{\n{blocks}}}\n")
    assert compile_and_run(tmp_path / "examples.c", prefix, tmp_path) == ""


def test_the_example_builds_with_cmake_shared_and_static(prefix, tmp_path):
    output_of("cmake", "-S", EXAMPLES / "c", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", tmp_path)
    assert output_of(tmp_path / "primitives") == output_of(tmp_path / "primitives_static") == PRINTED
    assert "libwarpfold" not in output_of("ldd", tmp_path / "primitives_static")


@pytest.fixture(scope="module")
def graph_example(prefix, nvcc, tmp_path_factory):
    path, flags = tmp_path_factory.mktemp("c") / "graph", [f"-I{prefix}/include", f"-L{prefix}/lib", "-lwarpfold"]
    output_of(*nvcc, "-std=c++17", EXAMPLES / "c/graph.cu", *flags, "-o", path)
    return path


def test_the_cuda_example_links_with_the_shared_library(graph_example):
    assert "libwarpfold.so.0" in output_of("ldd", graph_example)


def test_the_cuda_example_replays_its_graph(graph_example, prefix):
    Lib("cupy")
    libraries = os.pathsep.join([f"{prefix}/lib", *filter(None, [os.environ.get("LD_LIBRARY_PATH")])])
    assert "replay 3 is right" in output_of(graph_example, LD_LIBRARY_PATH=libraries)
