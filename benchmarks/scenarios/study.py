"""All measurements on one problem."""

from functools import cached_property, partial

import moocore
import numpy as np

import minimoo as mm
from benchmarks import peer
from benchmarks.scenarios import solvers
from benchmarks.scenarios.suite import PROBLEMS

SEEDS = range(5)
SECONDARY_SEEDS = range(3)  # for long runs that are not part of the main table
SAMPLE_FRACTIONS = (0.001, 0.01, 0.1)


class Study:
    """Each value is measured on first use, then read from `cache`. Lists have an item per seed."""

    def __init__(self, name, data_directory, cache):
        self.name, self._data_directory, self._cache = name, data_directory, cache

    @cached_property
    def problem(self):
        problem = PROBLEMS[self.name](self._data_directory)
        mm.optimize(problem, passes=10)  # a warm-up, so that no solver pays for JIT or imports
        return problem

    @cached_property
    def batch_size(self):
        return self._cache.get_or_compute(
            (self.name, "batch"),
            lambda: peer.find_fastest_batch_size(self.problem, self.problem.data),
        )

    @cached_property
    def rank_correlation(self):
        return self._cache.get_or_compute(
            (self.name, "agreement"),
            lambda: solvers.measure_rank_correlation(self.problem, self.batch_size),
        )

    @cached_property
    def pymoo_runs(self):
        return self._measure_seeds(
            "pymoo", lambda seed: solvers.run_pymoo(self.problem, seed, self.batch_size)
        )

    @cached_property
    def total_seconds(self):
        """The median duration of pymoo's runs."""
        return float(np.median([run[-1][0] for run in self.pymoo_runs]))

    @cached_property
    def pymoo_hypervolumes(self):
        return self.compute_hypervolumes(run[-1] for run in self.pymoo_runs)

    @cached_property
    def pymoo_seconds(self):
        """pymoo's times to the target."""
        return [
            next(seconds for seconds, front in run if self.is_target_reached(seed, front))
            for seed, run in enumerate(self.pymoo_runs)
        ]

    @cached_property
    def ladder_seconds(self):
        """The ladder's times to the target."""
        return self.time_method("ladder", mm.Ladder())

    @cached_property
    def _front_bounds(self):
        timed_fronts = [run[-1] for run in self.pymoo_runs] + self.run_ladder(0.1)
        pooled = moocore.filter_dominated(np.vstack([front for _, front in timed_fronts if front]))
        return pooled.min(axis=0), np.ptp(pooled, axis=0)

    def compute_hypervolume(self, front):
        low, span = self._front_bounds
        return moocore.hypervolume((np.array(front) - low) / span, ref=1.1) if front else 0.0

    def compute_hypervolumes(self, timed_fronts):
        return np.array([self.compute_hypervolume(front) for _, front in timed_fronts])

    def is_target_reached(self, seed, front):
        """Return whether `front` has 99% of pymoo's final hypervolume for `seed`."""
        return self.compute_hypervolume(front) >= 0.99 * self.pymoo_hypervolumes[seed]

    def run_ladder(self, budget_fraction, seeds=SEEDS):
        """Return the ladder's timed fronts with `budget_fraction` of `total_seconds`."""

        def measure_seed(seed):
            budget = budget_fraction * self.total_seconds
            return solvers.run_minimoo(self.problem, mm.Ladder(), budget, seed)

        return self._measure_seeds(f"ladder in {budget_fraction:g}", measure_seed, seeds)

    def time_method(self, cache_key, method, seeds=SEEDS, reaches_target=None):
        """Return the times to the target, which are infinite beyond `total_seconds`.

        `reaches_target(front)` replaces the default target of `is_target_reached`.
        """

        def measure_seed(seed):
            predicate = reaches_target or partial(self.is_target_reached, seed)
            arguments = self.problem, method, seed, predicate, self.total_seconds
            if isinstance(method, mm.Ladder):
                return solvers.time_by_budgets(*arguments)
            return solvers.time_by_snapshots(*arguments, self.batch_size)

        times = self._measure_seeds(cache_key, measure_seed, seeds)
        return [seconds or np.inf for seconds in times]

    def run_fixed_sample(self, fraction):
        """Return pymoo's timed fronts on a `fraction` of the rows, as one list for 100 generations
        and one for a tenth of `total_seconds`."""

        def measure_seed(seed):
            limit = self.total_seconds / 10
            return solvers.run_pymoo_on_sample(self.problem, seed, self.batch_size, fraction, limit)

        runs = self._measure_seeds(f"pymoo on {fraction:.1%}", measure_seed)
        return list(zip(*runs, strict=True))

    def find_best_fixed_sample(self, include_time_limited=True):
        """Return the timed fronts of the sample size and duration with the best hypervolume."""
        variants = []
        for fraction in SAMPLE_FRACTIONS:
            complete, time_limited = self.run_fixed_sample(fraction)
            variants += [complete, time_limited] if include_time_limited else [complete]
        return max(variants, key=lambda fronts: np.median(self.compute_hypervolumes(fronts)))

    def measure_fixed_sample_speedup(self):
        """Return the ladder's speed-up to 99% of the best fixed sample's 100 generations."""
        timed_fronts = self.find_best_fixed_sample(include_time_limited=False)
        target = 0.99 * np.median(self.compute_hypervolumes(timed_fronts))
        ladder_seconds = self.time_method(
            "ladder to the recipe",
            mm.Ladder(),
            SECONDARY_SEEDS,
            reaches_target=lambda front: self.compute_hypervolume(front) >= target,
        )
        return np.median([seconds for seconds, _ in timed_fronts]) / np.median(ladder_seconds)

    def _measure_seeds(self, cache_key, measure_seed, seeds=SEEDS):
        return [
            self._cache.get_or_compute((self.name, cache_key, seed), measure_seed, seed)
            for seed in seeds
        ]
