"""MOEA/D (Zhang and Li, 2007), with generational replacement."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from minimoo.arrays import Floats, Ints
from minimoo.evolution.base import Population
from minimoo.evolution.directions import generate_directions
from minimoo.evolution.dominance import find_nondominated, scale_to_unit
from minimoo.evolution.spea2 import compute_squared_distances
from minimoo.evolution.variation import GeneticVariation
from minimoo.validation import reject_unknown_options, validate_integer

# With the customary 0.1, neighbourhoods converge to local optima.
GLOBAL_MATING_PROBABILITY = 0.5


@reject_unknown_options
@dataclass(frozen=True, kw_only=True)
class MOEAD(GeneticVariation):
    """Keeps the best solution for each reference direction, and mates neighbouring ones.

    Unlike the original, it takes any population size, scales the objectives, and lets a child
    compete for every direction. Time and memory grow with the square of the population.
    """

    neighbours: int = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        validate_integer("neighbours", self.neighbours, 1)

    def select_parents(self, parents: Population, count: int, rng: np.random.Generator) -> Ints:
        neighbors = _find_neighbors(len(parents), parents.objectives.shape[1], self.neighbours)
        first = np.resize(rng.permutation(len(parents)), count)
        local_mates = neighbors[first, rng.integers(neighbors.shape[1], size=count)]
        is_global = rng.random(count) < GLOBAL_MATING_PROBABILITY
        global_mates = rng.permutation(first)
        return np.stack((first, np.where(is_global, global_mates, local_mates)))

    def survivors(self, pool: Population, count: int, rng: np.random.Generator) -> Ints:
        # Infeasible solutions are eligible only if they are needed to fill the population.
        eligible = pool.violation.argsort(kind="stable")[: max(count, (pool.violation == 0).sum())]
        objectives = pool.objectives[eligible]
        is_nondominated = find_nondominated(objectives, pool.violation[eligible])
        points = scale_to_unit(objectives, objectives[is_nondominated])
        costs = _compute_tchebycheff(points, generate_directions(count, points.shape[1]))
        return eligible[_match_directions(costs)]


def _compute_tchebycheff(points: Floats, directions: Floats) -> Floats:
    """Return augmented Tchebycheff costs of shape (directions, points).

    The augmentation ensures that a dominated point never ties with its dominator.
    """
    points = points + 0.01 * points.mean(axis=1)[:, None]
    directions = directions + 0.01 * directions.mean(axis=1)[:, None]
    columns = np.ascontiguousarray(points.T)
    weights = 1 / directions.T
    costs: Floats = weights[0][:, None] * columns[0]
    for weight, column in zip(weights[1:], columns[1:], strict=True):
        np.maximum(costs, weight[:, None] * column, out=costs)
    costs *= np.linalg.norm(directions, axis=1)[:, None]  # makes directions comparable
    return costs


def _match_directions(costs: Floats) -> Ints:
    """Return a distinct column for each row, greedily. The lowest cost wins a conflict."""
    matches = np.empty(len(costs), dtype=int)
    unmatched = np.arange(len(costs))
    penalties = np.zeros(costs.shape[1])  # infinite for matched columns
    while len(unmatched):
        remaining_costs = costs[unmatched] + penalties
        preferred = remaining_costs.argmin(axis=1)
        order = remaining_costs[np.arange(len(preferred)), preferred].argsort(kind="stable")
        columns, first_indices = np.unique(preferred[order], return_index=True)
        winners = order[first_indices]
        matches[unmatched[winners]] = columns
        penalties[columns] = np.inf
        unmatched = np.delete(unmatched, winners)
    return matches


@lru_cache(maxsize=128)
def _find_neighbors(direction_count: int, objective_count: int, neighbor_count: int) -> Ints:
    distances = compute_squared_distances(generate_directions(direction_count, objective_count))
    return distances.argsort(axis=1)[:, :neighbor_count].copy()
