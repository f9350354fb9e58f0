"""The cliff finder, on small workloads. Only its answers are tested, never its times."""

import numpy as np

from benchmarks.cliffs import ranking, workloads
from benchmarks.race import Result


def test_workloads_are_seeded_and_their_checks_tell_right_from_wrong():
    rows = workloads.rows(np, range(120), 1 << 19)
    assert list(rows) == list(workloads.rows(np, range(120), 1 << 19))
    assert len({name.split(",")[0].split(" ", 1)[1] for name in rows}) == 8
    for name, make in rows.items():
        row = make()
        found = row.ours()
        assert row.is_right(found), name
        assert not row.is_right(~found if found.dtype == bool else found * 2 + 1), name


def test_the_worst_come_first():
    def result(name, share, peer):
        return Result(name, 1.0, {"CuPy": peer, "wrong": None}, share, 1.0, targets={"60%": share >= 0.6})

    by_share, by_peer = ranking.report([result("a", 0.9, 0.5), result("b", 0.3, 2), result("c", 0.7, 1)]).split(
        "Of 3 that have"
    )
    assert "1 reach under 60%" in by_share and by_share.index("| b") < by_share.index("| c") < by_share.index("| a")
    assert "1 take over 1.1" in by_peer and by_peer.index("| a") < by_peer.index("| c") < by_peer.index("| b")
