"""What a benchmark measures, and the JSON in which it is saved."""

import dataclasses
import datetime
import importlib.metadata
import json
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

LATEST = Path(__file__).parent / "results/runs.json"
# These contestants are other calls of warpfold's. They set a row's target, but are no peers.
BASELINES = {"built in", "uniform", "our sort", "our argsort", "two calls", "100 packed products", "a plain sum"}


@dataclass
class Result:
    name: str
    seconds: float = 0
    # A peer whose answer was wrong has no time.
    peers: dict[str, float | None] = field(default_factory=dict)
    # In GB/s, and as a part of the `ceiling`, which is a bare "read" or "copy".
    speed: float | None = None
    share: float | None = None
    ceiling: str = ""
    # The bytes of a row's scratch, or in the scaling of all that a call takes beyond its inputs.
    memory: int | None = None
    # Whether each is met.
    targets: dict[str, bool] = field(default_factory=dict)
    primitive: str = ""
    # The outcome of a part of the soak.
    note: str = ""
    # A row that failed has no figures.
    error: str = ""

    @property
    def best_peer(self) -> tuple[str, float] | None:
        """The fastest other library whose answer was right, and its seconds."""
        timed = [(peer, seconds) for peer, seconds in self.peers.items() if seconds and peer not in BASELINES]
        return min(timed, key=lambda it: it[1], default=None)

    @property
    def slowdown(self) -> float | None:
        """warpfold's time over the best peer's."""
        return self.seconds / self.best_peer[1] if self.best_peer else None

    @property
    def missed(self) -> list[str]:
        return [target for target, is_met in self.targets.items() if not is_met]


@dataclass
class Run:
    # "gpu", or "cpu-" and the number of threads.
    device: str
    # "rows", "sweep", "scaling", "soak", or a family of random workloads.
    kind: str
    machine: str
    versions: dict[str, str] = field(default_factory=dict)
    date: str = field(default_factory=lambda: datetime.date.today().isoformat())
    # The limit that --sample-ms set, if any.
    sample_ms: float | None = None
    results: dict[str, Result] = field(default_factory=dict)

    def add(self, result: Result) -> None:
        self.results[result.name] = result

    def status(self) -> int:
        """Prints the rows that failed, and gives the process's exit status."""
        failed = [it for it in self.results.values() if it.error]
        for result in failed:
            print(f"FAILED {result.name}: {result.error}", file=sys.stderr)
        return 1 if failed else 0


def failure(name: str, error: Exception) -> Result:
    return Result(name, error=f"{type(error).__name__}: {error}"[:300])


def versions(*packages: str) -> dict[str, str]:
    """Of those that are installed."""
    found = {it.name.lower(): it.version for it in importlib.metadata.distributions() if it.name}
    return {("PyTorch" if it == "torch" else it): found[it.lower()] for it in packages if it.lower() in found}


def merged(runs: Iterable[Run]) -> list[Run]:
    """Joins the runs of each device and kind. A later row replaces an earlier one of its name."""
    joined: dict[tuple[str, str], Run] = {}
    for run in runs:
        old = joined.get((run.device, run.kind), run)
        if old.machine != run.machine:
            raise SystemExit(f"Runs on {old.machine} and on {run.machine} cannot be joined: save them apart.")
        shortest = min(filter(None, (old.sample_ms, run.sample_ms)), default=None)
        joined[run.device, run.kind] = dataclasses.replace(run, sample_ms=shortest, results=old.results | run.results)
    return list(joined.values())


def load(path: Path) -> list[Run]:
    def run(results: list[dict[str, Any]], **head: Any) -> Run:
        return Run(**head, results={it["name"]: Result(**it) for it in results})

    return [run(**it) for it in json.loads(path.read_text("utf-8"))]


def _line(fields: dict[str, Any]) -> str:
    """Empty fields are left out, and numbers keep four digits."""

    def rounded(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: rounded(it) for key, it in value.items()}
        return float(f"{value:.4g}") if isinstance(value, float) else value

    filled = {key: it for key, it in fields.items() if it not in (None, "", {})}
    return json.dumps(rounded(filled), separators=(",", ":"))


def dumps(runs: Iterable[Run]) -> str:
    """Each row is a line."""

    def text(run: Run) -> str:
        rows = ",\n".join(_line(vars(it)) for it in run.results.values())
        return f'{_line(vars(run) | {"results": None})[:-1]},"results":[\n{rows}\n]}}'

    return "[" + ",\n".join(map(text, runs)) + "]\n"


class Log:
    """Adds a run to a file row by row, so that an interrupted run keeps its rows. The file keeps its other rows."""

    def __init__(self, path: Path, run: Run) -> None:
        self._path, self._run = path, run
        self._earlier = load(path) if path.exists() else []
        own = next(it for it in merged([*self._earlier, run]) if (it.device, it.kind) == (run.device, run.kind))
        self.done = {name for name, it in own.results.items() if not it.error}
        path.parent.mkdir(parents=True, exist_ok=True)

    def add(self, result: Result) -> None:
        self._run.add(result)
        draft = self._path.with_suffix(".part")
        draft.write_text(dumps(merged([*self._earlier, self._run])), "utf-8")
        draft.replace(self._path)
