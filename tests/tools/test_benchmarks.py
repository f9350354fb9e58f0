"""The benchmarks' tools, on small workloads. Only their answers are tested, never their times."""

import sys
import time

import numpy as np
import pytest
from support.libraries import need

from benchmarks import __main__ as command
from benchmarks import cases, primitives, runs, scaling
from benchmarks.cliffs import ranking, workloads
from benchmarks.gpu import cub
from benchmarks.race import Row, Suite, race
from benchmarks.runs import Result, Run

SIZES = 1 << 19, 1 << 22


def test_workloads_are_seeded_and_their_checks_tell_right_from_wrong():
    rows = workloads.rows(np, range(120), SIZES)
    assert list(rows) == list(workloads.rows(np, range(120), SIZES))
    assert len({name.split(",")[0].split(" ", 1)[1] for name in rows}) == 8
    for name, make in rows.items():
        row = make()
        found = row.ours()
        assert row.is_right(found), name
        assert not row.is_right(~found if found.dtype == bool else found * 2 + 1), name


def test_a_seed_keeps_its_workload():
    assert list(workloads.rows(np, range(298, 300))) == [
        "#298 reduce axes, int16, 1.57 MiB, shifted by 3, max, [43, 256, 74], dense, axes [2]",
        "#299 reduce, complex64, 3.76 MiB, mean",
    ]


def test_sort_workloads_have_peers_that_agree_and_checks_that_see_one_swap():
    rows = workloads.rows(np, range(60), (1 << 14, 1 << 16), "sorts")
    assert len({name.split(",")[0].split(" ", 1)[1] for name in rows}) == 5
    for name, make in rows.items():
        row = make()
        found = row.ours()
        assert row.is_right(found) and row.share is None, name
        assert row.peers and all(row.is_right(peer()) for peer in row.peers.values()), name
        last = (found[-1] if isinstance(found, tuple) else found).reshape(-1)
        places = [0, np.argmax(last != last[0])]
        last[places] = last[places[::-1]]
        assert not row.is_right(found), name


@pytest.mark.parametrize(("family", "jobs"), [("filters", 6), ("groups", 3), ("selections", 2)])
def test_other_workloads_have_peers_that_agree_and_checks_that_see_a_change(family, jobs):
    rows = workloads.rows(np, range(60), (1 << 14, 1 << 16), family)
    assert len({name.split(",")[0].split(" ", 1)[1] for name in rows}) == jobs
    for name, make in rows.items():
        row = make()
        found = row.ours()
        assert row.is_right(found) and row.peers and all(row.is_right(peer()) for peer in row.peers.values()), name
        last = (found[-1] if isinstance(found, tuple) else found).reshape(-1)
        last[:1] = last[:1] == 0
        assert not (last.size and row.is_right(found)), name


def test_the_worst_come_first():
    def result(name, share, peer):
        return Result(name, 1.0, {"CuPy": peer, "wrong": None}, share=share, targets={"60%": share >= 0.6})

    by_share, by_peer = ranking.report([result("a", 0.9, 0.5), result("b", 0.3, 2), result("c", 0.7, 1)]).split(
        "Of 3 that have"
    )
    assert "1 reach under 60%" in by_share and by_share.index("| b") < by_share.index("| c") < by_share.index("| a")
    assert "1 take over 1.1" in by_peer and by_peer.index("| a") < by_peer.index("| c") < by_peer.index("| b")


def test_each_familys_case_tells_right_from_wrong():
    own = cases.cases(np, 5_000)
    assert cases.run_all(own) == len(own)
    for name, case in own.items():
        with pytest.raises(AssertionError, match=name):
            case.check(name, case.call() + 1)


def test_hostile_calls_end():
    assert cases.run_hostile(np) > 0


def test_the_scaling_saves_both_sizes_of_each_call(tmp_path, monkeypatch):
    need("Linux", sys.platform == "linux")
    monkeypatch.setattr(sys, "argv", ["scaling", "--count", "5000", "--json", str(tmp_path / "runs.json")])
    monkeypatch.setattr(scaling.wf, "set_num_threads", lambda _: None)
    assert scaling.main() == 0
    (run,) = runs.load(tmp_path / "runs.json")
    assert [line[0] for line in scaling.table(run)[1:]] == list(cases.cases(np, 500))


def suite_of(rows, **options):
    """Every call takes a millisecond by its clock."""
    return Suite("cpu-2", "a CPU", {"NumPy": "2"}, rows, lambda _, repeats: repeats / 1e3, {}, **options)


def test_a_run_goes_on_past_a_wrong_row_and_resumes_with_it_alone(tmp_path, monkeypatch):
    answers, made = {"sort, a": 1, "cumsum b": 0, "merge": 1}, []

    def row(name):
        made.append(name)
        return Row(lambda: answers[name], bool, {"NumPy": lambda: 1, "wrong": lambda: 0}, speedups={"any": 2})

    def run(*options):
        monkeypatch.setattr(sys, "argv", ["benchmarks", "--device", "cpu", "--json", str(path), *options])
        return command.main(), runs.load(path)[0].results

    path = tmp_path / "runs.json"
    monkeypatch.setattr(command, "cpu_suite", lambda _: suite_of({it: lambda it=it: row(it) for it in answers}))
    status, results = run()
    assert status == 1 and [bool(it.error) for it in results.values()] == [False, True, False]
    assert results["merge"] == Result(
        "merge", 1e-3, {"NumPy": 1e-3, "wrong": None}, targets={"2x any": False}, primitive="searches"
    )
    answers["cumsum b"] = 1
    status, results = run("--resume")
    assert status == 0 and list(results) == list(answers) and made[3:] == ["cumsum b"]
    assert run("--only", "sort") == (0, results) and made[4:] == ["sort, a"]


def test_runs_of_two_machines_are_not_joined():
    with pytest.raises(SystemExit, match="H100 and on H200"):
        runs.merged([Run("gpu", "rows", "H100"), Run("gpu", "rows", "H200")])


def test_a_slow_peer_is_called_once_unless_it_compiles(monkeypatch):
    calls = []
    monkeypatch.setattr(time, "perf_counter", lambda: 5.0 * len(calls))
    row = Row(lambda: 1, bool, {it: lambda it=it: calls.append(it) or 1 for it in ("Polars", "Numba")})
    assert race("a", row, suite_of({}, is_ready=lambda peer: peer != "Numba")).peers == {"Polars": 5, "Numba": 1e-3}
    assert calls == ["Polars", "Numba"]


def test_each_main_row_belongs_to_its_primitive():
    for key, primitive in primitives.PRIMITIVES.items():
        assert all(primitives.primitive_of(name) == key for name in (*primitive.gpu, *primitive.cpu)), key


def test_a_toolkit_whose_cub_is_too_old_leaves_that_peer_out(tmp_path, monkeypatch, capsys):
    (nvcc := tmp_path / "nvcc").write_text('#!/bin/sh\n[ "$1" = -E ] && echo 300001\n')
    nvcc.chmod(0o755)
    monkeypatch.setattr(cub, "find_nvcc", lambda: [str(nvcc)])
    assert cub.build("1") is None
    assert "needs nvcc and CUB 3.5: pip install --upgrade --group cub" in capsys.readouterr().err


def test_the_wheels_cub_is_recent_enough(nvcc):
    need("nvcc", "nvidia/cu13" in nvcc[0])
    assert cub.cub_version(nvcc) >= max(cub.SOURCES.values())


def test_the_small_calls_checks_tell_right_from_wrong(torch):
    from benchmarks import small

    for name, make in small.rows("cpu").items():
        if "2^20" not in name:
            row = make()
            found = row.ours()
            assert row.is_right(found), name
            assert all((row.is_peer_right or row.is_right)(peer()) for peer in row.peers.values()), name
            wrong = tuple(2 * it + 1 for it in found) if isinstance(found, tuple) else 2 * found + 1
            assert not row.is_right(wrong), name
