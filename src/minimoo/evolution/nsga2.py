"""NSGA-II (Deb, Pratap, Agarwal and Meyarivan, 2002)."""

from dataclasses import dataclass

import numpy as np

from minimoo.arrays import Floats, Ints
from minimoo.evolution.base import Population
from minimoo.evolution.dominance import ranks
from minimoo.evolution.variation import GeneticVariation
from minimoo.validation import reject_unknown_options


@reject_unknown_options
@dataclass(frozen=True, kw_only=True)
class NSGA2(GeneticVariation):
    """Selects survivors by non-domination rank, and breaks ties by crowding distance."""

    def survivors(self, pool: Population, count: int, rng: np.random.Generator) -> Ints:
        rank = ranks(pool.objectives, pool.violation)
        rows = np.flatnonzero(rank <= np.sort(rank)[count - 1])
        order = sort_by_crowded_comparison(pool.objectives.take(rows, axis=0), rank[rows])
        return rows[order[:count]]


def sort_by_crowded_comparison(objectives: Floats, rank: Ints) -> Ints:
    """Return the row indices by increasing `rank`, then by decreasing crowding distance."""
    return _sort_by_rank((-compute_crowding(objectives, rank)).argsort(), rank)


def compute_crowding(objectives: Floats, rank: Ints) -> Floats:
    """Return each solution's crowding distance within its front; the extremes get infinity."""
    front_sizes = np.bincount(rank)
    last_indices = front_sizes.cumsum() - 1
    first_indices = last_indices - front_sizes + 1
    distances, gaps = np.zeros(len(rank)), np.empty(len(rank))
    for column in objectives.T:
        order = _sort_by_rank(column.argsort(), rank)
        values = column[order]
        spans = values[last_indices] - values[first_indices]
        divisors = np.where(spans, spans, 1).repeat(front_sizes)
        gaps[1:-1] = (values[2:] - values[:-2]) / divisors[1:-1]
        gaps[first_indices] = gaps[last_indices] = np.inf
        distances[order] += gaps
    return distances


def _sort_by_rank(order: Ints, rank: Ints) -> Ints:
    """Return `order` stably sorted by `rank`. NumPy sorts small integer types in linear time."""
    return order[rank[order].astype(np.min_scalar_type(len(rank))).argsort(kind="stable")]
