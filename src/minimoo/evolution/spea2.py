"""SPEA2 (Zitzler, Laumanns and Thiele, 2001)."""

import math
from dataclasses import dataclass

import numpy as np

from minimoo.arrays import Floats, Ints, Mask
from minimoo.evolution.base import Population
from minimoo.evolution.dominance import find_nondominated, scale_to_unit
from minimoo.evolution.variation import GeneticVariation
from minimoo.validation import reject_unknown_options


@reject_unknown_options
@dataclass(frozen=True, kw_only=True)
class SPEA2(GeneticVariation):
    """Selects survivors by the total strength of their dominators, then by low density.

    Time and memory grow with the square of the population.
    """

    def survivors(self, pool: Population, count: int, rng: np.random.Generator) -> Ints:
        is_nondominated = find_nondominated(pool.objectives, pool.violation)
        points = scale_to_unit(pool.objectives, pool.objectives[is_nondominated])
        if is_nondominated.sum() >= count:
            # Their raw fitness is 0, so only the distances among them matter.
            distances = compute_squared_distances(points[is_nondominated])
            is_kept = truncate_archive(distances, count)
            order = _compute_density(distances[is_kept][:, is_kept]).argsort(kind="stable")
            return np.flatnonzero(is_nondominated)[is_kept][order]
        # The paper's density term is below 1, so it only breaks ties of raw fitness.
        density = _compute_density(compute_squared_distances(points))
        return np.lexsort((density, compute_raw_fitness(pool)))[:count]


def compute_raw_fitness(pool: Population) -> Floats:
    """Return the total strength (number of dominated solutions) of each solution's dominators."""
    no_worse = np.ones((len(pool), len(pool)), dtype=bool)
    for column in np.ascontiguousarray(pool.objectives.T):
        no_worse &= column[:, None] <= column
    dominates = no_worse & ~no_worse.T
    if pool.violation.any():
        dominates &= pool.violation[:, None] == 0
        dominates |= pool.violation[:, None] < pool.violation
    fitness: Floats = dominates.sum(axis=1, dtype=float) @ dominates
    return fitness


def compute_squared_distances(points: Floats) -> Floats:
    """Return the matrix of pairwise squared distances, with infinity on the diagonal."""
    distances = np.zeros((len(points), len(points)))
    for column in np.ascontiguousarray(points.T):
        differences = column[:, None] - column
        distances += np.square(differences, out=differences)
    np.fill_diagonal(distances, np.inf)
    return distances


def _compute_density(distances: Floats) -> Floats:
    """Return minus the distance to the k-th nearest point, which sorts like the paper's density."""
    k = math.isqrt(len(distances)) - 1
    return -np.partition(distances, k, axis=1)[:, k]


def truncate_archive(distances: Floats, count: int) -> Mask:
    """Return a mask of `count` points. Each closest pair loses the point nearer to a third."""
    distances = distances.copy()
    is_kept = np.ones(len(distances), dtype=bool)
    lower_bounds = distances.min(axis=1)  # of the nearest-neighbour distance; updated lazily
    for _ in range(len(distances) - count):
        while True:
            first = lower_bounds.argmin()
            second = distances[first].argmin()
            pair_distance = distances[first, second]
            if pair_distance == lower_bounds[first]:
                break
            lower_bounds[first] = pair_distance
        distances[first, second] = distances[second, first] = np.inf
        # Indexing by `argmin` is faster than `min` on short rows.
        first_distance = distances[first, distances[first].argmin()]
        second_distance = distances[second, distances[second].argmin()]
        removed, kept = (second, first) if second_distance < first_distance else (first, second)
        is_kept[removed] = False
        lower_bounds[removed] = distances[:, removed] = np.inf
        lower_bounds[kept] = pair_distance
    return is_kept
