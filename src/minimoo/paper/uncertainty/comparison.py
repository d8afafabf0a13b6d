"""Figure 1, Table II and Figure 2."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

import minimoo as mm
from minimoo.arrays import Floats
from minimoo.evolution import Base
from minimoo.methods import Method
from minimoo.paper.experiment import ExperimentRunner, Run, format_table
from minimoo.paper.statistics import compare_scores, compute_band, compute_mean_ranks, plot_bands
from minimoo.paper.uncertainty import runs

# The default operators of these bases are those of the paper.
BASES: dict[str, Base] = {"NSGA-II": mm.NSGA2(), "SPEA2": mm.SPEA2(), "MOEA/D": mm.MOEAD()}
PUBLISHED_RANKS = {"NSGA-II": "2.79, 2.09, 1.12", "SPEA2": "2.73, 1.91, 1.36"}
# Budgets, as multiples of the first checkpoint
STAGES = 1 / 8, 1 / 4, 1 / 2, 1, 1.5, 2, 3, 4, 5
CHECKPOINTS = 1, 3, 5
BUDGET_AWARE_STAGES = 1 / 8, 1 / 4, 1 / 2, *CHECKPOINTS


def compute_budgets(runner: ExperimentRunner, stages: Sequence[float] = STAGES) -> list[int]:
    """Return the budget of each stage in passes."""
    return [round(stage * runner.preset.first_checkpoint) for stage in stages]


def generate_figure_1(runner: ExperimentRunner) -> Iterator[str]:
    """Yield the Markdown blocks of Figure 1, and write its chart and CSV file."""
    seeds = runner.get_seeds(runner.preset.run_count)
    budgets = compute_budgets(runner)
    method = mm.FullData(base=BASES["NSGA-II"])
    variants = {"1,000 samples": runs.run_with_snapshots, "10 samples": runs.run_on_small_sample}
    points, rows = [], []
    for problem in ("DTLZ5D", "DTLZ1D"):
        requested = {
            (variant, seed): Run(variants[variant], (problem, method, budgets, seed))
            for variant, seed in product(variants, seeds)
        }
        results = runner.execute_runs(requested)
        metric = runs.HypervolumeMetric(list(results.values()))
        for variant in variants:
            volumes = metric.score_runs([results[variant, seed] for seed in seeds])
            points += compute_band(problem, variant, budgets, volumes)
            rows.append([problem, variant, *(f"{mean:.3f}" for mean in volumes.mean(axis=0))])
    runner.save_csv("figure1", points)
    yield "# Figure 1: NSGA-II on many samples and on few"
    yield runner.save_figure("figure1", "Figure 1", plot_bands(points, "passes", "hypervolume"))
    yield format_table(["Problem", "Mean hypervolume by passes", *budgets], rows)


def generate_table_2(runner: ExperimentRunner) -> Iterator[str]:
    """Yield the Markdown blocks of Table II and Figure 2, and write their charts and CSV file."""
    comparison = _MethodComparison(runner)
    runner.save_csv("table2", list(comparison.iter_records()))
    yield "# Table II and Figure 2"
    yield (
        f"Mean hypervolume and standard deviation over {runner.preset.run_count} runs. The symbol "
        "compares a method with the base alone, by Wilcoxon's rank-sum test at 5%."
    )
    for base in BASES:
        yield from comparison.generate_section(base)


class _MethodComparison:
    """The hypervolumes and times, of shape (runs, stages), of each method on each problem."""

    def __init__(self, runner: ExperimentRunner) -> None:
        self._runner = runner
        self._budget_aware: dict[str, Method[Any]] = {"Ladder": mm.Ladder(), **runner.user_methods}
        methods = {name: method for base in BASES for name, method in _create_methods(base).items()}
        methods |= self._budget_aware
        seeds = runner.get_seeds(runner.preset.run_count)
        requested = {
            (problem, name, seed): Run(
                runs.run_per_budget if name in self._budget_aware else runs.run_with_snapshots,
                (problem, methods[name], self._get_budgets(name), seed),
                runner.get_code_version(name),
            )
            for problem, name, seed in product(runner.preset.problems, methods, seeds)
        }
        results = runner.execute_runs(requested)
        self._volumes: dict[tuple[str, str], Floats] = {}
        self._seconds: dict[tuple[str, str], Floats] = {}
        for problem in runner.preset.problems:
            metric = runs.HypervolumeMetric([results[key] for key in results if key[0] == problem])
            for name in methods:
                method_runs = [results[problem, name, seed] for seed in seeds]
                self._volumes[problem, name] = metric.score_runs(method_runs)
                times = [[seconds for seconds, _ in run] for run in method_runs]
                self._seconds[problem, name] = np.array(times)

    def iter_records(self) -> Iterator[dict[str, Any]]:
        """Yield a CSV record for each problem, method, run and stage."""
        for (problem, name), volumes in self._volumes.items():
            for (run, stage), volume in np.ndenumerate(volumes):
                passes = self._get_budgets(name)[stage]
                seconds = self._seconds[problem, name][run, stage]
                key = {"problem": problem, "method": name, "run": run, "passes": passes}
                yield key | {"seconds": float(seconds), "hypervolume": float(volume)}

    def generate_section(self, base: str) -> Iterator[str]:
        """Yield the table, Friedman's test and the figure for one base."""
        problems = self._runner.preset.problems
        names = [*_create_methods(base), *self._budget_aware]
        cases = list(product(problems, compute_budgets(self._runner, CHECKPOINTS)))
        volumes = self._select_cases(self._volumes, cases, names)
        seconds = self._select_cases(self._seconds, cases, names)
        means = volumes.mean(axis=2)
        symbols = np.array(
            [["", *(compare_scores(scores, case[0]) for scores in case[1:])] for case in volumes]
        )
        cells = np.char.mod("%.3f ", means) + np.char.mod("(%.3f) ", volumes.std(axis=2, ddof=1))
        cells = np.char.strip(cells + symbols)
        rows = [[*case, *row] for case, row in zip(cases, cells, strict=True)]
        counts = ["/".join(str((column == sign).sum()) for sign in "+≈-") for column in symbols.T]
        paper_ranks, p_value = compute_mean_ranks(means[:, :3])
        padding = [""] * len(self._budget_aware)
        final_seconds = np.median(seconds[2::3], axis=(0, 2))
        rows += [
            ["Better/alike/worse", "", "", *counts[1:]],
            ["Mean rank of the paper's three", "", *np.char.mod("%.2f", paper_ranks), *padding],
            ["Mean rank of all", "", *np.char.mod("%.2f", compute_mean_ranks(means)[0])],
            ["Median seconds to the last checkpoint", "", *np.char.mod("%.2f", final_seconds)],
        ]
        points = []
        for problem, name in product(problems, names):
            budgets = self._get_budgets(name)
            points += compute_band(problem, name, budgets, self._volumes[problem, name])
        note = f" The paper's ranks are {PUBLISHED_RANKS[base]}." if base in PUBLISHED_RANKS else ""
        yield f"## {base}"
        yield format_table(["Problem", "Passes", *names], rows)
        yield f"Friedman's test of the first three gives p = {p_value:.1g}.{note}"
        file_name = "figure2-" + "".join(filter(str.isalnum, base.lower()))
        chart = plot_bands(points, "passes", "hypervolume")
        yield self._runner.save_figure(file_name, f"Figure 2 for {base}", chart)

    def _get_budgets(self, name: str) -> list[int]:
        stages = BUDGET_AWARE_STAGES if name in self._budget_aware else STAGES
        return compute_budgets(self._runner, stages)

    def _select_cases(
        self, data: Mapping[tuple[str, str], Floats], cases: list[tuple[str, int]], names: list[str]
    ) -> Floats:
        """Return `data` at each `(problem, budget)` case, with shape (cases, methods, runs)."""
        return np.array(
            [
                [data[problem, name][:, self._get_budgets(name).index(budget)] for name in names]
                for problem, budget in cases
            ]
        )


def _create_methods(base: str) -> dict[str, Method[Any]]:
    return {
        base: mm.FullData(base=BASES[base]),
        f"EMT, {base}": mm.Minions(base=BASES[base], allocation="equal"),
        f"EMT-RA, {base}": mm.Minions(base=BASES[base]),
    }
