"""The comparison of minimoo with a baseline on one task.

A trace is a list of `(seconds, objectives)`, one for each model that was scored on the full data.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import moocore
import numpy as np

from benchmarks.figures import format_geometric_mean, format_range, format_ratio, print_table
from benchmarks.models.tasks import SPLIT
from minimoo.ml.cross_validation import CrossValidator
from minimoo.ml.scoring import Scoring
from minimoo.paper.result_cache import ResultCache

SEEDS = range(5)
BUDGET_FRACTIONS = (1 / 80, 1 / 40, 1 / 20, 1 / 10, 1 / 5, 2 / 5)  # of the baseline's total time


class Solver(NamedTuple):
    """`run(task, seed, seconds)` returns a trace. The baseline's `run` takes no `seconds`, a
    rival's takes a predicate of its trace that ends it, and minimoo's returns the value of
    `summarize_result`."""

    label: str
    cache_key: str
    run: Callable


class Trainer:
    """The timer and trace of another solver, with the code that minimoo uses to train and score."""

    def __init__(self, task):
        self._start_time = time.perf_counter()
        self.task = task
        self.trace = []
        scoring = Scoring(task.estimator, task.scoring)
        self.validator = CrossValidator(task.estimator, task.X, task.y, scoring, SPLIT)

    @property
    def elapsed_seconds(self):
        return time.perf_counter() - self._start_time


class Comparison:
    """The runs on one task. Each is measured on first use, and then read from `cache`."""

    def __init__(self, name, build_task, baseline, minimoo, data_directory, cache):
        self.name, self._build_task = name, build_task
        self._baseline, self._minimoo = baseline, minimoo
        self._data_directory, self._cache = data_directory, cache

    @cached_property
    def task(self):
        return self._build_task(self._data_directory)

    def run_solver(self, solver, seed, budget_fraction=None):
        def measure_run():
            budget = [budget_fraction * self.total_seconds] if budget_fraction else []
            return solver.run(self.task, seed, *budget)

        key = self.name, f"{solver.cache_key} {budget_fraction or 1:g}", seed
        return self._cache.get_or_compute(key, measure_run)

    @cached_property
    def baseline_traces(self):
        return [self.run_solver(self._baseline, seed) for seed in SEEDS]

    @cached_property
    def total_seconds(self):
        """The median duration of the baseline's runs."""
        return float(np.median([trace[-1][0] for trace in self.baseline_traces]))

    @cached_property
    def _front_bounds(self):
        points = [point for trace in self.baseline_traces for _, point in trace]
        pooled = moocore.filter_dominated(np.array(points))
        return pooled.min(axis=0), np.ptp(pooled, axis=0)

    def compute_hypervolume(self, trace):
        low, span = self._front_bounds
        points = np.reshape([point for _, point in trace], (-1, 2))
        return moocore.hypervolume((points - low) / span, ref=1.1) if trace else 0.0

    def format_percentages(self, traces):
        """Return the hypervolumes of `traces` as percentages of the baseline's final median."""
        reference = np.median([self.compute_hypervolume(trace) for trace in self.baseline_traces])
        percentages = [100 * self.compute_hypervolume(trace) / reference for trace in traces]
        return format_range(percentages, 4)

    def compute_target(self, seed):
        return 0.99 * self.compute_hypervolume(self.baseline_traces[seed])

    def find_target_seconds(self, trace, seed):
        """Return the time at which `trace` reached the target, or infinity."""
        target = self.compute_target(seed)
        prefixes = (trace[: index + 1] for index in range(len(trace)))
        reached = (prefix for prefix in prefixes if self.compute_hypervolume(prefix) >= target)
        return next((prefix[-1][0] for prefix in reached), np.inf)

    @cached_property
    def baseline_times(self):
        return list(map(self.find_target_seconds, self.baseline_traces, SEEDS, strict=True))

    def measure_rival_seconds(self, rival, seed):
        """Return a rival's time to the target; infinity if that exceeds the baseline's median."""
        timeout, target = np.median(self.baseline_times), self.compute_target(seed)

        def is_finished(trace):
            return bool(trace) and (
                trace[-1][0] > timeout or self.compute_hypervolume(trace) >= target
            )

        key = self.name, rival.cache_key, seed
        trace = self._cache.get_or_compute(key, lambda: rival.run(self.task, seed, is_finished))
        return self.find_target_seconds(trace, seed)

    def estimate_minimoo_seconds(self, seed):
        """Return minimoo's time to the target, or infinity. It is interpolated on a log scale
        between the last budget that misses the target and the first that reaches it."""
        target = self.compute_target(seed)

        def measure_budget(fraction):
            trace, _ = self.run_solver(self._minimoo, seed, fraction)
            return self.compute_hypervolume(trace), np.log(trace[0][0])

        for lower_fraction, upper_fraction in pairwise(BUDGET_FRACTIONS):
            upper = measure_budget(upper_fraction)
            if upper[0] >= target:
                lower = measure_budget(lower_fraction)
                hypervolumes, log_seconds = zip(lower, max(upper, lower), strict=True)
                return np.exp(np.interp(target, hypervolumes, log_seconds))
        return np.inf

    def compare_budgets(self):
        """Return the table cells for minimoo's hypervolume as its budget doubles."""
        runs = [[self.run_solver(self._minimoo, s, x) for s in SEEDS] for x in BUDGET_FRACTIONS[:4]]
        return [self.format_percentages([trace for trace, _ in row]) for row in runs]

    def compare_early_quality(self, other_solvers):
        """Return the table cells for a tenth of `total_seconds`, and minimoo's overhead."""
        minimoo_runs = [self.run_solver(self._minimoo, seed, 1 / 10) for seed in SEEDS]
        minimoo_traces, overheads = zip(*minimoo_runs, strict=True)
        columns = [minimoo_traces]
        for solver in other_solvers:
            columns.append([self.run_solver(solver, seed, 1 / 10) for seed in SEEDS])
        budget = self.total_seconds / 10
        columns.append(
            [[step for step in trace if step[0] <= budget] for trace in self.baseline_traces]
        )
        return *map(self.format_percentages, columns), f"{np.median(overheads):.0%}"


def summarize_result(result, to_objectives):
    """Return the trace of a minimoo result, and the fraction of its time outside evaluations."""
    overhead = 1 - sum(batch.seconds for batch in result.history) / result.seconds
    return [(result.seconds, to_objectives(solution.values)) for solution in result.front], overhead


def compare_speed(comparisons, rivals):
    """The speed-up is over the baseline or rival with the lowest median time."""
    speedups = []
    for label, comparison in comparisons.items():
        total_times = [trace[-1][0] for trace in comparison.baseline_traces]
        peer_times = [comparison.baseline_times]
        for rival in rivals:
            peer_times.append([comparison.measure_rival_seconds(rival, seed) for seed in SEEDS])
        minimoo_times = [comparison.estimate_minimoo_seconds(seed) for seed in SEEDS]
        speedups.append(np.median(peer_times, axis=1).min() / np.median(minimoo_times))
        cells = map(format_range, (total_times, *peer_times, minimoo_times))
        yield label, *cells, format_ratio(speedups[-1])
    yield "**Geometric mean**", *[""] * (len(rivals) + 3), format_geometric_mean(speedups)


def main(tasks, peers, run_minimoo, other_solvers, held_out=()):
    """Print the tables. `tasks` maps names to builders, and `held_out` names those to mark.

    The first of `peers` is the baseline, which sets the target. The others are its rivals.
    """
    baseline, *rivals = peers
    name = baseline.label
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("tasks", nargs="*", default=list(tasks))
    parser.add_argument("--results", default=Path(__file__).parents[1] / "results" / name)
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", module="sklearn")  # models with few epochs do not converge
    minimoo = Solver("minimoo", "ours", run_minimoo)
    cache = ResultCache(arguments.results)
    comparisons = {}
    for task_name in arguments.tasks:
        build = tasks[task_name]
        label = f"{task_name} (held-out)" if task_name in held_out else task_name
        comparisons[label] = Comparison(task_name, build, baseline, minimoo, arguments.data, cache)

    header = [f"{solver.label} to 99%, s" for solver in (*peers, minimoo)]
    header = ["Task", f"{name} total, s", *header, "Speed-up"]
    print_table(header, compare_speed(comparisons, rivals))
    labels = [solver.label for solver in (minimoo, *other_solvers, baseline)]
    rows = (
        (label, *comparison.compare_early_quality(other_solvers))
        for label, comparison in comparisons.items()
    )
    print_table(["Task", *labels, "minimoo's overhead"], rows)
    rows = ((label, *item.compare_budgets()) for label, item in comparisons.items())
    print_table(["Task", *(f"1/{1 / fraction:g}" for fraction in BUDGET_FRACTIONS[:4])], rows)
