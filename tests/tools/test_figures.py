"""The manual's figures are those of the stored runs, and the generator words them truly."""

import re
from xml.etree import ElementTree

import pytest

from benchmarks.primitives import PRIMITIVES, main_rows, primitive_of
from benchmarks.publish import charts, pages, shortfalls, tables
from benchmarks.publish.pages import ROOT
from benchmarks.runs import Result, Run


def run_of(*results, device="gpu", kind="rows"):
    for result in results:
        result.primitive = primitive_of(result.name)
    return Run(device, kind, "a card", results={it.name: it for it in results})


def runs_of(*results, kind="rows"):
    return {("gpu", kind): run_of(*results, kind=kind)}


def test_the_pages_and_the_charts_are_those_of_the_stored_runs():
    wanted = pages.generated(ROOT)
    stale = [it.name for it, text in wanted.items() if not it.exists() or it.read_text("utf-8") != text]
    assert not stale, "run python -m benchmarks.publish"
    assert set(ROOT.glob("docs/performance/charts/*")) <= set(wanted)


@pytest.mark.parametrize("device", charts.DEVICES)
def test_every_stored_row_is_on_its_page_and_every_main_row_is_stored(device):
    results = pages.stored(ROOT)[device, "rows"].results
    page = (ROOT / f"docs/performance/{device[:3]}.md").read_text("utf-8")
    assert [name for name in results if f"| {name} |" not in page] == []
    assert set(main_rows(device)) <= set(results)


def test_a_new_run_replaces_the_stored_one_of_its_kind_unless_it_is_merged(tmp_path):
    def seconds():
        return {name: it.seconds for run in pages.stored(tmp_path).values() for name, it in run.results.items()}

    pages.store(tmp_path, [run_of(Result("a", 1.23456), Result("b", 2)), run_of(Result("c", 3), kind="soak")], False)
    pages.store(tmp_path, [run_of(Result("b", 4))], True)
    assert seconds() == {"a": 1.235, "b": 4, "c": 3}
    pages.store(tmp_path, [run_of(Result("b", 5))], False)
    assert seconds() == {"b": 5, "c": 3}


def test_only_the_marked_regions_are_rewritten(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/performance.md").touch()
    page = "a\n<!-- figures: rows gpu sorts -->\n{}\n<!-- end -->\nb\n<!-- figures: soak -->\n{}\n<!-- end -->\n"
    (tmp_path / "README.md").write_text(page.format("old", "old"))
    pages.store(tmp_path, [run_of(Result("sort, a", 2e-3), Result("merge", 1))], False)
    rows = "| row | warpfold |\n| --- | --: |\n| sort, a | 2,000 µs |"
    missing = "This has not been measured on the current code."
    assert pages.generated(tmp_path)[tmp_path / "README.md"] == page.format(rows, missing)


def test_every_loss_miss_and_failure_is_listed():
    runs = runs_of(
        Result("partition, 50%", 1.04, {"CUB": 1, "CuPy": 2}),
        Result("level", 1.02, {"CUB": 1, "wrong": None}),
        Result("behind itself", 2, {"built in": 1}),
        Result("low", 1, share=0.5, targets={"85%": False}),
        Result("ahead", 1, {"CUB": 4}, targets={"9x any": False}),
        Result("broken", error="AssertionError"),
    )
    _, _, known, unknown = shortfalls.shortfalls(runs, "gpu").splitlines()
    assert known.startswith("| partition, 50%: **CUB is 1.04× as fast** | CUB reverses")
    assert unknown.split(" | ")[0].removeprefix("| ").split("<br>") == [
        "low: 50.0%, for a target of 85%",
        "ahead: 4.00×, for a target of 9× the fastest",
        "broken: it failed",
    ]
    assert tables.headline(runs).endswith("| GPU: fixed jobs | 3 | 0.98× | 1 |")


def test_a_familys_summary_counts_its_workloads():
    runs = runs_of(
        Result("#7 scan, a", 1, {"CuPy": 3}, share=0.3, targets={"60%": False}),
        Result("#8 scan, b", 2, {"CuPy": 1}, share=0.9, targets={"60%": True}),
        Result("#9 spmv, c", 1, {"CuPy": 2}, share=0.1),
        Result("#10 spmv, d", error="MemoryError"),
        kind="streaming",
    )
    assert tables.families(runs).endswith("| 7 to 10, **1 failed** | 2.00× | 1 of 3 | 60% | 1 of 2 | 1 of 2 |")
    assert re.findall(r"seed (\d+)", tables.worst(runs, "gpu")) == ["8", "7"]


def test_a_chart_has_a_bar_for_warpfold_and_one_for_the_best_peer():
    drawn = charts.charts(runs_of(Result(PRIMITIVES["sorts"].gpu[0], 1e-3, {"slow": 9e-3, "A & B": 4e-3})))
    assert set(drawn) == {"gpu", "sorts"}
    chart = ElementTree.fromstring(drawn["gpu"])
    _, ours, theirs = (float(it.get("width")) for it in chart.findall("{*}rect"))
    assert theirs == 4 * ours
    assert {"warpfold: 1,000 µs", "A & B: 4,000 µs"} <= {it.text for it in chart}
