"""Single runs on the test problems, and the hypervolume of their results.

A run returns a `Stage` for each budget in passes: the elapsed seconds, and the non-dominated
objective vectors of its solutions on 10,000 validation rows that no search uses.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

import minimoo as mm
from minimoo.arrays import Floats
from minimoo.evolution import find_nondominated
from minimoo.evolution.hypervolume import compute_hypervolume
from minimoo.evolution.subset_selection import select_subset
from minimoo.methods import Method
from minimoo.methods.context import SearchContext
from minimoo.methods.jobs import Steps
from minimoo.methods.population import ScoredPopulation
from minimoo.report.choosing import to_minimized

ROW_COUNT, SMALL_ROW_COUNT = 1000, 10
VALIDATION_ROW_COUNT, VALIDATION_SEED = 10_000, 10**9
POPULATION_SIZE = 100

type Stage = tuple[float, list[list[float]]]


def run_with_snapshots(
    name: str, method: Method[Any], budgets: Sequence[int], seed: int, row_count: int = ROW_COUNT
) -> list[Stage]:
    """Run once, and return the populations of the last snapshot within each budget.

    Each minion is charged one pass, as if it were then evaluated on the full data.
    """
    problem = mm.problems.get(name, row_count, seed)
    snapshots: dict[int, mm.Snapshot] = {}

    def record_snapshot(snapshot: mm.Snapshot) -> bool:
        populations = snapshot.populations.values()
        cost = snapshot.passes + sum(len(view) for view in populations if view.rows < row_count)
        snapshots.update({budget: snapshot for budget in budgets if cost <= budget})
        return cost > budgets[-1]

    def build_stage(snapshot: mm.Snapshot) -> Stage:
        params = [point for view in snapshot.populations.values() for point in view.params]
        return snapshot.seconds, _compute_validation_front(name, params)

    passes = budgets[-1] + 10 * POPULATION_SIZE  # the callback must end the run, not the budget
    mm.optimize(
        problem, method=method, passes=passes, seed=seed, callback=record_snapshot, progress=False
    )
    return [build_stage(snapshots[cost]) if cost in snapshots else (0.0, []) for cost in budgets]


def run_on_small_sample(
    name: str, method: Method[Any], budgets: Sequence[int], seed: int
) -> list[Stage]:
    """Return `run_with_snapshots` on the first ten rows (a random sample) for the same work."""
    budgets = [budget * ROW_COUNT // SMALL_ROW_COUNT for budget in budgets]
    return run_with_snapshots(name, method, budgets, seed, SMALL_ROW_COUNT)


def run_per_budget(
    name: str, method: Method[Any], budgets: Sequence[int], seed: int
) -> list[Stage]:
    """Return the front of a separate run for each budget, as budget-aware methods require."""
    problem = mm.problems.get(name, ROW_COUNT, seed)
    stages = []
    for budget in budgets:
        result = mm.optimize(problem, method=method, passes=budget, seed=seed, progress=False)
        indices = select_subset(to_minimized(result.front, result.objectives), POPULATION_SIZE)
        params = [result.front[index].params for index in indices]
        stages.append((result.seconds, _compute_validation_front(name, params)))
    return stages


def record_correlations(
    name: str, method: mm.Minions, transfer_count: int, seed: int
) -> list[tuple[float, float]]:
    """Return the Eq. 13 estimate and the exact Eq. 4, which is not charged, at each transfer."""
    problem = mm.problems.get(name, ROW_COUNT, seed)
    correlations = []

    @dataclass(frozen=True, kw_only=True)
    class RecordingMinions(mm.Minions):
        def estimate_correlation(
            self, target: ScoredPopulation, minions: ScoredPopulation, search: SearchContext
        ) -> Steps[float]:
            estimate = yield from super().estimate_correlation(target, minions, search)
            minion_objectives = _evaluate_objectives(problem, minions.candidates.points)
            exact = compute_exact_correlation(target.objectives, minion_objectives)
            correlations.append((estimate, exact))
            return estimate

    mm.optimize(
        problem,
        method=RecordingMinions(**vars(method)),
        passes=1e9,
        seed=seed,
        callback=lambda _: len(correlations) >= transfer_count,
        progress=False,
    )
    return correlations


def compute_exact_correlation(target: Floats, minions: Floats) -> float:
    """Return Eq. 4: the minions' fraction of the joint front of both full-data objective arrays."""
    points = np.concatenate((target, minions))
    is_on_front = find_nondominated(points, np.zeros(len(points)))
    return float(is_on_front[len(target) :].sum() / is_on_front.sum())


class HypervolumeMetric:
    """Hypervolume with objectives scaled to the joint front of the last stages of `runs`.

    The reference point is that front's nadir.
    """

    def __init__(self, runs: Sequence[Sequence[Stage]]) -> None:
        front = _filter_nondominated(np.concatenate([run[-1][1] for run in runs]))
        self._ideal = front.min(axis=0)
        self._range = np.maximum(np.ptp(front, axis=0), 1e-12)

    def score_runs(self, runs: Sequence[Sequence[Stage]]) -> Floats:
        """Return hypervolumes of shape (runs, stages)."""
        return np.array([[self._score_front(front) for _, front in run] for run in runs])

    def _score_front(self, front: list[list[float]]) -> float:
        if not front:
            return 0.0
        return compute_hypervolume((np.array(front) - self._ideal) / self._range, 1.0)


def _compute_validation_front(name: str, params: Sequence[Mapping[str, Any]]) -> list[list[float]]:
    x = np.array([point["x"] for point in params])
    values = _evaluate_objectives(_get_validation_problem(name), x)
    return list(_filter_nondominated(values).round(5).tolist())


@cache
def _get_validation_problem(name: str) -> mm.Problem:
    return mm.problems.get(name, VALIDATION_ROW_COUNT, VALIDATION_SEED)


def _evaluate_objectives(problem: mm.Problem, x: Floats) -> Floats:
    return np.column_stack(list(problem.evaluate({"x": x}, problem.data).values()))


def _filter_nondominated(points: Floats) -> Floats:
    return points[find_nondominated(points, np.zeros(len(points)))]
