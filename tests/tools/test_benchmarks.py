"""The benchmarks' tools, on small workloads. Only their answers are tested, never their times."""

import dataclasses
import json
import subprocess
import sys

import numpy as np
import pytest
from support.libraries import need
from support.processes import ROOT

from benchmarks import cases, chart
from benchmarks.cliffs import ranking, workloads
from benchmarks.gpu import cub
from benchmarks.race import Result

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
        return Result(name, 1.0, {"CuPy": peer, "wrong": None}, share, 1.0, targets={"60%": share >= 0.6})

    by_share, by_peer = ranking.report([result("a", 0.9, 0.5), result("b", 0.3, 2), result("c", 0.7, 1)]).split(
        "Of 3 that have"
    )
    assert "1 reach under 60%" in by_share and by_share.index("| b") < by_share.index("| c") < by_share.index("| a")
    assert "1 take over 1.1" in by_peer and by_peer.index("| a") < by_peer.index("| c") < by_peer.index("| b")


def test_each_familys_case_tells_right_from_wrong():
    own = cases.cases(np, 5_000)
    assert cases.run_all(own) == 9
    for name, case in own.items():
        with pytest.raises(AssertionError, match=name):
            cases.run_all({name: case._replace(answer=case.answer + 1)})


def test_the_chart_has_each_contestants_speed_by_mean_length(tmp_path):
    results = [
        Result("ragged sum, 0..8", 2.0, {"CUB": 8.0, "PyTorch": None}, 4e9, 5e9),
        Result("ragged sum, 0..2^11", 1.0, {"CUB": 0.5}, 3e9, 5e9),
        Result("ragged sum, power law", 1.0, {"CUB": 0.5}, 3e9, 5e9),
    ]
    rows = [dataclasses.asdict(it) for it in results]
    assert chart.speeds(rows) == {"warpfold": {4: 4, 1024: 3}, "CUB": {4: 1, 1024: 6}}
    (saved := tmp_path / "run.json").write_text(json.dumps({"a CPU": [], "Some card, CuPy 14": rows}))
    command = [sys.executable, "-m", "benchmarks.chart", "--json", saved, "--out", tmp_path / "chart.svg"]
    subprocess.run(command, cwd=ROOT, check=True)
    assert "floats, Some card<" in (tmp_path / "chart.svg").read_text()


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
