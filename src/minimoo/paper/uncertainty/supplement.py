"""The studies in the paper's supplement. All of them use EMT-RA with NSGA-II."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

import minimoo as mm
from minimoo.paper.experiment import ExperimentRunner, Run, format_table
from minimoo.paper.statistics import compare_scores, compute_band, plot_bands
from minimoo.paper.uncertainty import runs
from minimoo.paper.uncertainty.comparison import BASES, CHECKPOINTS, STAGES, compute_budgets

EMT_RA = mm.Minions(base=BASES["NSGA-II"])
# Maps a study and a setting to overrides of `EMT_RA`. The paper's setting comes first.
STUDIES: dict[str, dict[str, dict[str, Any]]] = {
    "The number transferred": {"10": {}} | {str(n): {"transfer_count": n} for n in (0, 2, 30)},
    "The transfer interval": {"20": {}} | {str(n): {"transfer_interval": n} for n in (5, 50)},
    "The sample size": {"10": {}}
    | {str(n): {"sample_fraction": n / runs.ROW_COUNT} for n in (2, 50, 200)},
    "Fixed or redrawn samples": {"redrawn": {}, "fixed": {"redraw": False}},
}


def generate_supplement(runner: ExperimentRunner) -> Iterator[str]:
    """Yield the Markdown blocks of the studies, and write their charts and CSV files."""
    yield "# The studies of the supplement"
    yield from _generate_correlation_study(runner)
    problems = runner.preset.supplement_problems
    seeds = runner.get_seeds(runner.preset.run_count)
    budgets = compute_budgets(runner)
    requested = {
        (problem, study, setting, seed): Run(
            runs.run_with_snapshots, (problem, replace(EMT_RA, **overrides), budgets, seed)
        )
        for problem, study in product(problems, STUDIES)
        for setting, overrides in STUDIES[study].items()
        for seed in seeds
    }
    results = runner.execute_runs(requested)
    metrics = {
        problem: runs.HypervolumeMetric([results[key] for key in results if key[0] == problem])
        for problem in problems
    }
    records = []
    for number, (study, settings) in enumerate(STUDIES.items(), 1):
        rows, points = [], []
        for problem in problems:
            volumes = []
            for setting in settings:
                setting_runs = [results[problem, study, setting, seed] for seed in seeds]
                volumes.append(metrics[problem].score_runs(setting_runs))
                points += compute_band(problem, setting, budgets, volumes[-1])
            for stage in map(STAGES.index, CHECKPOINTS):
                baseline, *others = (scores[:, stage] for scores in volumes)
                cells = (
                    f"{other.mean():.3f} {compare_scores(other, baseline)}" for other in others
                )
                rows.append([problem, budgets[stage], f"{baseline.mean():.3f}", *cells])
        records += [{"study": study} | point for point in points]
        yield f"## {study}"
        yield "Mean hypervolume. The symbol compares a setting with the paper's, which is first."
        yield format_table(["Problem", "Passes", *settings], rows)
        chart = plot_bands(points, "passes", "hypervolume")
        yield runner.save_figure(f"supplement{number}", study, chart)
    runner.save_csv("supplement", records)


def _generate_correlation_study(runner: ExperimentRunner) -> Iterator[str]:
    transfer_count = max(2, runner.preset.first_checkpoint // 50)
    generations = [EMT_RA.transfer_interval * (1 + index) for index in range(transfer_count)]
    rows, points = [], []
    for problem in runner.preset.supplement_problems:
        requested = {
            seed: Run(runs.record_correlations, (problem, EMT_RA, transfer_count, seed))
            for seed in runner.get_seeds(runner.preset.run_count)
        }
        results = runner.execute_runs(requested)
        estimated, exact = np.array(list(results.values())).transpose(2, 0, 1)
        points += compute_band(problem, "learnt (Eq. 13)", generations, estimated)
        points += compute_band(problem, "exact (Eq. 4)", generations, exact)
        columns = estimated[:, 0], exact[:, 0], estimated[:, -1], exact[:, -1]
        mean_error = abs(estimated - exact).mean()
        rows.append([problem, *(f"{column.mean():.2f}" for column in columns), f"{mean_error:.2f}"])
    runner.save_csv("correlation", points)
    yield "## The learnt correlation"
    header = ["Learnt, first transfer", "Exact", "Learnt, last transfer", "Exact", "Mean error"]
    yield format_table(["Problem", *header], rows)
    chart = plot_bands(points, "generation", "correlation")
    yield runner.save_figure("correlation", "Correlation", chart)
