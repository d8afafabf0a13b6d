"""The ladder's default base: mixed variation operators and hypervolume-based survival."""

from dataclasses import dataclass

import numpy as np

from minimoo.arrays import Floats, Ints
from minimoo.evolution.base import Population
from minimoo.evolution.dominance import ranks
from minimoo.evolution.nsga2 import sort_by_crowded_comparison
from minimoo.evolution.subset_selection import select_subset
from minimoo.evolution.variation import crossover, mutate, tournament
from minimoo.space import GeneEncoding
from minimoo.validation import reject_unknown_options


@reject_unknown_options
@dataclass(frozen=True)
class Hybrid:
    """Combines three variation operators, since no single one suits every problem.

    Crossover (35% of the offspring) suits separable and multimodal problems. Differential evolution
    (45%) follows the population's shape, which suits coupled variables. Line recombination (20%)
    fills and extends the front, and averages out the parents' overfitting to noise.
    """

    def offspring(
        self, parents: Population, count: int, cube: GeneEncoding, rng: np.random.Generator
    ) -> Floats:
        operator_draw = rng.random((count, 1))
        step_draw = rng.random((count, 1))
        crossover_rate = np.maximum(1.2 * rng.random((count, 1)) ** 2, 1 / len(cube))
        is_mutated = rng.random((count, 1)) < 0.4
        snap_distance = 0.3 * (rng.random((count, 1)) - 0.6)  # negative for 60%: no snapping
        first, second, better, worse = parents.genes.take(_select_parents(parents, count, rng), 0)

        is_crossed = rng.random(first.shape) < crossover_rate
        donors = second + (0.2 + 0.7 * step_draw) * (better - worse)
        if not cube.continuous:  # unordered levels cannot be interpolated
            donors = np.where(cube.unordered, second, donors)
        differential = np.where(is_crossed, donors, first)
        on_line = first + (1.4 * step_draw - 0.8) * (worse - first)
        uses_crossover = operator_draw < 0.35
        children = np.where(operator_draw < 0.8, differential, on_line)
        children = np.where(uses_crossover, crossover(first, second, cube, rng, 1), children)

        mutants = mutate(children, cube, rng, index=12)
        children = np.where(uses_crossover | is_mutated, mutants, children)
        return _snap_to_bounds(children, first, snap_distance, cube)

    def survivors(self, pool: Population, count: int, rng: np.random.Generator) -> Ints:
        rank = ranks(pool.objectives, pool.violation)
        last_rank = np.sort(rank)[count - 1]
        accepted, last_front = np.flatnonzero(rank < last_rank), np.flatnonzero(rank == last_rank)
        is_selected = np.zeros(len(last_front), dtype=bool)
        is_selected[select_subset(pool.objectives[last_front], count - len(accepted))] = True
        # If too few points are distinct, the newest are kept, which lets the search cross plateaus.
        newest_first = last_front[~is_selected][::-1]
        rows = np.concatenate((accepted, last_front[is_selected], newest_first))[:count]
        return rows[sort_by_crowded_comparison(pool.objectives[rows], rank[rows])]


def _select_parents(parents: Population, count: int, rng: np.random.Generator) -> tuple[Ints, ...]:
    """Return the indices of first and second parents, then the better and worse of random pairs."""
    left, right, third_entrant = (rng.random((3, count)) * len(parents)).astype(int)
    # The extremes of a front have neighbours on one side only, so they need extra offspring.
    least_violating = np.flatnonzero(parents.violation == parents.violation.min())
    extremes = least_violating[parents.objectives[least_violating].argmin(axis=0)]
    uses_extreme = rng.random(count) < 0.12
    extreme = extremes[(rng.random(count) * len(extremes)).astype(int)]
    first, second = tournament(len(parents), 2 * count, rng).reshape(2, count)
    first = np.where(uses_extreme, extreme, np.minimum(first, third_entrant))
    return first, second, np.minimum(left, right), np.maximum(left, right)


def _snap_to_bounds(
    children: Floats, parents: Floats, distance: Floats, encoding: GeneEncoding
) -> Floats:
    """Set a continuous gene to a bound if it moved towards it and is within `distance` of it."""
    centered = children - 0.5
    should_snap = (abs(centered) > 0.5 - distance) & ((children - parents) * centered > 0)
    return np.where(should_snap & (encoding.levels == 0), children > 0.5, children)
