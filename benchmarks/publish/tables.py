"""The generated regions of the pages. Each gives Markdown, or nothing if its run is missing."""

import statistics
from collections.abc import Iterable

from .. import scaling as scaled
from ..cliffs.workloads import FAMILIES, LEAST_SHARE, MOST_TIME
from ..primitives import PRIMITIVES
from ..runs import Result
from .charts import DEVICES, main_results
from .text import Runs, best_peer, device_name, duration, loses, measured, number, paragraph, percent, speedup, table
from .text import target as worded

# So many of a primitive's main rows are in its short table, for each device.
_SHORT = 2
# So many of a family's workloads are listed, by share and by slowdown.
_WORST = 5


def _devices(runs: Runs) -> list[str]:
    """The GPU, and then the CPU by its threads."""
    return sorted({device for device, _ in runs}, key=lambda it: (len(it), it))


def _raced(results: Iterable[Result]) -> list[Result]:
    return [it for it in results if it.best_peer]


def _held(results: Iterable[Result]) -> list[Result]:
    """The random workloads that have a target for their share."""
    return [it for it in results if f"{LEAST_SHARE:.0%}" in it.targets]


def _median_speedup(raced: list[Result]) -> str:
    return f"{number(statistics.median(1 / (it.slowdown or 1) for it in raced))}×" if raced else ""


def machines(runs: Runs) -> str:
    lines = []
    for run in (runs[it, "rows"] for it in _devices(runs) if (it, "rows") in runs):
        software = ", ".join(f"{name} {version}" for name, version in run.versions.items())
        lines.append([device_name(run.device), run.machine, software, f"{run.sample_ms or 20:g} ms", run.date])
    return table(["device", "machine", "software", "sample:", "date"], lines)


def headline(runs: Runs) -> str:
    """The README's figures."""
    sentences, gpu = [], measured(runs, "gpu")
    jobs = {"sum f32": "A sum of 2^28 floats", "ragged sum, power law": "a sum of very uneven segments of them"}
    jobs["cumsum f32"] = "their cumsum"
    if all(name in gpu for name in jobs):
        whole, ragged, scan = (f"{job} takes {duration(gpu[name].seconds)}" for name, job in jobs.items())
        shares = "{}, {} and {}".format(*(percent(gpu[name].share) for name in jobs))
        card = runs["gpu", "rows"].machine
        sentences.append(f"{whole} on the {card}, {ragged}, and {scan}. That is {shares} of the speed of its memory.")
    lines = []
    for device in _devices(runs):
        drawn = _raced(it for family in FAMILIES for it in measured(runs, device, family).values())
        for name, raced in (("fixed jobs", _raced(measured(runs, device).values())), ("random workloads", drawn)):
            if raced:
                counts = [str(len(raced)), _median_speedup(raced), str(sum(map(loses, raced)))]
                lines.append([f"{device_name(device)}: {name}", *counts])
    head = ["benchmark", "jobs with a peer:", "median speed-up over the best peer:", "a peer is over 3% faster in:"]
    return "\n\n".join(filter(None, [*map(paragraph, sentences), table(head, lines)]))


def tally(runs: Runs) -> str:
    """Counts each primitive's rows, on both devices."""

    def cells(device: str, key: str) -> list[str]:
        raced = _raced(it for it in measured(runs, device).values() if it.primitive == key)
        return [_median_speedup(raced), f"{sum(map(loses, raced))} of {len(raced)}" if raced else ""]

    lines = [[it.title, *(cell for device in DEVICES for cell in cells(device, key))] for key, it in PRIMITIVES.items()]
    head = ["rows", "GPU, median speed-up:", "a peer wins:", "CPU, median speed-up:", "a peer wins:"]
    return table(head, (line for line in lines if any(line[1:])))


def primitive(runs: Runs, key: str) -> str:
    """A chart and a short table."""
    lines = [
        [f"{device[:3].upper()}: {it.name}", duration(it.seconds), percent(it.share), best_peer(it), speedup(it)]
        for device in DEVICES
        for it in main_results(runs, device, key)[:_SHORT]
    ]
    chart = f"![{PRIMITIVES[key].title}: warpfold's times beside its best peer's](performance/charts/{key}.svg)"
    return f"{chart}\n\n{table(['row', 'warpfold:', 'share:', 'best peer', 'speed-up:'], lines)}" if lines else ""


def _full(results: Iterable[Result]) -> str:
    def line(it: Result) -> list[str]:
        if it.error:
            return [it.name, "**failed**", "", "", "", ""]
        peers = [f"{peer}: {duration(seconds) if seconds else 'wrong'}" for peer, seconds in it.peers.items()]
        shown = {name: is_met for name, is_met in it.targets.items() if name != "scratch" or not is_met}
        targets = [worded(name) if is_met else f"**{worded(name)}, missed**" for name, is_met in shown.items()]
        share = f"{it.share:.1%} of a {it.ceiling}" if it.share else ""
        return [it.name, duration(it.seconds), share, "; ".join(peers), speedup(it), "; ".join(targets)]

    lines, head = list(map(line, results)), ["row", "warpfold:", "share:", "beside", "speed-up:", "targets"]
    filled = [at for at in range(len(head)) if any(it[at] for it in lines)]
    return table([head[at] for at in filled], ([it[at] for at in filled] for it in lines))


def rows(runs: Runs, device: str, key: str | None = None) -> str:
    """Every row of a primitive, or of all."""
    run = runs.get((device, "rows"))
    return _full(it for it in run.results.values() if key in (None, it.primitive)) if run else ""


def sweep(runs: Runs) -> str:
    """The rows are named as in "cumsum float32, axis 1, length 8", and those of sums have only the type."""
    jobs: dict[str, list[tuple[float, int]]] = {}
    for name, result in measured(runs, "gpu", "sweep").items():
        job, axis, length = name.split(", ")
        job = f"{'' if ' ' in job else 'sum '}{job}, {'along rows' if axis == 'axis 1' else 'down columns'}"
        jobs.setdefault(job, []).append((result.share or 0, int(length.split()[1])))
    lines = (
        [
            job,
            str(len(it)),
            percent(statistics.median(share for share, _ in it)),
            percent(min(it)[0]),
            f"{min(it)[1]:,}",
        ]
        for job, it in jobs.items()
    )
    return table(["job", "lengths:", "median share:", "lowest share:", "at the length:"], lines)


def families(runs: Runs) -> str:
    """A summary of each family of random workloads."""
    lines = []
    for device, family in ((it, family) for it in _devices(runs) for family in FAMILIES if measured(runs, it, family)):
        results = measured(runs, device, family)
        seeds, raced = [int(name[1:].split()[0]) for name in runs[device, family].results], _raced(results.values())
        shares, behind = [it.share or 0 for it in _held(results.values())], [it.slowdown or 0 for it in raced]
        failed = f", **{len(seeds) - len(results)} failed**" if len(seeds) > len(results) else ""
        line = [device_name(device), family, f"{min(seeds)} to {max(seeds)}{failed}", _median_speedup(raced)]
        line.append(f"{sum(it > MOST_TIME for it in behind)} of {len(raced)}")
        under = [sum(it < least for it in shares) for least in (LEAST_SHARE, 0.4)]
        held = [percent(statistics.median(shares)), *(f"{it} of {len(shares)}" for it in under)] if shares else [""] * 3
        lines.append(line + held)
    peers = ["median speed-up:", f"over {MOST_TIME}× a peer's time:"]
    return table(["device", "family", "seeds", *peers, "median share:", "under 60%:", "under 40%:"], lines)


def worst(runs: Runs, device: str) -> str:
    """Of each family, the workloads that are furthest behind a peer, and those with the lowest shares."""
    shown: dict[str, Result] = {}
    for family in FAMILIES:
        results = measured(runs, device, family).values()
        behind = sorted((it for it in results if (it.slowdown or 0) > MOST_TIME), key=lambda it: -(it.slowdown or 0))
        low = sorted((it for it in _held(results) if (it.share or 0) < LEAST_SHARE), key=lambda it: it.share or 0)
        shown |= {it.name: it for it in (*behind[:_WORST], *low[:_WORST])}
    lines = (
        [
            f"seed {it.name[1:].replace(' ', ': ', 1)}",
            duration(it.seconds),
            percent(it.share),
            best_peer(it),
            speedup(it),
        ]
        for it in shown.values()
    )
    is_measured = any(measured(runs, device, family) for family in FAMILIES)
    listed = table(["workload", "warpfold:", "share:", "best peer", "speed-up:"], lines)
    return listed or ("No workload misses its aim." if is_measured else "")


def scaling(runs: Runs, device: str) -> str:
    if not (run := runs.get((device, "scaling"))):
        return ""
    (name, *figures), *lines = scaled.table(run)
    failed = [f"**Failed:** {it.name}." for it in run.results.values() if it.error]
    sizes = " to ".join(dict.fromkeys(it.split()[-2] for it in run.results))
    caption = f"From {sizes} items, on {run.machine}, on {run.date}:"
    return "\n\n".join([caption, table([name, *(f"{it}:" for it in figures)], lines), *failed])


def scratch(runs: Runs) -> str:
    """The row of each primitive that needs the most."""
    lines = []
    for key, group in PRIMITIVES.items():
        if held := [it for it in measured(runs, "gpu").values() if it.primitive == key and "scratch" in it.targets]:
            most, met = max(held, key=lambda it: it.memory or 0), sum(it.targets["scratch"] for it in held)
            lines.append([group.title, f"{met} of {len(held)}", number((most.memory or 0) / 1e6), most.name])
    return table(["rows", "within the target:", "the most, MB:", "in the row"], lines)


def soak(runs: Runs) -> str:
    if not (run := runs.get(("gpu", "soak"))):
        return ""
    lines = ([f"`{it.name}`", it.note or f"**failed:** {it.error}"] for it in run.results.values())
    return f"{run.machine}, on {run.date}:\n\n{table(['part', 'outcome'], lines)}"
