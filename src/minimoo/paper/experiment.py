"""Cached, parallel execution of an experiment's runs, and its output files."""

import re
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed

from minimoo.data import Fingerprint
from minimoo.methods import Method
from minimoo.paper.presets import ExperimentPreset
from minimoo.paper.result_cache import ResultCache
from minimoo.report.chart import Chart
from minimoo.report.tables import write_csv
from minimoo.validation import get_label

# The cache directory of each run function. Existing caches use these names, so they are fixed.
CACHE_DIRECTORIES = {
    "run_with_snapshots": "followed",
    "run_on_small_sample": "on_few_rows",
    "run_per_budget": "budgeted",
    "record_correlations": "correlations",
    "tune_network": "trained",
}


@dataclass(frozen=True)
class Run:
    """A call whose result is cached under a hash of `arguments` and `version`."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    version: str = ""  # identifies the user's code, if the run executes any

    @property
    def key(self) -> tuple[str, str]:
        digest = Fingerprint([get_label(argument) for argument in self.arguments], self.version)
        return CACHE_DIRECTORIES[self.function.__name__], f"{self.arguments[0]}-{str(digest)[:16]}"


@dataclass(frozen=True)
class ExperimentRunner:
    """The settings and the output directory that all experiments share."""

    output_directory: Path
    preset: ExperimentPreset
    seed: int = 0
    workers: int | None = None
    data_directory: Path | None = None
    user_methods: Mapping[str, Method[Any]] = field(default_factory=dict)
    user_code_version: str = ""
    on_progress: Callable[[int, int], None] = lambda completed_count, total_count: None

    def execute_runs[Key: Hashable](self, runs: Mapping[Key, Run]) -> dict[Key, Any]:
        """Return the result of each run, computing the uncached ones in parallel."""
        cache = ResultCache(self.output_directory / "runs")
        missing = {run.key: run for run in runs.values() if not cache.get_path(*run.key).exists()}
        compute = delayed(cache.get_or_compute)
        calls = (compute(key, run.function, *run.arguments) for key, run in missing.items())
        results = Parallel(self.workers, return_as="generator_unordered", batch_size=1)(calls)
        for completed_count, _ in enumerate(results, 1):
            self.on_progress(completed_count, len(missing))
        return {key: cache.read_result(*run.key) for key, run in runs.items()}

    def get_seeds(self, count: int) -> range:
        return range(self.seed, self.seed + count)

    def get_code_version(self, method_name: str) -> str:
        """Return the `Run.version` of a method, which is "" for built-in methods."""
        return self.user_code_version if method_name in self.user_methods else ""

    def save_figure(self, name: str, title: str, chart: Chart) -> str:
        """Write `name`.png and return the Markdown that embeds it."""
        chart.save(self.output_directory / f"{name}.png")
        return f"![{title}]({name}.png)"

    def save_csv(self, name: str, records: Sequence[Mapping[str, Any]]) -> None:
        columns = {column: [record[column] for record in records] for column in records[0]}
        write_csv(columns, self.output_directory / f"{name}.csv")


def format_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """Return a Markdown table with its cells escaped."""
    lines = header, ["---"] * len(header), *rows
    escaped = ([re.sub(r"([\\|<\[*_`])", r"\\\1", str(cell)) for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in escaped)
