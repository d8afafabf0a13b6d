"""Any number of evenly spaced reference directions in objective space."""

import itertools
import math
from functools import lru_cache

import numpy as np

from minimoo.arrays import Floats, as_read_only


@lru_cache(maxsize=128)
def generate_directions(count: int, objective_count: int) -> Floats:
    """Return a read-only array of shape (count, objective_count) whose rows sum to 1.

    The largest Das-Dennis lattice that fits is extended by farthest-first selection.
    """
    if objective_count == 1 or count == 1:
        return as_read_only(np.full((count, objective_count), 1 / objective_count))
    division_count = 1
    while math.comb(division_count + objective_count, objective_count - 1) <= count:
        division_count += 1
    directions = _build_lattice(division_count, objective_count)[:count]
    if len(directions) < count:
        random_points = np.random.default_rng(0).dirichlet(np.ones(objective_count), 20 * count)
        points = np.vstack((directions, random_points))
        directions = points[select_farthest_first(points, count, fixed_count=len(directions))]
    return as_read_only(directions)


def select_farthest_first(points: Floats, count: int, fixed_count: int = 1) -> list[int]:
    """Return `count` indices: the first `fixed_count`, then repeatedly the most distant point."""
    selected = list(range(fixed_count))
    min_distances = np.full(len(points), np.inf)
    for step in range(count - 1):
        squared_distances = ((points - points[selected[step]]) ** 2).sum(axis=1)
        min_distances = np.minimum(min_distances, squared_distances)
        min_distances[selected[step]] = -1
        if step + 1 == len(selected):
            selected.append(int(min_distances.argmax()))
    return selected


def _build_lattice(division_count: int, objective_count: int) -> Floats:
    """Return all multiples of 1 / `division_count` on the unit simplex, by stars and bars."""
    slot_count = division_count + objective_count - 1
    bars = np.array(list(itertools.combinations(range(slot_count), objective_count - 1)))
    lattice: Floats = (np.diff(bars, prepend=-1, append=slot_count) - 1) / division_count
    return lattice
